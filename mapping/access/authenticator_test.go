package access

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"log/slog"
	"net/url"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lepusmq/lepus/mapping/access/accesstest"
	"github.com/lepusmq/lepus/mapping/topology"
)

// These addresses are only ever compared, never dialled.
const (
	local     = "127.0.0.1:4000"
	elsewhere = "192.0.2.7:4000"
)

func newAuthenticator(t *testing.T, config Config) (*Authenticator, *bytes.Buffer) {
	t.Helper()
	log := &bytes.Buffer{}
	config.Logger = slog.New(slog.NewTextHandler(log, nil))
	authenticator, err := NewAuthenticator(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	return authenticator, log
}

func userWith(name, password string) topology.PutUser {
	return topology.PutUser{Name: name, PasswordHash: HashPassword(password)}
}

func TestGuestLogsInFromLoopbackOnly(t *testing.T) {
	view := viewAfter(t, userWith(Guest, "guest"))
	strict, _ := newAuthenticator(t, Config{})
	for remote, allowed := range map[string]bool{local: true, "[::1]:1": true, "[::ffff:127.0.0.1]:1": true, elsewhere: false, "pipe": false} {
		_, err := strict.Password(t.Context(), view, remote, Guest, "guest")
		if allowed != (err == nil) || !allowed && !errors.Is(err, ErrLoopbackOnly) {
			t.Errorf("from %s: %v", remote, err)
		}
	}
	open, _ := newAuthenticator(t, Config{AllowRemoteGuest: true})
	if _, err := open.Password(t.Context(), view, elsewhere, Guest, "guest"); err != nil {
		t.Error(err)
	}
}

func TestFailuresAreSlowedButLockNobodyOut(t *testing.T) {
	view := viewAfter(t, userWith("old", "right"), userWith("new", "right"))
	synctest.Test(t, func(t *testing.T) {
		authenticator, log := newAuthenticator(t, Config{})
		expect := func(remote, name, password string, wait time.Duration) {
			t.Helper()
			start := time.Now()
			_, err := authenticator.Password(t.Context(), view, remote, name, password)
			if took := time.Since(start); took != wait || (err == nil) != (password == "right") {
				t.Fatalf("%s with the %s password: %v after %v, want an answer after %v", name, password, err, took, wait)
			}
		}
		expect(elsewhere, "old", "right", 0)
		for _, wait := range []int{0, 0, 0, 50, 100, 200, 400, 800} {
			expect(elsewhere, "old", "mistyped", time.Duration(wait)*time.Millisecond)
		}
		for range 100 {
			expect(elsewhere, "nobody", "mistyped", MaxLoginDelay)
		}
		expect(elsewhere, "old", "right", 0)
		expect(elsewhere, "new", "right", MaxLoginDelay)
		expect(elsewhere, "new", "right", 0)
		expect(elsewhere, "new", "mistyped", MaxLoginDelay)
		expect(local, "old", "mistyped", 0)
		time.Sleep(FailureMemory)
		expect(elsewhere, "old", "mistyped", 0)
		if accepted, rejected := authenticator.Attempts(); accepted != 4 || rejected != 111 {
			t.Errorf("counted %d good and %d bad logins", accepted, rejected)
		}
		if strings.Contains(log.String(), "mistyped") {
			t.Error("the log holds a password")
		}
	})
}

func TestCertificateNamesItsUser(t *testing.T) {
	authority := accesstest.NewAuthority(t)
	leaf := authority.Sign(x509.Certificate{
		Subject:  pkix.Name{CommonName: "billing", Organization: []string{"Shop, Inc"}},
		DNSNames: []string{"billing.shop.test", "second.shop.test"}, EmailAddresses: []string{"billing@shop.test"},
		URIs: []*url.URL{{Scheme: "spiffe", Host: "shop.test", Path: "/billing"}},
	}).TLS.Leaf
	verified := &tls.ConnectionState{PeerCertificates: []*x509.Certificate{leaf}, VerifiedChains: [][]*x509.Certificate{{leaf}}}
	for from, name := range map[CertificateName]string{
		"": `CN=billing,O=Shop\, Inc`, CommonName: "billing", DNSName: "billing.shop.test", EmailName: "billing@shop.test", URIName: "spiffe://shop.test/billing",
	} {
		authenticator, _ := newAuthenticator(t, Config{CertificateName: from})
		view := viewAfter(t, topology.PutUser{Name: name})
		if principal, err := authenticator.Certificate(t.Context(), view, elsewhere, verified); err != nil || principal.Name != name {
			t.Errorf("by %q: %v, %v", from, principal, err)
		}
		for _, state := range []*tls.ConnectionState{nil, {PeerCertificates: verified.PeerCertificates}} {
			if _, err := authenticator.Certificate(t.Context(), view, elsewhere, state); !errors.Is(err, ErrRefused) {
				t.Errorf("without a verified certificate: %v", err)
			}
		}
		if _, err := authenticator.Certificate(t.Context(), viewAfter(t), elsewhere, verified); !errors.Is(err, ErrRefused) {
			t.Errorf("without the user: %v", err)
		}
	}
}
