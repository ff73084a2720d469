package pulsar

import (
	"context"
	"errors"
	"sync"

	client "github.com/apache/pulsar-client-go/pulsar"

	"github.com/lepusmq/lepus/mapping/store"
)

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
		err = l.connect(ctx, l.topic, mode)
	}
	if isAbsent(err) {
		return errors.New("the topic was made, but does not show") // not final: brokers learn of it in turn
	}
	return err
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
	return l.connect(ctx, l.topic, client.ProducerAccessModeExclusive)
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
