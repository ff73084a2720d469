package mapping

import (
	"sync/atomic"
)

type counters struct {
	queuesDeclared, queuesCreated, queuesDeleted atomic.Uint64
	takeOvers, handOvers, lostMessages           atomic.Uint64
	forwardedPublishes, forwardedDeliveries      atomic.Uint64
}

// Stats are one replica's gauges, and its totals since it joined.
type Stats struct {
	// MemoryLimit is the budget. Of it, CachedBytes are messages kept for delivery,
	// WritingBytes records on their way to the store, UnconfirmedBytes publishes
	// that await their queue's answer, and ReservedBytes bodies being received.
	MemoryLimit, CachedBytes, WritingBytes, UnconfirmedBytes, ReservedBytes int64
	// MemoryAlarm says that unconfirmed publishes fill their share while the store is away.
	MemoryAlarm bool
	// OwnedQueues counts the replica's queues, and RunningQueues those that are not idle.
	OwnedQueues, RunningQueues int

	QueuesDeclared, QueuesCreated, QueuesDeleted uint64
	// TakeOvers counts queues whose open logs came from another owner, and HandOvers those given away in order.
	TakeOvers, HandOvers uint64
	// ForwardedPublishes and ForwardedDeliveries count messages sent to other replicas.
	ForwardedPublishes, ForwardedDeliveries uint64
	// LostMessages counts messages that the store should have held and did not.
	LostMessages uint64
}

// Stats returns the replica's figures.
func (b *Broker) Stats() Stats {
	b.owners.mu.RLock()
	running := len(b.owners.byID)
	b.owners.mu.RUnlock()
	c := &b.counters
	return Stats{
		MemoryLimit: b.config.MemoryLimit, CachedBytes: b.budget.Cached(), WritingBytes: b.budget.Writing(),
		UnconfirmedBytes: b.inflow.unanswered.Load(), ReservedBytes: b.inflow.reserved.Load(),
		MemoryAlarm: b.inflow.unanswered.Load() > b.inflow.limit.Load() && b.plane.StoreAway(),
		OwnedQueues: b.View().OwnedCount(b.self), RunningQueues: running,
		QueuesDeclared: c.queuesDeclared.Load(), QueuesCreated: c.queuesCreated.Load(), QueuesDeleted: c.queuesDeleted.Load(),
		TakeOvers: c.takeOvers.Load(), HandOvers: c.handOvers.Load(), LostMessages: c.lostMessages.Load(),
		ForwardedPublishes: c.forwardedPublishes.Load(), ForwardedDeliveries: c.forwardedDeliveries.Load(),
	}
}
