package control

import (
	"fmt"
	"slices"

	"github.com/lepusmq/lepus/mapping/cluster"
	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/topology"
)

// maxShortcuts bounds the records that are held until their turn comes. Any
// that do not fit arrive through the log's reader.
const maxShortcuts = 128

// applier is the one goroutine that applies the log and tells the handler.
type applier struct {
	*Plane
	state  *state
	early  []store.Record
	joined bool
	// announced is the revision that the peers were last told.
	announced uint64
	snapshots snapshotter
}

// follow applies the log from the end of s on, until the membership ends.
func (p *Plane) follow(s *state) {
	p.view.Store(s.view)
	p.log.reached(s)
	read := make(chan store.Record)
	p.running.Go(func() { p.end(fmt.Errorf("%w: %w", ErrEvicted, p.log.readAll(p.ctx, read))) })
	p.running.Go(func() {
		a := applier{Plane: p, state: s}
		if err := a.run(read); err != nil {
			p.end(fmt.Errorf("%w: %w", ErrEvicted, err))
		}
	})
}

// offer takes a record that is known to be stored at its position.
func (p *Plane) offer(stored store.Record) {
	select {
	case p.shortcuts <- stored:
	default:
	}
}

func (a *applier) run(read <-chan store.Record) error {
	for {
		select {
		case stored := <-read:
			if err := a.applyRecord(stored); err != nil {
				return err
			}
		case stored := <-a.shortcuts:
			if len(a.early) < maxShortcuts {
				a.early = append(a.early, stored)
			}
		case <-a.ctx.Done():
			return nil
		}
		if err := a.applyEarly(); err != nil {
			return err
		}
	}
}

// applyEarly applies the shortcuts whose turn has come, which saves waiting for the reader.
func (a *applier) applyEarly() error {
	for a.state.position != (store.Position{}) {
		at := a.state.position
		a.early = slices.DeleteFunc(a.early, func(r store.Record) bool { return !at.Before(r.Position) })
		next := slices.IndexFunc(a.early, func(r store.Record) bool { return r.Position.Follows(at) })
		if next < 0 {
			break
		}
		if err := a.applyRecord(a.early[next]); err != nil {
			return err
		}
		a.counters.shortcuts.Add(1)
	}
	return nil
}

func (a *applier) applyRecord(stored store.Record) error {
	if !a.state.position.Before(stored.Position) {
		return nil
	}
	r, err := parseRecord(stored)
	if err != nil {
		return err
	}
	if a.state.position == (store.Position{}) && !r.Founding {
		return store.ErrTrimmed
	}
	if err := a.state.apply(r, a.applied); err != nil {
		return err
	}
	a.log.reached(a.state)
	a.counters.records.Add(1)
	if a.joined && a.ctx.Err() == nil {
		a.announce()
		a.tendSnapshots(r)
	}
	return nil
}

// announce tells the peers how far this member is. It goes behind the frames
// that the handler has sent, which is what makes Barrier wait for those.
func (a *applier) announce() {
	if revision := a.state.revision; revision != a.announced {
		a.announced = revision
		a.progress.shown.Store(revision)
		a.progress.finish(revision, nil)
		a.link.Broadcast(cluster.Bulk, cluster.Label{Kind: frameApplied, Number: revision})
	}
}

func (a *applier) applied(s step) {
	member := a.state.view.Member(a.self)
	switch {
	case a.ctx.Err() != nil:
		return
	case !a.joined && member == nil:
		a.view.Store(a.state.view)
	case !a.joined:
		a.start(member)
	case member == nil && a.leaving.Load():
		a.end(ErrClosed)
		return
	case member == nil:
		a.end(a.lease.reasonForEviction())
		return
	case s.isHeartbeat():
		a.view.Store(a.state.view)
		a.sawHeartbeat(a.state.view.Member(s.Sender))
	default:
		a.change(s)
	}
	if s.Sender == a.self {
		a.proposals.finish(s.Number, outcome{result: s.result, revision: a.state.revision})
	}
}

func (a *applier) start(self *topology.Member) {
	a.joined = true
	a.startLease(self)
	for _, member := range a.state.view.Members() {
		if member.ID != a.self {
			a.addPeer(member, 0)
		}
	}
	a.show()
	a.config.Logger.Info("joined the cluster", "member", a.self, "address", self.Address, "members", len(a.state.view.Members()))
	a.config.Handler.Start(a.Plane)
	a.progress.finish(a.state.revision, nil)
}

func (a *applier) change(s step) {
	if _, joins := s.Command.(topology.Join); joins && s.changes.MembersChanged {
		member := a.state.view.Member(s.Sender)
		a.config.Logger.Info("a replica joined", "member", member.ID, "name", member.Name, "address", member.Address)
		a.addPeer(member, a.state.revision-1)
	}
	for _, id := range s.changes.MembersGone {
		a.removePeer(s.old.Member(id), s)
	}
	a.show()
	a.config.Handler.Changed(s.old, a.state.view, s.changes)
	a.progress.finish(a.state.revision, s.changes.MembersGone)
	for _, id := range s.changes.MembersGone {
		a.calls.failAll(id)
	}
}

// show publishes the view. The revision goes first, so that a frame is never
// labelled with less than its sender has seen.
func (a *applier) show() {
	a.progress.shown.Store(a.state.revision)
	a.view.Store(a.state.view)
}

// addPeer starts to talk to a member. Barriers up to the given revision need not wait for it.
func (a *applier) addPeer(member *topology.Member, revision uint64) {
	a.progress.addPeer(member.ID, revision)
	a.sawHeartbeat(member)
	a.link.Add(peerOf(member))
}

func (a *applier) removePeer(member *topology.Member, by step) {
	if eviction, is := by.Command.(topology.Evict); is {
		a.counters.evictions.Add(1)
		a.config.Logger.Warn("a replica was evicted", "member", member.ID, "name", member.Name, "by", by.Sender, "silent", !eviction.Certain)
	} else {
		a.config.Logger.Info("a replica left", "member", member.ID, "name", member.Name)
	}
	a.link.Remove(cluster.ID(member.ID))
	a.judge(func(rules *cluster.Liveness) { rules.Removed(cluster.ID(member.ID)) })
}
