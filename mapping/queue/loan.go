package queue

import "slices"

// A loan is this queue's part of a channel's global prefetch limit. The limit
// lives with the channel, which may consume from queues on other replicas: a
// queue borrows when it has messages ready, and returns what it does not use.
type loan struct {
	from      *origin
	limiter   uint64
	consumers []*consumer
	credit    uint64
	asked     bool
	// dry says that the channel has nothing to lend, and will speak up when it has.
	dry bool
}

func (q *Queue) findLoan(from *origin, limiter uint64) *loan {
	return q.loans[consumerKey{from, limiter}]
}

// limit puts a consumer under a limiter, or under none.
func (q *Queue) limit(c *consumer, limiter uint64) {
	if old := c.loan; old != nil {
		if old.limiter == limiter {
			return
		}
		old.consumers = slices.DeleteFunc(old.consumers, func(other *consumer) bool { return other == c })
		if len(old.consumers) == 0 {
			q.giveBack(old)
			delete(q.loans, consumerKey{old.from, old.limiter})
		}
	}
	c.loan, c.spec.Limiter = nil, limiter
	if limiter != 0 && !c.spec.NoAck {
		if c.loan = q.findLoan(c.from, limiter); c.loan == nil {
			c.loan = &loan{from: c.from, limiter: limiter}
			put(&q.loans, consumerKey{c.from, limiter}, c.loan)
		}
		c.loan.consumers = append(c.loan.consumers, c)
	}
	q.unblock(c)
}

// askForLoans asks for the consumers whose turns are next, enough for the ready messages.
func (q *Queue) askForLoans(first *consumer) {
	ready, _ := q.ready()
	turns := ready
	for c := first; c != nil && turns > 0; c, turns = c.behind, turns-1 {
		if l := c.loan; l != nil && l.credit == 0 && !l.asked && !l.dry {
			l.asked = true
			q.sendNow(l.from, Event{Kind: EventWant, Limiter: l.limiter, Amount: min(ready, maxUnacked)})
		}
	}
}

func (q *Queue) borrow(from *origin, op *Op) {
	l := q.findLoan(from, op.Limiter)
	if l == nil {
		if op.Amount > 0 {
			q.sendNow(from, Event{Kind: EventReturn, Limiter: op.Limiter, Amount: op.Amount})
		}
		return
	}
	l.credit, l.dry, l.asked = l.credit+op.Amount, op.Dry, false
	if op.Amount > 0 {
		q.borrowed = append(q.borrowed, l)
	}
	if op.Amount > 0 || !op.Dry {
		for _, c := range l.consumers {
			q.unblock(c)
		}
	}
}

// returnLoans ends a step. Credit is kept only while dispatch is about to go on.
func (q *Queue) returnLoans() {
	if q.paused && q.phase == running {
		return
	}
	for _, l := range q.borrowed {
		if l.credit > 0 {
			q.giveBack(l)
		}
	}
	q.borrowed = dropFront(q.borrowed, len(q.borrowed))
}

func (q *Queue) giveBack(l *loan) {
	q.sendNow(l.from, Event{Kind: EventReturn, Limiter: l.limiter, Amount: l.credit})
	l.credit = 0
}
