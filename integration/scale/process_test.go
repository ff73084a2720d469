//go:build linux

package scale

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// roleVariable makes the test binary play a part that must not share a scheduler with what is measured.
const roleVariable = "LEPUS_TEST_ROLE"

func TestMain(m *testing.M) {
	play := map[string]func() error{"echo": serveEcho, "flood": sendFlood}[os.Getenv(roleVariable)]
	if play == nil {
		m.Run()
	} else if err := play(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// inRole returns a command that ends with the test at the latest.
func inRole(t testing.TB, role string, args ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), os.Args[0], args...)
	command.Env, command.Stderr = append(os.Environ(), roleVariable+"="+role), os.Stderr
	t.Cleanup(func() { _ = command.Wait() })
	return command
}
