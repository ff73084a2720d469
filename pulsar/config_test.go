package pulsar

import (
	"context"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lepusmq/lepus/integration/testenv"
	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/store/storetest"
)

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	storetest.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// expectRefusal checks that Open fails with one line that names the cause and no secret, and that Diagnose fails too.
func expectRefusal(t *testing.T, config Config, cause string) {
	t.Helper()
	_, err := Open(t.Context(), config)
	if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "\n") ||
		strings.Contains(err.Error(), "hunter2") || config.Token != "" && strings.Contains(err.Error(), config.Token) {
		t.Errorf("got %v, want one line with %q", err, cause)
	}
	findings := Diagnose(t.Context(), config)
	if len(checksWith(Failure, findings)) == 0 {
		t.Errorf("the diagnosis found no failure: %+v", findings)
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	t.Parallel()
	nobody := testenv.FreeAddress(t)
	junk, absent := writeFile(t, "junk"), filepath.Join(t.TempDir(), "absent")
	for cause, spoil := range map[string]func(*Config){
		"must be pulsar://":         func(c *Config) { c.URL = nobody },
		"must be http://":           func(c *Config) { c.AdminURL = "" },
		"must not hold credentials": func(c *Config) { c.AdminURL = "http://me:hunter2@" + nobody },
		"tenant/namespace":          func(c *Config) { c.Namespace = "a/.." },
		"only one of":               func(c *Config) { c.Token, c.TokenFile = "hunter2", junk },
		"needs a credentials file":  func(c *Config) { c.OAuth2.Audience = "pulsar" },
		"its key file":              func(c *Config) { c.TLS.CertFile = junk },
		"neither pulsar+ssl://":     func(c *Config) { c.TLS.CAFile = junk },
		"holds no PEM":              func(c *Config) { c.TLS.CAFile, c.URL = junk, "pulsar+ssl://"+nobody },
		"no such file":              func(c *Config) { c.TokenFile = absent },
		"connection refused":        func(c *Config) { c.Token = "hunter2" },
	} {
		t.Run(cause, func(t *testing.T) {
			t.Parallel()
			config := Config{URL: "pulsar://" + nobody, AdminURL: "http://" + nobody, Namespace: "a/b"}
			spoil(&config)
			expectRefusal(t, config, cause)
		})
	}
}

func TestAWrongBrokerAddressIsNamed(t *testing.T) {
	t.Parallel()
	config := freshConfig(t)
	config.URL = "pulsar://" + testenv.FreeAddress(t)
	expectRefusal(t, config, "connection refused")
}

func TestTheTokenFollowsARedirectToAnotherBrokerButNotOutOfTLS(t *testing.T) {
	t.Parallel()
	owner := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer hunter2" {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}))
	defer owner.Close()
	redirect := http.RedirectHandler(strings.Replace(owner.URL, "127.0.0.1", "localhost", 1), http.StatusTemporaryRedirect)
	token := func() (string, error) { return "hunter2", nil }

	plain := httptest.NewServer(redirect)
	defer plain.Close()
	storetest.Must(t, newAdmin(plain.URL, nil, token).get(context.Background(), "clusters", nil))

	secure := httptest.NewTLSServer(redirect)
	defer secure.Close()
	api := newAdmin(secure.URL, secure.Client().Transport.(*http.Transport).TLSClientConfig, token)
	if err := api.get(context.Background(), "clusters", nil); err == nil || !strings.Contains(err.Error(), "https to http") {
		t.Fatalf("got %v, want a refusal to leave TLS", err)
	}
}

func FuzzTopicNames(f *testing.F) {
	f.Add("Orders/EU-partition-1-DLQ", uint64(math.MaxUint64), uint8(255))
	f.Add("queue.01.256.x", uint64(0), uint8(0))
	f.Add(strings.Repeat("é", 200), uint64(7), uint8(1))
	harmless := regexp.MustCompile(`^queue\.[a-z0-9._]{1,80}$`)
	f.Fuzz(func(t *testing.T, label string, queue uint64, lane uint8) {
		topic := queueTopicName(store.LogName{Label: label, Queue: queue, Lane: lane})
		if name, ok := parseQueueTopicName(topic); !ok || name.Queue != queue || name.Lane != lane || !harmless.MatchString(topic) {
			t.Fatalf("%q was read as %+v, %v", topic, name, ok)
		}
		if name, ok := parseQueueTopicName(label); ok && queueTopicName(name) != label {
			t.Fatalf("the foreign topic %q was taken for %+v", label, name)
		}
	})
}
