package main

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/integration/testenv"
)

// fetchPage returns status 0 if the port does not answer.
func fetchPage(replica *testenv.Replica, path string) (status int, text string) {
	response, err := http.Get(replica.MetricsURL() + path)
	if err != nil {
		return 0, ""
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}

func awaitPage(t *testing.T, replica *testenv.Replica, path string, wantStatus int, wantText string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		status, text := fetchPage(replica, path)
		if status == wantStatus && strings.Contains(text, wantText) {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%s answers %d %.200q, want %d %q", path, status, text, wantStatus, wantText)
		}
	}
}

func watchConnection(t *testing.T, replica *testenv.Replica) chan *amqp.Error {
	t.Helper()
	connection, err := amqp.Dial(replica.AMQPURL())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = connection.Close() })
	return connection.NotifyClose(make(chan *amqp.Error, 1))
}

func expectForcedClose(t *testing.T, closed chan *amqp.Error) {
	t.Helper()
	select {
	case reason := <-closed:
		if reason == nil || reason.Code != amqp.ConnectionForced {
			t.Errorf("closed with %v, want 320", reason)
		}
	case <-time.After(time.Minute):
		t.Error("the connection is still open")
	}
}

func runLepus(t *testing.T, args ...string) (printed string, status int) {
	t.Helper()
	command := exec.CommandContext(t.Context(), testenv.Binary(t), args...)
	command.Dir = t.TempDir()
	output, err := command.CombinedOutput()
	if _, exited := errors.AsType[*exec.ExitError](err); err != nil && !exited {
		t.Fatal(err)
	}
	return string(output), command.ProcessState.ExitCode()
}

func replaceFile(t *testing.T, path, content string) {
	t.Helper()
	if err := errors.Join(os.WriteFile(path+".new", []byte(content), 0o600), os.Rename(path+".new", path)); err != nil {
		t.Fatal(err)
	}
}

func TestAFailedStartPrintsOneLineWithTheCause(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	nobody := testenv.FreeAddress(t)
	for flags, want := range map[string]string{
		"--amqp-listen=" + taken.Addr().String():                                   "address already in use; choose another address with --amqp-listen",
		"--peer-listen=" + taken.Addr().String():                                   "address already in use",
		"--memory-limit=lots":                                                      "want a size",
		"--pulsar-ulr=x":                                                           "unknown flag: --pulsar-ulr",
		"--tls-cert-file=a --tls-key-file=b":                                       "open a: no such file",
		"--data-dir=/dev/null/data":                                                "/dev/null",
		"--definitions=absent.json":                                                "absent.json",
		"--admin-user=a --admin-password-file=p":                                   "admin-password-file: open p",
		"--pulsar-url=" + nobody + " --pulsar-admin-url=http://" + nobody:          "pulsar://host:port",
		"--pulsar-url=pulsar://" + nobody + " --pulsar-admin-url=http://" + nobody: "cannot reach Pulsar",
	} {
		base := "serve --log-level=warn --amqp-listen=127.0.0.1:0 --management-listen=off --metrics-listen=off "
		if printed, status := runLepus(t, strings.Fields(base+flags)...); status != 1 || strings.Count(printed, "\n") != 1 || !strings.Contains(printed, want) {
			t.Errorf("%s: status %d: %s", flags, status, printed)
		}
	}
}

func TestSIGTERMFailsReadinessAndThenClosesClients(t *testing.T) {
	t.Parallel()
	replica := testenv.StartEmbedded(t, "--drain-time=6s")
	if status, _ := fetchPage(replica, "/debug/pprof/"); status != http.StatusNotFound {
		t.Errorf("pprof answers %d without being asked for", status)
	}
	first, second := watchConnection(t, replica), watchConnection(t, replica)
	replica.Signal(syscall.SIGTERM)
	awaitPage(t, replica, "/readyz", http.StatusServiceUnavailable, "stopping")
	awaitPage(t, replica, "/healthz", http.StatusOK, "ok")
	expectForcedClose(t, first)
	expectForcedClose(t, second)
	if err := replica.Wait(); err != nil {
		t.Error(err)
	}
}

func TestAnEvictedReplicaJoinsAnewInTheSameProcess(t *testing.T) {
	t.Parallel()
	replicas := testenv.StartCluster(t, 2).Replicas
	closed := watchConnection(t, replicas[1])
	replicas[1].Freeze()
	awaitPage(t, replicas[0], "/metrics", http.StatusOK, "\nlepus_members 1\n")
	replicas[1].Thaw()
	expectForcedClose(t, closed)
	awaitPage(t, replicas[1], "/metrics", http.StatusOK, "\nlepus_evictions_total 1\n")
	awaitPage(t, replicas[1], "/readyz", http.StatusOK, "ok")
	awaitPage(t, replicas[0], "/metrics", http.StatusOK, "\nlepus_members 2\n")
	if printed, status := runLepus(t, "check", "--url", replicas[1].AMQPURL()); status != 0 {
		t.Error(printed)
	}
}

func TestFaultyManagedDefinitionsStopOnlyANewCluster(t *testing.T) {
	t.Parallel()
	const faulty = `{"revision": 2, "queues": [{"name": "q", "vhost": "absent"}]}`
	path := filepath.Join(t.TempDir(), "definitions.json")
	replaceFile(t, path, faulty)
	replica := testenv.NewReplica(t, "--managed-definitions", path, "--managed-revision=1")
	if err := errors.Join(replica.Launch(), replica.Wait()); err == nil || !strings.Contains(replica.Log(), `queues[0] "q"`) {
		t.Fatalf("the first start: %v", err)
	}

	replaceFile(t, path, `{"queues": [{"name": "q", "vhost": "/"}]}`)
	replica.Start(t)
	awaitPage(t, replica, "/topologyz?revision=1", http.StatusOK, "ok")
	awaitPage(t, replica, "/topologyz?revision=2", http.StatusServiceUnavailable, "revision 1 is applied")

	replaceFile(t, path, faulty)
	awaitPage(t, replica, "/metrics", http.StatusOK, "\nlepus_managed_definitions_failing 1\n")
	replica.Restart(t)
	printed, status := runLepus(t, "check", "--url", replica.AMQPURL(), "--timeout=2s", "--wait-for", replica.MetricsURL()+"/topologyz")
	if status != 1 || !strings.Contains(printed, `queues[0] "q"`) {
		t.Errorf("status %d: %s", status, printed)
	}

	replaceFile(t, path, `{"revision": 3, "queues": []}`)
	awaitPage(t, replica, "/topologyz?revision=3", http.StatusOK, "ok")
}

func TestDoctorExitsByWhatItFinds(t *testing.T) {
	t.Parallel()
	nobody := testenv.FreeAddress(t)
	printed, status := runLepus(t, "doctor", "--pulsar-url=pulsar://"+nobody, "--pulsar-admin-url=http://"+nobody)
	if status != 1 || !strings.Contains(printed, "failure") || !strings.Contains(printed, "->") {
		t.Errorf("without Pulsar: status %d: %s", status, printed)
	}
	server := testenv.Pulsar(t)
	printed, status = runLepus(t, append([]string{"doctor", "-o", "json"}, server.Flags(server.Namespace(t))...)...)
	if status != 0 || !strings.Contains(printed, `"severity": "ok"`) {
		t.Errorf("with Pulsar: status %d: %s", status, printed)
	}
}
