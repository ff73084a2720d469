package pulsar

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/apache/pulsar-client-go/pulsar/auth"
)

// Config says where Pulsar is and how to log in. Credentials and TLS settings
// apply to both URLs. Give at most one of Token, TokenFile and OAuth2.
type Config struct {
	// URL is pulsar://host:port or pulsar+ssl://host:port.
	URL string
	// AdminURL is http://host:port or https://host:port.
	AdminURL string
	// Namespace is tenant/namespace. Both are made if they are absent.
	Namespace string

	Token string
	// TokenFile is read at every use, so the token in it can be rotated.
	TokenFile string
	OAuth2    OAuth2
	TLS       TLS

	// Logger defaults to slog.Default.
	Logger *slog.Logger
	// OnAppend, if set, learns how long each stored record took. It must not block.
	OnAppend func(bytes int, latency time.Duration)
}

// OAuth2 sets up the client credentials flow.
type OAuth2 struct {
	// CredentialsFile is Pulsar's JSON key file, with client_id and client_secret.
	CredentialsFile string
	// IssuerURL defaults to the file's issuer_url.
	IssuerURL string
	Audience  string
	// Scope holds scopes separated by spaces.
	Scope string
}

// TLS names PEM files. Servers' certificates and host names are always checked.
type TLS struct {
	// CAFile replaces the system's certificate authorities.
	CAFile string
	// CertFile and KeyFile are the client certificate, read at every connect.
	// Without a token, Pulsar takes our role from it.
	CertFile, KeyFile string
}

var namespacePattern = regexp.MustCompile(`^[-\w][-\w=:.]*/[-\w][-\w=:.]*$`)

func (c Config) validate() error {
	if err := validateURL("Pulsar URL", c.URL, "pulsar", "pulsar+ssl"); err != nil {
		return err
	}
	if err := validateURL("Pulsar admin URL", c.AdminURL, "http", "https"); err != nil {
		return err
	}
	switch {
	case !namespacePattern.MatchString(c.Namespace):
		return fmt.Errorf("the Pulsar namespace %q is not of the form tenant/namespace", c.Namespace)
	case c.tokenSources() > 1:
		return errors.New("give Pulsar only one of a token, a token file and OAuth2")
	case c.OAuth2 != (OAuth2{}) && c.OAuth2.CredentialsFile == "":
		return errors.New("OAuth2 for Pulsar needs a credentials file")
	case (c.TLS.CertFile == "") != (c.TLS.KeyFile == ""):
		return errors.New("a client certificate for Pulsar needs both its certificate file and its key file")
	case c.TLS != (TLS{}) && !c.brokerUsesTLS() && !c.adminUsesTLS():
		return errors.New("TLS files are given for Pulsar, but its URLs start with neither pulsar+ssl:// nor https://")
	}
	return nil
}

// validateURL never repeats the address, which may hold a password.
func validateURL(what, address, plain, secure string) error {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" || parsed.Scheme != plain && parsed.Scheme != secure {
		return fmt.Errorf("the %s must be %s://host:port or %s://host:port", what, plain, secure)
	}
	if parsed.User != nil || parsed.RawQuery != "" {
		return fmt.Errorf("the %s must not hold credentials or a query", what)
	}
	return nil
}

func (c Config) brokerUsesTLS() bool { return strings.HasPrefix(c.URL, "pulsar+ssl:") }
func (c Config) adminUsesTLS() bool  { return strings.HasPrefix(c.AdminURL, "https:") }

func (c Config) tokenSources() (count int) {
	for _, given := range []bool{c.Token != "", c.TokenFile != "", c.OAuth2 != OAuth2{}} {
		if given {
			count++
		}
	}
	return count
}

// tokenSource yields the current token. It may call an OAuth2 server.
type tokenSource func() (string, error)

// tokenSource returns nil if no token is configured.
func (c Config) tokenSource() (source tokenSource, err error) {
	var provider auth.Provider
	switch {
	case c.Token != "":
		provider = auth.NewAuthenticationToken(c.Token)
	case c.TokenFile != "":
		provider = auth.NewAuthenticationTokenFromFile(c.TokenFile)
	case c.OAuth2 != OAuth2{}:
		provider, err = auth.NewAuthenticationOAuth2WithParams(map[string]string{
			auth.ConfigParamType:      auth.ConfigParamTypeClientCredentials,
			auth.ConfigParamKeyFile:   "file://" + c.OAuth2.CredentialsFile,
			auth.ConfigParamIssuerURL: c.OAuth2.IssuerURL,
			auth.ConfigParamAudience:  c.OAuth2.Audience,
			auth.ConfigParamScope:     c.OAuth2.Scope,
		})
	default:
		return nil, nil
	}
	if err == nil {
		err = provider.Init()
	}
	if err == nil {
		_, err = provider.GetData() // so that bad credentials show at once
	}
	return func() (string, error) {
		token, err := provider.GetData()
		return strings.TrimSpace(string(token)), err
	}, err
}

func (t TLS) load() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if t.CAFile != "" {
		authorities, err := os.ReadFile(t.CAFile)
		if err != nil {
			return nil, fmt.Errorf("cannot read the CA file for Pulsar: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, fmt.Errorf("the CA file for Pulsar, %s, holds no PEM certificate", t.CAFile)
		}
	}
	if t.CertFile != "" {
		if _, err := t.clientCertificate(nil); err != nil {
			return nil, err
		}
		config.GetClientCertificate = t.clientCertificate
	}
	return config, nil
}

func (t TLS) clientCertificate(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	certificate, err := tls.LoadX509KeyPair(t.CertFile, t.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("cannot load the client certificate for Pulsar: %w", err)
	}
	return &certificate, nil
}
