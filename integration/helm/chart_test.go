package helm

import (
	"os/exec"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/lepusmq/lepus/config"
)

const (
	leastValues = "--set=pulsar.url=pulsar://pulsar.test:6650,pulsar.adminUrl=http://pulsar.test:8080"
	everything  = "--values=testdata/everything.yaml"
	shop        = "--values=testdata/shop.yaml"
)

func template(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	return tool(t, "helm", append([]string{"template", "lepus", chart}, args...)...)
}

func TestChartLintsAndRendersTheSameEveryTime(t *testing.T) {
	t.Parallel()
	for _, values := range []string{leastValues, everything} {
		output(t, tool(t, "helm", "lint", "--strict", chart, values))
		first := output(t, template(t, values))
		if first != output(t, template(t, values)) {
			t.Errorf("two renders of %s differ", values)
		}
		for _, unwanted := range []string{"guest", "kind: Secret", "kind: Role", "kind: ClusterRole", "PersistentVolume", "from: []"} {
			if strings.Contains(first, unwanted) {
				t.Errorf("%s renders %q", values, unwanted)
			}
		}
	}
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	t.Parallel()
	for value, named := range map[string]string{
		"replicaCount=3":                      "replicaCount",
		"replicas=three":                      "replicas",
		"pulsar.adminURL=http://a":            "adminURL",
		"pulsar.url=":                         "pulsar.url is required",
		"pulsar.url=http://a":                 "url",
		"settings.verbosity=debug":            "verbosity",
		"topology.queues[0].title=q":          "title",
		"topology.bridges[0].name=b":          "direction",
		"topology.shovels[0].name=s":          "src-uri",
		"topology.users[0].password=p":        "password",
		"topology.users[0].name=admin":        "admin.user",
		"resources.limits.memory=null":        "memory",
		"tls.only=true":                       "tls.only",
		"ingress.enabled=true":                "ingress.host",
		"monitoring.alerts.disabled[0]=Other": "disabled",
		"pulsar.token.existingSecret=a,pulsar.oauth2.existingSecret=b": "only one of",
	} {
		printed, err := template(t, leastValues, "--set", value).CombinedOutput()
		if err == nil || !strings.Contains(string(printed), named) {
			t.Errorf("%s: %v: %.300s", value, err, printed)
		}
	}
}

func TestTopologyDoesNotShowInTheDeployment(t *testing.T) {
	t.Parallel()
	const only = "--show-only=templates/deployment.yaml"
	if output(t, template(t, leastValues, only)) != output(t, template(t, leastValues, only, shop)) {
		t.Error("a change of topology would replace the pods")
	}
}

func TestBridgesAndShovelsBecomeParameters(t *testing.T) {
	t.Parallel()
	rendered := output(t, template(t, leastValues, "--show-only=templates/topology.yaml",
		"--set=topology.bridges[0].name=b,topology.bridges[0].direction=out,topology.bridges[0].topic=persistent://a/b/c",
		"--set=topology.shovels[0].name=s,topology.shovels[0].vhost=shop,topology.shovels[0].src-uri=amqp://,topology.shovels[0].dest-uri=amqp://b"))
	type parameter struct {
		Component, Vhost, Name string
		Value                  map[string]string
	}
	file := decodeAll[struct{ Data map[string]string }](t, rendered)[0].Data["definitions.json"]
	got := decodeAll[struct{ Parameters []parameter }](t, file)[0].Parameters
	want := []parameter{
		{"pulsar-bridge", "/", "b", map[string]string{"direction": "out", "topic": "persistent://a/b/c"}},
		{"shovel", "shop", "s", map[string]string{"src-uri": "amqp://", "dest-uri": "amqp://b"}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestServerAcceptsTheRenderedSettings(t *testing.T) {
	rendered := output(t, template(t, everything, "--show-only=templates/deployment.yaml"))
	container := decodeAll[deployment](t, rendered)[0].Spec.Template.Spec.Containers[0]
	flags, settings := pflag.NewFlagSet("serve", pflag.ContinueOnError), config.Settings{}
	settings.Register(flags)
	for _, entry := range container.environment(t, "lepus-1", "127.0.0.1") {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
		if flag, ours := strings.CutPrefix(name, "LEPUS_"); ours && flags.Lookup(strings.ReplaceAll(strings.ToLower(flag), "_", "-")) == nil {
			t.Errorf("%s is no setting", name)
		}
	}
	must(t, settings.Load(flags))
	if settings.MemoryLimit != 1<<30 || settings.MaxMessageSize != 32<<20 || settings.Listen.AMQP != "" || !settings.TLS.RequireClientCert ||
		!slices.Equal(settings.OAuth2.NameClaims, []string{"email", "upn"}) || settings.Name != "lepus@lepus-1" {
		t.Errorf("the server reads %+v", settings)
	}
	type schema struct{ Properties map[string]schema }
	for name := range decodeAll[schema](t, readFile(t, chart+"/values.schema.json"))[0].Properties["settings"].Properties {
		if flags.Lookup(name) == nil {
			t.Errorf("the schema allows settings.%s, which is no setting", name)
		}
	}
}

func TestEveryValueAndAlertIsDocumented(t *testing.T) {
	t.Parallel()
	var visit func(path string, node *yaml.Node)
	visit = func(path string, node *yaml.Node) {
		if node.Kind != yaml.MappingNode || node.Style == yaml.FlowStyle {
			return
		}
		for pair := range slices.Chunk(node.Content, 2) {
			if pair[0].HeadComment == "" {
				t.Errorf("%s%s has no comment", path, pair[0].Value)
			}
			visit(path+pair[0].Value+".", pair[1])
		}
	}
	visit("", decodeAll[yaml.Node](t, readFile(t, chart+"/values.yaml"))[0].Content[0])

	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(readFile(t, chart+"/files/alerts.yaml"), -1) {
		for _, path := range []string{repository + "/docs/kubernetes.md", chart + "/values.schema.json", "testdata/alerts_test.yaml"} {
			if !strings.Contains(readFile(t, path), alert[1]) {
				t.Errorf("%s lacks %s", path, alert[1])
			}
		}
	}
}

func TestAlertsFireWhenTheyShould(t *testing.T) {
	t.Parallel()
	output(t, tool(t, "promtool", "test", "rules", "testdata/alerts_test.yaml"))

	type object struct {
		Kind string
		Spec yaml.Node
	}
	objects := decodeAll[object](t, output(t, template(t, everything, "--show-only=templates/monitoring.yaml")))
	rules, err := yaml.Marshal(&objects[slices.IndexFunc(objects, func(o object) bool { return o.Kind == "PrometheusRule" })].Spec)
	must(t, err)
	output(t, tool(t, "promtool", "check", "rules", writeFile(t, "rules.yaml", string(rules))))
	if text := string(rules); strings.Contains(text, "LepusConnectionChurn") || strings.Contains(text, `job="lepus"`) || !strings.Contains(text, "LepusDown") {
		t.Errorf("rendered rules:\n%s", text)
	}
}
