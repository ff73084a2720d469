package pulsar

import (
	"context"
	"errors"
	"sync"
	"time"

	client "github.com/apache/pulsar-client-go/pulsar"

	"github.com/lepusmq/lepus/mapping/store"
)

// reconnectDelay lets a new owner that unloaded the topic attach before the old one is back.
const reconnectDelay = 100 * time.Millisecond

var errNotEntitled = errors.New("the log is held by another writer")

// log is an open topic.
type log struct {
	*writer
	owner     *Store
	topic     topic
	cursor    *cursor
	lifetime  lifetime
	closeOnce sync.Once
}

func (s *Store) newLog(topic topic) *log {
	opened := &log{owner: s, topic: topic, lifetime: newLifetime(s.lifetime)}
	opened.cursor = &cursor{topic: topic, lifetime: opened.lifetime}
	opened.writer = newWriter(s.OnAppend, opened.inspect)
	return opened
}

// attach makes the topic if it is absent, and subscribes before anything is
// written, since Pulsar drops what no subscription holds.
func (l *log) attach(ctx context.Context, mode client.ProducerAccessMode) error {
	_, err := l.cursor.consumer(ctx)
	if isAbsent(err) {
		if err = l.topic.create(ctx); err == nil {
			_, err = l.cursor.consumer(ctx)
		}
	}
	if err == nil {
		err = l.connect(ctx, mode)
	}
	if isAbsent(err) {
		return errors.New("the topic was made, but does not show") // not final: brokers learn of it in turn
	}
	return err
}

// connect makes the producer. From then on the client reconnects it and sends
// again what was unanswered. Only that keeps its epoch, by which Pulsar fences
// it; a new producer would be let in whenever the topic is free.
func (l *log) connect(ctx context.Context, mode client.ProducerAccessMode) (err error) {
	l.producer, err = await(ctx, func() (client.Producer, error) {
		return l.topic.writes.CreateProducer(client.ProducerOptions{
			Topic:                           l.topic.url(),
			ProducerAccessMode:              mode,
			DisableBatching:                 true,
			DisableBlockIfQueueFull:         true,
			SendTimeout:                     -1,
			MaxPendingMessages:              maxPendingSends,
			PartitionsAutoDiscoveryInterval: never,
			BackOffPolicyFunc:               onDisconnect(l.awaitTopic),
		})
	}, discard)
	if err != nil {
		l.producer = nil
	}
	return err
}

// awaitTopic holds a disconnected producer back until a broker has loaded the
// topic. Left to itself it would look ever more rarely, and wait out the loading.
func (l *log) awaitTopic() {
	time.Sleep(reconnectDelay)
	err := l.lifetime.retry(l.lifetime, func(ctx context.Context) error {
		_, err := l.cursor.consumer(ctx)
		return err
	})
	if err != nil {
		time.Sleep(reconnectDelay) // if the log is being closed, that comes first
	}
}

// takeOver attaches as the only writer. Unloading the topic disconnects a
// writer that still holds it, which is fenced for good if we attach first.
func (l *log) takeOver(ctx context.Context, entitled func() bool) error {
	err := l.attach(ctx, client.ProducerAccessModeExclusive)
	if !mentions(err, "ProducerFenced") {
		return err
	}
	if !entitled() {
		return finalError{errNotEntitled}
	}
	if err := l.topic.unload(ctx); err != nil {
		return err
	}
	return l.connect(ctx, client.ProducerAccessModeExclusive)
}

func (l *log) Last(ctx context.Context) (record store.Record, found bool, err error) {
	err = l.lifetime.retry(ctx, func(ctx context.Context) error {
		var last store.Position
		if last, found, err = l.cursor.last(ctx); err != nil || !found {
			return err
		}
		record, err = l.topic.fetch(ctx, last) // if it was trimmed meanwhile, there is a newer one
		return err
	})
	return record, found && err == nil, err
}

func (l *log) Read(_ context.Context, from store.Position, prefetch int) (store.Reader, error) {
	if l.lifetime.Err() != nil {
		return nil, store.ErrClosed
	}
	return startReader(l.lifetime, l.topic, from, prefetch), nil
}

func (l *log) Trim(ctx context.Context, keep store.Position) error {
	if keep == (store.Position{}) {
		return nil
	}
	return l.lifetime.retry(ctx, func(ctx context.Context) error { return l.cursor.moveBefore(ctx, keep) })
}

func (l *log) Close() {
	l.closeOnce.Do(func() {
		l.lifetime.end(store.ErrClosed)
		l.owner.forget(l)
		l.fail(store.ErrClosed)
		closeAndWait(l.disconnect, l.cursor.close)
	})
}
