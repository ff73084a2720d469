// Package memory is a store that keeps its logs in memory, for tests. It can
// hold appends back and repeat records, as a real store does in an outage.
package memory

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/lepusmq/lepus/mapping/store"
)

var (
	errFenced      = errors.New("the log was deleted or taken by another writer")
	errNotEntitled = errors.New("the log is held by another writer")
)

// shared is what all clients of one store see. Its lock guards the whole package.
type shared struct {
	mu       sync.Mutex
	changed  *sync.Cond
	commands contents
	queues   map[store.LogName]*contents
}

// Store is one client of a set of logs.
type Store struct {
	*shared
	paused, repeating, closed bool
}

// New returns the first client of an empty store.
func New() *Store {
	all := &shared{queues: map[store.LogName]*contents{}}
	all.changed = sync.NewCond(&all.mu)
	return &Store{shared: all}
}

// Connect returns another client of the same logs, as a second replica or a
// restarted one would have. Each client is paused and closed on its own.
func (s *Store) Connect() *Store { return &Store{shared: s.shared} }

// Pause leaves this client's appends unstored and unanswered until Resume.
func (s *Store) Pause() { s.change(func() { s.paused = true }) }

// Resume stores and answers the appends that Pause held back.
func (s *Store) Resume() { s.change(func() { s.paused = false }) }

// Repeat makes this client store each run of unanswered appends twice, and
// answer with the positions of the second copies.
func (s *Store) Repeat(on bool) { s.change(func() { s.repeating = on }) }

// Close closes this client's logs. What they stored stays for the other clients.
func (s *Store) Close() error {
	s.change(func() { s.closed = true })
	return nil
}

func (s *shared) change(apply func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	apply()
	s.changed.Broadcast()
}

// OpenCommandLog implements store.Store.
func (s *Store) OpenCommandLog(context.Context) (store.Log, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, store.ErrClosed
	}
	return &log{client: s, contents: &s.commands}, nil
}

// OpenQueueLog implements store.Store.
func (s *Store) OpenQueueLog(_ context.Context, name store.LogName, entitled func() bool) (store.Log, error) {
	if s.held(name) && !entitled() {
		return nil, errNotEntitled
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, store.ErrClosed
	}
	kept := s.queues[name]
	if kept == nil {
		kept = &contents{}
		s.queues[name] = kept
	}
	kept.writer = &log{client: s, contents: kept}
	s.changed.Broadcast()
	return kept.writer, nil
}

func (s *Store) held(name store.LogName) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept := s.queues[name]
	return kept != nil && kept.writer.readable() == nil
}

// ListQueueLogs implements store.Store.
func (s *Store) ListQueueLogs(context.Context) ([]store.LogName, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.queues)), nil
}

// DeleteQueueLog implements store.Store.
func (s *Store) DeleteQueueLog(_ context.Context, name store.LogName) error {
	s.change(func() {
		if kept := s.queues[name]; kept != nil {
			kept.deleted, kept.records = true, nil
			delete(s.queues, name)
		}
	})
	return nil
}
