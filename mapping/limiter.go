package mapping

import (
	"context"
	"slices"
	"sync"

	"github.com/lepusmq/lepus/mapping/queue"
)

// limiter is a channel's global prefetch limit. It lends what is free to the
// queues that ask, in turn. Each is told whether the limiter has run dry, and
// exactly those that were told so are waiting.
type limiter struct {
	channel uint64

	mu sync.Mutex
	// limit is zero if there is none.
	limit, unacked, lent uint64
	loans                map[*queue.Port]uint64
	waiting              []*queue.Port
}

func (c *Channel) useLimiter() *limiter {
	if c.limiter == nil {
		c.limiter = &limiter{channel: c.id}
		c.session.broker.limiters.Store(c.id, c.limiter)
	}
	return c.limiter
}

// SetGlobalPrefetch limits the unsettled deliveries of all the channel's consumers together. Zero lifts the limit.
func (c *Channel) SetGlobalPrefetch(ctx context.Context, limit uint16) error {
	if c.limiter == nil && limit == 0 {
		return nil
	}
	l := c.useLimiter()
	l.mu.Lock()
	switched := (l.limit == 0) != (limit == 0)
	l.limit = uint64(limit)
	l.serveWaiting()
	l.mu.Unlock()

	op := queue.Op{Kind: queue.OpLimit}
	if limit > 0 {
		op.Limiter = c.id
	}
	for _, consumer := range c.consumers {
		if switched && consumer.limiter != nil && !consumer.cancelled.Load() {
			if _, err := consumer.port.call(ctx, op, &consumer.holder, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *limiter) active() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.limit > 0
}

func (l *limiter) free() uint64 { return l.limit - min(l.limit, l.unacked+l.lent) }

func (l *limiter) lend(to *queue.Port, wanted uint64) {
	l.stopWaiting(to)
	count, dry := wanted, false
	if l.limit > 0 {
		count, dry = min(wanted, l.free()), wanted >= l.free()
	}
	if count > 0 {
		if l.loans == nil {
			l.loans = map[*queue.Port]uint64{}
		}
		l.loans[to] += count
		l.lent += count
	}
	if dry {
		l.waiting = append(l.waiting, to)
	}
	to.Lend(l.channel, count, dry)
}

func (l *limiter) stopWaiting(p *queue.Port) (was bool) {
	i := slices.Index(l.waiting, p)
	if i >= 0 {
		l.waiting = slices.Delete(l.waiting, i, i+1)
	}
	return i >= 0
}

func (l *limiter) serveWaiting() {
	for len(l.waiting) > 0 && (l.limit == 0 || l.free() > 0) {
		l.lend(l.waiting[0], l.free())
	}
}

func (l *limiter) repay(from *queue.Port, count uint64) {
	if l.lent == 0 {
		return
	}
	count = min(count, l.loans[from])
	l.lent -= count
	if l.loans[from] -= count; l.loans[from] == 0 {
		delete(l.loans, from)
	}
}

func (l *limiter) delivered(from *queue.Port, count uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unacked += count
	l.repay(from, count)
}

func (l *limiter) settled(count uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unacked -= min(count, l.unacked)
	l.serveWaiting()
}

// Wanted implements queue.Lender.
func (l *limiter) Wanted(from *queue.Port, count uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.lend(from, count)
}

// Returned implements queue.Lender.
func (l *limiter) Returned(from *queue.Port, count uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.repay(from, count)
	if l.stopWaiting(from) {
		from.Lend(l.channel, 0, false)
	}
	l.serveWaiting()
}

// Reset implements queue.Lender.
func (l *limiter) Reset(from *queue.Port) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.repay(from, l.lent)
	l.stopWaiting(from)
	l.serveWaiting()
}
