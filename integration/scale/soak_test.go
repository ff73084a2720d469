//go:build linux

package scale

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"
)

const (
	soakSamples = 60
	soakBatch   = 20
	// soakGrowth is how far the last third may pass the middle one, beside a gauge's own slack.
	soakGrowth = 1.1
)

var errNotConfirmed = errors.New("a publish was not confirmed")

// shortLedgers lets a short run see storage freed: by default Pulsar may keep a ledger open for hours.
var shortLedgers = []string{"managedLedgerMinLedgerRolloverTimeMinutes=0", "managedLedgerMaxLedgerRolloverTimeMinutes=1"}

// gauge is something that must stay flat.
type gauge struct {
	name    string
	format  func(float64) string
	slack   float64
	read    func() float64
	samples []float64
}

type soak struct {
	urls                                      []string
	published, delivered, connections, queues atomic.Int64
}

func TestSoak(t *testing.T) {
	s := startSuite(t, *soakTime > 0, "scale.soak", shortLedgers...)
	c := s.newCluster()
	replicas := []replica{c.add(t), c.add(t)}
	load := &soak{urls: []string{replicas[0].AMQPURL(), replicas[1].AMQPURL()}}
	gauges := soakGauges(t, c, replicas)

	running, stop := context.WithCancel(t.Context())
	defer stop()
	group, running := errgroup.WithContext(running)
	load.start(running, t, group)
	for ticks, n := time.Tick(*soakTime/soakSamples), 0; n < soakSamples && running.Err() == nil; n++ {
		<-ticks
		line := ""
		for _, g := range gauges {
			g.samples = append(g.samples, g.read())
			line += fmt.Sprintf("%s %s; ", g.name, g.format(g.samples[n]))
		}
		t.Log(line)
	}
	stop()
	check(t, group.Wait())

	name := fmt.Sprintf("%v of mixed load on 2 replicas", *soakTime)
	all := within(time.Minute, func() bool { return load.delivered.Load() == load.published.Load() })
	s.judge(t, name, "messages delivered", number(int(load.delivered.Load())), number(int(load.published.Load())), all)
	s.note(t, name, "connections and queues made and ended", fmt.Sprintf("%d and %d", load.connections.Load(), load.queues.Load()))
	s.note(t, name, "CPU of both replicas", percent((replicas[0].cpuSeconds(t)+replicas[1].cpuSeconds(t))/soakTime.Seconds()))
	for _, g := range gauges {
		const third = soakSamples / 3
		first, middle, last := slices.Max(g.samples[:third]), slices.Max(g.samples[third:2*third]), slices.Max(g.samples[2*third:])
		limit := soakGrowth*middle + g.slack
		s.judge(t, name, g.name+", most in each third", g.format(first)+", "+g.format(middle)+", "+g.format(last), "last at most "+g.format(limit), last <= limit)
	}
}

func soakGauges(t *testing.T, c cluster, replicas []replica) []*gauge {
	sum := func(read func(replica, *testing.T) float64) func() float64 {
		return func() float64 { return read(replicas[0], t) + read(replicas[1], t) }
	}
	metric := func(name string) func() float64 {
		return sum(func(r replica, t *testing.T) float64 { return r.metric(t, name) })
	}
	return []*gauge{
		{name: "private memory", format: size, read: sum(replica.private)},
		{name: "live heap", format: size, slack: mib, read: sum(replica.liveHeap)},
		{name: "goroutines", format: count, slack: 10, read: metric("go_goroutines")},
		{name: "open files", format: count, slack: 6, read: metric("rabbitmq_process_open_fds")},
		{name: "topics", format: count, slack: 3, read: func() float64 { return float64(len(c.topics(t, ""))) }},
		{name: "topology log", format: size, slack: 64 * kib, read: func() float64 { return c.stats(t, "lepus.topology").StorageSize }},
	}
}

