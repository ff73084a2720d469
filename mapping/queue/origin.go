package queue

import (
	"slices"

	"github.com/lepusmq/lepus/mapping/message"
)

// origin is what the owner knows of one replica.
type origin struct {
	id Origin
	// held is the messages that its consumers have not settled.
	held rangeSet
	// unconfirmed lists its publishes in order; confirmed is above those answered.
	unconfirmed []acceptance
	confirmed   uint64
	// settled is the number of its last settle, and announced of the last
	// that an EventDurable covers or is about to.
	settled, announced uint64
}

// An acceptance is publishes with consecutive numbers, and where they went.
type acceptance struct {
	numbers idRange
	// ids are in the order of the numbers, unless there are more.
	ids     idRange
	more    []idRange
	refused bool
	// untilGone says that being stored is not enough.
	untilGone bool
}

// origin returns nil for a replica that has left the cluster.
func (q *Queue) origin(id Origin) *origin {
	for _, o := range q.origins {
		if o.id == id {
			return o
		}
	}
	if !q.config.IsMember(id) {
		return nil
	}
	o := &origin{id: id}
	q.origins = append(q.origins, o)
	return o
}

// MemberGone cancels the consumers of a replica that has left, and requeues what they held.
func (q *Queue) MemberGone(id Origin) {
	for _, l := range q.lanes {
		delete(l.marks, id)
	}
	i := slices.IndexFunc(q.origins, func(o *origin) bool { return o.id == id })
	if i < 0 {
		return
	}
	o := q.origins[i]
	q.origins = slices.Delete(q.origins, i, i+1)
	if q.phase == sealed && q.sealedBy == o {
		q.phase, q.sealedBy = running, nil
	}
	// Its outcomes still count, and must come before the requeue.
	for _, t := range q.tasks {
		if t.from == o && t.Kind == OpSettle {
			q.reports = append(q.reports, t)
		}
	}
	q.tasks = slices.DeleteFunc(q.tasks, func(t task) bool { return t.from == o })
	q.reports = slices.DeleteFunc(q.reports, func(t task) bool {
		return t.from == o && (t.Kind == OpReportConsumer || t.Kind == OpReportHeld)
	})
	for _, c := range slices.Clone(q.consumers) {
		if c.from == o {
			q.removeConsumer(c)
		}
	}
	requeue := Op{Kind: OpSettle, Outcome: message.Requeue, IDs: slices.Clone(o.held.ranges)}
	q.reports = append(q.reports, task{Op: requeue, from: o})
}

// confirm answers the publishes that are stored or settled, in order.
func (q *Queue) confirm() {
	for _, o := range q.origins {
		confirmed, done := o.confirmed, 0
		var refused []idRange
		for i := range o.unconfirmed {
			a := &o.unconfirmed[i]
			safe := q.safePrefix(a)
			if safe < a.numbers.Len() {
				if safe > 0 && !a.refused {
					confirmed = max(confirmed, a.numbers.First+safe)
				}
				break
			}
			if a.refused {
				refused = message.Extend(refused, a.numbers)
			}
			confirmed, done = a.numbers.End, done+1
		}
		o.unconfirmed = dropFront(o.unconfirmed, done)
		if confirmed > o.confirmed {
			o.confirmed = confirmed
			q.sendNow(o, Event{Kind: EventConfirm, Number: confirmed, Refused: refused})
		}
	}
}

// safePrefix counts the publishes at the start of a that can no longer be lost.
func (q *Queue) safePrefix(a *acceptance) uint64 {
	for len(a.more) > 0 && q.firstAtRisk(a.more[0], a.untilGone) == a.more[0].End {
		a.more = a.more[1:]
	}
	switch atRisk := q.firstAtRisk(a.ids, a.untilGone); {
	case len(a.more) > 0:
		return 0
	case atRisk == a.ids.End:
		return a.numbers.Len()
	case a.ids.Len() == a.numbers.Len():
		return atRisk - a.ids.First
	default:
		return 0
	}
}

// firstAtRisk returns the first of ids that is neither stored nor settled, or their end.
func (q *Queue) firstAtRisk(ids idRange, untilGone bool) uint64 {
	if ids.Len() == 0 {
		return ids.End
	}
	l := q.lane(laneOf(ids.First))
	// Nothing outlives an exclusive queue's replica. Its publishers wait only to be slowed.
	if q.config.Exclusive && (len(l.writes) == 0 || !l.budget.Tight()) && !q.mustSpill(l) {
		return ids.End
	}
	if q.config.Exclusive && len(l.writes) == 0 {
		// The budget may ease before anything is written.
		q.wakeAt(q.now + writeRetry)
	}
	if !untilGone {
		ids.First = max(ids.First, l.tail.id)
	}
	if run, found := l.live.firstIn(ids); found {
		return run.First
	}
	return ids.End
}
