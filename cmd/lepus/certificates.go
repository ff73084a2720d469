package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/lepusmq/lepus/config"
)

// reloadInterval is the least time between two looks at the certificate files.
const reloadInterval = time.Second

// certificates serves the TLS listeners from files that may be replaced at any time.
type certificates struct {
	settings config.TLS
	logger   *slog.Logger

	mu          sync.Mutex
	looked      time.Time
	contents    [][]byte
	complaint   string
	amqp, https *tls.Config
}

func loadCertificates(settings config.TLS, logger *slog.Logger) (*certificates, error) {
	c := &certificates{settings: settings, logger: logger}
	_, err := c.load()
	return c, err
}

// forAMQP checks clients' certificates, if there is an authority for them.
func (c *certificates) forAMQP() *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		amqp, _ := c.current()
		return amqp, nil
	}}
}

// forHTTPS asks for no certificate, which would only make browsers prompt.
func (c *certificates) forHTTPS() *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		_, https := c.current()
		return https, nil
	}}
}

func (c *certificates) expiry() time.Time {
	amqp, _ := c.current()
	return amqp.Certificates[0].Leaf.NotAfter
}

// current keeps the last good files while the new ones are half written or wrong.
func (c *certificates) current() (amqp, https *tls.Config) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.looked) < reloadInterval {
		return c.amqp, c.https
	}
	switch changed, err := c.load(); {
	case err != nil && err.Error() != c.complaint:
		c.complaint = err.Error()
		c.logger.Error("keeping the old TLS certificate", "reason", err)
	case changed:
		c.complaint = ""
		c.logger.Info("TLS certificates reloaded")
	}
	return c.amqp, c.https
}

func (c *certificates) load() (changed bool, err error) {
	c.looked = time.Now()
	contents := make([][]byte, 3)
	for i, path := range []string{c.settings.CertFile, c.settings.KeyFile, c.settings.ClientCAFile} {
		if path == "" {
			continue
		}
		if contents[i], err = os.ReadFile(path); err != nil {
			return false, fmt.Errorf("TLS: %w", err)
		}
	}
	if slices.EqualFunc(contents, c.contents, bytes.Equal) {
		return false, nil
	}
	pair, err := tls.X509KeyPair(contents[0], contents[1])
	if err != nil {
		return false, fmt.Errorf("%s and %s: %w", c.settings.CertFile, c.settings.KeyFile, err)
	}
	https := &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{pair}}
	amqp := https.Clone()
	if c.settings.ClientCAFile != "" {
		if amqp.ClientCAs, err = parseAuthorities(c.settings.ClientCAFile, contents[2]); err != nil {
			return false, err
		}
		amqp.ClientAuth = tls.VerifyClientCertIfGiven
		amqp.SessionTicketsDisabled = true // A ticket must not outlive the authority that vouched for its client.
	}
	if c.settings.RequireClientCert {
		amqp.ClientAuth = tls.RequireAndVerifyClientCert
	}
	c.contents, c.amqp, c.https = contents, amqp, https
	return true, nil
}

// readAuthorities returns nil, which means the system's, for no path.
func readAuthorities(path string) (*x509.CertPool, error) {
	if path == "" {
		return nil, nil
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return parseAuthorities(path, content)
}

func parseAuthorities(path string, content []byte) (*x509.CertPool, error) {
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(content) {
		return nil, fmt.Errorf("%s holds no PEM certificate", path)
	}
	return pool, nil
}
