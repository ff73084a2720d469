package queue

import (
	"slices"
	"time"
)

// durableInterval is how often replicas are told which outcomes they can forget.
const durableInterval = int64(500 * time.Millisecond)

// A gated entry is an event that waits its turn, or, if it has a lane, a gate
// that stays shut until that lane has stored the messages below until.
type gated struct {
	to    *origin
	event Event
	lane  *lane
	until uint64
}

// A promise is events that wait until every change so far is in a stored checkpoint.
type promise struct {
	versions []laneVersion
	events   []gated
}

type laneVersion struct {
	lane    *lane
	version uint64
}

// outbox holds back what must not be told before the store has it.
type outbox struct {
	gated       []gated
	promises    []promise
	announcedAt int64
	// scratch keeps events off the heap.
	scratch Event
}

func (q *Queue) sendNow(to *origin, e Event) {
	q.scratch = e
	q.effects.Send(to.id, &q.scratch)
	q.scratch = Event{}
}

// send keeps e behind any gate. It reports whether it has kept e's slices.
func (q *Queue) send(to *origin, e Event) (kept bool) {
	if len(q.gated) == 0 {
		q.sendNow(to, e)
		return false
	}
	q.gated = append(q.gated, gated{to: to, event: e})
	return true
}

// gate makes the events after it wait for the messages below until. That is all
// that sets a quorum queue apart from a classic one: it decides just as early.
func (q *Queue) gate(l *lane, until uint64) {
	if q.config.Kind == Classic || until <= l.tail.id {
		return
	}
	if n := len(q.gated); n > 0 && q.gated[n-1].lane == l {
		q.gated[n-1].until = max(q.gated[n-1].until, until)
		return
	}
	q.gated = append(q.gated, gated{lane: l, until: until})
}

// reply answers a task, after everything that happened before it.
func (q *Queue) reply(t *task, e Event) {
	q.flushDeliveries()
	for _, l := range q.lanes {
		q.gate(l, l.next)
	}
	e.Kind, e.Number = EventReply, t.Number
	q.send(t.from, e)
}

func (q *Queue) release() {
	done := 0
	for ; done < len(q.gated); done++ {
		g := &q.gated[done]
		if g.lane == nil {
			q.sendNow(g.to, g.event)
			q.recycle(g.event.Deliveries)
		} else if g.until > g.lane.tail.id {
			break
		}
	}
	q.gated = dropFront(q.gated, done)
}

func (q *Queue) promise(events ...gated) {
	p := promise{events: events}
	for _, l := range q.lanes {
		if l.version > l.durable && l.log == laneOpen {
			p.versions = append(p.versions, laneVersion{l, l.version})
		}
	}
	q.promises = append(q.promises, p)
}

// announceDurable keeps the promises that have come due, and makes the next.
func (q *Queue) announceDurable() {
	unannounced := func(o *origin) bool { return o.settled > o.announced }
	if slices.ContainsFunc(q.origins, unannounced) && (q.phase == suspending || q.reached(q.announcedAt+durableInterval)) {
		var events []gated
		for _, o := range q.origins {
			if unannounced(o) {
				o.announced = o.settled
				events = append(events, gated{to: o, event: Event{Kind: EventDurable, Number: o.settled}})
			}
		}
		q.promise(events...)
		q.announcedAt = q.now
	}
	for len(q.promises) > 0 {
		p := q.promises[0]
		if slices.ContainsFunc(p.versions, func(v laneVersion) bool { return v.lane.durable < v.version }) {
			return
		}
		q.promises = dropFront(q.promises, 1)
		for _, g := range p.events {
			q.send(g.to, g.event)
		}
	}
}
