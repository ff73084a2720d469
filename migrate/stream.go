package migrate

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"sync"
	"time"

	"github.com/lepusmq/lepus/apiclient"
	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mover"
	"github.com/lepusmq/lepus/mover/remote"
)

const (
	offsetHeader = "x-stream-offset"
	// bookmarkInterval bounds what a stream repeats after the migration is killed.
	bookmarkInterval = time.Second
	// countLag is how old RabbitMQ's count of a stream's messages may be.
	countLag = 10 * time.Second
)

// streamSource copies a stream. Reading one removes nothing, so the offset
// to go on from is kept at the destination, in a global parameter.
type streamSource struct {
	*draining
	migration *migration
	path      string
	// next is the first offset that is not known to be copied, and saved what the parameter holds.
	next, saved int64
	savedAt     time.Time
	openedAt    time.Time

	mu sync.Mutex
	// offsets are those of the messages that await their confirm, by tag. The tags up to passed are all confirmed.
	offsets map[uint64]int64
	passed  uint64
	copied  map[uint64]int64
}

func (m *migration) bookmarkPath(vhost, stream string) string {
	return apiclient.Path("global-parameters", m.nameFor(vhost, stream))
}

// forgetBookmarks starts anew with each stream that the destination lacks, as when a trial run has been wiped.
func (m *migration) forgetBookmarks(ctx context.Context, c catalog) error {
	for _, e := range c["queues"] {
		if e.queueType() != "stream" {
			continue
		}
		_, err := m.to.Do(ctx, http.MethodGet, apiclient.Path("queues", e.Vhost, e.Name), nil)
		if apiclient.IsNotFound(err) {
			_, err = m.to.Do(ctx, http.MethodDelete, m.bookmarkPath(e.Vhost, e.Name), nil)
		}
		if err != nil && !apiclient.IsNotFound(err) {
			return fmt.Errorf("cannot look for %s at the destination: %w", describe("queues", e), err)
		}
	}
	return nil
}

func (m *migration) openStream(ctx context.Context, q *Queue) (mover.Source, error) {
	s := &streamSource{
		migration: m, path: m.bookmarkPath(q.Vhost, q.Name), savedAt: time.Now(), openedAt: time.Now(),
		offsets: map[uint64]int64{}, copied: map[uint64]int64{},
	}
	var parameter struct{ Value struct{ Next int64 } }
	if err := m.to.get(ctx, s.path, &parameter); err != nil && !apiclient.IsNotFound(err) {
		return nil, err
	}
	s.next, s.saved = parameter.Value.Next, parameter.Value.Next
	source, err := remote.Consume(ctx, m.from.in(q.Vhost), connectionName, mover.Tap{
		Queue: mover.Queue{Name: q.Name}, Prefetch: m.config.Prefetch, ConsumerArguments: codec.Table{}.With(offsetHeader, codec.Int64(s.next)),
	})
	if err != nil {
		return nil, err
	}
	s.draining = &draining{Source: source, goal: math.MaxUint64}
	return s, nil
}

func (s *streamSource) Receive(ctx context.Context) ([]mover.Message, error) {
	// A stream that never goes quiet is left once it has given as many messages as it had.
	if time.Since(s.openedAt) > countLag {
		s.goal = uint64(s.Waiting)
	}
	batch, err := s.draining.Receive(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range batch {
		var properties codec.PropertyView
		_ = properties.Scan(batch[i].Properties) // Malformed ones have no offset.
		header, found := properties.Headers.Lookup(offsetHeader)
		if !found {
			return nil, fmt.Errorf("a message of the stream has no %s", offsetHeader)
		}
		s.offsets[batch[i].ID], _ = header.AsInt()
	}
	return batch, err
}

func (s *streamSource) Ack(ctx context.Context, tags []message.Range) error {
	s.advance(tags)
	if time.Since(s.savedAt) > bookmarkInterval {
		s.save(ctx)
	}
	return s.draining.Ack(ctx, tags)
}

func (s *streamSource) advance(tags []message.Range) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, span := range tags {
		for tag := span.First; tag < span.End; tag++ {
			s.copied[tag] = s.offsets[tag]
			delete(s.offsets, tag)
		}
	}
	for offset, found := s.copied[s.passed+1]; found; offset, found = s.copied[s.passed+1] {
		s.passed, s.next = s.passed+1, offset+1
		delete(s.copied, s.passed)
	}
}

func (s *streamSource) save(ctx context.Context) {
	if s.savedAt = time.Now(); s.next == s.saved {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, cleanUpTimeout)
	defer cancel()
	if _, err := s.migration.to.Do(ctx, http.MethodPut, s.path, fmt.Appendf(nil, `{"value":{"next":%d}}`, s.next)); err != nil {
		s.migration.config.Warn(fmt.Sprintf("cannot record how far a stream is copied, so messages from offset %d may repeat: %v", s.saved, err))
		return
	}
	s.saved = s.next
}

func (s *streamSource) Close() {
	s.save(context.Background())
	s.draining.Close()
}
