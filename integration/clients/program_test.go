package clients

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lepusmq/lepus/integration/testenv"
)

const (
	programTimeout = 5 * time.Minute
	shownLog       = 12 << 10
	// killRequest is the line with which a program asks for its first replica to be killed.
	// It goes on when it reads a line.
	killRequest = "kill A"
)

// broker is two ways into one broker. On Lepus they are different replicas.
type broker struct {
	a, b  string
	killA func()
}

type program struct {
	args, env []string
	folder    string
}

func (p program) with(env ...string) program {
	p.env = slices.Concat(p.env, env)
	return p
}

// run returns the lines that the program prints, and fails the test unless it succeeds.
func (p program) run(t *testing.T, on broker) []string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), programTimeout)
	defer cancel()
	scratch := t.TempDir()
	log, err := os.Create(filepath.Join(scratch, "stderr"))
	must(t, err)
	defer log.Close()

	command := exec.CommandContext(ctx, p.args[0], p.args[1:]...)
	command.Dir, command.Stderr = p.folder, log
	// Clients disagree on what a path of "/" means, but all take no path as the default vhost.
	command.Env = slices.Concat(os.Environ(), p.env, []string{
		"AMQP_URL_A=" + strings.TrimSuffix(on.a, "/"), "AMQP_URL_B=" + strings.TrimSuffix(on.b, "/"),
		"NAME=" + testenv.Unique("client"), "TMPDIR=" + scratch,
	})
	// A group of its own, so that the workers it starts end with it.
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	stdin, err := command.StdinPipe()
	must(t, err)
	stdout, err := command.StdoutPipe()
	must(t, err)
	must(t, command.Start())
	defer func() { _ = command.Cancel() }()

	var lines []string
	for scanner := bufio.NewScanner(stdout); scanner.Scan(); {
		lines = append(lines, scanner.Text())
		if scanner.Text() == killRequest {
			on.killA()
			_, err := stdin.Write([]byte("\n"))
			must(t, err)
		}
	}
	showAfterFailure(t, log.Name())
	if err := command.Wait(); err != nil {
		t.Fatalf("%v (time limit: %v) after printing:\n%s", err, ctx.Err(), strings.Join(lines, "\n"))
	}
	return lines
}

// expect runs the program, which must print exactly want.
func (p program) expect(t *testing.T, on broker, want string) {
	t.Helper()
	if got, want := strings.Join(p.run(t, on), "\n"), strings.TrimSpace(want); got != want {
		t.Errorf("printed:\n%s\n\nwant:\n%s", got, want)
	}
}

func showAfterFailure(t *testing.T, path string) {
	t.Cleanup(func() {
		if text, err := os.ReadFile(path); err == nil && t.Failed() {
			t.Logf("the end of its log:\n%s", text[max(0, len(text)-shownLog):])
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
