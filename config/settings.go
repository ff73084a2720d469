// Package config reads the server's settings. Each is a flag, an environment
// variable LEPUS_<FLAG_NAME> and a key of the YAML file, in that order of precedence.
package config

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/lepusmq/lepus/mapping/access"
)

const defaultNamespace = "lepus/default"

// Settings is all that "lepus serve" can be told.
type Settings struct {
	Listen  Listen
	TLS     TLS
	Pulsar  Pulsar
	Admin   Admin
	OAuth2  OAuth2
	AMQP    AMQP
	Metrics Metrics

	Name               string
	DataDir            string
	Definitions        string
	ManagedDefinitions string
	ManagedRevision    uint64
	// MemoryLimit is zero if the container's limit is to be used.
	MemoryLimit      Size
	MaxMessageSize   Size
	DrainTime        time.Duration
	AllowRemoteGuest bool
	LogLevel         string
	LogFormat        string
}

// Listen holds the addresses of the listeners.
type Listen struct {
	AMQP, AMQPS, Management, ManagementTLS, Metrics, Peer Address

	PeerAdvertise Address
}

// TLS holds the certificates of the TLS listeners.
type TLS struct {
	CertFile, KeyFile, ClientCAFile string
	RequireClientCert               bool
	UserFrom                        string
}

// Pulsar says where the store is, and how to log in to it.
type Pulsar struct {
	URL, AdminURL, Namespace string
	Token, TokenFile         string

	OAuth2Issuer, OAuth2Audience, OAuth2Scope, OAuth2CredentialsFile string

	CAFile, CertFile, KeyFile string
}

// Admin is a new cluster's first administrator.
type Admin struct {
	User, Password, PasswordFile string
}

// OAuth2 says which clients' tokens are accepted.
type OAuth2 struct {
	KeysURL, CAFile, ResourceServerID, Issuer, ScopePrefix string

	ScopeClaims, NameClaims, ScopeAliases []string
}

// AMQP holds what clients are told in the handshake.
type AMQP struct {
	Product, Version string
	Heartbeat        time.Duration
	ChannelMax       uint16
	MaxConnections   uint32
}

// Metrics shapes the metrics port.
type Metrics struct {
	MaxQueues uint32
	Pprof     bool
}

// Register adds every setting's flag to flags, and sets s to the defaults.
func (s *Settings) Register(flags *pflag.FlagSet) {
	flags.SortFlags = false
	flags.String(fileFlag, "", "YAML `file` whose keys are the names of these flags")
	s.Listen.register(flags)
	s.registerServer(flags)
	s.Pulsar.register(flags)
	s.TLS.register(flags)
	s.registerAccess(flags)
	s.AMQP.register(flags)
	s.registerObservation(flags)
}

func (l *Listen) register(flags *pflag.FlagSet) {
	*l = Listen{
		AMQP: "127.0.0.1:5672", AMQPS: "127.0.0.1:5671", Management: "127.0.0.1:15672",
		ManagementTLS: "127.0.0.1:15671", Metrics: "127.0.0.1:15692", Peer: "127.0.0.1:0",
	}
	flags.Var(&l.AMQP, "amqp-listen", "AMQP, or off")
	flags.Var(&l.AMQPS, "amqps-listen", "AMQP over TLS once there is a certificate, or off")
	flags.Var(&l.Management, "management-listen", "HTTP API and web UI, or off")
	flags.Var(&l.ManagementTLS, "management-tls-listen", "HTTP API and web UI over TLS once there is a certificate, or off")
	flags.Var(&l.Metrics, "metrics-listen", "/metrics, /healthz and /readyz, or off")
	flags.Var(&l.Peer, "peer-listen", "the link between replicas")
	flags.Var(&l.PeerAdvertise, "peer-advertise", "where other replicas reach this one (default the bound address)")
}

func (s *Settings) registerServer(flags *pflag.FlagSet) {
	s.MaxMessageSize = 16 << 20
	flags.StringVar(&s.Name, "name", "", "this replica's name in the API, logs and metrics (default lepus@ and the host name)")
	flags.StringVar(&s.DataDir, "data-dir", "lepus-data", "the embedded store's `folder`")
	flags.StringVar(&s.Definitions, "definitions", "", "RabbitMQ definitions `file`, applied at start")
	flags.StringVar(&s.ManagedDefinitions, "managed-definitions", "", "definitions `file` that is watched; what leaves it is removed")
	flags.Uint64Var(&s.ManagedRevision, "managed-revision", 0, "revision of the managed definitions, unless the file states its own")
	flags.Var(&s.MemoryLimit, "memory-limit", "memory budget of the whole process (default the container's limit, else 1GiB)")
	flags.Var(&s.MaxMessageSize, "max-message-size", "largest message body, up to 128MiB")
	flags.DurationVar(&s.DrainTime, "drain-time", 2*time.Second, "on SIGTERM, the time over which clients are closed")
}

