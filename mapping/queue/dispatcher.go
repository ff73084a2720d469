package queue

import (
	"sync"

	"github.com/lepusmq/lepus/mapping/message"
)

// quorumHighTurns is how many high-priority messages a quorum queue delivers for each normal one.
const quorumHighTurns = 2

// dispatcher hands ready messages to consumers in turn.
type dispatcher struct {
	// consumers is sorted by age, and tiers by falling priority.
	consumers []*consumer
	byKey     map[consumerKey]*consumer
	tiers     []*tier
	// active is the single active consumer.
	active *consumer
	// served lists the consumers that have a batch.
	served []*consumer
	window int64

	loans    map[consumerKey]*loan
	borrowed []*loan
	// paused says that dispatch waits for a loan or a read. Its clock stands
	// still for a loan, so that a TTL of zero means what it does without one.
	paused, pausedForLoan bool
	dispatchTime          int64
	highTurns             int
}

// deliveryBatches recycles batches among all queues, so that idle ones hold none.
var deliveryBatches = sync.Pool{New: func() any { return new([]message.Delivery) }}

// batchHolders recycles the pointers by which deliveryBatches holds slices.
var batchHolders = sync.Pool{New: func() any { return new([]message.Delivery) }}

func newBatch() []message.Delivery {
	holder := deliveryBatches.Get().(*[]message.Delivery)
	batch := *holder
	*holder = nil
	batchHolders.Put(holder)
	return batch
}

func (q *Queue) recycle(batch []message.Delivery) {
	if cap(batch) == 0 {
		return
	}
	clear(batch)
	holder := batchHolders.Get().(*[]message.Delivery)
	*holder = batch[:0]
	deliveryBatches.Put(holder)
}

// dispatch reports whether it has delivered all that it can.
func (q *Queue) dispatch() bool {
	if !q.beginDispatch() {
		return true
	}
	for {
		if ready, _ := q.ready(); ready == 0 || q.nextConsumer() == nil {
			return !q.paused
		}
		l, c, limit := q.nextRun(true)
		if c == nil {
			q.paused = true
			return false
		}
		q.deliverRun(l, c, limit)
	}
}

func (q *Queue) beginDispatch() (mayDeliver bool) {
	if !q.pausedForLoan {
		q.dispatchTime = q.now
	}
	q.paused, q.pausedForLoan = false, false
	q.window = q.config.Budget.window()
	return len(q.consumers) > 0 && (!q.config.SingleActive || q.elect())
}

// dispatchAsPublished serves waiting consumers from a batch that found the
// queue empty. Priorities order only the messages that have to wait.
func (q *Queue) dispatchAsPublished(batch []byte) {
	if !q.beginDispatch() {
		return
	}
	for len(batch) > 0 && q.nextConsumer() != nil {
		entry := message.First(batch)
		batch = batch[len(entry):]
		l := q.lane(q.laneFor(entry))
		q.deliverRun(l, l.find(l.head()), single(l.head()))
	}
}

// nextRun returns the ready messages that come next, all from one chunk. The
// queue is not empty; the chunk is nil if it is being read.
func (q *Queue) nextRun(wantData bool) (*lane, *chunk, idRange) {
	var first *lane
	for _, l := range q.lanes {
		switch {
		case l.ready.empty():
		case first != nil:
			return q.nextOfTwo(first, l)
		case q.config.Kind == Quorum:
			first = l
		default:
			return q.runAtHead(l, wantData)
		}
	}
	return q.runAtHead(first, wantData)
}

func (q *Queue) runAtHead(l *lane, wantData bool) (*lane, *chunk, idRange) {
	c := q.need(l, l.head(), wantData)
	if c == nil {
		return l, nil, idRange{}
	}
	return l, c, overlap(l.ready.ranges[0], c.ids())
}

