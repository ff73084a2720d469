// Package helm tests the chart, the image and the monitoring files with the real tools.
//
//	go test ./integration/helm                  needs helm, promtool and prometheus
//	go test ./integration/helm -kubernetes      also kube-apiserver and etcd
//	go test ./integration/helm -image           also buildah, as root
package helm

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
)

const (
	repository = "../.."
	chart      = repository + "/helm/lepus"
	patience   = 90 * time.Second
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// tool prepares a command, or ends the test if the program is missing.
func tool(t testing.TB, name string, args ...string) *exec.Cmd {
	t.Helper()
	if _, err := exec.LookPath(name); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip(err)
	}
	return exec.Command(name, args...)
}

func output(t testing.TB, command *exec.Cmd) string {
	t.Helper()
	var complaints bytes.Buffer
	command.Stderr = &complaints
	printed, err := command.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s%s", command.Args, err, printed, &complaints)
	}
	return string(printed)
}

// background runs a command until the test ends, and shows the end of its output if the test failed.
func background(t testing.TB, command *exec.Cmd) (exited <-chan struct{}) {
	t.Helper()
	var log bytes.Buffer
	command.Stdout, command.Stderr = &log, &log
	must(t, command.Start())
	done := make(chan struct{})
	go func() {
		_ = command.Wait() // Callers read ProcessState.
		close(done)
	}()
	t.Cleanup(func() {
		_ = command.Process.Kill()
		<-done
		if t.Failed() {
			t.Logf("%v:\n%s", command.Args[:2], log.Bytes()[max(0, log.Len()-3000):])
		}
	})
	return done
}

func eventually(t testing.TB, what string, check func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(100 * time.Millisecond) {
		err := check()
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("waiting for %s: %v", what, err)
		}
	}
}

func writeFile(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func readFile(t testing.TB, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func decodeAll[T any](t testing.TB, documents string) (all []T) {
	t.Helper()
	for decoder := yaml.NewDecoder(bytes.NewReader([]byte(documents))); ; {
		var next T
		err := decoder.Decode(&next)
		if errors.Is(err, io.EOF) {
			return all
		}
		must(t, err)
		all = append(all, next)
	}
}
