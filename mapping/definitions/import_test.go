package definitions

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/lepusmq/lepus/mapping/access"
	"github.com/lepusmq/lepus/mapping/topology"
)

func fixture(t testing.TB, name string) string {
	file, err := os.ReadFile(filepath.Join("testdata", name+".json"))
	if err != nil {
		t.Fatal(err)
	}
	return string(file)
}

// The fixtures describe the same shop in the ways of different releases.
func TestExportsOfEachReleaseLoad(t *testing.T) {
	for name, warnings := range map[string][]string{
		"3.8-http": {
			"component federation-upstream not found", "no effect in Lepus: federation-upstream-set", "no effect in Lepus: ha-mode, ha-params",
			`"federate": no effect`, `queues[1] "amq.gen-`, `bindings[1] "events -> amq.gen-`,
		},
		"3.11-cli":  {`exchanges[1] "amq.rabbitmq.log": left out`, "bindings[1]"},
		"3.13-http": nil,
		"4.2-http":  nil,
	} {
		t.Run(name, func(t *testing.T) {
			m := newCluster(t)
			wantWarnings(t, m.mustImport(t, fixture(t, name), Options{}), warnings...)

			user, queue := m.view.User("app"), m.view.Queue("shop", "orders")
			if !access.PasswordMatches(user.Algorithm, user.PasswordHash, "secret") || !slices.Equal(user.Tags, []string{"management", "monitoring"}) {
				t.Errorf("user is %+v", user)
			}
			if queue.Type != topology.Quorum || queue.Settings.MessageTTL != 60000 {
				t.Errorf("queue is %+v", queue)
			}
			if p := m.view.Permission("app", "shop"); !p.Configure.Grants("orders") || p.Configure.Grants("amq.x") {
				t.Errorf("permission is %+v", p)
			}
			if m.view.Vhost("shop").Limits[topology.LimitQueues] != 100 || len(slices.Collect(m.view.BindingsFrom("shop", "events"))) != 1 {
				t.Errorf("limit or binding is missing from %s", m.export())
			}

			writes := m.writes
			m.mustImport(t, fixture(t, name), Options{})
			wantWarnings(t, slices.DeleteFunc(m.mustImport(t, m.export(), Options{}), func(w string) bool { return strings.Contains(w, "ha-mode") }))
			if m.writes != writes {
				t.Error("a repeat changed the topology")
			}
			fresh := newCluster(t)
			if fresh.mustImport(t, m.export(), Options{}); fresh.export() != m.export() {
				t.Errorf("export after import is\n%s\nwant\n%s", fresh.export(), m.export())
			}
		})
	}
}

func TestFaultNamesItsEntryAndChangesNothing(t *testing.T) {
	long := strings.Repeat("k", 256)
	for section, want := range map[string]string{
		`"queues":[{"name":"a","vhost":"v"},{"name":"b","vhost":"w"}]`:                 `queues[1] "b": vhost 'w' not found`,
		`"queues":[{"name":"a","vhost":"v","durable":"yes"}]`:                          `queues[0] "a": durable must be true or false, not string`,
		`"queues":[{"name":"a","vhost":"v","arguments":{"x-message-ttl":-1}}]`:         `queues[0] "a": invalid arg 'x-message-ttl'`,
		`"queues":[{"name":"a","vhost":"v"},{"name":"a","vhost":"v","durable":false}]`: `queues[1] "a": inequivalent arg 'durable'`,
		`"queues":[{"name":"a"}]`: `queues[0] "a": it names no vhost`,
		`"queues":[null]`:         `queues[0] "": it has no name`,
		`"queues":[7]`:            `queues[0]: must be an object`,
		`"queues":{}`:             `queues: must be a list`,
		`"exchanges":[{"name":"x","vhost":"v","type":"x-recent-history"}]`:                                                                      `exchanges[0] "x": unknown exchange type 'x-recent-history'`,
		`"bindings":[{"vhost":"v","source":"amq.topic","destination":"q","destination_type":"queue"}]`:                                          `bindings[0] "amq.topic -> q": no queue 'q'`,
		`"bindings":[{"vhost":"v","source":"amq.topic","destination":"q"}]`:                                                                     `destination_type must be`,
		`"bindings":[{"vhost":"v","source":"amq.topic","destination":"amq.direct","destination_type":"exchange","routing_key":"` + long + `"}]`: `256 bytes`,
		`"users":[{"name":"u","password_hash":"plain text"}]`:                                                                                   `users[0] "u": password_hash is not base64`,
		`"users":[{"name":"u","password_hash":"c2hvcnQ="}]`:                                                                                     `users[0] "u": the password hash has 5 bytes`,
		`"users":[{"name":"u","password_file":"testdata/4.2-http.json"}]`:                                                                       `password_file is read only`,
		`"users":[{"name":"u","tags":[1]}]`:                                                                                                     `users[0] "u": tags must be`,
		`"permissions":[{"user":"u","vhost":"v","read":".*"}]`:                                                                                  `permissions[0] "u": configure, write and read`,
		`"policies":[{"name":"p","vhost":"v","definition":{"max-length":1}}]`:                                                                   `policies[0] "p": pattern must be given`,
		`"policies":[{"name":"p","vhost":"v","pattern":"","definition":{"max-size":1}}]`:                                                        `not recognised policy settings`,
		`"parameters":[{"name":"l","vhost":"v","component":"vhost-limits","value":{"max-queues":"a"}}]`:                                         `max-queues must be a whole number`,
		"\n\n\"queues\":[,]": `line 3: not valid JSON`,
	} {
		m := newCluster(t)
		before := m.view
		_, err := m.tryImport(t, `{"vhosts":[{"name":"v"}],`+section+`}`, Options{})
		if _, ok := errors.AsType[*Error](err); !ok || !strings.Contains(err.Error(), want) || m.view != before {
			t.Errorf("%s\n gave %v, want %s and no change", section, err, want)
		}
	}
}

