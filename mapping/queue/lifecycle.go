package queue

import (
	"maps"
	"slices"
	"time"
)

// letterGrace is how long a queue that is to suspend waits for its dead letters.
// Those still out by then may reach their target twice, flagged.
const letterGrace = int64(5 * time.Second)

// lifecycle tracks when a queue opens and closes its logs, and when it ends.
type lifecycle struct {
	// usedAt renews x-expires; activeAt is when a message last moved.
	usedAt, activeAt int64
	// quietSince is set once the queue starts no more dead-lettering.
	quietSince int64
	// waking says that a parked queue is opening its logs.
	waking bool
}

// awake reports whether the queue knows its messages, and wakes it if not.
func (q *Queue) awake() bool {
	if parked := q.config.Parked; parked != nil && parked.Ready > 0 {
		q.waking = true
		return q.wakeUp()
	}
	return true
}

// wakeUp opens every log if that is needed, and reports whether the queue can go on.
func (q *Queue) wakeUp() bool {
	if parked := q.config.Parked; parked != nil {
		// A new policy may make a parked queue too long.
		if parked.Ready > 0 && (len(q.consumers) > 0 || q.dropsHead() && q.overLimit(parked.Ready, parked.Bytes)) {
			q.waking = true
		}
		if !q.waking && !q.reached(parked.Deadline) {
			return true
		}
		q.config.Parked, q.waking = nil, true
	}
	if !q.waking && q.phase != syncing {
		return true
	}
	all := true
	for _, l := range q.lanes {
		all = q.useLane(l.number) && all
	}
	q.waking = !all
	return all
}

// useLane reports whether a lane is serving, and opens it if not.
func (q *Queue) useLane(number uint8) bool {
	l := q.lane(number)
	if l == nil {
		l = q.addLane(number)
		if l.brandNew = true; q.config.Exclusive {
			q.serveFromMemory(l)
			l.budget.lanes.Add(1)
		}
	}
	if l.log == laneClosed && !l.memoryOnly {
		l.budget.lanes.Add(1)
		q.openLog(l)
	}
	return l.serving()
}

func (q *Queue) openLog(l *lane) {
	l.log, q.activeAt = laneOpening, q.now
	q.effects.OpenLane(l.number)
}

func (q *Queue) serveFromMemory(l *lane) {
	l.memoryOnly = true
	l.restore(&Recovery{}, &q.config)
}

// Registered says that every later owner will know of a lane that is being
// opened. A new lane of a classic queue then need not wait for its log.
func (q *Queue) Registered(lane uint8) {
	if l := q.lane(lane); l.brandNew && !l.memoryOnly && q.config.Kind == Classic {
		q.serveFromMemory(l)
	}
}

// Opened answers Effects.OpenLane with what the log held.
func (q *Queue) Opened(lane uint8, recovery *Recovery) {
	l := q.lane(lane)
	if l.memoryOnly {
		l.log = laneOpen
		return
	}
	l.restore(recovery, &q.config)
	// A replica that has just left may still have publishes waiting here, which need its mark.
	maps.DeleteFunc(l.marks, func(id Origin, _ mark) bool { return q.origin(id) == nil })
	// Until this record is stored, the next owner would take the last close for the latest.
	l.log = laneAnnouncing
	q.cutRecords(l, true)
}

// start begins service once the logs are open and all reports are in.
func (q *Queue) start() {
	q.phase = running
	for _, l := range q.lanes {
		// What was unacked at the close, and nobody claims now, has been returned.
		for _, r := range l.unacked.ranges {
			for id := r.First; id < r.End && q.config.Kind == Quorum; id++ {
				l.countReturn(id)
			}
		}
		l.unacked = rangeSet{}
	}
	// The consumers take turns in the order in which they first came.
	for _, t := range q.tiers {
		for t.first != nil {
			t.pop()
		}
	}
	for _, c := range q.consumers {
		q.unblock(c)
	}
}

func (q *Queue) abandoned() bool {
	return q.config.AutoDelete && q.config.Consumed && len(q.consumers) == 0
}

// owesLetters reports whether messages are on their way to the dead-letter exchange, or may be after a read.
func (q *Queue) owesLetters() bool {
	return slices.ContainsFunc(q.lanes, func(l *lane) bool {
		return l.cursor.busy || l.side.busy || len(l.doomed) > 0 && l.retryAt <= q.now
	})
}

// age ends a queue whose time is up, and carries on a suspension.
func (q *Queue) age() {
	if q.phase == suspending {
		q.closeLogs()
		return
	}
	if q.quietSince != 0 && q.awaitsLetters() {
		return
	}
	if q.usedAt == 0 || len(q.consumers) > 0 {
		q.usedAt = q.now
		return
	}
	if q.phase != running || q.waking {
		return
	}
	expires := q.config.Limits.Expires
	if !q.abandoned() && (expires == Unlimited || !q.reached(q.usedAt+int64(expires))) {
		return
	}
	// Messages that expired first still reach their dead-letter exchange.
	if len(q.tasks) == 0 && len(q.reports) == 0 && !q.owesLetters() {
		q.phase = sealed
		q.effects.Delete()
	}
}

