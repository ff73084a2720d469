package conformance

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/integration/testenv"
)

const (
	classic = "classic"
	quorum  = "quorum"
	stream  = "stream"

	// patience bounds the wait for one event, and sceneLimit a whole test. Only failing tests use them up.
	patience   = 30 * time.Second
	sceneLimit = 2 * time.Minute
	pollPause  = 10 * time.Millisecond
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so the default of one for each core is too few.
	if err := flag.Set("test.parallel", "16"); err != nil {
		panic(err)
	}
	testenv.Main(m)
}

type targets func(*testing.T, func(*testing.T, *testenv.Target))

// onClassic runs a test of something that no queue type changes, or that only classic queues have.
func onClassic(t *testing.T, test func(*scene)) { play(t, testenv.EachTarget, test, classic) }
func onQuorum(t *testing.T, test func(*scene))  { play(t, testenv.EachTarget, test, quorum) }
func onStream(t *testing.T, test func(*scene))  { play(t, testenv.EachTarget, test, stream) }
func onBoth(t *testing.T, test func(*scene))    { play(t, testenv.EachTarget, test, classic, quorum) }

// onLepus runs a test that RabbitMQ, as the tests set it up, would fail.
func onLepus(t *testing.T, test func(*scene), queueTypes ...string) {
	play(t, testenv.EachLepus, test, queueTypes...)
}

func play(t *testing.T, each targets, test func(*scene), queueTypes ...string) {
	t.Parallel()
	each(t, func(t *testing.T, target *testenv.Target) {
		for _, queueType := range queueTypes {
			t.Run(queueType, func(t *testing.T) {
				t.Parallel()
				test(newScene(t, target, queueType))
			})
		}
	})
}

// scene is one test on one target. Its methods end the test when the broker does not do as they expect.
type scene struct {
	*testing.T
	target    *testenv.Target
	queueType string
	over      context.Context
	turn      int
	queues    []string

	declarer  *channel // declares, and so owns, the scene's queues
	publisher *channel // in confirm mode, on a connection of its own
}

func newScene(t *testing.T, target *testenv.Target, queueType string) *scene {
	over, cancel := context.WithTimeout(context.Background(), sceneLimit)
	t.Cleanup(cancel)
	s := &scene{T: t, target: target, queueType: queueType, over: over, turn: rand.IntN(len(target.AMQPURLs()))}
	t.Cleanup(s.deleteQueues)
	s.declarer = s.connect()
	s.publisher = s.connect().confirming()
	return s
}

// deleteQueues spares the target's removal most of its work, which RabbitMQ does one queue at a time.
func (s *scene) deleteQueues() {
	if len(s.queues) == 0 || s.Failed() {
		return
	}
	c := s.connect()
	for _, queue := range s.queues {
		c.deleteQueue(queue)
	}
}

