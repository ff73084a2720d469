package pulsar

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	client "github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/backoff"
	clientlog "github.com/apache/pulsar-client-go/pulsar/log"
	"github.com/prometheus/client_golang/prometheus"
)

const (
	// operationTimeout is short because the client doubles its pause between
	// lookups until it ends. At 2 s no pause reaches a second. Every call is retried.
	operationTimeout = 2 * time.Second
	// attachTimeout is for exclusive producers. One that gives up on a slow
	// broker and asks again can be fenced by its own first request.
	attachTimeout  = 15 * time.Second
	connectTimeout = 2 * time.Second
	// keepAliveInterval ends a connection that has been silent for twice as long.
	keepAliveInterval = 5 * time.Second
	warningInterval   = 10 * time.Second
	// never stands in for the client's periodic work, which is costly over many topics.
	never = 24 * time.Hour
)

// access is a checked Config with its files loaded.
type access struct {
	Config
	security *tls.Config
	token    tokenSource
	admin    *admin
	trouble  *trouble
}

func newAccess(ctx context.Context, config Config) (a *access, err error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	if config.Logger == nil {
		config.Logger = slog.Default()
	}
	a = &access{Config: config, trouble: &trouble{}}
	if a.security, err = config.TLS.load(); err != nil {
		return nil, err
	}
	if a.token, err = await(ctx, config.tokenSource, nil); err != nil {
		return nil, fmt.Errorf("cannot get a token for Pulsar: %w", lineError{err})
	}
	a.admin = newAdmin(config.AdminURL, a.security, a.token)
	return a, nil
}

func (a *access) newClient(timeout time.Duration) (client.Client, error) {
	options := client.ClientOptions{
		URL:               a.URL,
		TLSConfig:         a.security,
		ConnectionTimeout: connectTimeout,
		OperationTimeout:  timeout,
		KeepAliveInterval: keepAliveInterval,
		MemoryLimitBytes:  -1, // shared by all topics, so one that is stuck would stall the rest
		Description:       "lepus",
		Logger:            clientLogger{Logger: clientlog.DefaultNopLogger(), trouble: a.trouble},
		MetricsRegisterer: prometheus.NewRegistry(),
	}
	if a.token != nil {
		options.Authentication = client.NewAuthenticationTokenFromSupplier(a.token)
	} else if a.TLS.CertFile != "" {
		options.Authentication = client.NewAuthenticationTLS(a.TLS.CertFile, a.TLS.KeyFile)
	}
	made, err := client.NewClient(options)
	if err != nil {
		return nil, fmt.Errorf("cannot use Pulsar at %s: %w", a.URL, lineError{err})
	}
	return made, nil
}

// checkBroker fails if no broker lets us connect. A broker that answers, whatever it says, passes.
func (a *access) checkBroker(ctx context.Context, broker client.Client) error {
	name := topic{path: a.Namespace + "/" + commandTopicName}.url()
	_, err := await(ctx, func() ([]string, error) { return broker.TopicPartitions(name) }, nil)
	if cause := a.trouble.latest(); err != nil && cause != "" && (ctx.Err() != nil || mentions(err, "connection error")) {
		return fmt.Errorf("cannot connect to Pulsar at %s: %s", a.URL, cause)
	}
	if ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer from Pulsar at %s: %w", a.URL, lineError{cmp.Or(ctx.Err(), err)})
	}
	return nil
}

// trouble remembers why a connection last failed, which the client tells only its logger.
type trouble struct {
	mu       sync.Mutex
	cause    string
	logger   *slog.Logger // nil during the start, whose failure is one error
	warnedAt time.Time
}

func (t *trouble) note(cause string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cause = oneLine(cause)
	if t.logger != nil && time.Since(t.warnedAt) > warningInterval {
		t.warnedAt = time.Now()
		t.logger.Warn("trouble with Pulsar", "cause", t.cause)
	}
}

func (t *trouble) latest() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.cause
}

func (t *trouble) logTo(logger *slog.Logger) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.logger = logger
}

// clientLogger silences the client, which logs several lines per topic at each
// disconnect, and passes on only why its connections fail.
type clientLogger struct {
	clientlog.Logger
	trouble      *trouble
	ofConnection bool
	err          error
}

func (l clientLogger) SubLogger(fields clientlog.Fields) clientlog.Logger {
	if _, found := fields["remote_addr"]; found {
		l.ofConnection = true
	}
	return l
}

func (l clientLogger) WithError(err error) clientlog.Entry {
	l.err = err
	return l
}

func (l clientLogger) Warn(parts ...any) {
	if l.ofConnection && l.err != nil {
		l.trouble.note(l.err.Error())
	} else if l.ofConnection {
		l.trouble.note(fmt.Sprint(parts...))
	}
}

func (l clientLogger) Warnf(format string, arguments ...any) {
	if l.ofConnection {
		l.trouble.note(fmt.Sprintf(format, arguments...))
	}
}

// steadyBackoff replaces the client's pauses, which grow to a minute.
type steadyBackoff struct{ notify func() }

func (b steadyBackoff) Next() time.Duration {
	b.notify()
	return 100 * time.Millisecond
}

func (steadyBackoff) IsMaxBackoffReached() bool { return false }
func (steadyBackoff) Reset()                    {}

// onDisconnect returns a backoff option that calls notify before each try to
// reconnect. The client gives no other sign of a disconnect.
func onDisconnect(notify func()) func() backoff.Policy {
	return func() backoff.Policy {
		notify()
		return steadyBackoff{notify}
	}
}
