// Package management serves RabbitMQ's HTTP API, for the whole cluster from any replica.
//
// Each resource has a file with its routes, its JSON form and its handlers.
// A route names the rule that guards it, and no handler runs before that has passed.
package management

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/lepusmq/lepus/links"
	"github.com/lepusmq/lepus/mapping"
	"github.com/lepusmq/lepus/mapping/access"
	"github.com/lepusmq/lepus/mapping/definitions"
	"github.com/lepusmq/lepus/proxy"
	"github.com/lepusmq/lepus/proxy/management/ui"
)

// RequestTimeout bounds reading a request and acting on it, and then writing the answer.
const RequestTimeout = time.Minute

// Config sets up the API.
type Config struct {
	Broker        *mapping.Broker
	Server        *proxy.Server
	Authenticator *access.Authenticator
	// Components are the kinds of runtime parameter that can be set.
	Components definitions.Components
	// Links runs the shovels and bridges. It is needed if Components has them.
	Links *links.Runner
	// Version is that of Lepus, and RabbitMQVersion the one that clients are told.
	Version, RabbitMQVersion string
	Listeners                []Listener
	// MemoryLimit and MaxMessageSize are those of the broker, in bytes.
	MemoryLimit    int64
	MaxMessageSize int
	Logger         *slog.Logger
}

// Listener is a port of this replica.
type Listener struct {
	// Protocol is amqp, amqp/ssl, http, https or http/prometheus.
	Protocol string
	// Address is the bound host:port.
	Address string
	// CertificateExpiry tells when the certificate now in use runs out. It is nil without TLS.
	CertificateExpiry func() time.Time
}

// API is the http.Handler of the management listener.
type API struct {
	config    Config
	routes    []route
	crossSite *http.CrossOriginProtection
	// bulky has a token for each request that holds a large body or answer.
	bulky chan struct{}
	meter *meter
}

// New returns the API of a broker. Until ctx ends it measures rates, and it answers the other
// replicas' questions, so every replica needs one even if it has no management listener.
func New(ctx context.Context, config Config) *API {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	a := &API{
		config: config, routes: allRoutes(), crossSite: http.NewCrossOriginProtection(),
		bulky: make(chan struct{}, MaxBulkyRequests), meter: &meter{},
	}
	a.answerPeers()
	a.answerForLinks()
	go a.measure(ctx)
	return a
}

func allRoutes() []route {
	return slices.Concat(
		overviewRoutes(), nodeRoutes(), healthRoutes(), featureRoutes(),
		connectionRoutes(), channelRoutes(), consumerRoutes(),
		exchangeRoutes(), queueRoutes(), messageRoutes(), moveRoutes(), bindingRoutes(),
		vhostRoutes(), userRoutes(), permissionRoutes(), limitRoutes(),
		policyRoutes(), parameterRoutes(), linkRoutes(), definitionRoutes(), unsupportedRoutes())
}

// ServeHTTP implements http.Handler.
func (a *API) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	path, isAPI := strings.CutPrefix(r.URL.EscapedPath(), "/api/")
	if !isAPI {
		ui.Serve(w, r)
		return
	}
	ctx, cancel := context.WithTimeout(r.Context(), RequestTimeout)
	defer cancel()
	c := &call{api: a, ctx: ctx, w: w, r: r, query: r.URL.Query()}
	defer c.finish()
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	// Only a writer that is no connection has no deadlines.
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(RequestTimeout))
	if err := c.dispatch(path); err != nil {
		c.fail(err)
	}
}

func (c *call) dispatch(path string) error {
	route, err := c.match(path)
	if err != nil {
		return err
	}
	if c.api.crossSite.Check(c.r) != nil {
		return &failure{http.StatusForbidden, "forbidden", "Requests from other sites are refused"}
	}
	if err := c.authenticate(); err != nil {
		return err
	}
	if err := route.rule(c); err != nil {
		return err
	}
	return route.handle(c)
}
