package testenv

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

var lepusBinary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("LEPUS_TEST_BINARY"); path != "" {
		return filepath.Abs(path)
	}
	return build()
})

// Binary returns the path of the lepus program: LEPUS_TEST_BINARY, or a build of this source tree.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := lepusBinary()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// build keeps one binary for each source tree. Test packages take turns, and
// "go build" leaves alone a binary that is up to date, so only the first links.
func build() (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	if err := visitSources(root); err != nil {
		return "", err
	}
	folder, err := buildFolder(root)
	if err != nil {
		return "", err
	}
	lock, err := os.Open(folder)
	if err != nil {
		return "", err
	}
	defer func() { _ = lock.Close() }()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", fmt.Errorf("locking %s: %w", folder, err)
	}
	path := filepath.Join(folder, "lepus")
	compile := exec.Command("go", "build", "-buildvcs=false", "-o", path, "./cmd/lepus")
	compile.Dir = root
	if output, err := compile.CombinedOutput(); err != nil {
		return "", fmt.Errorf("building lepus: %w\n%s", err, output)
	}
	return path, nil
}

func moduleRoot() (string, error) {
	output, err := exec.Command("go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("finding go.mod: %w", err)
	}
	return filepath.Dir(strings.TrimSpace(string(output))), nil
}

func buildFolder(root string) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	digest := sha256.Sum256([]byte(root))
	folder := filepath.Join(cache, "lepus-test", fmt.Sprintf("%x", digest[:6]))
	return folder, os.MkdirAll(folder, 0o700)
}

// visitSources lists the source folders. "go test" notes what a test opens, so
// it then runs the test again when the server changes, which no import would tell it.
func visitSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && path != root && (entry.Name()[0] == '.' || entry.Name() == "integration") {
			return fs.SkipDir
		}
		return err
	})
}
