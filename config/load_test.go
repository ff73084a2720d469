package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
)

// load takes flags and VARIABLE=value pairs in one list.
func load(t *testing.T, file string, words ...string) (*Settings, error) {
	t.Helper()
	var args []string
	for _, word := range words {
		if variable, value, _ := strings.Cut(word, "="); strings.HasPrefix(word, envPrefix) {
			t.Setenv(variable, value)
		} else {
			args = append(args, word)
		}
	}
	if file != "" {
		path := filepath.Join(t.TempDir(), "lepus.conf")
		if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
			t.Fatal(err)
		}
		t.Setenv("LEPUS_CONFIG", path)
	}
	settings, flags := &Settings{}, pflag.NewFlagSet("serve", pflag.ContinueOnError)
	settings.Register(flags)
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	return settings, settings.Load(flags)
}

func TestFlagsBeatTheEnvironmentWhichBeatsTheFile(t *testing.T) {
	s, err := load(t, "\ufeffname: file\r\ndata-dir: file\r\ndrain-time: 5s\r\nmemory-limit: 1073741824\r\npprof: true\r\ndefinitions:\r\n"+
		"management-listen: off\r\noauth2-name-claims: [email, 'a,b']\r\n",
		"--name=flag", "LEPUS_NAME=env", "LEPUS_DATA_DIR=env", "LEPUS_MAX_MESSAGE_SIZE=1.5Mi", "LEPUS_HEARTBEAT=",
		"LEPUS_PORT=tcp://127.0.0.1:5672", "LEPUS_SERVICE_HOST=127.0.0.1", "LEPUS_API_USER=operator")
	if err != nil {
		t.Fatal(err)
	}
	got := []any{s.Name, s.DataDir, s.DrainTime, s.MemoryLimit, s.MaxMessageSize, s.Metrics.Pprof, s.Listen.Management, s.OAuth2.NameClaims, s.AMQP.Heartbeat}
	want := []any{"flag", "env", 5 * time.Second, Size(1 << 30), Size(3 << 19), true, Address(""), []string{"email", "a,b"}, time.Minute}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestMistakesGetOneLineThatNamesThem(t *testing.T) {
	for _, c := range []struct{ file, word, want string }{
		{"pulsar_url: x", "", `unknown setting "pulsar_url": did you mean "pulsar-url"?`},
		{"pulsar:\n  url: x", "", `did you mean "pulsar-url"?`},
		{"colour: red", "", `unknown setting "colour"`},
		{"colour:", "", `unknown setting "colour"`},
		{"", "LEPUS_PULSAR_ULR=x", "unknown setting LEPUS_PULSAR_ULR: did you mean LEPUS_PULSAR_URL?"},
		{"name: a\nname: b", "", `line 2: mapping key "name" already defined`},
		{"name: a\n---\npprof: true", "", "more than one YAML document"},
		{"admin-password: *hunter2", "", "unknown anchor"},
		{"hunter2", "", "line 1: cannot unmarshal"},
		{"name: [a, b]", "", "name: want a single value"},
		{"admin-user: a\nadmin-password: 0123", "", "admin-password: want text: put the value in quotes"},
		{"drain-time: 5", "", `drain-time: bad value "5": want a time with its unit`},
		{"channel-max: 70000", "", "channel-max: bad value"},
		{"memory-limit: 1,5GiB", "", "want a size such as"},
		{"", "LEPUS_MEMORY_LIMIT=512", "memory-limit is 512B, but must be at least 64MiB"},
		{"", "LEPUS_AMQP_LISTEN=5672", `LEPUS_AMQP_LISTEN: bad value "5672": want host:port`},
		{"", "--max-message-size=129MiB", "max-message-size must be from 1 byte to 128MiB"},
		{"", "--log-level=loud", "want one of info, debug, warn, error"},
		{"", "--peer-listen=:7000", "set peer-advertise"},
		{"", "--amqp-listen=off", "no client could connect"},
		{"", "--pulsar-namespace=a/b", "no pulsar-url"},
		{"", "--pulsar-url=pulsar://p:6650", "needs pulsar-admin-url"},
		{"", "--admin-password=hunter2", "admin-user and admin-password"},
		{"", "--tls-cert-file=c", "tls-key-file"},
		{"", "--oauth2-jwks-url=http://keys.test/", "must be an https:// URL"},
		{"", "--server-version=4", "three numbers"},
		{"", "--config=absent.yaml", "no such file"},
	} {
		t.Run(c.want, func(t *testing.T) {
			_, err := load(t, c.file, strings.Fields(c.word)...)
			if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "hunter2") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestEverySettingIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	new(Settings).Register(flags)
	flags.VisitAll(func(flag *pflag.Flag) {
		if !strings.Contains(string(page), "`"+flag.Name+"`") {
			t.Errorf("docs/configuration.md lacks %s", flag.Name)
		}
	})
}
