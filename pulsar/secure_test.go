package pulsar

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/lepusmq/lepus/integration/pulsarproc"
	"github.com/lepusmq/lepus/integration/testenv"
	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/store/storetest"
)

type certificate struct {
	*x509.Certificate
	key               *ecdsa.PrivateKey
	certFile, keyFile string
}

// newCertificate makes an authority if issuer is nil.
func newCertificate(t *testing.T, name string, issuer *certificate) *certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	storetest.Must(t, err)
	made := &certificate{key: key, Certificate: &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: issuer == nil, BasicConstraintsValid: true,
	}}
	if issuer == nil {
		issuer = made
	}
	signed, err := x509.CreateCertificate(rand.Reader, made.Certificate, issuer.Certificate, key.Public(), issuer.key)
	storetest.Must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	storetest.Must(t, err)
	made.certFile = writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})))
	made.keyFile = writeFile(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	return made
}

// securePulsar demands a token or a client certificate. Its super-user is "root", and "lepus" administers the tenant "team".
type securePulsar struct {
	config    Config // with TLS, and no credentials
	authority *certificate
	secret    []byte
}

func (s *securePulsar) token(t *testing.T, role string) string {
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.RegisteredClaims{Subject: role}).SignedString(s.secret)
	storetest.Must(t, err)
	return token
}

func startSecurePulsar(t *testing.T) *securePulsar {
	s := &securePulsar{authority: newCertificate(t, "authority", nil), secret: []byte(rand.Text() + rand.Text())}
	own, broker, web := newCertificate(t, "broker", s.authority), testenv.FreeAddress(t), testenv.FreeAddress(t)
	const providers = "org.apache.pulsar.broker.authentication.AuthenticationProvider"
	server := pulsarproc.New(t,
		"authenticationEnabled=true", "authorizationEnabled=true", "superUserRoles=root",
		"authenticationProviders="+providers+"Token,"+providers+"Tls",
		"tokenSecretKey=data:;base64,"+base64.StdEncoding.EncodeToString(s.secret),
		"brokerClientAuthenticationPlugin=org.apache.pulsar.client.impl.auth.AuthenticationToken",
		"brokerClientAuthenticationParameters=token:"+s.token(t, "root"),
		"brokerServicePortTls="+pulsarproc.Port(broker), "webServicePortTls="+pulsarproc.Port(web),
		"tlsCertificateFilePath="+own.certFile, "tlsKeyFilePath="+own.keyFile, "tlsTrustCertsFilePath="+s.authority.certFile)
	server.Token = s.token(t, "root")
	server.Restart(t)

	root := newAdmin(server.AdminURL, nil, func() (string, error) { return server.Token, nil })
	tenant := map[string][]string{"adminRoles": {"lepus"}, "allowedClusters": {"standalone"}}
	storetest.Must(t, root.call(t.Context(), http.MethodPut, "tenants/team", tenant, nil))
	s.config = configFor(t, testenv.PulsarServer{URL: "pulsar+ssl://" + broker, AdminURL: "https://" + web}, "team/lepus")
	s.config.TLS.CAFile = s.authority.certFile
	return s
}

// startIssuer is an OAuth2 server that gives token to one client.
func startIssuer(t *testing.T, token string) string {
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path != "/token":
			fmt.Fprintf(w, `{"token_endpoint": "http://%s/token"}`, r.Host)
		case r.FormValue("client_secret") == "right" && r.FormValue("audience") == "pulsar":
			fmt.Fprintf(w, `{"access_token": %q, "expires_in": 3600}`, token)
		default:
			http.Error(w, `{"error": "invalid_client"}`, http.StatusUnauthorized)
		}
	}))
	t.Cleanup(issuer.Close)
	return issuer.URL
}

func TestCredentialsAndTLS(t *testing.T) {
	t.Parallel()
	server := startSecurePulsar(t)
	token := server.token(t, "lepus")
	issuer, ours := startIssuer(t, token), newCertificate(t, "lepus", server.authority)
	oauth2 := func(secret string) OAuth2 {
		file := writeFile(t, fmt.Sprintf(`{"client_id": "lepus", "client_secret": %q}`, secret))
		return OAuth2{IssuerURL: issuer, Audience: "pulsar", CredentialsFile: file}
	}

	for name, logIn := range map[string]func(*Config){
		"token":       func(c *Config) { c.Token = token },
		"token file":  func(c *Config) { c.TokenFile = writeFile(t, token+"\r\n") },
		"OAuth2":      func(c *Config) { c.OAuth2 = oauth2("right") },
		"certificate": func(c *Config) { c.TLS.CertFile, c.TLS.KeyFile = ours.certFile, ours.keyFile },
		"super-user":  func(c *Config) { c.Token, c.Namespace = server.token(t, "root"), "new/lepus" },
	} {
		t.Run(name, func(t *testing.T) {
			config := server.config
			logIn(&config)
			useEveryRight(t, open(t, config))
			expectChecks(t, Diagnose(t.Context(), config), Passed, "connection", "policies", "trial")
		})
	}

	t.Run("rotated token file", func(t *testing.T) {
		config := server.config
		config.TokenFile = writeFile(t, token)
		logs := open(t, config)
		storetest.Must(t, os.WriteFile(config.TokenFile, []byte(server.token(t, "stranger")), 0o600))
		if _, err := logs.ListQueueLogs(storetest.Context(t)); err == nil {
			t.Fatal("the old token is still used")
		}
	})

	t.Run("refusals", func(t *testing.T) {
		for _, each := range []struct {
			cause string
			spoil func(*Config)
		}{
			{"401", func(c *Config) { c.Token = "" }},
			{"401", func(c *Config) { c.Token = "hunter2" }},
			{"admin of the tenant", func(c *Config) { c.Token = server.token(t, "stranger") }},
			{"super-user", func(c *Config) { c.Namespace = "absent/lepus" }},
			{"cannot get a token for Pulsar: authentication failed", func(c *Config) { c.Token, c.OAuth2 = "", oauth2("hunter2") }},
			{"unknown authority", func(c *Config) { c.TLS.CAFile = newCertificate(t, "other", nil).certFile }},
			{"failed to verify certificate", func(c *Config) { c.URL = strings.Replace(c.URL, "127.0.0.1", "localhost", 1) }},
		} {
			config := server.config
			config.Token = token
			each.spoil(&config)
			expectRefusal(t, config, each.cause)
		}
	})
}

func useEveryRight(t *testing.T, logs *Store) {
	storetest.Open(t, logs, orders)
	log := storetest.Open(t, logs, orders) // unloads
	records := storetest.Append(t, log, storetest.Numbered("record", 3)...)
	storetest.Expect(t, storetest.Read(t, log, store.Position{}), records...)
	storetest.Must(t, log.Trim(t.Context(), records[2].Position))
	storetest.ExpectLast(t, log, records[2])
	listed, err := logs.ListQueueLogs(t.Context())
	if err != nil || len(listed) != 1 {
		t.Fatalf("listed %v, %v", listed, err)
	}
	storetest.Must(t, logs.DeleteQueueLog(t.Context(), orders))
}
