package helm

import (
	"crypto/tls"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/integration/testenv"
	"github.com/lepusmq/lepus/mapping/access/accesstest"
)

var withKubernetes = flag.Bool("kubernetes", false, "run the tests that start kube-apiserver and etcd")

func needKubernetes(t *testing.T) {
	if !*withKubernetes {
		t.Skip("needs -kubernetes")
	}
}

func TestAPIServerAcceptsEveryOption(t *testing.T) {
	needKubernetes(t)
	api := startAPIServer(t)
	// The operators' own kinds are unknown to a bare API server.
	output(t, api.helm("install", "lepus", chart, everything, "--set=tls.certManager.issuerRef=null,tls.existingSecret=certificate",
		"--set=monitoring.serviceMonitor.enabled=false,monitoring.alerts.enabled=false"))
	var stored struct{ Spec struct{ Template fields } }
	must(t, api.call(http.MethodGet, apps+"/deployments/lepus", nil, &stored))
	template := stored.Spec.Template
	template["metadata"].(fields)["name"] = "restricted"
	api.create(core+"/pods", template)

	template["metadata"].(fields)["name"] = "unrestricted"
	delete(template["spec"].(fields), "securityContext")
	if err := api.call(http.MethodPost, core+"/pods", template, nil); err == nil || !strings.Contains(err.Error(), "violates PodSecurity") {
		t.Errorf("pod security is not enforced, so this test shows nothing: %v", err)
	}
}

// release is an installed chart with its running pods.
type release struct {
	*apiServer
	values []string
	pods   []*pod
	admin  string
}

const (
	// What release.topology prints for each file. The queue "by-app" is an application's.
	shopTopology    = "users admin intern orders; policies capped; queues audit by-app old orders; bindings audit orders"
	changedTopology = "users admin billing orders; policies ; queues audit by-app orders; bindings orders"
)

func TestInstallUpgradeRollbackAndRestartUnderLoad(t *testing.T) {
	needKubernetes(t)
	r := install(t)
	helmTest(r.apiServer, r.pods[0])
	if _, err := amqp.Dial(shopURL(r.pods[0], "guest", "guest")); err == nil {
		t.Error("guest can log in")
	}
	application := openChannel(t, shopURL(r.pods[1], "orders", "first"))
	_, err := application.QueueDeclare("by-app", true, false, false, false, nil)
	must(t, err)
	must(t, application.Publish("", "audit", false, false, amqp.Publishing{Body: []byte("kept")}))
	r.awaitTopology(shopTopology)
	traffic := startLoad(t, r.pods)

	t.Log("upgrade; one pod sees it first, and the others must not undo it")
	r.setPasswords(fields{"billing": "third"})
	r.upgrade("--values=testdata/shop-changed.yaml")
	r.pods[0].syncVolumes()
	r.awaitTopology(changedTopology)
	helmTest(r.apiServer, r.pods[0])
	r.awaitTopology(changedTopology)
	r.syncAll()
	openChannel(t, shopURL(r.pods[2], "billing", "third"))

	t.Log("rollback")
	output(t, r.helm("rollback", "lepus", "1"))
	r.syncAll()
	r.awaitTopology(shopTopology)
	helmTest(r.apiServer, r.pods[1])

	t.Log("new password in the Secret")
	r.setPasswords(fields{"intern": "rotated"})
	r.syncAll()
	eventually(t, "the new password", func() error {
		connection, err := amqp.Dial(shopURL(r.pods[0], "intern", "rotated"))
		if err == nil {
			err = connection.Close()
		}
		return err
	})
	traffic.awaitProgress(t)
	if generation := r.deployment().Metadata.Generation; generation != 1 || traffic.connections.Load() != 2 || application.IsClosed() {
		t.Fatalf("the Deployment is at generation %d, and the load connected %d times", generation, traffic.connections.Load())
	}

	t.Log("rolling restart, which turns TLS on and changes the topology")
	authority := accesstest.NewAuthority(t)
	certificate := authority.Server("lepus", "amqp.shop.test")
	r.create(core+"/secrets", fields{"metadata": fields{"name": "certificate"},
		"stringData": fields{"tls.crt": string(certificate.CertPEM), "tls.key": string(certificate.KeyPEM)}})
	r.upgrade("--values=testdata/shop-changed.yaml", "--set=tls.existingSecret=certificate")
	for range r.pods {
		old, next := r.pods[0], append(slices.Clone(r.pods[1:]), startPod(r.apiServer))
		r.pods = next
		traffic.endpoints.Store(&next)
		old.terminate()
		traffic.awaitProgress(t)
		r.awaitTopology(changedTopology)
	}
	helmTest(r.apiServer, r.pods[2])
	secure, err := tls.Dial("tcp", r.pods[0].address("management-tls"), &tls.Config{RootCAs: authority.Pool(), ServerName: "amqp.shop.test"})
	must(t, err)
	must(t, secure.Close())

	traffic.stopPublishing()
	traffic.awaitReceived(t, traffic.confirmed.Load())
	t.Logf("all %d confirmed messages arrived, over %d connections", traffic.confirmed.Load(), traffic.connections.Load())
	if kept, found, err := openChannel(t, shopURL(r.pods[0], "orders", "first")).Get("audit", true); !found || string(kept.Body) != "kept" {
		t.Errorf("the queue that left the values lost its message: %v", err)
	}
	if r.adminPassword() != r.admin {
		t.Error("the administrator's password changed")
	}
}