// Quiesce prepares for Suspend. The queue goes on serving, so that queues that
// dead-letter to each other can finish, but starts no more dead-lettering.
func (q *Queue) Quiesce() {
	if q.quietSince == 0 {
		q.quietSince = q.now
	}
}

func (q *Queue) awaitsLetters() bool {
	out := slices.ContainsFunc(q.lanes, func(l *lane) bool { return l.dying > 0 })
	return out && !q.reached(q.quietSince+letterGrace)
}

// Suspend starts an orderly close of the logs, after which the queue must not go
// on. It reports false, and does nothing, if it must be asked again after a later step.
func (q *Queue) Suspend() bool {
	if q.phase != running || q.waking || q.awaitsLetters() {
		return false
	}
	q.phase = suspending
	return true
}

// Park is Suspend for a queue that is Parkable, and that is to Resume.
func (q *Queue) Park(since int64) bool {
	if !q.Parkable(since) || !q.Suspend() {
		return false
	}
	// The log is kept from the checkpoint before the last. One more lets the store free what is older.
	for _, l := range q.lanes {
		if l.log == laneOpen {
			q.cutRecords(l, true)
		}
	}
	return true
}

func (q *Queue) closeLogs() {
	closed := true
	for _, l := range q.lanes {
		switch {
		case l.log == laneClosed:
		case l.log != laneOpen || len(l.writes) > 0:
			closed = false
		case !l.closing:
			q.writeClosingRecord(l)
			closed = false
		}
	}
	if closed {
		q.phase = suspended
		q.effects.Suspended(q.summary())
	}
}

func (q *Queue) writeClosingRecord(l *lane) {
	l.closing, l.unacked = true, l.live.clone()
	for _, r := range l.ready.ranges {
		l.unacked.remove(r)
	}
	for i, d := range l.doomed {
		l.unacked.remove(d.ids)
		if i < l.dying {
			l.passedOn = max(l.passedOn, d.ids.End)
		}
	}
	q.cutRecords(l, true)
}

func (q *Queue) summary() Summary {
	if parked := q.config.Parked; parked != nil && parked.Ready > 0 {
		return *parked
	}
	summary := Summary{Deadline: Never}
	for _, l := range q.lanes {
		summary.Ready += l.live.size
		summary.Bytes += l.liveBytes
		summary.InUse = summary.InUse || l.live.size > l.ready.size || len(q.consumers) > 0 && !l.live.empty()
		if l.serving() {
			summary.Deadline = min(summary.Deadline, q.nextDeadline(l))
		}
	}
	return summary
}

// Resume goes on after Effects.Suspended, with the logs closed.
func (q *Queue) Resume() {
	summary := q.summary()
	q.config.Parked = &summary
	for i, l := range q.lanes {
		q.dropLane(l)
		q.lanes[i] = &lane{number: l.number}
		q.lanes[i].budget = l.budget
	}
	q.phase = running
}

// Parkable reports whether the queue has open logs that it has had no use for since the given time.
func (q *Queue) Parkable(since int64) bool {
	open := false
	for _, l := range q.lanes {
		if l.live.size != l.ready.size || l.log != laneOpen && l.log != laneClosed || l.memoryOnly && l.log != laneOpen || l.serving() && q.nextDeadline(l) < 2*q.now-since {
			return false
		}
		open = open || l.log == laneOpen
	}
	ready, _ := q.ready()
	unanswered := slices.ContainsFunc(q.origins, func(o *origin) bool { return len(o.unconfirmed) > 0 })
	return open && !unanswered && q.activeAt < since && len(q.tasks) == 0 && (ready == 0 || len(q.consumers) == 0)
}

// Disposable reports whether a new Queue would serve just as well, and this
// one has had no use since the given time.
func (q *Queue) Disposable(since int64) bool {
	inUse := func(l *lane) bool { return l.log != laneClosed || !l.live.empty() }
	return q.phase == running && max(q.activeAt, q.usedAt) < since && q.wake == Never && !q.config.Exclusive &&
		len(q.consumers)+len(q.tasks)+len(q.reports) == 0 && !slices.ContainsFunc(q.lanes, inUse)
}

func (q *Queue) dropLane(l *lane) {
	l.charge(-l.cached)
	l.cursor.busy, l.side.busy = false, false
	for _, w := range l.writes {
		l.budget.countWrite(-1, w.size)
	}
	if l.log != laneClosed || l.memoryOnly {
		l.budget.lanes.Add(-1)
	}
}

// Discard gives the queue's memory back to the budget. The queue must not be used again.
func (q *Queue) Discard() {
	for _, l := range q.lanes {
		q.dropLane(l)
	}
	for _, c := range q.consumers {
		if c.reader != nil {
			q.dropBuffered(c.reader, len(c.reader.buffered))
		}
	}
	q.config.Budget.consumers.Add(-int64(len(q.consumers)))
}
