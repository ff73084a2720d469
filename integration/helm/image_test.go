package helm

import (
	"bytes"
	"debug/elf"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/lepusmq/lepus/integration/testenv"
)

var withImage = flag.Bool("image", false, "build the image's last stage with buildah, and run it; needs root")

const maxImageSize = 50_000_000

// No base image is pulled: the first stage's own command runs on this host, and a stage of its output stands in for it.
func TestImageIsSmallStaticAndServes(t *testing.T) {
	if !*withImage {
		t.Skip("needs -image")
	}
	buildStage, lastStage, _ := strings.Cut(readFile(t, repository+"/Dockerfile"), "\nFROM scratch")
	storage, context := t.TempDir(), t.TempDir()
	buildah := func(args ...string) string {
		global := []string{"--storage-driver=vfs", "--root=" + storage + "/root", "--runroot=" + storage + "/run"}
		return strings.TrimSpace(output(t, tool(t, "buildah", append(global, args...)...)))
	}
	script := regexp.MustCompile(` (/image|/data)`).ReplaceAllString(buildStage[strings.LastIndex(buildStage, "RUN ")+4:], " "+context+"$1")
	compile := exec.Command("sh", "-c", script)
	compile.Dir, compile.Env = repository, append(os.Environ(), "VERSION=1.2.3")
	output(t, compile)
	dockerfile := writeFile(t, "Dockerfile", "FROM scratch AS build\nCOPY . /\nFROM scratch"+lastStage)
	buildah("bud", "--isolation=chroot", "--file="+dockerfile, "--tag=lepus", context)

	root := buildah("mount", buildah("from", "--pull=never", "lepus"))
	checkContents(t, root)
	var image struct {
		OCIv1 struct {
			Config struct {
				User                 string
				Env, Entrypoint, Cmd []string
			}
		}
	}
	must(t, json.Unmarshal([]byte(buildah("inspect", "--type=image", "lepus")), &image))
	settings, user := image.OCIv1.Config, &syscall.Credential{}
	if _, err := fmt.Sscanf(settings.User, "%d:%d", &user.Uid, &user.Gid); err != nil || user.Uid == 0 {
		t.Fatalf("the image's user is %q", settings.User)
	}
	inImage := func(args ...string) *exec.Cmd {
		command := exec.Command(settings.Entrypoint[0], args...)
		command.Dir, command.Env, command.SysProcAttr = "/", settings.Env, &syscall.SysProcAttr{Chroot: root, Credential: user}
		return command
	}
	if version := output(t, inImage("version")); !strings.HasPrefix(version, "lepus 1.2.3 ") {
		t.Errorf("the version is %q", version)
	}
	address, metrics := testenv.FreeAddress(t), testenv.FreeAddress(t)
	background(t, inImage(append(settings.Cmd, "--amqp-listen", address, "--metrics-listen", metrics, "--management-listen", "off")...))
	output(t, inImage("check", "--url", "amqp://"+address, "--wait-for", "http://"+metrics+"/readyz"))
}

func checkContents(t *testing.T, root string) {
	var size int64
	must(t, filepath.Walk(root, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += info.Size()
		}
		return err
	}))
	if t.Logf("the image holds %d bytes", size); size > maxImageSize {
		t.Errorf("it should hold at most %d", maxImageSize)
	}
	if !strings.Contains(readFile(t, root+"/etc/ssl/certs/ca-certificates.crt"), "BEGIN CERTIFICATE") {
		t.Error("the image has no CA roots")
	}
	program, err := elf.NewFile(bytes.NewReader([]byte(readFile(t, root+"/usr/bin/lepus"))))
	must(t, err)
	if program.Section(".interp") != nil {
		t.Error("the program is not static")
	}
}