// start publishes on one replica and consumes on the other, while connections and queues come and go on both.
func (s *soak) start(ctx context.Context, t *testing.T, group *errgroup.Group) {
	publisher, consumer := openChannel(t, s.urls[0]), openChannel(t, s.urls[1])
	declare(t, publisher, "classic", nil)
	declare(t, consumer, "quorum", amqp.Table{"x-queue-type": "quorum"})
	declare(t, publisher, "priority", amqp.Table{"x-max-priority": 2})
	declare(t, consumer, "expiring", expiringInto("classic", time.Second))
	declareDelayed(t, publisher, "delayed")
	check(t, publisher.Confirm(false))
	check(t, consumer.Qos(100, 0, false))
	for _, queue := range []string{"classic", "quorum", "priority", "delayed"} {
		deliveries, err := consumer.Consume(queue, "", false, false, false, false, nil)
		check(t, err)
		go s.consume(deliveries)
	}
	churner := openChannel(t, s.urls[0])
	check(t, churner.Confirm(false))
	every := func(interval time.Duration, step func(n int) error) {
		group.Go(func() error {
			for ticks, n := time.Tick(interval), 0; ctx.Err() == nil; n++ {
				if err := step(n); err != nil {
					return err
				}
				<-ticks
			}
			return nil
		})
	}
	every(200*time.Millisecond, func(n int) error { return s.publishBatch(publisher, n) })
	every(500*time.Millisecond, s.churnConnection)
	every(3*time.Second, func(n int) error { return s.churnQueue(churner, fmt.Sprint("passing-", n)) })
}

// consume requeues one delivery in 50.
func (s *soak) consume(deliveries <-chan amqp.Delivery) {
	for d := range deliveries {
		if d.DeliveryTag%50 == 0 {
			_ = d.Reject(true) // a failure shows as messages that never arrive
		} else if d.Ack(false) == nil {
			s.delivered.Add(1)
		}
	}
}

func (s *soak) publishBatch(channel *amqp.Channel, n int) error {
	s.published.Add(soakBatch)
	if queues := []string{"classic", "quorum", "priority", "expiring", ""}; queues[n%len(queues)] != "" {
		return publishConfirmed(channel, "", queues[n%len(queues)], amqp.Publishing{Priority: uint8(n % 3)})
	}
	return publishConfirmed(channel, "delayed", "", amqp.Publishing{Headers: amqp.Table{"x-delay": 1500}})
}

func publishConfirmed(channel *amqp.Channel, exchange, key string, message amqp.Publishing) (err error) {
	message.Body, message.DeliveryMode = make([]byte, 256), amqp.Persistent
	confirms := make([]*amqp.DeferredConfirmation, soakBatch)
	for i := range confirms {
		if confirms[i], err = channel.PublishWithDeferredConfirm(exchange, key, false, false, message); err != nil {
			return err
		}
	}
	for _, confirm := range confirms {
		if !confirm.Wait() {
			return errNotConfirmed
		}
	}
	return nil
}

// churnConnection leaves an exclusive queue, its binding and an unacknowledged message for the server to clear away.
func (s *soak) churnConnection(n int) error {
	connection, err := amqp.Dial(s.urls[n%len(s.urls)])
	if err != nil {
		return err
	}
	defer connection.Close()
	channel, err := connection.Channel()
	if err != nil {
		return err
	}
	queue, err := channel.QueueDeclare("", false, false, true, false, nil)
	if err != nil {
		return err
	}
	bound := channel.QueueBind(queue.Name, queue.Name, "amq.topic", false, nil)
	deliveries, err := channel.Consume(queue.Name, "", false, false, false, false, nil)
	if err := errors.Join(bound, err, channel.Publish("amq.topic", queue.Name, false, false, amqp.Publishing{})); err != nil {
		return err
	}
	select {
	case _, open := <-deliveries:
		if open {
			s.connections.Add(1)
			s.queues.Add(1)
			return nil
		}
	case <-time.After(patience):
	}
	return errors.New("an exclusive queue did not deliver")
}

// churnQueue stores messages in a new queue, so that it has a topic, and deletes it.
func (s *soak) churnQueue(channel *amqp.Channel, name string) error {
	if _, err := channel.QueueDeclare(name, true, false, false, false, nil); err != nil {
		return err
	}
	if err := publishConfirmed(channel, "", name, amqp.Publishing{}); err != nil {
		return err
	}
	held, err := channel.QueueDelete(name, false, false, false)
	if err == nil && held != soakBatch {
		return fmt.Errorf("%s held %d of %d messages", name, held, soakBatch)
	}
	s.queues.Add(1)
	return err
}
