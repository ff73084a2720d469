// Package pulsarproc runs a Pulsar that belongs to one test, which may kill and freeze it.
package pulsarproc

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lepusmq/lepus/integration/testenv"
)

const (
	startTimeout = 3 * time.Minute
	callTimeout  = 30 * time.Second
	readyPoll    = 50 * time.Millisecond
	shownLog     = 4 << 10
	// quickStart trades top speed for a quicker start.
	quickStart = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
	// guarded ends Pulsar's own process group when its input closes, so it cannot outlive a test that is killed.
	guarded = `exec 3<&0; (read -r _ <&3; kill -KILL 0) & exec "$0"`
)

// Server is a Pulsar standalone on free loopback ports. Its ports and data outlast a restart.
type Server struct {
	testenv.PulsarServer
	// Token, if set before Restart, is sent with this package's admin calls.
	Token string

	folder  string
	env     []string
	process *os.Process
	exited  chan struct{}
}

// Start runs a ready Pulsar until the test ends. Each setting is a
// "name=value" line of its configuration. Like every test on Pulsar, the test is
// skipped unless the environment names one, which shows that it is installed.
func Start(t testing.TB, settings ...string) *Server {
	t.Helper()
	server := New(t, settings...)
	server.Restart(t)
	return server
}

// New is Start without the start.
func New(t testing.TB, settings ...string) *Server {
	t.Helper()
	testenv.Pulsar(t)
	broker, web, bookie := testenv.FreeAddress(t), testenv.FreeAddress(t), testenv.FreeAddress(t)
	s := &Server{
		PulsarServer: testenv.PulsarServer{URL: "pulsar://" + broker, AdminURL: "http://" + web},
		folder:       t.TempDir(),
	}
	s.env = append(os.Environ(), "DATA_DIR="+s.folder, "JAVA_OPTS="+quickStart, "EXTRA_CONF="+strings.Join(settings, "\n"),
		"BROKER_PORT="+Port(broker), "WEB_PORT="+Port(web), "BOOKIE_PORT="+Port(bookie))
	t.Cleanup(func() {
		s.Kill()
		if t.Failed() {
			t.Log(s.logTail())
		}
	})
	return s
}

// Port returns the port of a host:port, or nothing if it has none.
func Port(address string) string {
	_, port, _ := net.SplitHostPort(address)
	return port
}

// Restart kills Pulsar if it runs, starts it on the same data, and waits until it is ready.
func (s *Server) Restart(t testing.TB) {
	t.Helper()
	s.Kill()
	if err := s.launch(); err != nil {
		t.Fatal(err)
	}
	deadline := time.After(startTimeout)
	for {
		err := s.call(http.MethodGet, "namespaces/public/default")
		if err == nil {
			return
		}
		select {
		case <-s.exited:
			t.Fatal("Pulsar ended before it was ready")
		case <-deadline:
			t.Fatalf("Pulsar is not ready after %v: %v", startTimeout, err)
		case <-time.After(readyPoll):
		}
	}
}

func (s *Server) launch() error {
	log, err := os.OpenFile(s.logPath(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer log.Close()
	_, source, _, _ := runtime.Caller(0)
	command := exec.Command("bash", "-c", guarded, filepath.Join(filepath.Dir(source), "../../servers/pulsar/start.sh"))
	command.Env, command.Stdout, command.Stderr = s.env, log, log
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err := command.StdinPipe(); err != nil { // Wait closes it
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	exited := make(chan struct{})
	s.process, s.exited = command.Process, exited
	go func() {
		_ = command.Wait() // it only ever ends by a kill or a failure, which its log shows
		close(exited)
	}()
	return nil
}

// Kill sends SIGKILL and waits for the process to end.
func (s *Server) Kill() {
	if s.process != nil {
		s.signal(syscall.SIGKILL)
		<-s.exited
	}
}

// Freeze stops the process and leaves its connections open, as a paused machine would.
func (s *Server) Freeze() { s.signal(syscall.SIGSTOP) }

// Thaw lets a frozen Pulsar go on.
func (s *Server) Thaw() { s.signal(syscall.SIGCONT) }

// signal does nothing to a process that has ended.
func (s *Server) signal(signal syscall.Signal) { _ = s.process.Signal(signal) }

// Unload closes every topic of a "tenant/namespace" and disconnects its
// clients, as when Pulsar moves topics between brokers.
func (s *Server) Unload(t testing.TB, namespace string) {
	t.Helper()
	if err := s.call(http.MethodPut, "namespaces/"+namespace+"/unload"); err != nil {
		t.Fatal(err)
	}
}

func (s *Server) call(method, path string) error {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, s.AdminURL+"/admin/v2/"+path, nil)
	if err != nil {
		return err
	}
	request.Close = true // a kept connection would not survive a restart
	if s.Token != "" {
		request.Header.Set("Authorization", "Bearer "+s.Token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, shownLog))
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("%s %s: %s: %s", method, path, response.Status, body)
	}
	return err
}

func (s *Server) logPath() string { return filepath.Join(s.folder, "log") }

func (s *Server) logTail() string {
	log, err := os.ReadFile(s.logPath())
	if err != nil {
		return err.Error()
	}
	return "Pulsar's log ends:\n" + string(log[max(0, len(log)-shownLog):])
}
