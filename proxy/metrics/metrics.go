// Package metrics exports a replica's counters to Prometheus, under RabbitMQ's
// names where it has them. Every replica exports only its own share, so sums
// over replicas are the cluster's totals. A scrape asks no other replica and wakes no queue.
package metrics

import (
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/lepusmq/lepus/links"
	"github.com/lepusmq/lepus/mapping"
	"github.com/lepusmq/lepus/mapping/access"
	"github.com/lepusmq/lepus/proxy"
)

// MaxConcurrentScrapes bounds the work that the port without a login can cause.
const MaxConcurrentScrapes = 8

// Config describes the process.
type Config struct {
	// Name is the replica's. Version is that of Lepus, and RabbitMQVersion the one that clients are told.
	Name, Version, RabbitMQVersion string
	MemoryLimit                    int64
	// MaxQueues is the most queues that get series of their own.
	MaxQueues     int
	Authenticator *access.Authenticator
	// CertificateExpiry is nil without TLS.
	CertificateExpiry func() time.Time
	// ManagedFailing tells whether the managed definitions are at fault. It is nil without them.
	ManagedFailing func() bool
	Logger         *slog.Logger
}

// Metrics lives as long as the process, and so outlasts a broker that is evicted.
type Metrics struct {
	config   Config
	started  time.Time
	registry *prometheus.Registry
	replica  atomic.Pointer[replica]
	links    atomic.Pointer[links.Runner]

	appendSeconds            prometheus.Histogram
	appendedBytes, evictions atomic.Uint64
}

type replica struct {
	broker *mapping.Broker
	server *proxy.Server
}

// New returns the metrics of a process that has no broker yet.
func New(config Config) *Metrics {
	m := &Metrics{config: config, started: time.Now(), registry: prometheus.NewRegistry()}
	m.appendSeconds = prometheus.NewHistogram(prometheus.HistogramOpts{
		Name:    "lepus_store_append_seconds",
		Help:    "Time from sending a record to Pulsar until it was stored.",
		Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10},
	})
	m.registry.MustRegister(collector{m}, m.appendSeconds, collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{Namespace: "rabbitmq"}))
	return m
}

// Handler serves the metrics.
func (m *Metrics) Handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{
		// RabbitMQ's dashboard asks for le="100.0", which only this format spells so.
		EnableOpenMetrics:   true,
		MaxRequestsInFlight: MaxConcurrentScrapes,
		ErrorHandling:       promhttp.ContinueOnError,
		ErrorLog:            slog.NewLogLogger(m.config.Logger.Handler(), slog.LevelWarn),
	})
}

// Attach exports a broker and its server until detach is called.
func (m *Metrics) Attach(broker *mapping.Broker, server *proxy.Server) (detach func()) {
	m.replica.Store(&replica{broker, server})
	return func() { m.replica.Store(nil) }
}

// ObserveAppend records a write to Pulsar.
func (m *Metrics) ObserveAppend(bytes int, latency time.Duration) {
	m.appendedBytes.Add(uint64(bytes))
	m.appendSeconds.Observe(latency.Seconds())
}

// CountEviction records that this replica has lost its place in the cluster.
func (m *Metrics) CountEviction() { m.evictions.Add(1) }

// collector reads everything at the time of the scrape. It describes nothing
// ahead, since its series come and go with the broker.
type collector struct{ *Metrics }

func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(metrics chan<- prometheus.Metric) {
	out := output(metrics)
	c.collectProcess(out)
	r := c.replica.Load()
	out.gauge("lepus_serving", "1 while this replica is a member in good standing.", truth(r != nil && r.broker.Plane().Serving()))
	if r == nil {
		return
	}
	out.gauge("rabbitmq_identity_info", "Names this replica and its cluster.", 1,
		"rabbitmq_node", c.config.Name, "rabbitmq_cluster", r.broker.View().ClusterName(), "rabbitmq_endpoint", "aggregated")
	collectClients(out, r.server.Stats())
	collectQueues(out, r.broker, c.config.MaxQueues)
	collectCluster(out, r.broker.Plane())
	collectBroker(out, r.broker.Stats())
	collectLinks(out, c.links.Load())
}

func (m *Metrics) collectProcess(out output) {
	c := m.config
	out.gauge("rabbitmq_build_info", "The versions of this build.", 1,
		"rabbitmq_version", c.RabbitMQVersion, "product_name", "Lepus", "product_version", c.Version)
	out.gauge("rabbitmq_erlang_uptime_seconds", "Time since the process started.", time.Since(m.started).Seconds())
	out.gauge("rabbitmq_resident_memory_limit_bytes", "The memory budget of the process.", float64(c.MemoryLimit))
	accepted, rejected := c.Authenticator.Attempts()
	out.counter("rabbitmq_auth_attempts_total", "Logins, over AMQP and HTTP.", accepted+rejected)
	out.counter("rabbitmq_auth_attempts_succeeded_total", "Logins that were accepted.", accepted)
	out.counter("rabbitmq_auth_attempts_failed_total", "Logins that were refused.", rejected)
	out.counter("lepus_store_appended_bytes_total", "Bytes that Pulsar has stored.", m.appendedBytes.Load())
	out.counter("lepus_evictions_total", "Times that this replica was taken for dead and joined anew.", m.evictions.Load())
	if c.CertificateExpiry != nil {
		out.gauge("lepus_tls_certificate_expiry_timestamp_seconds", "When the certificate in use runs out.", float64(c.CertificateExpiry().Unix()))
	}
	if c.ManagedFailing != nil {
		out.gauge("lepus_managed_definitions_failing", "1 while the managed definitions cannot be applied.", truth(c.ManagedFailing()))
	}
}
