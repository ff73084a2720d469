package definitions

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lepusmq/lepus/mapping/access"
	"github.com/lepusmq/lepus/mapping/topology"
)

func (m *member) tryReconcile(t *testing.T, file string) (*Report, error) {
	d, err := Parse([]byte(file))
	if err != nil {
		t.Fatal(err)
	}
	return Reconcile(t.Context(), m, d, Version{Digest: file}, nil)
}

func (m *member) reconcile(t *testing.T, file string) []string {
	t.Helper()
	report, err := m.tryReconcile(t, file)
	if err != nil {
		t.Fatal(err)
	}
	return report.Warnings
}

func TestAllThatLeavesTheFileGoes(t *testing.T) {
	for _, name := range []string{"3.8-http", "3.11-cli", "4.2-http"} {
		m := newCluster(t)
		m.reconcile(t, `{"vhosts":[{"name":"/","description":"Default virtual host"}]}`)
		empty := m.export()
		m.reconcile(t, fixture(t, name))
		if strings.Contains(m.export(), "internal_") {
			t.Errorf("the export shows the manifest: %s", m.export())
		}
		m.reconcile(t, `{"delete":{"queues":[{"vhost":"shop","name":"orders"},{"vhost":"shop","name":"bestellungen-für-später"}]}}`)
		if m.export() != empty {
			t.Errorf("%s left %s", name, m.export())
		}
	}
}

func TestMessagesAndTheWorkOfApplicationsStay(t *testing.T) {
	m := newCluster(t)
	m.reconcile(t, fixture(t, "3.13-http"))
	m.must(t, topology.PutUser{Name: "theirs"}, topology.DeclareQueue{Vhost: "shop", Name: "theirs"},
		topology.Bind{Vhost: "shop", Source: "events", Destination: "theirs"})
	wantWarnings(t, m.reconcile(t, `{}`),
		`queue "orders"`, `exchange "events": no longer managed, but kept because it has bindings`, `exchange "later"`, `vhost "/"`, `vhost "shop"`)
	v := m.view
	if v.User("app") != nil || v.Policy("shop", "all", false) != nil || len(v.Vhost("shop").Limits) != 0 ||
		v.User("theirs") == nil || v.QueueCount() != 2 || v.BindingCount() != 1 {
		t.Error(m.export())
	}
	wantWarnings(t, m.reconcile(t, `{"delete":{"vhosts":[{"name":"shop"}]}}`))
	if m.view.Vhost("shop") != nil {
		t.Error("the vhost was not deleted")
	}
}

func TestDeletionHappensOnce(t *testing.T) {
	const file = `{"revision":%d,"delete":{"queues":[{"vhost":"/","name":"q"}]}}`
	m := newCluster(t)
	m.must(t, topology.DeclareQueue{Vhost: "/", Name: "q"})
	if m.reconcile(t, fmt.Sprintf(file, 1)); m.view.QueueCount() != 0 {
		t.Fatal("the queue was not deleted")
	}
	m.must(t, topology.DeclareQueue{Vhost: "/", Name: "q"})
	if m.reconcile(t, fmt.Sprintf(file, 2)); m.view.QueueCount() != 1 {
		t.Fatal("the application's new queue was deleted")
	}
}

func TestContradictoryDeletionsAreRefused(t *testing.T) {
	const bound = `"bindings":[{"vhost":"/","source":"amq.topic","destination":"q","destination_type":"queue"}]`
	for _, file := range []string{
		`{"queues":[{"vhost":"/","name":"q"}],"delete":{"queues":[{"vhost":"/","name":"q"}]}}`,
		`{"queues":[{"vhost":"/","name":"q"}],"delete":{"vhosts":[{"name":"/"}]}}`,
		`{` + bound + `,"delete":{"queues":[{"vhost":"/","name":"q"}]}}`,
		`{"delete":{"queues":[{"name":"q"}]}}`,
		`{"delete":{"vhosts":[{"vhost":"/","name":"q"}]}}`,
	} {
		m := newCluster(t)
		m.must(t, topology.DeclareQueue{Vhost: "/", Name: "q", Durable: true})
		if _, err := m.tryReconcile(t, file); err == nil || !strings.HasPrefix(err.Error(), "delete.") || m.view.QueueCount() != 1 {
			t.Errorf("%s gave %v", file, err)
		}
	}
}

