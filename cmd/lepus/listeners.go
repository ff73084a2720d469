package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/lepusmq/lepus/config"
	"github.com/lepusmq/lepus/mapping/access"
	"github.com/lepusmq/lepus/proxy"
	"github.com/lepusmq/lepus/proxy/management"
)

const (
	httpHeaderTimeout = 10 * time.Second
	httpIdleTimeout   = 2 * time.Minute
	maxHTTPHeaderSize = access.MaxTokenSize + 16<<10
	// httpCloseTimeout is how long requests that are under way have to finish when the replica closes.
	httpCloseTimeout = time.Second
)

// port is one of the listeners for clients.
type port struct {
	// flag is its setting without "-listen"; protocol is its name in the management API.
	flag, protocol string
	address        config.Address
	isHTTP         bool
	security       *tls.Config
	listener       net.Listener
}

// listen binds the ports that are on.
func (r *replica) listen() (open []port, err error) {
	addresses := r.settings.Listen
	ports := []port{
		{flag: "amqp", protocol: "amqp", address: addresses.AMQP},
		{flag: "management", protocol: "http", address: addresses.Management, isHTTP: true},
	}
	if c := r.certificates; c != nil {
		ports = append(ports,
			port{flag: "amqps", protocol: "amqp/ssl", address: addresses.AMQPS, security: c.forAMQP()},
			port{flag: "management-tls", protocol: "https", address: addresses.ManagementTLS, isHTTP: true, security: c.forHTTPS()})
	}
	for _, p := range ports {
		if p.address == "" {
			continue
		}
		if p.listener, err = bind(p.flag, p.address); err != nil {
			return nil, err
		}
		if p.security != nil && p.isHTTP {
			p.listener = tls.NewListener(p.listener, p.security)
		} else if p.security != nil {
			p.listener = proxy.NewTLSListener(p.listener, p.security)
		}
		r.onClose(func() { _ = p.listener.Close() }) // Its server may have closed it.
		open = append(open, p)
	}
	return open, nil
}

func bind(flag string, address config.Address) (net.Listener, error) {
	listener, err := net.Listen("tcp", string(address))
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		err = fmt.Errorf("cannot listen on %s: %w; choose another address with --%s-listen", address, failure.Err, flag)
	}
	return listener, err
}

func (r *replica) newAPI(ports []port) http.Handler {
	var listeners []management.Listener
	for _, p := range ports {
		listener := management.Listener{Protocol: p.protocol, Address: p.listener.Addr().String()}
		if p.security != nil {
			listener.CertificateExpiry = r.certificates.expiry
		}
		listeners = append(listeners, listener)
	}
	if r.metricsAddress != "" {
		listeners = append(listeners, management.Listener{Protocol: "http/prometheus", Address: r.metricsAddress})
	}
	return management.New(r.life, management.Config{
		Broker: r.broker, Server: r.server, Authenticator: r.authenticator, Components: r.links.Components(), Links: r.links,
		Version: buildVersion(), RabbitMQVersion: r.settings.AMQP.Version, Listeners: listeners,
		MemoryLimit: r.memoryLimit, MaxMessageSize: int(r.settings.MaxMessageSize), Logger: r.logger,
	})
}

func (r *replica) accept(ports []port, api http.Handler) {
	details := []any{"version", buildVersion(), "store", r.storeName()}
	for _, p := range ports {
		details = append(details, p.flag, p.listener.Addr().String())
		if p.isHTTP {
			r.onClose(r.serveHTTP(p.listener, api))
			continue
		}
		go func() {
			if err := r.server.Serve(p.listener); err != nil && r.life.Err() == nil {
				r.logger.Error("no longer accepting AMQP", "reason", err)
			}
		}()
	}
	if r.metricsAddress != "" {
		details = append(details, "metrics", r.metricsAddress)
	}
	r.logger.Info("ready", details...)
}

func (p *process) serveHTTP(listener net.Listener, handler http.Handler) (stop func()) {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: httpHeaderTimeout, IdleTimeout: httpIdleTimeout, MaxHeaderBytes: maxHTTPHeaderSize,
		ErrorLog: slog.NewLogLogger(p.logger.Handler(), slog.LevelWarn),
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			p.logger.Error("no longer accepting HTTP", "reason", err)
		}
	}()
	return func() {
		if errors.Is(within(httpCloseTimeout, server.Shutdown), context.DeadlineExceeded) {
			_ = server.Close() // Only its listener can fail, which is closed.
		}
	}
}
