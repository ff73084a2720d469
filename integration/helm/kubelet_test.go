package helm

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/lepusmq/lepus/integration/testenv"
)

// This file stands in for the kubelet. It runs a pod's container as a process, from
// the spec alone, and changes only two things: mount paths move under a folder,
// and "every interface" becomes the pod's own loopback address.

type deployment struct {
	Metadata struct{ Generation int }
	Spec     struct {
		Replicas int
		Template struct{ Spec podSpec }
	}
}

type podSpec struct {
	Containers []container
	Volumes    []struct {
		Name      string
		Projected struct {
			Sources []struct {
				Secret    *projection
				ConfigMap *projection `yaml:"configMap"`
			}
		}
	}
	Grace int `yaml:"terminationGracePeriodSeconds"`
}

type projection struct {
	Name     string
	Optional bool
	Items    []struct{ Key, Path string }
}

type container struct {
	Args []string
	Env  []struct {
		Name, Value string
		From        struct {
			Field struct {
				Path string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
			Resource struct{ Resource string } `yaml:"resourceFieldRef"`
		} `yaml:"valueFrom"`
	}
	Ports []struct {
		Name   string
		Number int `yaml:"containerPort"`
	}
	Mounts []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	Resources struct{ Limits map[string]string }
	Startup   probe `yaml:"startupProbe"`
	Readiness probe `yaml:"readinessProbe"`
	Liveness  probe `yaml:"livenessProbe"`
}

type probe struct {
	Get struct{ Path, Port string } `yaml:"httpGet"`
}

func (c container) environment(t *testing.T, name, ip string) (entries []string) {
	var known []string
	for _, variable := range c.Env {
		value := strings.NewReplacer(known...).Replace(variable.Value)
		switch {
		case variable.From.Field.Path != "":
			value = map[string]string{"metadata.name": name, "status.podIP": ip}[variable.From.Field.Path]
		case variable.From.Resource.Resource != "":
			bytes, err := humanize.ParseBytes(c.Resources.Limits[strings.TrimPrefix(variable.From.Resource.Resource, "limits.")])
			must(t, err)
			value = strconv.FormatUint(bytes, 10)
		case strings.HasPrefix(value, ":"):
			value = ip + value
		}
		known = append(known, "$("+variable.Name+")", value)
		entries = append(entries, variable.Name+"="+value)
	}
	return entries
}

type pod struct {
	api            *apiServer
	spec           podSpec
	name, ip, root string
	command        *exec.Cmd
	exited         <-chan struct{}
}

// preparePod mounts a pod's volumes. hosts are pairs of a name that DNS would know and its address.
func preparePod(api *apiServer, name string, spec podSpec, hosts ...string) *pod {
	t := api.t
	p := &pod{api: api, spec: spec, name: name, root: t.TempDir(), ip: fmt.Sprintf("127.%d.%d.%d", 1+rand.IntN(250), rand.IntN(250), 1+rand.IntN(250))}
	p.syncVolumes()
	main := spec.Containers[0]
	for _, mount := range main.Mounts {
		hosts = append(hosts, "="+mount.Path, "="+p.root+mount.Path)
	}
	local := func(words []string) (replaced []string) {
		for _, word := range words {
			replaced = append(replaced, strings.NewReplacer(hosts...).Replace(word))
		}
		return replaced
	}
	p.command = exec.Command(testenv.Binary(t), local(main.Args)...)
	p.command.Dir, p.command.Env = p.root, append(local(main.environment(t, name, p.ip)), "HOSTNAME="+name)
	return p
}

// startPod has the API server admit a pod of the Deployment, and runs it until its probes pass.
func startPod(api *apiServer) *pod {
	t, name := api.t, testenv.Unique("lepus")
	var stored struct{ Spec struct{ Template fields } }
	must(t, api.call(http.MethodGet, apps+"/deployments/lepus", nil, &stored))
	stored.Spec.Template["metadata"].(fields)["name"] = name
	var admitted struct{ Spec podSpec }
	must(t, api.call(http.MethodPost, core+"/pods", stored.Spec.Template, &admitted))

	p := preparePod(api, name, admitted.Spec)
	p.exited = background(t, p.command)
	main := p.spec.Containers[0]
	eventually(t, "the startup probe", func() error {
		select {
		case <-p.exited:
			t.Fatalf("%s ended: %v", name, p.command.ProcessState)
		default:
		}
		return p.probe(main.Startup)
	})
	must(t, p.probe(main.Readiness))
	must(t, p.probe(main.Liveness))
	return p
}

func (p *pod) address(portName string) string {
	for _, port := range p.spec.Containers[0].Ports {
		if port.Name == portName {
			return fmt.Sprintf("%s:%d", p.ip, port.Number)
		}
	}
	return "no port " + portName
}

func (p *pod) probe(which probe) error {
	_, err := get("http://" + p.address(which.Get.Port) + which.Get.Path)
	return err
}

func (p *pod) terminate() {
	t := p.api.t
	must(t, p.command.Process.Signal(syscall.SIGTERM))
	select {
	case <-p.exited:
	case <-time.After(time.Duration(p.spec.Grace) * time.Second):
		t.Fatalf("%s outlived its grace period", p.name)
	}
	if !p.command.ProcessState.Success() {
		t.Fatalf("%s ended: %v", p.name, p.command.ProcessState)
	}
}

// syncVolumes replaces all files of a volume at once, by the kubelet's swap of a symbolic link.
func (p *pod) syncVolumes() {
	t := p.api.t
	for _, mount := range p.spec.Containers[0].Mounts {
		folder, fresh := p.root+mount.Path, testenv.Unique("..")
		must(t, os.MkdirAll(filepath.Join(folder, fresh), 0o700))
		files := p.volumeFiles(mount.Name)
		for name, content := range files {
			must(t, os.WriteFile(filepath.Join(folder, fresh, name), []byte(content), 0o400))
		}
		must(t, os.Symlink(fresh, filepath.Join(folder, "..next")))
		must(t, os.Rename(filepath.Join(folder, "..next"), filepath.Join(folder, "..data")))
		for _, name := range slices.Sorted(maps.Keys(files)) {
			if err := os.Symlink(filepath.Join("..data", name), filepath.Join(folder, name)); !os.IsExist(err) {
				must(t, err)
			}
		}
	}
}

func (p *pod) volumeFiles(name string) map[string]string {
	files := map[string]string{}
	for _, volume := range p.spec.Volumes {
		if volume.Name != name {
			continue
		}
		for _, source := range volume.Projected.Sources {
			if source.Secret != nil {
				maps.Copy(files, p.api.project("secrets", *source.Secret))
			} else {
				maps.Copy(files, p.api.project("configmaps", *source.ConfigMap))
			}
		}
	}
	return files
}

func (a *apiServer) project(kind string, from projection) map[string]string {
	var object struct{ Data map[string]string }
	if err := a.call(http.MethodGet, core+"/"+kind+"/"+from.Name, nil, &object); !from.Optional {
		must(a.t, err)
	}
	if kind == "secrets" {
		for key, encoded := range object.Data {
			decoded, err := base64.StdEncoding.DecodeString(encoded)
			must(a.t, err)
			object.Data[key] = string(decoded)
		}
	}
	if from.Items == nil {
		return object.Data
	}
	files := map[string]string{}
	for _, item := range from.Items {
		files[item.Path] = object.Data[item.Key]
	}
	return files
}

// helmTest runs "helm test", and the pod that it creates, whose Services lead to server.
func helmTest(api *apiServer, server *pod) {
	t := api.t
	helm := api.helm("test", "lepus")
	exited := background(t, helm)
	var created struct {
		Spec   podSpec
		Status struct{ Phase string }
	}
	eventually(t, "the test's pod", func() error {
		err := api.call(http.MethodGet, core+"/pods/lepus-test", nil, &created)
		if err == nil && created.Status.Phase != "Pending" {
			return errors.New("the pod of the last run is still there")
		}
		return err
	})
	t.Log(output(t, preparePod(api, "lepus-test", created.Spec, "//lepus:", "//"+server.ip+":", "//lepus-metrics:", "//"+server.ip+":").command))
	must(t, api.call(http.MethodPatch, core+"/pods/lepus-test/status", fields{"status": fields{"phase": "Succeeded"}}, nil))
	if <-exited; !helm.ProcessState.Success() {
		t.Fatal("helm test failed")
	}
}
