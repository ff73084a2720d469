package workload

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/bench/client"
	"github.com/lepusmq/lepus/integration/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var brief = Options{QueueType: "classic", Duration: 50 * time.Millisecond, MaxBytes: 256 << 10, Patience: time.Minute, Scale: 0.003}

func serverOf(t *testing.T, target *testenv.Target) Server {
	t.Helper()
	urls := target.AMQPURLs()
	publish, err := client.ParseEndpoint(urls[0], nil)
	consume, consumeErr := client.ParseEndpoint(urls[len(urls)-1], nil)
	if err := errors.Join(err, consumeErr); err != nil {
		t.Fatal(err)
	}
	return Server{Publish: publish, Consume: consume}
}

func TestEveryWorkloadIsVerifiedAndCleansUp(t *testing.T) {
	testenv.EachTarget(t, func(t *testing.T, target *testenv.Target) {
		server := serverOf(t, target)
		for _, w := range All {
			for _, queueType := range []string{"classic", "quorum"} {
				options, layout := brief, w.layout
				options.QueueType = queueType
				var used *plan
				watched := w
				watched.layout = func(p *plan) { used = p; layout(p) }
				sample, err := Run(t.Context(), watched, server, options)
				if errors.Is(err, ErrUnsupported) && !target.IsLepus() {
					continue
				}
				if err != nil || sample.Messages == 0 || (sample.P99 > 0) != w.MeasuresLatency() {
					t.Errorf("%s on %s: %+v, %v", w.Name, queueType, sample, err)
				}
				requireGone(t, server, used.queues)
			}
		}
	})
}

func requireGone(t *testing.T, server Server, queues []plannedQueue) {
	t.Helper()
	for _, queue := range queues {
		err := withChannel(t.Context(), server.Publish, func(channel *amqp.Channel) error {
			_, err := channel.QueueDeclarePassive(queue.name, true, false, false, false, nil)
			return err
		})
		if refusal, ok := errors.AsType[*amqp.Error](err); !ok || refusal.Code != amqp.NotFound {
			t.Errorf("%s was not deleted: %v", queue.name, err)
		}
	}
}

func TestRunFailsWhenTheServerDropsMessages(t *testing.T) {
	lossy := Workload{drive: backlog, size: 100, window: 100, prefetch: 10, ackEvery: 1, layout: func(p *plan) {
		oneQueue(p)
		p.queues[0].arguments["x-max-length"] = 5
	}}
	_, err := Run(t.Context(), lossy, serverOf(t, testenv.Open(t, testenv.TargetRabbitMQ)), brief)
	if err == nil || !strings.Contains(err.Error(), "when 0 was due") {
		t.Fatal(err)
	}
}

func TestRunOverTLS(t *testing.T) {
	plain := serverOf(t, testenv.Open(t, testenv.TargetRabbitMQ)).Publish.URI
	secure := plain
	address, trust := terminateTLS(t, net.JoinHostPort(plain.Host, strconv.Itoa(plain.Port)))
	secure.Scheme, secure.Host, secure.Port = "amqps", address.IP.String(), address.Port
	endpoint, err := client.ParseEndpoint(secure.String(), trust)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := Run(t.Context(), All[0], Server{Publish: endpoint, Consume: endpoint}, brief); err != nil {
		t.Fatal(err)
	}
	untrusting, _ := client.ParseEndpoint(secure.String(), nil)
	if _, err := client.DialRaw(untrusting); err == nil {
		t.Fatal("an unknown certificate was accepted")
	}
}

// terminateTLS puts TLS in front of a server, with httptest's certificate for loopback.
func terminateTLS(t *testing.T, target string) (*net.TCPAddr, *tls.Config) {
	t.Helper()
	lender := httptest.NewTLSServer(nil)
	lender.Close()
	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	trust.RootCAs.AddCert(lender.Certificate())
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{Certificates: lender.TLS.Certificates})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	pipe := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		to.Close()
	}
	go func() {
		for front, err := listener.Accept(); err == nil; front, err = listener.Accept() {
			if back, err := net.Dial("tcp", target); err == nil {
				go pipe(front, back)
				go pipe(back, front)
			}
		}
	}()
	return listener.Addr().(*net.TCPAddr), trust
}
