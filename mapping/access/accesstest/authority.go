package accesstest

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"testing"
	"time"
)

// Authority signs certificates.
type Authority struct {
	Certificate

	t testing.TB
}

// Certificate is a certificate with its key, parsed and as PEM.
type Certificate struct {
	TLS             tls.Certificate
	CertPEM, KeyPEM []byte
}

// NewAuthority makes a self-signed authority.
func NewAuthority(t testing.TB) *Authority {
	authority := &Authority{t: t}
	authority.Certificate = authority.Sign(x509.Certificate{
		Subject: pkix.Name{CommonName: "authority " + rand.Text()},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	return authority
}

// Pool trusts this authority alone.
func (a *Authority) Pool() *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(a.TLS.Leaf)
	return pool
}

// Server signs a certificate for loopback and the given host names.
func (a *Authority) Server(commonName string, hosts ...string) Certificate {
	return a.Sign(x509.Certificate{Subject: pkix.Name{CommonName: commonName}, DNSNames: hosts, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}})
}

// Sign makes a certificate that is valid for an hour.
func (a *Authority) Sign(template x509.Certificate) Certificate {
	key := newKey(a.t)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Minute), time.Now().Add(time.Hour)
	parent, signer := a.TLS.Leaf, a.TLS.PrivateKey
	if parent == nil {
		parent, signer = &template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, &template, parent, key.Public(), signer)
	check(a.t, err)
	keyDER, err := x509.MarshalECPrivateKey(key)
	check(a.t, err)
	signed := Certificate{
		CertPEM: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		KeyPEM:  pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: keyDER}),
	}
	signed.TLS, err = tls.X509KeyPair(signed.CertPEM, signed.KeyPEM)
	check(a.t, err)
	return signed
}
