package cluster

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

var errWrongKey = errors.New("another process answers at the address")

// identity is the key that a process makes at start. Peers trust it because
// its fingerprint is in the topology log, so names and dates play no part.
type identity struct {
	certificate tls.Certificate
	fingerprint []byte
}

func newIdentity() (identity, error) {
	public, private, err := ed25519.GenerateKey(rand.Reader)
	if err != nil {
		return identity{}, fmt.Errorf("make the link's key: %w", err)
	}
	template := &x509.Certificate{}
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return identity{}, fmt.Errorf("make the link's certificate: %w", err)
	}
	leaf, err := x509.ParseCertificate(encoded)
	if err != nil {
		return identity{}, fmt.Errorf("read the link's certificate: %w", err)
	}
	return identity{
		certificate: tls.Certificate{Certificate: [][]byte{encoded}, PrivateKey: private, Leaf: leaf},
		fingerprint: fingerprintOf(leaf),
	}, nil
}

func fingerprintOf(certificate *x509.Certificate) []byte {
	sum := sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
	return sum[:]
}

// serverConfig takes any client key; the link looks it up after the handshake.
func (i identity) serverConfig() *tls.Config {
	return &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		Certificates:                []tls.Certificate{i.certificate},
		ClientAuth:                  tls.RequireAnyClientCert,
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	}
}

// clientConfig accepts only the server whose key has the given fingerprint.
func (i identity) clientConfig(fingerprint []byte) *tls.Config {
	config := i.serverConfig()
	config.InsecureSkipVerify = true // The pinned key replaces the chain of trust.
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if !bytes.Equal(fingerprintOf(state.PeerCertificates[0]), fingerprint) {
			return errWrongKey
		}
		return nil
	}
	return config
}
