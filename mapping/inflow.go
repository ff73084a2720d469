package mapping

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/lepusmq/lepus/codec"
)

const (
	// maxPortWindow bounds the unanswered publishes of one replica to one queue.
	maxPortWindow = 8 << 20
	// maxSharers is among how many members a replica's share of unanswered
	// publishes is divided, since all may publish to one owner.
	maxSharers = 4
	// blockedAfter is how long a publisher waits before it is told that it is blocked.
	blockedAfter = time.Second
	// smallBody is the largest body that never waits behind large ones.
	smallBody = 1 << 20
)

// inflow slows publishers down to what the store can take.
type inflow struct {
	budget     int64
	limit      atomic.Int64
	unanswered atomic.Int64

	// relief is closed and replaced when publishes are answered while someone waits.
	mu      sync.Mutex
	relief  chan struct{}
	waiters atomic.Int64

	smallBodies, largeBodies *semaphore.Weighted
	reserved                 atomic.Int64
}

func (f *inflow) init(budget, maxMessageSize int64) {
	f.budget, f.relief = budget, make(chan struct{})
	f.smallBodies = semaphore.NewWeighted(max(budget/4, smallBody))
	f.largeBodies = semaphore.NewWeighted(max(budget/2, maxMessageSize))
}

func (f *inflow) share(members int) {
	f.limit.Store(f.budget / 2 / int64(min(max(members, 1), maxSharers)))
}

func (f *inflow) add(change int64) {
	if f.unanswered.Add(change); change < 0 && f.waiters.Load() > 0 {
		f.mu.Lock()
		close(f.relief)
		f.relief = make(chan struct{})
		f.mu.Unlock()
	}
}

// congested reports whether publishers to a port must wait. When the replica as
// a whole is full, a queue that keeps up still takes one batch at a time.
func (f *inflow) congested(p *port, storeAway bool) bool {
	own, limit := p.unanswered.Load(), f.limit.Load()
	return own > min(maxPortWindow, limit/2) || own > 0 && (storeAway || f.unanswered.Load() > limit)
}

// wait returns once held is false. It calls overdue after each blockedAfter.
func (f *inflow) wait(ctx context.Context, b *Broker, held func() bool, overdue func()) error {
	f.waiters.Add(1)
	defer f.waiters.Add(-1)
	ticker := time.NewTicker(blockedAfter)
	defer ticker.Stop()
	for {
		f.mu.Lock()
		relief := f.relief
		f.mu.Unlock()
		if !held() {
			return nil
		}
		select {
		case <-relief:
		case <-ticker.C:
			overdue()
		case <-ctx.Done():
			return ctx.Err()
		case <-b.ctx.Done():
			return errStopped
		}
	}
}

// Admit waits while the session's publishes outrun the store. It calls blocked
// once if that lasts, or at once if the store is away.
func (s *Session) Admit(ctx context.Context, blocked func(reason string)) error {
	b := s.broker
	if s.remoteReplyBytes > maxReplyBacklog {
		s.remoteReplyBytes = 0
		if err := b.plane.Flush(ctx); err != nil {
			return asClientError(err)
		}
	}
	if len(s.published) == 0 {
		return nil
	}
	defer s.forgetPublished()
	held := func() bool {
		storeAway := b.plane.StoreAway()
		s.published = slices.DeleteFunc(s.published, func(p *port) bool { return !b.inflow.congested(p, storeAway) })
		return len(s.published) > 0
	}
	if !held() {
		return nil
	}
	tell := sync.OnceFunc(func() {
		if b.plane.StoreAway() {
			blocked("the message store is unreachable")
		} else {
			blocked("waiting for the message store")
		}
	})
	if b.plane.StoreAway() {
		tell()
	}
	return b.inflow.wait(ctx, b, held, tell)
}

func (s *Session) forgetPublished() {
	clear(s.published)
	s.published = s.published[:0]
}

// Reserve waits for memory in which to put a body together.
func (s *Session) Reserve(ctx context.Context, bytes int) (release func(), err error) {
	f, size := &s.broker.inflow, int64(bytes)
	pool := f.largeBodies
	if size <= smallBody {
		pool = f.smallBodies
	}
	// A connection that waited would never get to finish the bodies that it has begun.
	if s.reservations.Load() == 0 {
		err = pool.Acquire(ctx, size)
	} else if !pool.TryAcquire(size) {
		err = codec.Errorf(codec.ResourceError, "no memory for a further message while %d are half sent", s.reservations.Load())
	}
	if err != nil {
		return nil, err
	}
	s.reservations.Add(1)
	f.reserved.Add(size)
	return func() {
		s.reservations.Add(-1)
		f.reserved.Add(-size)
		pool.Release(size)
	}, nil
}