// nextOfTwo chooses between the lanes of a quorum queue: returned messages
// first, then two high for one normal, though never a normal before an older high.
func (q *Queue) nextOfTwo(high, normal *lane) (*lane, *chunk, idRange) {
	highChunk, normalChunk := q.need(high, high.head(), true), q.need(normal, normal.head(), true)
	if highChunk == nil || normalChunk == nil {
		return nil, nil, idRange{}
	}
	normalsTurn := q.highTurns >= quorumHighTurns && normalChunk.enqueued < highChunk.enqueued
	if high.returns[high.head()] == 0 && (normal.returns[normal.head()] > 0 || normalsTurn) {
		return normal, normalChunk, single(normal.head())
	}
	return high, highChunk, single(high.head())
}

// takeNext removes messages that nextRun has chosen.
func (q *Queue) takeNext(l *lane, c *chunk, ids idRange) {
	l.take(c, ids)
	if q.config.Kind == Quorum && l.returns[ids.End-1] == 0 {
		if q.highTurns += int(ids.Len()); l.number == 0 {
			q.highTurns = 0
		}
	}
}

// nextConsumer returns whose turn it is, without ending it.
func (q *Queue) nextConsumer() *consumer {
	for _, t := range q.tiers {
		for c := t.first; c != nil; c = t.first {
			outOfCredit := c.loan != nil && c.loan.credit == 0
			switch {
			case q.blocked(c) || q.config.SingleActive && c != q.active || outOfCredit && c.loan.dry:
				t.pop()
			case outOfCredit:
				q.askForLoans(c)
				q.paused, q.pausedForLoan = true, true
				return nil
			default:
				return c
			}
		}
	}
	return nil
}

// deliverRun delivers from the start of ids until the consumers are full or a message has expired.
func (q *Queue) deliverRun(l *lane, c *chunk, ids idRange) {
	if expired := q.expiredPrefix(c, ids, q.dispatchTime-1); expired.Len() > 0 {
		l.take(c, expired)
		q.doom(l, c, expired, Expired)
		return
	}
	id := ids.First
	for ; id < ids.End && (!c.ownTTL || c.deadline(id, q.config.Kind) >= q.dispatchTime); id++ {
		to := q.nextConsumer()
		if to == nil {
			break
		}
		q.give(to, q.delivery(l, c, id))
		to.from.held.add(single(id))
		if to.loan != nil {
			to.loan.credit--
		}
		// A classic queue finds out that a consumer is full only at its next turn.
		if full := q.config.Kind == Quorum && to.unacked >= to.limit; full || to.behind != nil {
			to.tier.pop()
			if !full {
				to.tier.push(to)
			}
		}
	}
	q.handOut(l, c, idRange{First: ids.First, End: id})
}

// handOut accounts for messages at the head that have gone to consumers.
func (q *Queue) handOut(l *lane, c *chunk, ids idRange) {
	q.takeNext(l, c, ids)
	if ids.End > l.delivered {
		l.delivered = ids.End
	}
	q.gate(l, ids.End)
	q.activeAt = q.now
}

func (q *Queue) delivery(l *lane, c *chunk, id uint64) message.Delivery {
	d := message.Delivery{Entry: c.entry(id), ID: id}
	d.Redelivered = id < l.delivered || c.repeat || d.Entry.Repeat()
	if d.Redelivered {
		d.Count = l.returns[id]
	}
	return d
}

func (q *Queue) give(to *consumer, d message.Delivery) {
	if len(to.batch) == 0 {
		to.batch = newBatch()
		q.served = append(q.served, to)
	}
	to.batch = append(to.batch, d)
	to.unacked++
	to.inTransit += windowCost(d.Entry)
	if d.Redelivered {
		q.totals.Redelivered++
	}
}

func (q *Queue) flushDeliveries() {
	for _, c := range q.served {
		if c.spec.NoAck {
			q.totals.DeliveredNoAck += uint64(len(c.batch))
		} else {
			q.totals.Delivered += uint64(len(c.batch))
		}
		if kept := q.send(c.from, Event{Kind: EventDeliver, Consumer: c.id, Deliveries: c.batch}); !kept {
			q.recycle(c.batch)
		}
		c.batch = nil
	}
	q.served = dropFront(q.served, len(q.served))
}
