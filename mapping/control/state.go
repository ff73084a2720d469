package control

import (
	"maps"

	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/topology"
)

// recordOverhead stands for the cost of replaying a record, whatever its size.
const recordOverhead = 256

// state is what follows from the log up to a position. It does no I/O.
type state struct {
	position store.Position
	view     *topology.View
	// revision counts cuts, and commands other than heartbeats. Members use it
	// to tell each other how far they are.
	revision uint64
	partial  assembler

	// base is the cut of the newest whole snapshot, and baseSize its size.
	base     store.Position
	baseSize int
	// backlog weighs what a newcomer has to replay.
	backlog int
	// cut is the newest one.
	cut cut
}

// cut is the state that a snapshot is to hold.
type cut struct {
	id       bodyID
	position store.Position
	revision uint64
	backlog  int
	// view is nil if a split command straddles the cut, as a replay from there would lose it.
	view *topology.View
	size int // Of the snapshot's parts so far.
}

// step is one applied command.
type step struct {
	topology.Envelope
	old     *topology.View
	result  topology.Result
	changes topology.Changes
}

func newState() *state { return &state{view: topology.New(), partial: assembler{}} }

// apply takes the log's next record, and calls applied after each command that is not ignored.
func (s *state) apply(r record, applied func(step)) error {
	s.position = r.position
	switch r.Kind {
	case kindCommands:
		s.backlog += recordOverhead + len(r.body)
		return s.applyCommands(r, applied)
	case kindCut:
		s.revision++
		if r.bodyID() != s.cut.id {
			s.cut = cut{id: r.bodyID(), position: r.position, revision: s.revision, backlog: s.backlog}
			if len(s.partial) == 0 {
				s.cut.view = s.view
			}
		}
	case kindSnapshot:
		if r.bodyID() == s.cut.id {
			s.cut.size = int(r.Part)*maxPartSize + len(r.body)
		}
	case kindSeal:
		if s.base.Before(r.Base) {
			s.base = r.Base
			if r.Base == s.cut.position {
				s.backlog, s.baseSize = s.backlog-s.cut.backlog, s.cut.size
			}
		}
	}
	return nil
}

func (s *state) applyCommands(r record, applied func(step)) error {
	defer s.dropDeadParts()
	body, whole := s.partial.add(r)
	if !whole {
		return nil
	}
	envelopes, err := parseEnvelopes(body)
	if err != nil {
		return unreadable(r.position, err)
	}
	for _, envelope := range envelopes {
		next := step{Envelope: envelope, old: s.view}
		if s.view, next.result, next.changes = s.view.Apply(envelope); next.result.Ignored {
			continue
		}
		if !next.isHeartbeat() {
			s.revision++
		}
		applied(next)
	}
	return nil
}

// dropDeadParts forgets split commands that would be ignored if they became whole.
func (s *state) dropDeadParts() {
	maps.DeleteFunc(s.partial, func(id bodyID, _ partialBody) bool {
		member := s.view.Member(id.writer)
		return member == nil || member.LastNumber >= id.serial
	})
}

func (s step) isHeartbeat() bool {
	_, is := s.Command.(topology.Heartbeat)
	return is
}
