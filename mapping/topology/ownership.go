package topology

import (
	"slices"

	"github.com/lepusmq/lepus/codec"
)

func (v *View) queueInAnyTerm(id QueueID) (*Queue, *codec.Error) {
	if q := v.QueueByID(id); q != nil {
		return q, nil
	}
	return nil, codec.Errorf(codec.NotFound, "no queue with id %d", id)
}

func (v *View) queueInTerm(id QueueID, term uint64) (*Queue, *codec.Error) {
	q, err := v.queueInAnyTerm(id)
	if err == nil && q.Term != term {
		return nil, invalid("%s is in term %d, not %d", q, q.Term, term)
	}
	return q, err
}

func (c OpenLane) apply(t *txn) Result {
	q, err := t.queueInTerm(c.Queue, c.Term)
	if err != nil {
		return refuse(err)
	}
	log := q.Log
	log.Open = true
	if at, known := slices.BinarySearch(log.Lanes, c.Lane); !known {
		log.Lanes = slices.Insert(slices.Clone(log.Lanes), at, c.Lane)
	}
	return t.setLog(q, log)
}

func (c ParkQueue) apply(t *txn) Result {
	q, err := t.queueInTerm(c.Queue, c.Term)
	if err != nil {
		return refuse(err)
	}
	return t.setLog(q, LogState{Lanes: q.Log.Lanes, Ready: c.Ready, Bytes: c.Bytes, Deadline: c.Deadline})
}

func (t *txn) setLog(q *Queue, log LogState) Result {
	if was := q.Log; slices.Equal(log.Lanes, was.Lanes) && log.Open == was.Open &&
		log.Ready == was.Ready && log.Bytes == was.Bytes && log.Deadline == was.Deadline {
		return Result{Queue: q}
	}
	next := *q
	next.Log = log
	t.replaceQueue(q, &next)
	return Result{Queue: &next}
}

func (c MarkConsumed) apply(t *txn) Result {
	q, err := t.queueInAnyTerm(c.Queue)
	if err != nil || q.Consumed {
		return Result{Err: err, Queue: q}
	}
	next := *q
	next.Consumed = true
	t.replaceQueue(q, &next)
	return Result{Queue: &next}
}

func (c MoveQueues) apply(t *txn) Result {
	var result Result
	for _, move := range c.Moves {
		if moved := t.move(move); moved.Err == nil || result.Queue == nil {
			result = moved
		}
	}
	return result
}

func (t *txn) move(m Move) Result {
	q, err := t.queueInTerm(m.Queue, m.Term)
	if err != nil {
		return refuse(err)
	}
	if !t.isFit(m.To) {
		m.To = t.leastLoaded(false)
	}
	if q.IsExclusive() {
		return refuse(invalid("exclusive %s cannot move", q))
	}
	// The owner has closed the queue for the move, and only a new term opens it again.
	if m.To == 0 {
		m.To = q.Owner
	}
	return Result{Queue: t.reassign(q, m.To)}
}

func (t *txn) reassign(q *Queue, to MemberID) *Queue {
	next := *q
	next.Owner, next.Term = to, q.Term+1
	t.replaceQueue(q, &next)
	t.routingChanged()
	return &next
}

func (v *View) isFit(id MemberID) bool {
	m := v.Member(id)
	return m != nil && !m.Draining
}

// leastLoaded returns the member with the fewest queues, among those that drain
// or among those that do not. Of equals it takes the oldest; of none, zero.
func (v *View) leastLoaded(draining bool) MemberID {
	var best Member
	var lowest int
	for m := range v.members.All() {
		load := v.OwnedCount(m.ID)
		if m.Draining == draining && (best.ID == 0 || load < lowest || load == lowest && m.Seniority < best.Seniority) {
			best, lowest = *m, load
		}
	}
	return best.ID
}
