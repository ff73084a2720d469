package queue

import (
	"cmp"
	"slices"

	"github.com/lepusmq/lepus/mapping/message"
)

// How many deliveries a consumer without a prefetch limit may hold.
const (
	maxUnacked       = 1 << 20
	maxQuorumUnacked = 2000
)

type consumerKey struct {
	from *origin
	id   uint64
}

type consumer struct {
	consumerKey
	spec           ConsumerSpec
	unacked, limit uint64
	// inTransit is the bytes that have not reached its socket.
	inTransit int64
	loan      *loan
	// batch is the deliveries of this step.
	batch []message.Delivery

	tier   *tier
	queued bool
	behind *consumer

	reader *streamReader
}

// A tier is the consumers of one priority that wait their turn, as a linked list.
type tier struct {
	priority    int64
	first, last *consumer
	members     int
}

func (t *tier) push(c *consumer) {
	if t.last == nil {
		t.first = c
	} else {
		t.last.behind = c
	}
	t.last, c.queued = c, true
}

func (t *tier) pop() *consumer {
	c := t.first
	if t.first = c.behind; t.first == nil {
		t.last = nil
	}
	c.behind, c.queued = nil, false
	return c
}

func (t *tier) remove(c *consumer) {
	for last, done := t.last, !c.queued; !done; {
		next := t.pop()
		if done = next == last; next != c {
			t.push(next)
		}
	}
}

func (q *Queue) addConsumer(from *origin, id uint64, spec *ConsumerSpec) *consumer {
	c := &consumer{consumerKey: consumerKey{from, id}, spec: *spec, limit: maxUnacked}
	switch {
	case spec.NoAck:
	case spec.Prefetch > 0:
		c.limit = uint64(spec.Prefetch)
	case q.config.Kind == Quorum:
		c.limit = maxQuorumUnacked
	}
	if c.spec.Since == 0 {
		c.spec.Since = q.stamp()
	}
	q.lastStamp = max(q.lastStamp, c.spec.Since)
	at, _ := slices.BinarySearchFunc(q.consumers, c, func(a, b *consumer) int { return cmp.Compare(a.spec.Since, b.spec.Since) })
	q.consumers = slices.Insert(q.consumers, at, c)
	put(&q.byKey, c.consumerKey, c)
	q.config.Budget.consumers.Add(1)

	at, found := slices.BinarySearchFunc(q.tiers, spec.Priority, func(t *tier, p int64) int { return cmp.Compare(p, t.priority) })
	if !found {
		q.tiers = slices.Insert(q.tiers, at, &tier{priority: spec.Priority})
	}
	c.tier = q.tiers[at]
	c.tier.members++
	q.limit(c, spec.Limiter)
	if q.config.Kind == Stream {
		c.reader = &streamReader{cursor: cursor{consumer: c}}
	}
	if q.config.AutoDelete && !q.config.Consumed {
		q.config.Consumed = true
		q.effects.MarkConsumed()
	}
	return c
}

func (q *Queue) removeConsumer(c *consumer) {
	q.flushDeliveries()
	q.limit(c, 0)
	q.consumers = slices.DeleteFunc(q.consumers, func(other *consumer) bool { return other == c })
	delete(q.byKey, c.consumerKey)
	q.config.Budget.consumers.Add(-1)
	c.tier.remove(c)
	if c.tier.members--; c.tier.members == 0 {
		q.tiers = slices.DeleteFunc(q.tiers, func(t *tier) bool { return t == c.tier })
	}
	if c.reader != nil {
		q.dropBuffered(c.reader, len(c.reader.buffered))
		c.reader.busy = false
	}
	if q.active == c {
		q.active = nil
	}
	q.usedAt = q.now
}

func (q *Queue) blocked(c *consumer) bool { return c.unacked >= c.limit || c.inTransit >= q.window }

// unblock puts a consumer at the back of the line if it is not in it. It will
// be passed over, and leave the line, if it still cannot take a message.
func (q *Queue) unblock(c *consumer) {
	if !c.queued {
		c.tier.push(c)
	}
}

func (q *Queue) credit(from *origin, op *Op) {
	if c := q.byKey[consumerKey{from, op.Consumer}]; c != nil {
		c.inTransit = max(c.inTransit-int64(op.Amount), 0)
		if c.unacked < c.limit {
			q.unblock(c)
		}
	}
}

// elect chooses the single active consumer: the oldest of the highest priority.
// It succeeds one that has gone or, on a quorum queue, one of a lower priority
// that has settled its messages.
func (q *Queue) elect() (mayDeliver bool) {
	if q.active != nil && (q.config.Kind != Quorum || q.active.tier == q.tiers[0]) {
		return true
	}
	if q.active != nil && q.active.unacked > 0 {
		return false
	}
	q.active = q.consumers[slices.IndexFunc(q.consumers, func(c *consumer) bool { return c.tier == q.tiers[0] })]
	q.unblock(q.active)
	return true
}

// restoreConsumer takes a replica's report of a consumer.
func (q *Queue) restoreConsumer(t *task) {
	c := q.addConsumer(t.from, t.Consumer, t.Spec)
	c.unacked = t.Amount
	// Only the active consumer gets deliveries, and only a quorum queue replaces it.
	if c.spec.Served && (q.config.Kind != Quorum || c.unacked > 0) {
		q.active = c
	}
}
