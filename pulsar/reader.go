package pulsar

import (
	"context"
	"errors"
	"fmt"

	client "github.com/apache/pulsar-client-go/pulsar"

	"github.com/lepusmq/lepus/mapping/store"
)

var errDisconnected = errors.New("the connection to Pulsar was lost")

// stream is one of the client's readers. It ends at its first disconnect,
// because the client skips records when it reconnects one.
type stream struct {
	source    client.Reader
	connected lifetime
}

// openStream starts at from or, if that is gone, silently at a later record.
func (t topic) openStream(ctx context.Context, from store.Position, prefetch int) (*stream, error) {
	start := client.EarliestMessageID()
	if from != (store.Position{}) {
		start = idOf(from)
	}
	connected := newLifetime(ctx)
	source, err := await(ctx, func() (client.Reader, error) {
		return t.client.CreateReader(client.ReaderOptions{
			Topic:                   t.url(),
			StartMessageID:          start,
			StartMessageIDInclusive: true,
			ReceiverQueueSize:       max(prefetch, 1),
			BackoffPolicyFunc:       onDisconnect(func() { connected.end(errDisconnected) }),
		})
	}, discard)
	if err != nil {
		connected.end(err)
		return nil, err
	}
	return &stream{source: source, connected: connected}, nil
}

func (s *stream) next() (store.Record, error) {
	message, err := s.source.Next(s.connected)
	if s.connected.Err() != nil {
		return store.Record{}, context.Cause(s.connected)
	}
	if err != nil {
		return store.Record{}, err
	}
	return store.Record{Position: positionOf(message.ID()), Data: message.Payload()}, nil
}

func (s *stream) close() {
	s.connected.end(nil)
	discard(s.source)
}

// fetch reads the one record at position.
func (t topic) fetch(ctx context.Context, position store.Position) (store.Record, error) {
	stream, err := t.openStream(ctx, position, 1)
	if err != nil {
		return store.Record{}, err
	}
	defer stream.close()
	record, err := stream.next()
	if err == nil && record.Position != position {
		return store.Record{}, store.ErrTrimmed
	}
	return record, err
}

// reader joins streams into one run of records with no gap.
type reader struct {
	topic    topic
	prefetch int
	lifetime lifetime
	records  chan store.Record
	// The next stream must start with the record at anchor, which proves that nothing after it is gone.
	anchor    store.Position
	delivered bool // whether Next has returned that record
}

func startReader(parent context.Context, topic topic, from store.Position, prefetch int) *reader {
	r := &reader{topic: topic, prefetch: prefetch, lifetime: newLifetime(parent), records: make(chan store.Record), anchor: from}
	go func() {
		r.lifetime.end(retry(r.lifetime, func() error {
			err := r.follow()
			if errors.Is(err, store.ErrTrimmed) {
				return finalError{err}
			}
			return err
		}))
	}()
	return r
}

// follow hands on the records of one stream, until that fails.
func (r *reader) follow() error {
	stream, err := r.topic.openStream(r.lifetime, r.anchor, r.prefetch)
	if err != nil {
		return err
	}
	defer stream.close()
	record, err := stream.next()
	if err != nil {
		return err
	}
	if r.anchor != (store.Position{}) && record.Position != r.anchor {
		return store.ErrTrimmed
	}
	if !r.delivered {
		err = r.deliver(record)
	}
	for err == nil {
		if record, err = stream.next(); err == nil {
			err = r.checkNothingSkipped(record.Position)
		}
		if err == nil {
			err = r.deliver(record)
		}
	}
	return err
}

func (r *reader) checkNothingSkipped(next store.Position) error {
	if next.Follows(r.anchor) {
		return nil
	}
	if next.Entry != 0 || next.Before(r.anchor) {
		return fmt.Errorf("the record at %v came after the one at %v", next, r.anchor)
	}
	// Pulsar moves a slow reader past the ledgers that it frees. It frees the
	// oldest first, so none was passed if the previous record is still there.
	_, err := r.topic.fetch(r.lifetime, r.anchor)
	return err
}

func (r *reader) deliver(record store.Record) error {
	select {
	case r.records <- record:
		r.anchor, r.delivered = record.Position, true
		return nil
	case <-r.lifetime.Done():
		return r.lifetime.Err()
	}
}

func (r *reader) Next(ctx context.Context) (store.Record, error) {
	if r.lifetime.Err() == nil {
		select {
		case record := <-r.records:
			return record, nil
		case <-ctx.Done():
			return store.Record{}, ctx.Err()
		case <-r.lifetime.Done():
		}
	}
	return store.Record{}, context.Cause(r.lifetime)
}

func (r *reader) Close() { r.lifetime.end(store.ErrClosed) }
