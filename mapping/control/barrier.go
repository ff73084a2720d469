package control

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/lepusmq/lepus/mapping/topology"
)

// progress tracks the revisions that this member and its peers have reached.
type progress struct {
	// shown is never less than the revision of View; handled is the last for which the handler has returned.
	shown, handled atomic.Uint64
	moved          signal

	mu    sync.Mutex
	peers map[topology.MemberID]uint64
}

// Barrier returns when every member has applied what this one has applied, and
// every frame that they sent up to and during their Changed for it has been
// handed to Frame here. A member that is removed meanwhile is not waited for.
func (p *Plane) Barrier(ctx context.Context) error {
	return p.awaitAll(ctx, p.progress.shown.Load())
}

func (p *Plane) awaitAll(ctx context.Context, revision uint64) error {
	return p.await(ctx, &p.progress.moved, func() bool { return p.progress.allReached(revision) })
}

func (p *Plane) awaitHandled(ctx context.Context, revision uint64) error {
	return p.await(ctx, &p.progress.moved, func() bool { return p.progress.handled.Load() >= revision })
}

// await waits for a condition, which raises changed whenever it may have become true.
func (p *Plane) await(ctx context.Context, changed *signal, met func() bool) error {
	for !met() {
		raised := changed.next()
		if met() {
			break
		}
		if _, err := receive(ctx, p, raised); err != nil {
			return err
		}
	}
	return p.Err()
}

func (g *progress) allReached(revision uint64) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, reached := range g.peers {
		if reached < revision {
			return false
		}
	}
	return g.handled.Load() >= revision
}

func (g *progress) addPeer(id topology.MemberID, revision uint64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.peers[id] = revision
}

func (g *progress) peerReached(id topology.MemberID, revision uint64) {
	g.mu.Lock()
	g.peers[id] = revision
	g.mu.Unlock()
	g.moved.raise()
}

// finish notes that the handler has dealt with a revision, and with the members that it removed.
func (g *progress) finish(revision uint64, gone []topology.MemberID) {
	g.mu.Lock()
	for _, id := range gone {
		delete(g.peers, id)
	}
	g.handled.Store(revision)
	g.mu.Unlock()
	g.moved.raise()
}

// signal wakes all who wait for it, and costs little when nobody does.
type signal struct {
	mu     sync.Mutex
	raised chan struct{}
}

// next returns a channel that the next raise closes.
func (s *signal) next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.raised == nil {
		s.raised = make(chan struct{})
	}
	return s.raised
}

func (s *signal) raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.raised != nil {
		close(s.raised)
		s.raised = nil
	}
}
