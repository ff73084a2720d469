package clients

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// installed returns a folder that .ci/install.d/clients has filled, or ends the test.
func installed(t *testing.T, name string, commands ...string) string {
	t.Helper()
	cache := os.Getenv("XDG_CACHE_HOME")
	if cache == "" {
		cache = filepath.Join(os.Getenv("HOME"), ".cache")
	}
	folder := filepath.Join(cache, "lepus-clients", name)
	_, err := os.Stat(filepath.Join(folder, "pins"))
	for _, command := range commands {
		if err == nil {
			_, err = exec.LookPath(command)
		}
	}
	if err != nil {
		end := t.Skipf
		if os.Getenv("CI") == "true" {
			end = t.Fatalf
		}
		end("run .ci/install.d/clients first: %v", err)
	}
	return folder
}

func python(t *testing.T, script string) program {
	return program{
		args: []string{installed(t, "python") + "/bin/python", script},
		env:  []string{"PYTHONDONTWRITEBYTECODE=1", "PYTHONUNBUFFERED=1"},
	}
}

func node(t *testing.T, script string) program {
	return program{args: []string{"node", script}, env: []string{"NODE_PATH=" + installed(t, "node", "node") + "/node_modules"}}
}

// unpacked returns the paths that match patterns among the unpacked Debian packages, as a search path.
func unpacked(t *testing.T, patterns ...string) string {
	var paths []string
	for _, pattern := range patterns {
		matches, err := filepath.Glob(filepath.Join(installed(t, "debian"), pattern))
		must(t, err)
		paths = append(paths, matches...)
	}
	return strings.Join(paths, ":")
}

func php(t *testing.T, script string) program {
	return program{
		args: []string{
			unpacked(t, "usr/bin/php8.2"), "-n", "-d", "include_path=" + unpacked(t, "usr/share/php"),
			"-d", "extension_dir=" + unpacked(t, "usr/lib/php/2*"), "-d", "extension=mbstring", "-d", "extension=sockets",
			"-d", "display_errors=stderr", script,
		},
		env: []string{"LD_LIBRARY_PATH=" + unpacked(t, "usr/lib/*-linux-gnu")},
	}
}

func ruby(t *testing.T, script string) program {
	libraries := unpacked(t, "usr/share/rubygems-integration/*/gems/*/lib", "usr/lib/ruby/vendor_ruby",
		"usr/lib/*/rubygems-integration/*/extensions/*/*/*", "usr/lib/*/ruby/vendor_ruby/3.1.0",
		"usr/lib/ruby/3.1.0", "usr/lib/*/ruby/3.1.0")
	return program{
		args: []string{unpacked(t, "usr/bin/ruby3.1"), "--disable-gems", script},
		env:  []string{"LD_LIBRARY_PATH=" + unpacked(t, "usr/lib/*-linux-gnu"), "RUBYLIB=" + libraries},
	}
}

// java compiles one class of the java folder, to be run with args.
func java(t *testing.T, class string, args ...string) program {
	jars, classes := installed(t, "java", "java", "javac")+"/*", t.TempDir()
	// These programs end before the optimizing compiler would pay off.
	const quickStart = "-XX:TieredStopAtLevel=1"
	compile := exec.Command("javac", "-J"+quickStart, "-proc:none", "-parameters", "-cp", jars, "-d", classes, "java/"+class+".java")
	if output, err := compile.CombinedOutput(); err != nil {
		t.Fatalf("javac: %v\n%s", err, output)
	}
	return program{args: slices.Concat([]string{"java", quickStart, "-cp", classes + ":" + jars, "clients." + class}, args)}
}
