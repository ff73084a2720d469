package queue

import (
	"slices"

	"github.com/lepusmq/lepus/mapping/message"
)

// settle applies an outcome, or a replica's report of one. It needs the sizes of
// the messages, and waits if those must be read.
func (q *Queue) settle(t *task) bool {
	if t.Kind == OpSettle && t.Consumer != 0 {
		q.freePrefetch(t)
		t.Consumer = 0
		if t.Outcome == message.Reject && q.config.MaxPriority > 0 {
			// RabbitMQ dead-letters the highest priority first.
			t.IDs = slices.SortedStableFunc(slices.Values(t.IDs), func(a, b idRange) int { return int(laneOf(b.First)) - int(laneOf(a.First)) })
		}
	}
	for ; len(t.IDs) > 0 && q.config.Kind != Stream; t.IDs, t.resume = t.IDs[1:], 0 {
		l := q.lane(laneOf(t.IDs[0].First))
		if l == nil {
			continue
		}
		// A new owner starts with everything ready.
		source := &l.ready
		if t.Kind == OpSettle {
			source = &t.from.held
		}
		for {
			ids, found := source.firstIn(idRange{First: max(t.IDs[0].First, t.resume), End: t.IDs[0].End})
			if !found {
				break
			}
			if l.live.countIn(single(ids.First)) == 0 {
				source.remove(single(ids.First))
				continue
			}
			c := q.need(l, ids.First, false)
			if c == nil {
				return false
			}
			ids = overlap(ids, c.ids())
			q.settleRun(t, l, c, ids)
			t.resume = ids.End
		}
	}
	t.from.settled = max(t.from.settled, t.Number)
	return true
}

func (q *Queue) freePrefetch(t *task) {
	var count uint64
	for _, r := range t.IDs {
		count += r.Len()
	}
	if t.Outcome == message.Ack {
		q.totals.Acked += count
	}
	if c := q.byKey[consumerKey{t.from, t.Consumer}]; c != nil {
		c.unacked -= min(count, c.unacked)
		q.unblock(c)
	}
}

func (q *Queue) settleRun(t *task, l *lane, c *chunk, ids idRange) {
	if t.Kind == OpSettle {
		t.from.held.remove(ids)
	} else {
		l.take(c, ids)
		l.unacked.remove(ids)
	}
	switch {
	case t.Kind == OpReportHeld:
		t.from.held.add(ids)
	case t.Outcome == message.Requeue:
		q.requeue(l, c, ids)
	case t.Outcome == message.Reject:
		q.doom(l, c, ids, Rejected)
	case t.Outcome == message.Sent && c.confirm && ids.End > l.tail.id && !q.config.Exclusive:
		// No consumer has acknowledged these, so their confirm waits for the store.
		l.sent.add(ids)
	default:
		l.forget(c, ids)
	}
}

func (q *Queue) requeue(l *lane, c *chunk, ids idRange) {
	if q.config.Kind != Quorum {
		l.putBack(c, ids)
		q.requeued = true
		return
	}
	limit := q.config.Limits.DeliveryLimit
	for id := ids.First; id < ids.End; id++ {
		if count := l.countReturn(id); limit != Unlimited && int64(count) > limit {
			q.doom(l, c, single(id), OverDeliveryLimit)
		} else {
			l.putBack(c, single(id))
		}
	}
}

func (l *lane) countReturn(id uint64) uint32 {
	count := l.returns[id] + 1
	put(&l.returns, id, count)
	l.changed(0)
	return count
}
