package queue

import (
	"sync/atomic"
	"time"
)

// A classic queue holds a write back, so that a consumer's ack can spare it.
const (
	// It waits for the next ack about as long as two writes take, within these bounds.
	minPatience = int64(2 * time.Millisecond)
	maxHold     = int64(25 * time.Millisecond)
	// A lane whose holds keep ending in writes stops holding, each time for twice as long.
	minHoldPause = int64(50 * time.Millisecond)
	maxHoldPause = int64(2 * time.Second)
	// A hold that ends in a write costs the trust that missCost spared writes earn.
	missCost, maxTrust = 8, 64
	// ackHold is how long a queue that confirms on acks holds. Its writes free nobody.
	ackHold = int64(50 * time.Millisecond)
	// latencyHalfLife is the age at which a measured write time counts half.
	latencyHalfLife = int64(8 * time.Second)
)

// hold is what a lane has learnt about holding.
type hold struct {
	// spared says that a message was settled before its write, and storedCutAt
	// when a record that was stored had been cut, since the lane last looked.
	spared                bool
	storedCutAt           int64
	sparedAt, holdAgainAt int64
	pause                 int64
	trust                 int
}

// writeLatency is a moving average of a replica's writes. When the machine is
// busy, acks are as late as receipts, and a fixed hold would add the work of
// writing just then.
type writeLatency struct {
	average, measuredAt atomic.Int64
}

func (w *writeLatency) at(now int64) int64 {
	age := max(now-w.measuredAt.Load(), 0)
	return w.average.Load() / (1 + age/latencyHalfLife)
}

func (w *writeLatency) add(now, took int64) {
	w.average.Store((7*w.at(now) + min(took, maxHold)) / 8)
	w.measuredAt.Store(now)
}

func (q *Queue) observe(l *lane) {
	if l.spared {
		l.spared, l.sparedAt = false, q.now
		if l.trust = min(l.trust+1, maxTrust); l.trust == maxTrust {
			l.pause = 0
		}
	}
	if l.storedCutAt != 0 {
		l.budget.latency.add(q.now, q.now-l.storedCutAt)
		l.storedCutAt = 0
	}
}

// holdWrite reports whether the unwritten messages should wait a little longer.
func (q *Queue) holdWrite(l *lane) bool {
	oldest := l.oldestUnwritten()
	switch {
	case q.phase != running:
		return false
	case q.config.Exclusive:
		return !q.mustSpill(l)
	case q.config.ConfirmOnAck && oldest.confirm:
		return !q.reached(oldest.enqueued + ackHold)
	case q.config.Kind != Classic || len(q.consumers) == 0 || q.now < l.holdAgainAt || !l.sent.empty():
		return false
	case !l.ready.empty() && l.head() < l.cut:
		// The consumers are behind, and will not get to these in time.
		return false
	}
	until := oldest.enqueued + maxHold
	if oldest.confirm || l.chunks[len(l.chunks)-1].confirm {
		until = min(until, max(oldest.enqueued, l.sparedAt)+max(2*l.budget.latency.at(q.now), minPatience))
	}
	if !q.reached(until) {
		return true
	}
	if l.trust -= missCost; l.trust < 0 {
		l.trust, l.pause = 0, min(max(2*l.pause, minHoldPause), maxHoldPause)
		l.holdAgainAt = q.now + l.pause
	}
	return false
}
