package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/lepusmq/lepus/config"
	"github.com/lepusmq/lepus/embedded"
	"github.com/lepusmq/lepus/mapping/access"
	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/proxy/metrics"
	"github.com/lepusmq/lepus/pulsar"
)

// rejoinPause is the wait between attempts to join anew after an eviction.
const rejoinPause = time.Second

func serveCommand() *cobra.Command {
	return settingsCommand(&cobra.Command{Use: "serve", Short: "Run a replica"}, func(command *cobra.Command, settings *config.Settings) error {
		return serve(command.Context(), settings)
	})
}

// settingsCommand gives a command the server's settings.
func settingsCommand(command *cobra.Command, run func(*cobra.Command, *config.Settings) error) *cobra.Command {
	var settings config.Settings
	settings.Register(command.Flags())
	command.Args = cobra.NoArgs
	command.Long = command.Short + ".\n\nEach flag is also a variable, such as LEPUS_PULSAR_URL, and a key in the file given by --config."
	command.RunE = func(command *cobra.Command, _ []string) error {
		if err := settings.Load(command.Flags()); err != nil {
			return err
		}
		return run(command, &settings)
	}
	return command
}

// process holds what outlasts an eviction, after which a new replica is built inside it.
type process struct {
	settings      *config.Settings
	logger        *slog.Logger
	name          string
	memoryLimit   int64
	certificates  *certificates // nil without TLS
	authenticator *access.Authenticator
	metrics       *metrics.Metrics
	// metricsAddress is where that port is bound, or empty.
	metricsAddress string
	// ready is the replica that takes clients, or nil.
	ready atomic.Pointer[replica]
	// managedFault is why the managed definitions were last not applied, or nil.
	managedFault atomic.Pointer[error]
}

// serve runs until stop ends, and then stops in order.
func serve(stop context.Context, settings *config.Settings) error {
	life, end := context.WithCancel(context.WithoutCancel(stop))
	defer end()
	p, err := newProcess(life, settings)
	if err != nil {
		return err
	}
	tuneCollector(life, p.memoryLimit)
	if err := p.serveProbes(life); err != nil {
		return err
	}
	r, err := p.startReplica(stop, true)
	for err == nil {
		p.ready.Store(r)
		select {
		case <-stop.Done():
			p.ready.Store(nil)
			return r.stop()
		case <-r.broker.Plane().Evicted():
			p.ready.Store(nil)
			p.metrics.CountEviction()
			p.logger.Warn("evicted from the cluster: closing clients and joining anew", "reason", r.broker.Plane().Err())
			r.close()
			r, err = p.rejoin(stop)
		}
	}
	if stop.Err() != nil {
		return nil
	}
	return err
}

// rejoin keeps trying, since what caused the eviction, such as a cut from Pulsar, may last.
func (p *process) rejoin(stop context.Context) (*replica, error) {
	for {
		r, err := p.startReplica(stop, false)
		if err == nil || stop.Err() != nil {
			return r, err
		}
		p.logger.Error("cannot join the cluster", "reason", err)
		select {
		case <-stop.Done():
		case <-time.After(rejoinPause):
		}
	}
}

func newProcess(life context.Context, settings *config.Settings) (p *process, err error) {
	host, _ := os.Hostname()
	p = &process{
		settings: settings, logger: newLogger(settings), memoryLimit: memoryBudget(settings.MemoryLimit),
		name: cmp.Or(settings.Name, "lepus@"+cmp.Or(host, "localhost")),
	}
	slog.SetDefault(p.logger)
	if settings.TLS.CertFile != "" {
		if p.certificates, err = loadCertificates(settings.TLS, p.logger); err != nil {
			return nil, err
		}
	}
	if p.authenticator, err = newAuthenticator(life, settings, p.logger); err != nil {
		return nil, err
	}
	observed := metrics.Config{
		Name: p.name, Version: buildVersion(), RabbitMQVersion: settings.AMQP.Version, MemoryLimit: p.memoryLimit,
		MaxQueues: int(settings.Metrics.MaxQueues), Authenticator: p.authenticator, Logger: p.logger,
	}
	if p.certificates != nil {
		observed.CertificateExpiry = p.certificates.expiry
	}
	if settings.ManagedDefinitions != "" {
		observed.ManagedFailing = func() bool { return p.managedFault.Load() != nil }
	}
	p.metrics = metrics.New(observed)
	return p, nil
}

func newLogger(settings *config.Settings) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(settings.LogLevel)) // The setting takes only words that slog knows.
	options := &slog.HandlerOptions{Level: level}
	if settings.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}

func newAuthenticator(life context.Context, settings *config.Settings, logger *slog.Logger) (*access.Authenticator, error) {
	oauth := settings.OAuth2
	authorities, err := readAuthorities(oauth.CAFile)
	if err != nil {
		return nil, fmt.Errorf("oauth2-ca-file: %w", err)
	}
	return access.NewAuthenticator(life, access.Config{
		AllowRemoteGuest: settings.AllowRemoteGuest,
		CertificateName:  access.CertificateName(settings.TLS.UserFrom),
		Logger:           logger,
		OAuth: access.OAuthConfig{
			KeysURL: oauth.KeysURL, ResourceServerID: oauth.ResourceServerID, Issuer: oauth.Issuer,
			ScopePrefix: new(oauth.Prefix()), ScopeClaims: oauth.ScopeClaims, ScopeAliases: oauth.Aliases(), NameClaims: oauth.NameClaims,
			Client: &http.Client{
				Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: authorities}, DisableKeepAlives: true},
				// A redirect could lead off HTTPS.
				CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			},
		},
	})
}

func (p *process) openStore(ctx context.Context) (store.Store, error) {
	if p.settings.Pulsar.URL == "" {
		return embedded.Open(p.settings.DataDir)
	}
	options := pulsarConfig(p.settings.Pulsar, p.logger)
	options.OnAppend = p.metrics.ObserveAppend
	return pulsar.Open(ctx, options)
}

func pulsarConfig(s config.Pulsar, logger *slog.Logger) pulsar.Config {
	return pulsar.Config{
		URL: s.URL, AdminURL: s.AdminURL, Namespace: s.Namespace, Token: s.Token, TokenFile: s.TokenFile,
		OAuth2: pulsar.OAuth2{CredentialsFile: s.OAuth2CredentialsFile, IssuerURL: s.OAuth2Issuer, Audience: s.OAuth2Audience, Scope: s.OAuth2Scope},
		TLS:    pulsar.TLS{CAFile: s.CAFile, CertFile: s.CertFile, KeyFile: s.KeyFile},
		Logger: logger,
	}
}
