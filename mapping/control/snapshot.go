package control

import (
	"crypto/sha256"
	"errors"

	"github.com/lepusmq/lepus/mapping/topology"
)

// minSnapshotBacklog is the least backlog that is worth a snapshot: about a thousand heartbeats.
const minSnapshotBacklog = 256 << 10

var errDiverged = errors.New("its topology differs from the snapshot of another member")

// snapshotter is the applier's part in snapshots.
type snapshotter struct {
	serial uint64
	// awaitingCut says that this member's cut is on its way through the log.
	awaitingCut bool
}

// tendSnapshots runs after each record. The oldest member writes the
// snapshots, and the others check their own state against them.
func (a *applier) tendSnapshots(r record) {
	s, own := a.state, &a.snapshots
	switch {
	case r.Kind == kindCut && own.awaitingCut && r.bodyID() == bodyID{a.self, own.serial}:
		own.awaitingCut = false
		at := s.cut
		a.running.Go(func() { a.writeSnapshot(at) })
	case r.Kind == kindSeal:
		a.sawSeal(r)
	case a.snapshotDue() && a.snapshotting.CompareAndSwap(false, true):
		own.serial++
		own.awaitingCut = true
		h := header{Kind: kindCut, Serial: own.serial, Base: s.base}
		a.running.Go(func() { _ = a.write(h, nil) })
	}
}

func (a *applier) sawSeal(r record) {
	if r.bodyID() == (bodyID{a.self, a.snapshots.serial}) {
		a.snapshotting.Store(false)
	}
	if at := a.state.cut; r.Base == at.position && at.view != nil {
		a.state.cut.view = nil
		if r.Writer != a.self {
			a.running.Go(func() { a.compare(at.view, r) })
		}
	}
}

// snapshotDue lets the backlog grow with the snapshot, so that the cost for each command stays level.
func (a *applier) snapshotDue() bool {
	s := a.state
	return s.backlog >= max(minSnapshotBacklog, s.baseSize/2) && len(s.partial) == 0 && s.view.Members()[0].ID == a.self
}

func (p *Plane) writeSnapshot(at cut) {
	if at.view == nil {
		p.snapshotting.Store(false)
		return
	}
	body := at.view.Snapshot()
	if p.write(header{Kind: kindSnapshot, Serial: at.id.serial, Base: *p.log.base.Load()}, body) != nil {
		return
	}
	sealed := appendFixed(nil, seal{Revision: at.revision, Hash: sha256.Sum256(body)})
	if p.write(header{Kind: kindSeal, Serial: at.id.serial, Base: at.position}, sealed) != nil {
		return
	}
	p.counters.snapshots.Add(1)
	// A member that has not reached the cut still needs the records before it.
	if p.awaitAll(p.ctx, at.revision) != nil {
		return
	}
	if err := p.log.trim(p.ctx, at.position); err != nil && p.ctx.Err() == nil {
		p.config.Logger.Warn("the topology log stays untrimmed until its next snapshot", "error", err)
	}
}

// compare makes a member that has diverged leave. It starts again from the snapshot.
func (p *Plane) compare(view *topology.View, r record) {
	theirs, _, err := parseFixed[seal](r.body)
	if err != nil {
		p.resign(unreadable(r.position, err))
		return
	}
	if view.Hash() != theirs.Hash {
		p.resign(errDiverged)
	}
}