func install(t *testing.T) *release {
	pulsar := testenv.Pulsar(t)
	pulsarNamespace := pulsar.Namespace(t)
	r := &release{apiServer: startAPIServer(t), values: []string{"--set=shutdown.drainSeconds=1",
		fmt.Sprintf("--set=pulsar.url=%s,pulsar.adminUrl=%s,pulsar.namespace=%s", pulsar.URL, pulsar.AdminURL, pulsarNamespace)}}
	r.create(core+"/secrets", fields{"metadata": fields{"name": "lepus-users"}, "stringData": fields{"orders": "first", "intern": "second"}})
	if notes := output(t, r.helm(append([]string{"install", "lepus", chart, shop}, r.values...)...)); !strings.Contains(notes, "lepus.messaging.svc.cluster.local:5672") {
		t.Errorf("the notes do not say where to connect:\n%s", notes)
	}
	for range r.deployment().Spec.Replicas {
		r.pods = append(r.pods, startPod(r.apiServer))
	}
	r.admin = r.adminPassword()
	return r
}

func (r *release) upgrade(args ...string) {
	output(r.t, r.helm(slices.Concat([]string{"upgrade", "lepus", chart}, r.values, args)...))
}

func (r *release) deployment() (d deployment) {
	must(r.t, r.call(http.MethodGet, apps+"/deployments/lepus", nil, &d))
	return d
}

func (r *release) adminPassword() string {
	return r.project("secrets", projection{Name: "lepus-admin"})["password"]
}

func (r *release) setPasswords(passwords fields) {
	must(r.t, r.call(http.MethodPatch, core+"/secrets/lepus-users", fields{"stringData": passwords}, nil))
}

func (r *release) syncAll() {
	for _, p := range r.pods {
		p.syncVolumes()
	}
}

func (r *release) awaitTopology(want string) {
	r.t.Helper()
	for _, p := range r.pods {
		eventually(r.t, want, func() error {
			got, err := r.topology(p)
			if err == nil && got != want {
				err = fmt.Errorf("%s has %s", p.name, got)
			}
			return err
		})
	}
}

func (r *release) topology(p *pod) (string, error) {
	body, err := get("http://admin:" + r.admin + "@" + p.address("management") + "/api/definitions")
	if err != nil {
		return "", err
	}
	type entries []struct{ Name, Destination string }
	var exported struct{ Users, Policies, Queues, Bindings entries }
	err = json.Unmarshal(body, &exported)
	names := func(list entries) string {
		var names []string
		for _, entry := range list {
			names = append(names, entry.Name+entry.Destination)
		}
		slices.Sort(names)
		return strings.Join(names, " ")
	}
	return fmt.Sprintf("users %s; policies %s; queues %s; bindings %s",
		names(exported.Users), names(exported.Policies), names(exported.Queues), names(exported.Bindings)), err
}

func openChannel(t *testing.T, url string) *amqp.Channel {
	t.Helper()
	connection, err := amqp.Dial(url)
	must(t, err)
	t.Cleanup(func() { _ = connection.Close() })
	channel, err := connection.Channel()
	must(t, err)
	return channel
}
