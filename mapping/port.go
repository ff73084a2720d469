package mapping

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lepusmq/lepus/mapping/queue"
	"github.com/lepusmq/lepus/mapping/topology"
)

const settlePoll = 10 * time.Millisecond

// port is this replica's way to one queue, wherever its owner is.
type port struct {
	*queue.Port
	broker *Broker
	// queue is the newest description; it names the owner.
	queue atomic.Pointer[topology.Queue]
	// local is the owner that operations last went to, if it is on this replica.
	local      atomic.Pointer[owner]
	unanswered atomic.Int64
	// users counts who has acquired the port, and used says that anyone has since the last sweep.
	users atomic.Int64
	used  atomic.Bool
}

// ports holds a port for each queue that this replica has used lately.
type ports struct {
	mu   sync.RWMutex
	byID map[topology.QueueID]*port
	// nextNumber is above every operation number of every port that was dropped.
	nextNumber uint64
}

func (s *ports) find(id topology.QueueID) *port {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byID[id]
}

func (s *ports) all() []*port {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Values(s.byID))
}

// acquirePort returns nil if the queue is gone. The port must be released.
func (b *Broker) acquirePort(id topology.QueueID) *port {
	s := &b.ports
	s.mu.RLock()
	p := s.byID[id]
	if p != nil {
		p.users.Add(1)
	}
	s.mu.RUnlock()
	if p != nil {
		return p
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if p = s.byID[id]; p == nil {
		// The view is read under the lock, so that the change after it finds the port.
		q := b.View().QueueByID(id)
		if q == nil {
			return nil
		}
		p = &port{broker: b}
		p.Port = queue.NewPort(p, q.Term, s.nextNumber+1)
		p.queue.Store(q)
		if s.byID == nil {
			s.byID = map[topology.QueueID]*port{}
		}
		s.byID[id] = p
	}
	p.users.Add(1)
	return p
}

func (p *port) release() {
	p.used.Store(true)
	p.users.Add(-1)
}

// rebindPort brings a port up to date with q, unless it knows something newer.
func (b *Broker) rebindPort(q *topology.Queue) {
	p := b.ports.find(q.ID)
	if p == nil {
		return
	}
	for known := p.queue.Load(); known.Term <= q.Term && !p.queue.CompareAndSwap(known, q); {
		known = p.queue.Load()
	}
	p.Rebind(q.Term)
}

func (b *Broker) closePort(id topology.QueueID) {
	b.ports.mu.Lock()
	p := b.ports.byID[id]
	delete(b.ports.byID, id)
	b.ports.mu.Unlock()
	if p != nil {
		p.Close(true)
	}
}

func (b *Broker) closeAllPorts() {
	for _, p := range b.ports.all() {
		p.Close(false)
	}
}

// awaitPorts waits until this replica knows nothing that the logs do not.
func (b *Broker) awaitPorts(ctx context.Context) error {
	for _, p := range b.ports.all() {
		for !p.Settled() {
			if !pause(ctx, settlePoll) {
				return ctx.Err()
			}
		}
	}
	return nil
}

// dropIdlePorts forgets the ports that were not used since it last ran.
func (b *Broker) dropIdlePorts() {
	s := &b.ports
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.byID, func(_ topology.QueueID, p *port) bool {
		if p.used.Swap(false) || p.users.Load() > 0 {
			return false
		}
		idle, next := p.Idle()
		s.nextNumber = max(s.nextNumber, next)
		return idle
	})
}

// Send implements queue.PortHost.
func (p *port) Send(term uint64, op *queue.Op) {
	b, q := p.broker, p.queue.Load()
	switch {
	case q.Term != term:
		// The port is about to be rebound, and will send it again.
	case q.Owner != b.self:
		p.local.Store(nil)
		b.sendOp(q.Owner, q.ID, term, op)
	default:
		for o := p.local.Load(); o == nil || o.term != term || !o.submit(b.self, op); {
			if o = b.ownerFor(q.ID, term); o == nil {
				return
			}
			p.local.Store(o)
		}
	}
}

// Unanswered implements queue.PortHost.
func (p *port) Unanswered(change int) {
	p.unanswered.Add(int64(change))
	p.broker.inflow.add(int64(change))
}

// Lender implements queue.PortHost.
func (p *port) Lender(id uint64) queue.Lender {
	if found, ok := p.broker.limiters.Load(id); ok {
		return found.(*limiter)
	}
	return nil
}

// inline runs send, and then the queue on the caller's goroutine if it is here
// and at rest. That spares a wake-up. The caller holds no lock.
func (p *port) inline(send func()) {
	o := p.local.Load()
	claimed := o != nil && o.claim()
	send()
	o.runIf(claimed)
}

// outcome is the reply to a call and, if the reply sealed the queue, whether it was then deleted.
type outcome struct {
	queue.Reply
	deleted bool
}

// start sends a call whose outcome goes to done, even if nobody waits for it
// any more. accepted, if set, runs before any later event of the queue.
func (p *port) start(op queue.Op, holder *queue.Holder, accepted func(), done func(outcome)) {
	p.Call(op, holder, func(reply queue.Reply) {
		if accepted != nil && reply.Refusal == queue.Accepted {
			accepted()
		}
		if !reply.Sealed {
			done(outcome{Reply: reply})
			return
		}
		go func() { done(outcome{reply, p.broker.deleteQueue(p.queue.Load().ID, reply.Term)}) }()
	})
}

func (p *port) call(ctx context.Context, op queue.Op, holder *queue.Holder, accepted func()) (outcome, error) {
	answer := make(chan outcome, 1)
	p.inline(func() { p.start(op, holder, accepted, func(o outcome) { answer <- o }) })
	return await(ctx, p.broker, answer)
}

// await waits for a value, or for the end of ctx or of the broker.
func await[T any](ctx context.Context, b *Broker, values <-chan T) (value T, err error) {
	select {
	case value = <-values:
		return value, nil
	default:
	}
	select {
	case value = <-values:
		return value, nil
	case <-ctx.Done():
		return value, ctx.Err()
	case <-b.ctx.Done():
		return value, errStopped
	}
}

// deleteQueue removes a sealed queue, unless it has a new owner by now.
func (b *Broker) deleteQueue(id topology.QueueID, term uint64) bool {
	result, err := b.plane.Propose(b.ctx, topology.DeleteQueue{Queue: id, Term: term})
	deleted := err == nil && result.Err == nil
	if deleted {
		b.counters.queuesDeleted.Add(1)
	}
	return deleted
}
