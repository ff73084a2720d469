package topology

import (
	"cmp"
	"slices"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/route/cow"
)

func (c DeclareQueue) apply(t *txn) Result {
	vhost := t.Vhost(c.Vhost)
	if vhost == nil {
		return refuse(missing("vhost", c.Vhost))
	}
	q := c.describe(vhost, t.sender)
	if err := cmp.Or(c.checkName(q), checkTableSize(c.Arguments)); err != nil {
		return refuse(err)
	}
	if current := t.Queue(c.Vhost, c.Name); current != nil {
		if err := checkSameQueue(q, current); err != nil {
			return refuse(err)
		}
		return Result{Queue: current}
	}
	if err := cmp.Or(checkQueueArguments(q), t.checkQueueLimit(vhost, q), checkQueueFlags(q)); err != nil {
		return refuse(err)
	}
	q.Arguments = q.Arguments.Sorted()
	t.createQueue(q, c.Spread)
	return Result{Queue: q, Created: true}
}

// describe returns the queue that is asked for. The vhost's default type holds only for a queue that can have it.
func (c DeclareQueue) describe(vhost *Vhost, sender MemberID) *Queue {
	q := &Queue{Vhost: vhost.Name, Name: c.Name, Durable: c.Durable && !c.Exclusive, AutoDelete: c.AutoDelete, Arguments: c.Arguments}
	if c.Exclusive {
		q.Exclusive = Exclusive{sender, c.Connection}
	}
	if value, given := c.Arguments.Get(argQueueType); given && value != codec.String("undefined") {
		q.Type, _ = ParseQueueType(text(value))
		return q
	}
	if q.Durable && !q.AutoDelete {
		q.Type, _ = ParseQueueType(vhost.DefaultQueueType)
	}
	q.Arguments = c.Arguments.With(argQueueType, codec.String(q.Type.String())).Sorted()
	return q
}

func (c DeclareQueue) checkName(q *Queue) *codec.Error {
	if !c.ServerNamed {
		return cmp.Or(checkName("queue", c.Name), checkNotReserved("queue", c.Name))
	}
	if q.Type != Classic {
		return invalid("Cannot declare a server-named queue for type %s", rulesOf[q.Type].module)
	}
	return checkName("queue", c.Name)
}

func checkSameQueue(received, current *Queue) *codec.Error {
	if received.Exclusive != current.Exclusive {
		return locked(current)
	}
	return cmp.Or(
		checkSameFlag(current, "durable", received.Durable, current.Durable),
		checkSameFlag(current, "auto_delete", received.AutoDelete, current.AutoDelete),
		checkSameArguments(current, received.Arguments, current.Arguments, rulesOf[current.Type].arguments...),
	)
}

func checkQueueArguments(q *Queue) *codec.Error {
	if err := checkExchangeArgument(q, q.Arguments, argDeadLetterExchange); err != nil {
		return err
	}
	queueType, _ := q.Arguments.Get(argQueueType)
	if reason := checkQueueType(queueType, q.Arguments); reason != "" {
		return invalidArgument(q, argQueueType, reason)
	}
	return checkArguments(q, q.Arguments, queueArgumentRules, func(r *typeRules) []string { return r.arguments })
}

func (v *View) checkQueueLimit(vhost *Vhost, q *Queue) *codec.Error {
	if limit, reached := vhost.Limits.Reached(LimitQueues, v.QueueCountIn(vhost.Name)); reached {
		return invalid("cannot declare queue '%s': queue limit in vhost '%s' (%d) is reached", q.Name, vhost.Name, limit)
	}
	return nil
}

func checkQueueFlags(q *Queue) *codec.Error {
	switch {
	case q.Type == Classic:
		return nil
	case q.AutoDelete:
		return invalid("invalid property 'auto-delete' for %s", q)
	case q.IsExclusive():
		return invalid("invalid property 'exclusive-owner' for %s", q)
	case !q.Durable:
		return invalid("invalid property 'non-durable' for %s", q)
	case q.Type == Stream:
		return checkStreamSizes(q.Arguments)
	}
	return nil
}

// createQueue gives a queue its id, owner and policies.
func (t *txn) createQueue(q *Queue, spread bool) {
	q.ID, q.Term, q.Owner = t.counters.NextQueue, 1, t.sender
	t.counters.NextQueue++
	if !q.IsExclusive() && (spread || !t.isFit(t.sender)) {
		q.Owner = cmp.Or(t.leastLoaded(false), t.sender)
	}
	t.governQueue(q)
	t.replaceQueue(nil, q)
	t.routingChanged()
}

func (c DeleteQueue) apply(t *txn) Result {
	q, err := t.queueInAnyTerm(c.Queue)
	if c.Term != 0 {
		q, err = t.queueInTerm(c.Queue, c.Term)
	}
	if err != nil {
		return refuse(err)
	}
	if q.Type == Delay {
		return refuse(invalid("a delay queue is deleted only with its exchange"))
	}
	t.deleteQueue(q)
	return Result{Queue: q}
}

func (c CloseConnection) apply(t *txn) Result {
	for _, q := range slices.Collect(t.ExclusiveQueues(Exclusive{t.sender, c.Connection})) {
		t.deleteQueue(q)
	}
	return Result{}
}

func (t *txn) deleteQueue(q *Queue) {
	t.replaceQueue(q, nil)
	t.routingChanged()
	if q.Type != Delay {
		t.unbindDestination(q.Vhost, q.Name, false)
	}
}

// replaceQueue keeps every index of queues in step. Either queue may be nil.
func (t *txn) replaceQueue(old, next *Queue) {
	q := cmp.Or(next, old)
	t.changed, t.touched = true, append(t.touched, q.ID)
	if old != nil && (next == nil || next.Owner != old.Owner) {
		t.queuesByOwner.Delete(ownerKeyOf(old))
		addCount(t.ownedCounts, old.Owner, -1)
	}
	if next != nil && (old == nil || next.Owner != old.Owner) {
		addCount(t.ownedCounts, next.Owner, 1)
	}
	if next == nil {
		t.queuesByID.Delete(q.ID)
	} else {
		t.queuesByID.Put(q.ID, q)
		t.queuesByOwner.Put(ownerKeyOf(q), q)
	}
	switch name := (scoped{q.Vhost, q.Name}); {
	case q.Type == Delay:
	case next == nil:
		t.queues.Delete(name)
		addCount(t.queueCounts, q.Vhost, -1)
	case old == nil:
		t.queues.Put(name, q)
		addCount(t.queueCounts, q.Vhost, 1)
	default:
		t.queues.Put(name, q)
	}
}

func addCount[K any](counts cow.Map[K, int], key K, delta int) {
	if count := counts.Get(key) + delta; count == 0 {
		counts.Delete(key)
	} else {
		counts.Put(key, count)
	}
}
