package management

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lepusmq/lepus/integration/testenv"
)

// TestReplicasFollowAnUpgradeAndItsRollback gives each replica its own file, as pods have.
func TestReplicasFollowAnUpgradeAndItsRollback(t *testing.T) {
	t.Parallel()
	files := []string{filepath.Join(t.TempDir(), "definitions.json"), filepath.Join(t.TempDir(), "definitions.json")}
	mount := func(file string, revision int) {
		content := fmt.Sprintf(`{"revision":%d,"queues":[{"vhost":"/","name":"q%[1]d"}],
			"policies":[{"vhost":"/","name":"p%[1]d","pattern":"","definition":{"max-length":9}}]}`, revision)
		check(t, os.WriteFile(file+".new", []byte(content), 0o600))
		check(t, os.Rename(file+".new", file))
	}
	cluster := testenv.StartCluster(t, 0)
	for _, file := range files {
		mount(file, 1)
		cluster.Add(t, "--managed-definitions", file)
	}
	names := func(path string) string {
		return string(call(t, cluster.Replicas[1].ManagementURL(), http.MethodGet, path+"?columns=name", ""))
	}
	await := func(policy string) {
		t.Helper()
		if !eventually(func() bool { return names("policies") == `[{"name":"`+policy+`"}]` }) {
			t.Fatalf("the policies are %s, want only %s", names("policies"), policy)
		}
	}
	await("p1")
	mount(files[0], 2)
	await("p2")
	cluster.Replicas[1].Terminate(t)
	cluster.Replicas[1].Start(t) // It is ready only after it has looked at its old file.
	if got := names("policies"); got != `[{"name":"p2"}]` {
		t.Fatalf("an old pod brought back %s", got)
	}
	mount(files[0], 1)
	await("p1")
	if got := names("queues"); got != `[{"name":"q1"},{"name":"q2"}]` || strings.Contains(names("global-parameters"), "internal") {
		t.Errorf("the queues are %s, and the global parameters %s", got, names("global-parameters"))
	}
}
