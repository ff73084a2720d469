package mapping

import (
	"cmp"
	"slices"
	"time"

	"github.com/lepusmq/lepus/mapping/topology"
)

const (
	houseTick = time.Second
	// Rates are sampled, and idle queues looked for, every sampleTicks.
	sampleTicks = 5
	// A replica sheds queues once it has had too many, and the members have
	// been the same, for balanceTicks.
	balanceTicks = 3
	// maxShedRunning is how many running queues a replica sheds at a time.
	maxShedRunning = 128
)

// keepHouse does the replica's periodic work.
func (b *Broker) keepHouse() {
	ticker := time.NewTicker(houseTick)
	defer ticker.Stop()
	balancing := make(chan struct{}, 1)
	for tick, lopsided := 1, 0; ; tick++ {
		if _, err := await(b.ctx, b, ticker.C); err != nil {
			return
		}
		if sample := tick%sampleTicks == 0; sample || b.budget.Tight() {
			for _, o := range b.owners.all() {
				o.inspect(sample)
			}
			b.dropIdlePorts()
		}
		if lopsided++; b.surplus(b.View()) == 0 || b.now()-b.membersChangedAt.Load() < int64(houseTick) {
			lopsided = 0
		}
		if lopsided >= balanceTicks && len(balancing) == 0 {
			balancing <- struct{}{}
			go func() {
				if err := b.handOver(b.ctx, b.planMoves(b.View())); err != nil {
					b.log.Debug("spreading queues failed", "cause", err)
				}
				<-balancing
			}()
		}
	}
}

// inspect lets a queue at rest give up memory, close its logs, and in the end stop.
func (o *owner) inspect(sample bool) {
	b := o.broker
	if !o.mu.TryLock() {
		// It is busy, and so not idle.
		o.do(func() { o.rates.sample(sample, b.now(), o.core.Totals()) })
		return
	}
	now := b.now()
	since := now - int64(b.config.IdleTime)
	o.rates.sample(sample, now, o.core.Totals())
	park := sample && o.suspension == nil && o.core.Parkable(since)
	dispose := sample && o.suspension == nil && o.core.Disposable(since) && b.dispose(o)
	o.mu.Unlock()
	switch {
	case dispose:
		o.stop()
	case park:
		o.do(func() {
			if o.suspension == nil {
				o.suspension = &suspension{}
			}
		})
	case b.budget.Tight():
		o.do(func() {})
	}
}

// dispose forgets an owner unless something has arrived for it.
func (b *Broker) dispose(o *owner) bool {
	b.owners.mu.Lock()
	defer b.owners.mu.Unlock()
	o.inboxMu.Lock()
	defer o.inboxMu.Unlock()
	if o.running || b.owners.byID[o.id] != o {
		return false
	}
	o.closed.Store(true)
	delete(b.owners.byID, o.id)
	return true
}

// surplus is how many queues this replica should shed. It tolerates a quarter
// above the mean, so that queues stay where they were declared and do not flap.
func (b *Broker) surplus(view *topology.View) int {
	others, self := successors(view, b.self), view.Member(b.self)
	if len(others) == 0 || self == nil || self.Draining {
		return 0
	}
	own := view.OwnedCount(b.self)
	total, least := own, own
	for _, m := range others {
		total += view.OwnedCount(m.ID)
		least = min(least, view.OwnedCount(m.ID))
	}
	mean := (total + len(others)) / (len(others) + 1)
	if own <= mean+max(mean/4, 1) && (own <= mean || least >= mean/2) {
		return 0
	}
	return own - mean
}

// planMoves gives the surplus to the least loaded members, oldest queues first.
func (b *Broker) planMoves(view *topology.View) (moves []topology.Move) {
	type load struct {
		member topology.MemberID
		queues int
	}
	var loads []load
	for _, m := range successors(view, b.self) {
		loads = append(loads, load{m.ID, view.OwnedCount(m.ID)})
	}
	own, surplus, running := view.OwnedCount(b.self), b.surplus(view), 0
	for q := range view.QueuesOwnedBy(b.self) {
		slices.SortFunc(loads, func(a, b load) int { return cmp.Compare(a.queues, b.queues) })
		if len(moves) == surplus || running == maxShedRunning || loads[0].queues+1 >= own-len(moves) {
			break
		}
		if q.IsExclusive() {
			continue
		}
		if b.owners.find(q.ID) != nil {
			running++
		}
		moves = append(moves, topology.Move{Queue: q.ID, Term: q.Term, To: loads[0].member})
		loads[0].queues++
	}
	return moves
}
