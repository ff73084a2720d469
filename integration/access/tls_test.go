package access

import (
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/integration/testenv"
	"github.com/lepusmq/lepus/mapping/access/accesstest"
)

type secureReplica struct {
	*testenv.Replica
	authority                 *accesstest.Authority
	amqps, https              string
	certFile, keyFile, caFile string
}

func startSecure(t *testing.T, args ...string) secureReplica {
	r := secureReplica{authority: accesstest.NewAuthority(t), amqps: testenv.FreeAddress(t), https: testenv.FreeAddress(t)}
	server := r.authority.Server("first")
	r.certFile, r.keyFile = writeFile(t, "cert.pem", server.CertPEM), writeFile(t, "key.pem", server.KeyPEM)
	r.caFile = writeFile(t, "ca.pem", r.authority.CertPEM)
	r.Replica = testenv.StartEmbedded(t, append([]string{"--amqps-listen", r.amqps, "--management-tls-listen", r.https,
		"--tls-cert-file", r.certFile, "--tls-key-file", r.keyFile, "--tls-client-ca-file", r.caFile}, args...)...)
	return r
}

// client shows its certificate whether or not the server asks for that authority's.
func (r secureReplica) client(signer *accesstest.Authority, name string) *tls.Config {
	config := &tls.Config{RootCAs: r.authority.Pool()}
	if signer != nil {
		certificate := signer.Sign(x509.Certificate{Subject: pkix.Name{CommonName: name, Organization: []string{"Shop"}}})
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &certificate.TLS, nil }
	}
	return config
}

func (r secureReplica) shows(t *testing.T, address string) string {
	connection, err := tls.Dial("tcp", address, r.client(nil, ""))
	must(t, err)
	defer connection.Close()
	return connection.ConnectionState().PeerCertificates[0].Subject.CommonName
}

func TestCertificatesAreReloadedWithoutDroppingClients(t *testing.T) {
	t.Parallel()
	r := startSecure(t)
	channel := newChannel(t, login{address: r.amqps, user: "guest", password: "guest", tls: r.client(nil, "")}.open(t))
	browser := &http.Client{Transport: &http.Transport{TLSClientConfig: r.client(nil, "")}}
	if status, answer := request(t, browser, http.MethodGet, "https://guest:guest@"+r.https+"/api/whoami", "", nil); status != http.StatusOK {
		t.Errorf("over HTTPS: %d %s", status, answer)
	}
	check := func() error {
		return exec.Command(testenv.Binary(t), "check", "--url", "amqps://"+r.amqps, "--server-cert-file", r.certFile).Run()
	}
	must(t, check())

	second := r.authority.Server("second")
	must(t, os.WriteFile(r.certFile, second.CertPEM, 0o600))
	eventually(t, "the complaint about the key", func() bool {
		if name := r.shows(t, r.amqps); name != "first" {
			t.Fatalf("half a pair was taken: %s", name)
		}
		return strings.Contains(r.Log(), "keeping the old TLS certificate")
	})
	if check() == nil {
		t.Error("lepus check accepted another certificate than the one it was given")
	}
	must(t, os.WriteFile(r.keyFile, second.KeyPEM, 0o600))
	eventually(t, "the new certificate", func() bool { return r.shows(t, r.amqps) == "second" && r.shows(t, r.https) == "second" })
	must(t, declare(channel, "still-open"))
}

func TestExternalLogsInTheUserOfTheCertificate(t *testing.T) {
	t.Parallel()
	const user = "CN=billing,O=Shop"
	r := startSecure(t)
	call(t, http.MethodPut, r.ManagementURL()+"/api/users/"+user, `{"password_hash": "", "tags": ""}`)
	call(t, http.MethodPut, r.ManagementURL()+"/api/permissions/%2F/"+user, `{"configure": "", "write": ".*", "read": ""}`)

	billing := login{address: r.amqps, tls: r.client(r.authority, "billing")}
	must(t, publish(newChannel(t, billing.open(t)), "amq.fanout", "", amqp.Publishing{UserId: user}))
	expectRefusal(t, declare(newChannel(t, billing.open(t)), "q"), 403, "ACCESS_REFUSED - configure access to queue 'q' in vhost '/' refused for user '"+user+"'")

	next := accesstest.NewAuthority(t)
	stranger := login{address: r.amqps, tls: r.client(next, "billing")}
	stranger.mustFail(t, "with another authority's certificate")
	login{address: r.amqps, tls: r.client(r.authority, "nobody")}.mustFail(t, "as a user that does not exist")
	login{address: r.amqps, tls: r.client(nil, "")}.mustFail(t, "without a certificate")
	login{address: r.AMQPAddress}.mustFail(t, "without TLS")
	login{address: r.AMQPAddress, user: user}.mustFail(t, "with a blank password")

	must(t, os.WriteFile(r.caFile, next.CertPEM, 0o600))
	eventually(t, "the new authority", func() bool { _, err := stranger.dial(t); return err == nil })
	billing.mustFail(t, "with the old authority's certificate")
}

func TestClientCertificatesCanBeRequired(t *testing.T) {
	t.Parallel()
	r := startSecure(t, "--tls-require-client-cert", "--tls-user-from=common_name", "--amqp-listen=off")
	login{address: r.amqps, tls: r.client(r.authority, "guest")}.open(t)
	login{address: r.amqps, user: "guest", password: "guest", tls: r.client(r.authority, "anybody")}.open(t)
	login{address: r.amqps, user: "guest", password: "guest", tls: r.client(nil, "")}.mustFail(t, "without a certificate")
	login{address: r.AMQPAddress, user: "guest", password: "guest"}.mustFail(t, "on the port that is off")
}