func TestOtherFilesAreRefused(t *testing.T) {
	for _, file := range []string{``, `null`, `[]`, `{"name":"a package"}`, "{\"queues\":[{\"name\":\"f\xfcr\"}]}"} {
		if _, err := Parse([]byte(file)); err == nil {
			t.Errorf("%q was accepted", file)
		}
	}
}

func TestFilesSavedOnWindowsLoad(t *testing.T) {
	plain := fixture(t, "4.2-http")
	want := newCluster(t)
	want.mustImport(t, plain, Options{})
	wide, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	for _, file := range []string{"\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"), wide} {
		m := newCluster(t)
		if m.mustImport(t, file, Options{}); m.export() != want.export() {
			t.Errorf("got %s", m.export())
		}
	}
}

func TestImportKeepsWhatExistsAndSaysSo(t *testing.T) {
	m := newCluster(t)
	m.must(t, topology.PutVhost{Name: "v", Description: "ours", DefaultQueueType: "quorum"},
		topology.DeclareQueue{Vhost: "v", Name: "q"}, topology.DeclareQueue{Vhost: "v", Name: "other"})
	before := m.view
	wantWarnings(t, m.mustImport(t, `{"vhosts":[{"name":"v"}],"queus":[],"queues":[{"vhost":"v","name":"q","durabel":false}],
		"delete":{"queues":[{"vhost":"v","name":"other"}]}}`, Options{}),
		`queues[0] "q": unknown field "durabel"`, `unknown section "queus"`, "the existing one is kept: inequivalent arg 'durable'", "only managed definitions delete")
	if m.view != before {
		t.Errorf("the topology changed to %s", m.export())
	}
}

func TestVhostExportMovesToAnotherVhost(t *testing.T) {
	m := newCluster(t)
	m.mustImport(t, fixture(t, "4.2-http"), Options{})
	m.must(t, topology.PutVhost{Name: "copy"},
		topology.DeclareQueue{Vhost: "shop", Name: "private", Exclusive: true, Connection: 1},
		topology.Bind{Vhost: "shop", Source: "events", Destination: "private", Connection: 1})
	file := string(encode(ExportVhost(m.view, "shop")))
	wantWarnings(t, m.mustImport(t, file, Options{Vhost: "copy"}))
	if got := string(encode(ExportVhost(m.view, "copy"))); strings.Replace(got, "copy", "shop", 1) != file || strings.Contains(file, "private") || strings.Contains(file, "users") {
		t.Errorf("got\n%s\nfrom\n%s", got, file)
	}
}

func TestImporterMayUseNewVhostsUnlessTheFileSaysOtherwise(t *testing.T) {
	m := newCluster(t)
	m.must(t, topology.PutUser{Name: "admin"})
	m.mustImport(t, `{"vhosts":[{"name":"/"},{"name":"a"},{"name":"b"}],"permissions":[{"user":"admin","vhost":"b","configure":"","write":"","read":""}]}`,
		Options{By: access.ForUser(m.view.User("admin"))})
	if m.view.Permission("admin", "/") != nil || !m.view.Permission("admin", "a").Read.Grants("q") || m.view.Permission("admin", "b").Read.Grants("q") {
		t.Error(m.export())
	}
}

func TestComponentValidatesItsParameters(t *testing.T) {
	options := Options{Components: Components{"pump": func(_ *topology.View, _ *access.Principal, p topology.Parameter) error {
		if string(p.Value) != `{"rate":1}` {
			return errors.New("too fast")
		}
		return nil
	}}}
	const file = `{"parameters":[{"vhost":"/","component":"pump","name":"p","value":{ "rate": %d }}]}`
	m := newCluster(t)
	if _, err := m.tryImport(t, fmt.Sprintf(file, 2), options); err == nil || err.Error() != `parameters[0] "p": too fast` {
		t.Errorf("got %v", err)
	}
	if m.mustImport(t, fmt.Sprintf(file, 1), options); m.view.Parameter("pump", "/", "p") == nil {
		t.Error("the parameter was not stored")
	}
}

// FuzzImport checks that any file is refused whole, or gives an export that loads to the same topology.
func FuzzImport(f *testing.F) {
	for _, name := range []string{"3.8-http", "3.11-cli", "3.13-http", "4.2-http"} {
		f.Add(fixture(f, name))
	}
	f.Fuzz(func(t *testing.T, file string) {
		m, fresh := newCluster(t), newCluster(t)
		before := m.view
		if _, err := m.tryImport(t, file, Options{}); err != nil {
			if m.view != before {
				t.Fatal("a refused file changed the topology")
			}
			return
		}
		if fresh.mustImport(t, m.export(), Options{}); fresh.export() != m.export() {
			t.Fatalf("got\n%s\nwant\n%s", fresh.export(), m.export())
		}
	})
}
