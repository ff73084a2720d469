// Package queue is the core of a queue: what it holds, who gets what, and what
// must be stored. It has no goroutine, socket or clock. A Queue runs on the
// owner; it is given operations and answers, and acts through Effects when it
// is stepped. A Port stands for the queue on each replica that uses it.
package queue

import (
	"slices"
)

type phase uint8

const (
	// syncing waits for every replica's report.
	syncing phase = iota
	running
	// sealed waits to be deleted.
	sealed
	// suspending closes the logs, and suspended waits for Resume.
	suspending
	suspended
)

// A task is an operation that may have to wait, and how far it has come.
type task struct {
	Op
	from *origin
	// resume is the id at which to go on in the first of IDs.
	resume uint64
	found  browsed
	// giveUpAt is when it stops waiting for dead letters.
	giveUpAt int64
}

// Queue is one queue during one term of one owner. It is not safe for concurrent use.
type Queue struct {
	config  Config
	effects Effects

	phase    phase
	sealedBy *origin
	// reports run before any dispatch; tasks in the order of their arrival.
	reports, tasks []task
	synced         bool

	// lanes is sorted by falling priority.
	lanes   []*lane
	origins []*origin
	dispatcher
	outbox
	lifecycle

	now, wake int64
	// lastStamp is the newest time given to a chunk or consumer. No two are the same.
	lastStamp int64
	// refusing says that a quorum queue went over its limit, and has not yet got well below.
	refusing bool
	// requeued says that messages have come back since the length limit was enforced.
	requeued bool
	lastDoom uint64
	totals   Totals
}

// New returns a queue that serves once Synced has been called.
func New(config Config, effects Effects, now int64) *Queue {
	q := &Queue{config: config, effects: effects, now: now}
	q.usedAt, q.activeAt = now, now
	for _, number := range config.Lanes {
		q.addLane(number)
	}
	return q
}

// Submit takes the next operation of a replica.
func (q *Queue) Submit(from Origin, op *Op) {
	o := q.origin(from)
	if o == nil {
		return
	}
	switch op.Kind {
	case OpCredit:
		q.credit(o, op)
	case OpLend:
		q.borrow(o, op)
	case OpReportConsumer, OpReportHeld, OpReportSettled:
		q.reports = append(q.reports, task{Op: *op, from: o})
	default:
		q.tasks = append(q.tasks, task{Op: *op, from: o})
	}
}

// Synced says that every replica's report has been submitted.
func (q *Queue) Synced() { q.synced = true }

// SetLimits applies a change of policy.
func (q *Queue) SetLimits(limits Limits) {
	if limits.Expires != q.config.Limits.Expires {
		q.usedAt = 0
	}
	if q.config.Limits = limits; q.config.Kind == Stream && q.config.Parked != nil && q.config.Parked.Ready > 0 {
		q.waking = true
	}
}

// Step does all that can be done now, and returns when it next has work of its own.
func (q *Queue) Step(now int64) (wake int64) {
	q.now, q.wake = max(now, q.now), Never
	if q.phase <= running && q.wakeUp() && q.run(&q.reports) && q.synced {
		if q.phase == syncing {
			q.start()
		}
		q.run(&q.tasks)
		if q.phase == running {
			q.advance()
		}
	}
	q.flushDeliveries()
	q.returnLoans()
	q.deadLetter()
	for _, l := range q.lanes {
		if l.serving() {
			q.flush(l)
			q.trimCache(l)
		}
	}
	q.confirm()
	q.release()
	q.announceDurable()
	q.age()
	return q.wake
}

// run works off a list of tasks, and reports whether it got to the end.
func (q *Queue) run(tasks *[]task) bool {
	done := 0
	for done < len(*tasks) && q.phase <= running && q.perform(&(*tasks)[done]) {
		done++
	}
	*tasks = dropFront(*tasks, done)
	return len(*tasks) == 0
}

// perform reports whether the task is finished. If not, an answer is on its way
// that will step the queue again.
func (q *Queue) perform(t *task) bool {
	switch t.Kind {
	case OpReportConsumer:
		q.restoreConsumer(t)
		return true
	case OpReportHeld, OpReportSettled:
		return q.settle(t)
	case OpPublish, OpSettle:
		q.activeAt = q.now
		done := t.Kind == OpPublish && q.publish(t) || t.Kind == OpSettle && q.settle(t)
		// A stream's consumers do not compete, so once in a step is enough for them.
		if q.phase == running && len(q.reports) == 0 && q.config.Kind != Stream {
			q.advance()
		}
		return done
	default:
		return q.answer(t)
	}
}

// advance moves ready messages to where they belong. It reports whether that is
// complete, or waits for a read or a loan.
func (q *Queue) advance() bool {
	if q.config.Parked != nil && q.config.Parked.Ready > 0 {
		return true
	}
	if q.config.Kind == Stream {
		q.advanceStream()
		return true
	}
	// On a classic queue the length limit comes before a TTL that ends just now.
	now := max(q.now, q.lastStamp)
	if q.config.Kind == Classic && q.dropsHead() {
		// Requeued messages meet the limit before any consumer; published ones after.
		if q.requeued && !q.enforceLength() {
			return false
		}
		q.requeued = false
		return q.dispatch() && q.expire(q.now-1) && q.enforceLength() && q.expire(now)
	}
	return q.dispatch() && q.expire(now) && q.enforceLength()
}

func (q *Queue) wakeAt(time int64) { q.wake = min(q.wake, time) }

// reached reports whether a time has come, and otherwise arranges a step for it.
func (q *Queue) reached(time int64) bool {
	if time > q.now {
		q.wakeAt(time)
	}
	return time <= q.now
}

func (q *Queue) stamp() int64 {
	q.lastStamp = max(q.now, q.lastStamp+1)
	return q.lastStamp
}

func (q *Queue) lane(number uint8) *lane {
	if len(q.lanes) == 1 && q.lanes[0].number == number {
		return q.lanes[0]
	}
	if i, found := q.laneIndex(number); found {
		return q.lanes[i]
	}
	return nil
}

func (q *Queue) laneIndex(number uint8) (int, bool) {
	return slices.BinarySearchFunc(q.lanes, number, func(l *lane, number uint8) int { return int(number) - int(l.number) })
}

func (q *Queue) addLane(number uint8) *lane {
	l := &lane{number: number}
	l.budget = q.config.Budget
	i, _ := q.laneIndex(number)
	q.lanes = slices.Insert(q.lanes, i, l)
	return l
}

// ready counts the messages that wait for a consumer, and their body bytes.
func (q *Queue) ready() (count, bytes uint64) {
	if parked := q.config.Parked; parked != nil && parked.Ready > 0 {
		return parked.Ready, parked.Bytes
	}
	for _, l := range q.lanes {
		count += l.ready.size
		bytes += l.readyBytes
	}
	return count, bytes
}
