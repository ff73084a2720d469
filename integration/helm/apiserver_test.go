package helm

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/lepusmq/lepus/integration/testenv"
	"github.com/lepusmq/lepus/mapping/access/accesstest"
)

const (
	namespace = "messaging"
	core      = "/api/v1/namespaces/" + namespace
	apps      = "/apis/apps/v1/namespaces/" + namespace
)

type fields = map[string]any

// apiServer is a real kube-apiserver on loopback, with a namespace that enforces restricted pod security.
type apiServer struct {
	t                      *testing.T
	url, token, kubeconfig string
	client                 *http.Client
}

func startAPIServer(t *testing.T) *apiServer {
	etcd, etcdPeer := "http://"+testenv.FreeAddress(t), "http://"+testenv.FreeAddress(t)
	background(t, tool(t, "etcd", "--data-dir", t.TempDir(), "--unsafe-no-fsync", "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", etcdPeer, "--initial-advertise-peer-urls", etcdPeer, "--initial-cluster", "default="+etcdPeer))

	authority := accesstest.NewAuthority(t)
	certificate := authority.Server("kubernetes")
	address, key := testenv.FreeAddress(t), writeFile(t, "key.pem", string(certificate.KeyPEM))
	host, port, _ := net.SplitHostPort(address)
	a := &apiServer{t: t, url: "https://" + address, token: rand.Text()}
	a.client = &http.Client{Timeout: patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: authority.Pool()}}}
	background(t, tool(t, "kube-apiserver", "--etcd-servers", etcd, "--bind-address", host, "--advertise-address", host, "--secure-port", port,
		"--tls-cert-file", writeFile(t, "cert.pem", string(certificate.CertPEM)), "--tls-private-key-file", key,
		"--token-auth-file", writeFile(t, "tokens.csv", a.token+",tester,tester,system:masters\n"), "--authorization-mode", "RBAC",
		"--service-account-issuer", a.url, "--service-account-key-file", key, "--service-account-signing-key-file", key,
		"--service-cluster-ip-range", "10.96.0.0/24", "--endpoint-reconciler-type", "none"))
	a.kubeconfig = writeFile(t, "kubeconfig", fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: test,
		clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}], users: [{name: test, user: {token: %q}}],
		contexts: [{name: test, context: {cluster: test, user: test}}]}`, a.url, writeFile(t, "ca.pem", string(authority.CertPEM)), a.token))

	eventually(t, "the API server", func() error { return a.call(http.MethodGet, "/readyz", nil, nil) })
	restricted := fields{"pod-security.kubernetes.io/enforce": "restricted"}
	a.create("/api/v1/namespaces", fields{"metadata": fields{"name": namespace, "labels": restricted}})
	a.create(core+"/serviceaccounts", fields{"metadata": fields{"name": "default"}})
	return a
}

func (a *apiServer) helm(args ...string) *exec.Cmd {
	command := tool(a.t, "helm", append(args, "--kubeconfig", a.kubeconfig, "--namespace", namespace)...)
	command.Env = append(os.Environ(), "KUBECACHEDIR="+a.t.TempDir())
	return command
}

func (a *apiServer) create(path string, object fields) {
	a.t.Helper()
	must(a.t, a.call(http.MethodPost, path, object, nil))
}

// call decodes the answer as YAML, of which JSON is a part, so that the same types serve for rendered files.
func (a *apiServer) call(method, path string, body fields, answer any) error {
	var content bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&content).Encode(body); err != nil {
			return err
		}
	}
	request, err := http.NewRequest(method, a.url+path, &content)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+a.token)
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	text, err := fetch(a.client, request)
	if err != nil || answer == nil {
		return err
	}
	return yaml.Unmarshal(text, answer)
}

// fetch turns every status but 2xx into an error.
func fetch(client *http.Client, request *http.Request) ([]byte, error) {
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", request.Method, request.URL.Redacted(), response.Status, text)
	}
	return text, err
}

func get(address string) ([]byte, error) {
	request, err := http.NewRequest(http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	return fetch(&http.Client{Timeout: patience}, request)
}
