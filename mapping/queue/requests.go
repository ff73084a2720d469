package queue

import (
	"time"

	"github.com/lepusmq/lepus/mapping/message"
)

const (
	// browseBytes is the size after which a browse stops early.
	browseBytes = 8 << 20
	// deletionGrace bounds the wait for dead letters, which may be addressed to the waiting queue itself.
	deletionGrace = int64(2 * time.Second)
)

// answer serves an operation that has a reply. It first waits for the queue to
// come to rest, so that counts never show a message that is about to move.
func (q *Queue) answer(t *task) bool {
	aboutConsumer := t.Kind == OpHalt || t.Kind == OpCancel || t.Kind == OpLimit
	needsMessages := !aboutConsumer && t.Kind != OpStatus && t.Kind != OpSeal
	if needsMessages && !q.awake() || !aboutConsumer && !q.advance() {
		return false
	}
	if q.waitsForLetters(t) {
		return false
	}
	ready, _ := q.ready()
	reply := Event{Amount: ready, Consumers: uint32(len(q.consumers))}
	switch t.Kind {
	case OpConsume:
		q.consume(t, &reply)
	case OpHalt, OpCancel, OpLimit:
		if c := q.byKey[consumerKey{t.from, t.Consumer}]; c != nil {
			reply.Sealed = q.changeConsumer(t, c)
		}
	case OpGet:
		if !q.get(t, &reply) {
			return false
		}
	case OpPurge:
		q.purge(t, reply)
		return true
	case OpSeal:
		switch {
		case t.IfEmpty && ready > 0:
			reply.Refusal = NotEmpty
		case t.IfUnused && len(q.consumers) > 0:
			reply.Refusal = InUse
		default:
			reply.Sealed = true
		}
	case OpBrowse:
		if !q.browse(t) {
			return false
		}
		reply.Deliveries = t.found.deliveries
	default:
		q.usedAt = q.now
	}
	if reply.Sealed {
		q.phase, q.sealedBy = sealed, t.from
	}
	q.reply(t, reply)
	return true
}

// waitsForLetters holds back a task that may end the queue, so that what was
// rejected before it still reaches the dead-letter exchange.
func (q *Queue) waitsForLetters(t *task) bool {
	mayEnd := t.Kind == OpSeal || t.Kind == OpCancel && q.config.AutoDelete && len(q.consumers) == 1
	if !mayEnd || !q.config.Limits.DeadLetters || !q.owesLetters() {
		return false
	}
	if t.giveUpAt == 0 {
		t.giveUpAt = q.now + deletionGrace
	}
	return !q.reached(t.giveUpAt)
}

func (q *Queue) consume(t *task, reply *Event) {
	if q.config.Kind == Classic && len(q.consumers) > 0 && (t.Spec.Exclusive || q.consumers[0].spec.Exclusive) ||
		q.config.Kind == Classic && q.config.SingleActive && t.Spec.Exclusive {
		reply.Refusal = InExclusiveUse
		return
	}
	c := q.addConsumer(t.from, t.Consumer, t.Spec)
	if reply.Since = c.spec.Since; q.config.SingleActive {
		q.elect()
	}
	if c.reader != nil {
		reply.Amount = q.seek(c)
	}
}

// changeConsumer reports whether the change has left an auto-delete queue without consumers.
func (q *Queue) changeConsumer(t *task, c *consumer) (abandoned bool) {
	switch t.Kind {
	case OpHalt:
		c.limit = 0
	case OpLimit:
		q.limit(c, t.Limiter)
	default:
		q.removeConsumer(c)
	}
	return q.abandoned()
}

func (q *Queue) get(t *task, reply *Event) bool {
	q.usedAt = q.now
	if reply.Amount == 0 {
		q.totals.GotEmpty++
		return true
	}
	l, c, ids := q.nextRun(true)
	if c == nil {
		return false
	}
	ids = single(ids.First)
	d := q.delivery(l, c, ids.First)
	q.handOut(l, c, ids)
	t.from.held.add(ids)
	if t.NoAck {
		q.totals.GotNoAck++
	} else {
		q.totals.Got++
	}
	if d.Redelivered {
		q.totals.Redelivered++
	}
	// RabbitMQ's classic queue counts after it has dropped what has expired behind the message.
	if q.config.Kind == Classic {
		q.expire(q.now)
	}
	reply.Amount, _ = q.ready()
	reply.Deliveries = []message.Delivery{d}
	return true
}

// purge answers once a checkpoint shows it, so that no crash brings the messages back.
func (q *Queue) purge(t *task, reply Event) {
	q.flushDeliveries()
	for _, l := range q.lanes {
		l.purge()
		l.urgent = true
	}
	q.activeAt = q.now
	reply.Kind, reply.Number = EventReply, t.Number
	q.promise(gated{to: t.from, event: reply})
}

// browsed is what a browse has found so far.
type browsed struct {
	deliveries []message.Delivery
	bytes      int
	lanesDone  int
}

func (q *Queue) browse(t *task) bool {
	found := &t.found
	for ; found.lanesDone < len(q.lanes); found.lanesDone, t.resume = found.lanesDone+1, 0 {
		l := q.lanes[found.lanesDone]
		for len(found.deliveries) < int(t.Count) && found.bytes < browseBytes {
			ids, more := l.ready.from(t.resume)
			if !more {
				break
			}
			if skip := min(t.Amount, ids.Len()); skip > 0 {
				t.Amount, t.resume = t.Amount-skip, ids.First+skip
				continue
			}
			c := q.need(l, ids.First, true)
			if c == nil {
				return false
			}
			d := q.delivery(l, c, ids.First)
			found.deliveries, found.bytes, t.resume = append(found.deliveries, d), found.bytes+len(d.Entry), d.ID+1
		}
	}
	return true
}
