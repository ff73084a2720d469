package embedded

import (
	"context"
	"sync"

	"go.etcd.io/bbolt"

	"github.com/lepusmq/lepus/mapping/store"
)

// reader fetches nothing ahead, because the kernel does.
type reader struct {
	log       *log
	next      uint64
	closed    chan struct{}
	closeOnce sync.Once
}

func (r *reader) Next(ctx context.Context) (store.Record, error) {
	for {
		select {
		case <-r.closed:
			return store.Record{}, store.ErrClosed
		default:
		}
		arrival := r.log.store.arrival(r.log.bucket) // before looking, so that no commit is missed
		record, found, err := r.log.get(func(*bbolt.Bucket) uint64 { return r.next })
		if found {
			r.next++
		}
		if found || err != nil {
			return record, err
		}
		select {
		case <-arrival:
		case <-r.closed:
		case <-ctx.Done():
			return store.Record{}, ctx.Err()
		}
	}
}

func (r *reader) Close() {
	r.closeOnce.Do(func() { close(r.closed) })
	r.log.store.wake(r.log.bucket) // forgets the channel that Next registered
}

// arrival returns a channel that is closed when the bucket next changes.
func (s *Store) arrival(bucket string) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.arrivals[bucket] == nil {
		s.arrivals[bucket] = make(chan struct{})
	}
	return s.arrivals[bucket]
}

func (s *Store) wake(bucket string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wakeLocked(bucket)
}

func (s *Store) wakeLocked(bucket string) {
	if arrival := s.arrivals[bucket]; arrival != nil {
		close(arrival)
		delete(s.arrivals, bucket)
	}
}