func TestAutoDeleteExchangeOutlivesAChangedBinding(t *testing.T) {
	const file = `{"exchanges":[{"vhost":"/","name":"x","type":"direct","auto_delete":true}],"queues":[{"vhost":"/","name":"q"}],
		"bindings":[{"vhost":"/","source":"x","destination":"q","destination_type":"queue","routing_key":%q}]}`
	m := newCluster(t)
	m.reconcile(t, fmt.Sprintf(file, "old"))
	m.reconcile(t, fmt.Sprintf(file, "new"))
	if d := Export(m.view); len(d.Bindings) != 1 || d.Bindings[0].RoutingKey != "new" {
		t.Error(m.export())
	}
}

// pod is a replica with its own copy of the mounted files.
type pod struct {
	t       *testing.T
	folder  string
	manager *Manager
}

func newPod(t *testing.T, m *member) pod {
	folder := t.TempDir()
	return pod{t, folder, NewManager(ManagerConfig{Cluster: m, Path: filepath.Join(folder, "definitions.json"), Logger: slog.New(slog.DiscardHandler)})}
}

func (p pod) write(name, content string) {
	if err := os.WriteFile(filepath.Join(p.folder, name), []byte(content), 0o600); err != nil {
		p.t.Fatal(err)
	}
}

// see mounts a file with one user, and syncs.
func (p pod) see(revision int, user, password string) {
	p.t.Helper()
	p.write("password", password+"\n")
	p.write("definitions.json", fmt.Sprintf(`{"revision":%d,"users":[{"name":%q,"password_file":"password"}]}`, revision, user))
	if err := p.manager.Sync(p.t.Context()); err != nil {
		p.t.Fatal(err)
	}
}

func TestPodsFollowUpgradesRollbacksAndSecretsWithoutFighting(t *testing.T) {
	m := newCluster(t)
	a, b := newPod(t, m), newPod(t, m.join(t))
	start := m.writes
	want := func(writes int, name, password string) {
		t.Helper()
		users := Export(m.view).Users
		if user := m.view.User(name); len(users) != 1 || user == nil || !access.PasswordMatches(user.Algorithm, user.PasswordHash, password) || m.writes-start != writes {
			t.Fatalf("after %d writes the users are %+v, want %d and %s/%s", m.writes-start, users, writes, name, password)
		}
	}
	a.see(1, "one", "x")
	b.see(1, "one", "x")
	want(1, "one", "x")

	a.see(2, "two", "x")
	b.see(1, "one", "x")
	a.see(2, "two", "x")
	want(2, "two", "x")
	b.see(2, "two", "x")

	a.see(1, "one", "x")
	want(2, "two", "x")
	b.see(1, "one", "x")
	want(3, "one", "x")
	if version, found := Applied(m.view); !found || version.Revision != 1 {
		t.Errorf("the applied version is %+v", version)
	}

	a.see(1, "one", "rotated")
	b.see(1, "one", "x")
	want(3, "one", "x")
	b.see(1, "one", "rotated")
	a.see(1, "one", "rotated")
	want(4, "one", "rotated")
}

func TestFaultyMountChangesNothing(t *testing.T) {
	m := newCluster(t)
	p := newPod(t, m)
	for _, damage := range []func(){
		func() { p.write("definitions.json", "") },
		func() { p.write("definitions.json", `{"revision":2,"queues":[{"vhost":"none","name":"q"}]}`) },
		func() { p.write("password", "\n") },
		func() { _ = os.Remove(filepath.Join(p.folder, "definitions.json")) },
	} {
		p.see(1, "one", "x")
		before := m.view
		damage()
		if err := p.manager.Sync(t.Context()); err == nil || m.view != before {
			t.Errorf("got %v and %s", err, m.export())
		}
	}
}