func (s *scene) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func equal[T any](s *scene, what string, got, want T) {
	s.Helper()
	if !reflect.DeepEqual(got, want) {
		s.Fatalf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func receive[T any](s *scene, what string, events <-chan T) T {
	s.Helper()
	select {
	case event, open := <-events:
		if !open {
			s.Fatalf("closed while waiting for %s", what)
		}
		return event
	case <-time.After(patience):
		s.Fatalf("no %s within %v", what, patience)
		panic("unreachable")
	}
}

// eventually polls, for changes of which the protocol sends no notice.
func eventually[T comparable](s *scene, what string, probe func() T, want T) {
	s.Helper()
	deadline := time.Now().Add(patience)
	for got := probe(); got != want; got = probe() {
		if time.Now().After(deadline) {
			s.Fatalf("%s after %v:\n got %+v\nwant %+v", what, patience, got, want)
		}
		time.Sleep(pollPause)
	}
}

func (s *scene) notBefore(start time.Time, wait time.Duration) {
	s.Helper()
	// Brokers count in whole milliseconds.
	if elapsed := time.Since(start); elapsed < wait-time.Millisecond {
		s.Fatalf("happened after %v, but was due after %v", elapsed, wait)
	}
}

func unique() string { return testenv.Unique("t") }

// theQueue and theExchange name things as reply texts do.
func (s *scene) theQueue(name string) string {
	return fmt.Sprintf("queue '%s' in vhost '%s'", name, s.target.Vhost)
}

func (s *scene) theExchange(name string) string {
	return fmt.Sprintf("exchange '%s' in vhost '%s'", name, s.target.Vhost)
}

// typed returns args with the scene's queue type.
func (s *scene) typed(args amqp.Table) amqp.Table {
	all := amqp.Table{"x-queue-type": s.queueType}
	maps.Copy(all, args)
	return all
}

// queue declares a new durable queue of the scene's type.
func (s *scene) queue(args amqp.Table) string {
	s.Helper()
	return s.declarer.declare(unique(), args)
}

// queueWith declares a queue that holds the given messages.
func (s *scene) queueWith(bodies ...string) string {
	s.Helper()
	queue := s.queue(nil)
	s.put(queue, bodies...)
	return queue
}

func (s *scene) exchange(kind string, args amqp.Table) string {
	s.Helper()
	name := unique()
	s.must(s.declarer.ExchangeDeclare(name, kind, true, false, false, false, args))
	return name
}

func (s *scene) bind(queue, exchange, key string, args amqp.Table) {
	s.Helper()
	s.must(s.declarer.QueueBind(queue, key, exchange, false, args))
}

func (s *scene) link(source, destination, key string) {
	s.Helper()
	s.must(s.declarer.ExchangeBind(destination, key, source, false, nil))
}

// boundQueue declares a queue and binds it with each key.
func (s *scene) boundQueue(exchange string, keys ...string) string {
	s.Helper()
	queue := s.queue(nil)
	for _, key := range keys {
		s.bind(queue, exchange, key, nil)
	}
	return queue
}

func text(body string) amqp.Publishing {
	return amqp.Publishing{Body: []byte(body), DeliveryMode: amqp.Persistent}
}

func withHeaders(body string, headers amqp.Table) amqp.Publishing {
	message := text(body)
	message.Headers = headers
	return message
}

func numbered(count int) []string {
	bodies := make([]string, count)
	for i := range bodies {
		bodies[i] = fmt.Sprint(i)
	}
	return bodies
}

// offer publishes one message, and tells whether it was acked rather than nacked.
func (s *scene) offer(exchange, key string, message amqp.Publishing) bool {
	s.Helper()
	return s.publisher.outcome(s.publisher.start(exchange, key, false, message))
}

// send publishes messages back to back, then waits until all are confirmed.
func (s *scene) send(exchange, key string, messages ...amqp.Publishing) {
	s.Helper()
	pending := make([]*amqp.DeferredConfirmation, len(messages))
	for i, message := range messages {
		pending[i] = s.publisher.start(exchange, key, false, message)
	}
	for i, confirmation := range pending {
		if !s.publisher.outcome(confirmation) {
			s.Fatalf("message %d of %d was nacked", i+1, len(pending))
		}
	}
}

func (s *scene) publish(exchange, key string, bodies ...string) {
	s.Helper()
	messages := make([]amqp.Publishing, len(bodies))
	for i, body := range bodies {
		messages[i] = text(body)
	}
	s.send(exchange, key, messages...)
}

func (s *scene) put(queue string, bodies ...string) {
	s.Helper()
	s.publish("", queue, bodies...)
}

type counts struct{ ready, consumers int }

func (s *scene) counts(queue string) counts {
	s.Helper()
	return s.publisher.counts(queue)
}

// hasCounts checks counts that must already be so, and reachesCounts those that are on their way.
func (s *scene) hasCounts(queue string, ready, consumers int) {
	s.Helper()
	equal(s, "counts", s.counts(queue), counts{ready, consumers})
}

func (s *scene) reachesCounts(queue string, ready, consumers int) {
	s.Helper()
	eventually(s, "counts", func() counts { return s.counts(queue) }, counts{ready, consumers})
}

// drain takes all that a queue holds now.
func (s *scene) drain(queue string) []amqp.Delivery {
	s.Helper()
	var all []amqp.Delivery
	for {
		delivery, found, err := s.publisher.Get(queue, true)
		s.must(err)
		if !found {
			return all
		}
		all = append(all, delivery)
	}
}

// holds empties a queue, which must hold just these messages, written as by labels.
func (s *scene) holds(queue string, want ...string) []amqp.Delivery {
	s.Helper()
	all := s.drain(queue)
	equal(s, "messages in the queue", labels(all), want)
	return all
}

// comesToHold is holds for messages that are still on their way.
func (s *scene) comesToHold(queue string, want ...string) []amqp.Delivery {
	s.Helper()
	s.reachesCounts(queue, len(want), 0)
	return s.holds(queue, want...)
}

// labels gives each delivery's body, followed by a star if it is flagged as redelivered.
func labels(deliveries []amqp.Delivery) []string {
	var all []string
	for _, delivery := range deliveries {
		label := string(delivery.Body)
		if delivery.Redelivered {
			label += "*"
		}
		all = append(all, label)
	}
	return all
}

// replyCode gives the code with which the broker refuses an action, or 0.
func (s *scene) replyCode(action func(*channel) error) int {
	s.Helper()
	c := s.publisher.sibling()
	if action(c) != nil {
		return receive(s, "channel.close", c.closes).Code
	}
	s.must(c.Close())
	return 0
}

func (s *scene) queueExists(name string) bool {
	s.Helper()
	return s.replyCode(func(c *channel) error { return c.inspect(name) }) != amqp.NotFound
}

func (s *scene) exchangeExists(name string) bool {
	s.Helper()
	return s.replyCode(func(c *channel) error {
		return c.ExchangeDeclarePassive(name, "direct", false, false, false, false, nil)
	}) != amqp.NotFound
}

func (s *scene) queueVanishes(name string) {
	s.Helper()
	eventually(s, "the queue exists", func() bool { return s.queueExists(name) }, false)
}

// refuses runs an action on a new connection, and expects the broker to answer with this error.
func (s *scene) refuses(action func(*channel) error, code int, reason string) {
	s.Helper()
	c := s.connect()
	c.refused(action(c), code, reason)
	c.hangUp()
}
