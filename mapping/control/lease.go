package control

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lepusmq/lepus/mapping/cluster"
	"github.com/lepusmq/lepus/mapping/topology"
)

// resignTime is how long a member that must leave tries to say so in the log.
const resignTime = 500 * time.Millisecond

// lease wraps the liveness rules with a clock, the link and the log.
type lease struct {
	joinSentAt cluster.Instant
	endsAt     atomic.Int64
	renewed    signal

	mu       sync.Mutex
	rules    *cluster.Liveness
	ended    bool
	resigned error
}

// Serving reports whether this replica is sure to be a member just now. While
// it is not, it must deliver and confirm nothing. It costs one reading of the clock.
func (p *Plane) Serving() bool { return int64(p.now()) < p.lease.endsAt.Load() }

// WaitServing waits until Serving is true.
func (p *Plane) WaitServing(ctx context.Context) error {
	return p.await(ctx, &p.lease.renewed, p.Serving)
}

// end stops the serving for good.
func (l *lease) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ended = true
	l.endsAt.Store(0)
}

func (l *lease) reasonForEviction() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.resigned != nil {
		return l.resigned
	}
	return fmt.Errorf("%w: another member evicted it", ErrEvicted)
}

func (p *Plane) startLease(self *topology.Member) {
	p.lease.mu.Lock()
	p.lease.rules = cluster.NewLiveness(self.Seniority, p.lease.joinSentAt, p.now())
	p.lease.mu.Unlock()
	p.judge(func(*cluster.Liveness) {})
	p.running.Go(p.keepAlive)
}

// judge gives an input to the liveness rules, and publishes the lease that results.
func (p *Plane) judge(input func(*cluster.Liveness)) {
	l := &p.lease
	l.mu.Lock()
	defer l.mu.Unlock()
	input(l.rules)
	if endsAt := int64(l.rules.LeaseEnd()); !l.ended && l.endsAt.Swap(endsAt) != endsAt {
		l.renewed.raise()
	}
}

func (p *Plane) keepAlive() {
	ticker := time.NewTicker(cluster.TickInterval)
	defer ticker.Stop()
	for {
		if _, err := receive(p.ctx, p, ticker.C); err != nil {
			return
		}
		var duties cluster.Duties
		p.judge(func(rules *cluster.Liveness) { duties = rules.Tick(p.now()) })
		if duties.Heartbeat {
			p.commitLater(topology.Heartbeat{})
		}
		if duties.Ping != nil {
			p.link.Broadcast(cluster.Urgent, cluster.Label{Kind: framePing}, appendFixed(nil, *duties.Ping))
		}
		for _, eviction := range duties.Evictions {
			p.evict(eviction)
		}
		if duties.Resign != "" {
			p.resign(errors.New(string(duties.Resign)))
		}
	}
}

// commitLater is for commands whose effect the applier passes on.
func (p *Plane) commitLater(command topology.Command) {
	p.running.Go(func() { _, _ = p.commit(p.ctx, command) })
}

func (p *Plane) evict(e cluster.Eviction) {
	p.commitLater(topology.Evict{Member: topology.MemberID(e.Member), LastHeartbeat: e.LastHeartbeat, Certain: e.Certain})
}

func (p *Plane) evictVanished(peer cluster.ID) {
	var eviction cluster.Eviction
	var due bool
	p.judge(func(rules *cluster.Liveness) { eviction, due = rules.Vanished(peer) })
	if due {
		p.evict(eviction)
	}
}

func (p *Plane) sawHeartbeat(member *topology.Member) {
	p.judge(func(rules *cluster.Liveness) {
		if member.ID == p.self {
			rules.ReadBack(p.now())
		} else {
			rules.Seen(cluster.ID(member.ID), member.Seniority, member.LastHeartbeat)
		}
	})
}

func (p *Plane) answerPing(from cluster.ID, frame []byte) error {
	ping, _, err := parseFixed[cluster.Ping](frame)
	if err != nil {
		return err
	}
	p.judge(func(rules *cluster.Liveness) {
		if pong, due := rules.Pinged(from, ping, p.now()); due && p.ctx.Err() == nil {
			p.link.Send(from, cluster.Urgent, cluster.Label{Kind: framePong}, appendFixed(nil, pong))
		}
	})
	return nil
}

func (p *Plane) takePong(from cluster.ID, frame []byte) error {
	pong, _, err := parseFixed[cluster.Pong](frame)
	// A peer that only pings can reach is not reached.
	if err == nil && p.link.Connected(from, cluster.Bulk) {
		p.judge(func(rules *cluster.Liveness) { rules.Ponged(from, pong, p.now()) })
	}
	return err
}

// resign stops serving, and says so both on the link and in the log, since one of them may be broken.
func (p *Plane) resign(reason error) {
	cause := fmt.Errorf("%w: %w", ErrEvicted, reason)
	p.lease.end()
	p.lease.mu.Lock()
	p.lease.resigned = cause
	p.lease.mu.Unlock()

	p.link.Broadcast(cluster.Urgent, cluster.Label{Kind: frameResigned})
	ctx, cancel := context.WithTimeout(p.ctx, resignTime)
	defer cancel()
	_, _ = p.commit(ctx, topology.Leave{})
	p.end(cause)
}
