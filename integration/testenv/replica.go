package testenv

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

const (
	startTimeout = 90 * time.Second
	stopTimeout  = 60 * time.Second
	readyPoll    = 20 * time.Millisecond
	shownLog     = 8 << 10
)

// Replica is a "lepus serve" process. Its addresses, folder and log outlast a restart.
type Replica struct {
	AMQPAddress       string
	ManagementAddress string
	MetricsAddress    string
	// Args follow the address flags, so they can override them. Args and Env apply from the next start.
	Args []string
	Env  []string

	binary string
	folder string
	latest atomic.Pointer[process]
}

type process struct {
	*os.Process
	exited chan struct{}
	result error
}

// StartEmbedded starts a ready replica on the embedded store, which ends with the test.
func StartEmbedded(t testing.TB, args ...string) *Replica {
	t.Helper()
	replica := NewReplica(t, args...)
	replica.Start(t)
	return replica
}

// NewReplica prepares a replica without starting it. When the test ends it is
// killed, and its log is shown if the test failed.
func NewReplica(t testing.TB, args ...string) *Replica {
	t.Helper()
	replica, err := newReplica(args)
	check(t, err)
	t.Cleanup(func() {
		replica.Kill()
		if t.Failed() {
			t.Log(replica.logTail())
		}
		if err := replica.discard(); err != nil {
			t.Error(err)
		}
	})
	return replica
}

func newReplica(args []string) (*Replica, error) {
	binary, err := lepusBinary()
	if err != nil {
		return nil, err
	}
	r := &Replica{Args: slices.Clone(args), binary: binary}
	for _, address := range []*string{&r.AMQPAddress, &r.ManagementAddress, &r.MetricsAddress} {
		if *address, err = freeAddress(); err != nil {
			return nil, err
		}
	}
	r.folder, err = os.MkdirTemp("", "lepus-replica-")
	return r, err
}

// AMQPURL logs in to the default vhost as guest.
func (r *Replica) AMQPURL() string { return guestURL("amqp", r.AMQPAddress) + "/" }

// ManagementURL holds guest's credentials, and ends before "/api".
func (r *Replica) ManagementURL() string { return guestURL("http", r.ManagementAddress) }

// MetricsURL ends before "/metrics", "/healthz" or "/readyz".
func (r *Replica) MetricsURL() string { return "http://" + r.MetricsAddress }

// Pid is the id of the latest process.
func (r *Replica) Pid() int { return r.latest.Load().Pid }

// Start starts the process and waits until it is ready.
func (r *Replica) Start(t testing.TB) {
	t.Helper()
	check(t, r.Launch())
	check(t, r.WaitReady())
}

// Restart kills the process if it runs, then starts another on the same addresses.
func (r *Replica) Restart(t testing.TB) {
	t.Helper()
	r.Kill()
	r.Start(t)
}

// Launch starts the process without waiting for it.
func (r *Replica) Launch() error {
	if r.Running() {
		return errors.New("the replica is already running")
	}
	log, err := os.OpenFile(r.logPath(), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	command := r.command()
	command.Stdout, command.Stderr = log, log
	started := make(chan error)
	go func() {
		// The death signal follows the starting thread, so that thread must outlive the child.
		runtime.LockOSThread()
		if err := command.Start(); err != nil {
			started <- err
			return
		}
		p := &process{Process: command.Process, exited: make(chan struct{})}
		r.latest.Store(p)
		started <- nil
		p.result = command.Wait()
		close(p.exited)
	}()
	return <-started
}

func (r *Replica) command() *exec.Cmd {
	command := exec.Command(r.binary, append([]string{
		"serve",
		"--amqp-listen", r.AMQPAddress,
		"--management-listen", r.ManagementAddress,
		"--metrics-listen", r.MetricsAddress,
	}, r.Args...)...)
	command.Dir = r.folder
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "LEPUS_") })
	command.Env = slices.Concat(inherited, r.Env)
	command.SysProcAttr = dieWithParent()
	return command
}

// WaitReady waits until /readyz answers 200. It fails at once if the process ends.
func (r *Replica) WaitReady() error {
	p := r.latest.Load()
	deadline := time.After(startTimeout)
	for {
		_, err := call(http.MethodGet, r.MetricsURL()+"/readyz")
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return fmt.Errorf("lepus ended before it was ready: %w\n%s", p.result, r.logTail())
		case <-deadline:
			return fmt.Errorf("lepus is not ready after %v: %w\n%s", startTimeout, err, r.logTail())
		case <-time.After(readyPoll):
		}
	}
}

// Running tells whether the process exists, frozen or not.
func (r *Replica) Running() bool {
	p := r.latest.Load()
	if p == nil {
		return false
	}
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Signal sends a signal without waiting. It does nothing to a process that has ended.
func (r *Replica) Signal(signal syscall.Signal) {
	if p := r.latest.Load(); p != nil {
		_ = p.Signal(signal)
	}
}

// Wait waits for the process to end, and returns an error unless its status is 0.
func (r *Replica) Wait() error {
	p := r.latest.Load()
	select {
	case <-p.exited:
		return p.result
	case <-time.After(stopTimeout):
		return fmt.Errorf("lepus still runs after %v", stopTimeout)
	}
}

// Kill sends SIGKILL and waits for the process to end.
func (r *Replica) Kill() {
	if p := r.latest.Load(); p != nil {
		_ = p.Kill()
		<-p.exited
	}
}

// Terminate sends SIGTERM, and fails the test unless the process ends with status 0.
func (r *Replica) Terminate(t testing.TB) {
	t.Helper()
	r.Signal(syscall.SIGTERM)
	check(t, r.Wait())
}

// Freeze stops the process, as a paused machine would.
func (r *Replica) Freeze() { r.Signal(syscall.SIGSTOP) }

// Thaw lets a frozen process go on.
func (r *Replica) Thaw() { r.Signal(syscall.SIGCONT) }

// Log returns all that the replica's processes have printed.
func (r *Replica) Log() string {
	log, err := os.ReadFile(r.logPath())
	if err != nil {
		return err.Error()
	}
	return string(log)
}

func (r *Replica) logPath() string { return filepath.Join(r.folder, "log") }

var closedByChannelError = regexp.MustCompile(`(?m)^.*closing an AMQP channel.*\n`)

// logTail starts at the crash, if there was one, since the stack traces after it can be long.
// It leaves out channel errors, which tests cause by the hundred and see for themselves.
func (r *Replica) logTail() string {
	log := closedByChannelError.ReplaceAllString(r.Log(), "")
	start := max(0, len(log)-shownLog)
	for _, marker := range []string{"\npanic: ", "\nfatal error: ", "WARNING: DATA RACE"} {
		if at := strings.Index(log, marker); at >= 0 {
			start = min(start, at)
		}
	}
	return fmt.Sprintf("log of the replica on %s:\n%s", r.AMQPAddress, log[start:min(len(log), start+shownLog)])
}

func (r *Replica) discard() error {
	r.Kill()
	return os.RemoveAll(r.folder)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