func (p *Pulsar) register(flags *pflag.FlagSet) {
	flags.StringVar(&p.URL, "pulsar-url", "", "pulsar:// or pulsar+ssl:// `URL`; without it the embedded store is used")
	flags.StringVar(&p.AdminURL, "pulsar-admin-url", "", "http:// or https:// `URL` of Pulsar's admin API")
	flags.StringVar(&p.Namespace, "pulsar-namespace", defaultNamespace, "`tenant/namespace`, made if absent; replicas that share it are one cluster")
	flags.StringVar(&p.Token, "pulsar-token", "", "`token` to log in to Pulsar with")
	flags.StringVar(&p.TokenFile, "pulsar-token-file", "", "`file` that holds that token")
	flags.StringVar(&p.OAuth2Issuer, "pulsar-oauth2-issuer", "", "`URL` of the OAuth 2 issuer to get Pulsar tokens from")
	flags.StringVar(&p.OAuth2Audience, "pulsar-oauth2-audience", "", "audience to ask that issuer for")
	flags.StringVar(&p.OAuth2Scope, "pulsar-oauth2-scope", "", "scope to ask that issuer for")
	flags.StringVar(&p.OAuth2CredentialsFile, "pulsar-oauth2-credentials-file", "", "JSON `file` with client_id and client_secret")
	flags.StringVar(&p.CAFile, "pulsar-tls-ca-file", "", "PEM `file` of the authorities that sign Pulsar's certificates (default the system's)")
	flags.StringVar(&p.CertFile, "pulsar-tls-cert-file", "", "PEM `file` of a certificate to log in to Pulsar with")
	flags.StringVar(&p.KeyFile, "pulsar-tls-key-file", "", "PEM `file` of that certificate's key")
}

func (t *TLS) register(flags *pflag.FlagSet) {
	flags.StringVar(&t.CertFile, "tls-cert-file", "", "PEM `file` of the server's certificate chain; turns the TLS listeners on")
	flags.StringVar(&t.KeyFile, "tls-key-file", "", "PEM `file` of its key")
	flags.StringVar(&t.ClientCAFile, "tls-client-ca-file", "", "PEM `file` of the authorities that sign clients' certificates")
	flags.BoolVar(&t.RequireClientCert, "tls-require-client-cert", false, "refuse AMQP over TLS without a client certificate")
	flags.Var(choose(&t.UserFrom, access.CertificateNames...), "tls-user-from", "what names a certificate's user: "+list(access.CertificateNames))
}

func (s *Settings) registerAccess(flags *pflag.FlagSet) {
	flags.StringVar(&s.Admin.User, "admin-user", "", "a new cluster's first administrator, in place of guest")
	flags.StringVar(&s.Admin.Password, "admin-password", "", "that user's password")
	flags.StringVar(&s.Admin.PasswordFile, "admin-password-file", "", "`file` that holds that password")
	flags.BoolVar(&s.AllowRemoteGuest, "allow-remote-guest", false, "let guest log in from other hosts")

	o := &s.OAuth2
	flags.StringVar(&o.KeysURL, "oauth2-jwks-url", "", "https:// `URL` of the keys that sign clients' tokens; turns OAuth 2 on")
	flags.StringVar(&o.CAFile, "oauth2-ca-file", "", "PEM `file` of the authorities that sign that server's certificate (default the system's)")
	flags.StringVar(&o.ResourceServerID, "oauth2-resource-server-id", "rabbitmq", "the audience that tokens must name")
	flags.StringVar(&o.Issuer, "oauth2-issuer", "", "the issuer that tokens must name (default any)")
	flags.StringVar(&o.ScopePrefix, "oauth2-scope-prefix", "{id}.", "prefix of our scopes, or none; {id} is the resource server id")
	flags.StringSliceVar(&o.ScopeClaims, "oauth2-scope-claims", nil, "more claims that hold scopes, such as realm_access.roles")
	flags.StringSliceVar(&o.NameClaims, "oauth2-name-claims", nil, "claims that name the user, tried before sub and client_id")
	flags.StringSliceVar(&o.ScopeAliases, "oauth2-scope-aliases", nil, "role=scopes pairs; the scopes are separated by spaces")
}

func (a *AMQP) register(flags *pflag.FlagSet) {
	flags.StringVar(&a.Product, "server-product", "RabbitMQ", "the product that clients are told; some choose code paths by it")
	flags.StringVar(&a.Version, "server-version", "3.13.7", "the version that clients are told")
	flags.DurationVar(&a.Heartbeat, "heartbeat", time.Minute, "the heartbeat time-out offered to clients")
	flags.Uint16Var(&a.ChannelMax, "channel-max", 2047, "most channels on one connection")
	flags.Uint32Var(&a.MaxConnections, "max-connections", 0, "most AMQP connections to this replica (default one for each 48KiB of the memory limit)")
}

func (s *Settings) registerObservation(flags *pflag.FlagSet) {
	flags.Uint32Var(&s.Metrics.MaxQueues, "metrics-max-queues", 200, "most queues with series of their own on this replica; the deepest come first")
	flags.BoolVar(&s.Metrics.Pprof, "pprof", false, "serve Go's profiles under /debug/pprof/ on the metrics port")
	flags.Var(choose(&s.LogLevel, "info", "debug", "warn", "error"), "log-level", "debug, info, warn or error")
	flags.Var(choose(&s.LogFormat, "text", "json"), "log-format", "text or json")
}
