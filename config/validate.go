package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"
)

// The bounds of settings.
const (
	MinMemoryLimit    Size = 64 << 20
	MaxMaxMessageSize Size = 128 << 20
	MaxDrainTime           = time.Hour
	MaxHeartbeat           = math.MaxUint16 * time.Second
)

var plainVersion = regexp.MustCompile(`^\d+\.\d+\.\d+$`)

func (s *Settings) validate() error {
	return cmp.Or(
		require(s.MemoryLimit == 0 || s.MemoryLimit >= MinMemoryLimit, "memory-limit is %v, but must be at least %v", s.MemoryLimit, MinMemoryLimit),
		require(s.MaxMessageSize > 0 && s.MaxMessageSize <= MaxMaxMessageSize, "max-message-size must be from 1 byte to %v", MaxMaxMessageSize),
		require(s.DrainTime >= 0 && s.DrainTime <= MaxDrainTime, "drain-time must be from 0s to %v", MaxDrainTime),
		require(s.DataDir != "", "data-dir must not be empty"),
		require(s.ManagedRevision == 0 || s.ManagedDefinitions != "", "managed-revision needs managed-definitions"),
		s.Listen.validate(s.TLS), s.TLS.validate(), s.Pulsar.validate(), s.Admin.validate(), s.OAuth2.validate(), s.AMQP.validate(),
	)
}

func require(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func (l Listen) validate(tls TLS) error {
	reachable := cmp.Or(l.PeerAdvertise, l.Peer)
	host, port, _ := net.SplitHostPort(string(reachable))
	ip, _ := netip.ParseAddr(host)
	return cmp.Or(
		require(l.AMQP != "" || l.AMQPS != "" && tls.CertFile != "", "amqp-listen is off and there is no AMQP over TLS, so no client could connect"),
		require(l.Peer != "", "peer-listen cannot be off"),
		require(host != "" && !ip.IsUnspecified(), "other replicas cannot dial %s: set peer-advertise to this host's address and port", reachable),
		require(l.PeerAdvertise == "" || port != "0", "peer-advertise needs a port other than 0"),
	)
}

func (t TLS) validate() error {
	return cmp.Or(
		require((t.CertFile == "") == (t.KeyFile == ""), "tls-cert-file and tls-key-file need each other"),
		require(t.ClientCAFile == "" || t.CertFile != "", "tls-client-ca-file needs tls-cert-file"),
		require(!t.RequireClientCert || t.ClientCAFile != "", "tls-require-client-cert needs tls-client-ca-file"),
	)
}

func (p Pulsar) validate() error {
	if p.URL == "" {
		// Going on with the embedded store would hide the mistake until data is missed.
		return require(p == Pulsar{Namespace: defaultNamespace}, "there are Pulsar settings, but no pulsar-url")
	}
	// The store checks the rest, before it connects.
	return require(p.AdminURL != "", "pulsar-url needs pulsar-admin-url, such as http://host:8080")
}

func (a Admin) validate() error {
	return cmp.Or(
		require(a.Password == "" || a.PasswordFile == "", "give only one of admin-password and admin-password-file"),
		require((a.User == "") == (a.Password == "" && a.PasswordFile == ""), "admin-user and admin-password, or admin-password-file, need each other"),
	)
}

// ReadSecret returns the text of a file without the line ending that editors and echo add.
func ReadSecret(path string) (string, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	secret := strings.TrimRight(string(content), "\r\n")
	if secret == "" {
		return "", errors.New(path + " is empty")
	}
	return secret, nil
}

func (o OAuth2) validate() error {
	if o.KeysURL == "" {
		return require(o.Issuer == "" && o.CAFile == "", "there are OAuth 2 settings, but no oauth2-jwks-url")
	}
	for _, alias := range o.ScopeAliases {
		if role, scopes, _ := strings.Cut(alias, "="); role == "" || scopes == "" {
			return fmt.Errorf("oauth2-scope-aliases has %q, but wants role=scopes", alias)
		}
	}
	return cmp.Or(
		require(safeToFetch(o.KeysURL), "oauth2-jwks-url must be an https:// URL, or http:// on loopback"),
		require(o.ResourceServerID != "", "oauth2-resource-server-id must not be empty"),
	)
}

// safeToFetch refuses plain HTTP across a network, since whoever can change the keys can log in as anybody.
func safeToFetch(address string) bool {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Host == "" {
		return false
	}
	ip, _ := netip.ParseAddr(parsed.Hostname())
	return parsed.Scheme == "https" || parsed.Scheme == "http" && (ip.IsLoopback() || parsed.Hostname() == "localhost")
}

// Aliases gives the scopes that each role stands for.
func (o OAuth2) Aliases() map[string][]string {
	aliases := map[string][]string{}
	for _, alias := range o.ScopeAliases {
		role, scopes, _ := strings.Cut(alias, "=")
		aliases[role] = append(aliases[role], strings.Fields(scopes)...)
	}
	return aliases
}

// Prefix is the prefix of our scopes.
func (o OAuth2) Prefix() string {
	if o.ScopePrefix == "none" { // An empty variable counts as unset.
		return ""
	}
	return strings.ReplaceAll(o.ScopePrefix, "{id}", o.ResourceServerID)
}

func (a AMQP) validate() error {
	return cmp.Or(
		require(a.Product != "", "server-product must not be empty"),
		require(plainVersion.MatchString(a.Version), "server-version is %q, but clients expect three numbers, such as 3.13.7", a.Version),
		require(a.Heartbeat >= time.Second && a.Heartbeat <= MaxHeartbeat, "heartbeat must be from 1s to %v", MaxHeartbeat),
		require(a.ChannelMax > 0, "channel-max must be at least 1"),
	)
}
