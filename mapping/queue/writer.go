package queue

import (
	"time"

	"github.com/lepusmq/lepus/mapping/store"
)

const (
	// maxWrites is how many records may be in flight before the next cut waits.
	maxWrites = 4
	// recordTarget is the size at which a record is full.
	recordTarget = 512 << 10

	// A checkpoint is due after this much time, or this much for a new owner to read.
	checkpointInterval = int64(500 * time.Millisecond)
	checkpointDistance = 8 << 20

	// A classic queue holds a write, so that a consumer's ack can spare it: for
	// shortHold, and for up to longHold while acks keep coming or nobody waits.
	shortHold = int64(2 * time.Millisecond)
	longHold  = int64(12 * time.Millisecond)
	// holdPause is how long a lane goes without holding after it was of no use.
	holdPause = int64(50 * time.Millisecond)
	// writeRetry is how soon a lane looks again when the budget for writes is spent.
	writeRetry = int64(2 * time.Millisecond)

	// An exclusive queue writes when memory is tight and it holds spillBytes, or
	// when memory has run out and a message has waited for spillAge.
	spillBytes = 256 << 10
	spillAge   = int64(time.Second)
)

// A write is a record in flight.
type write struct {
	start landmark
	end   uint64
	size  int
	// The rest is set if the record holds a checkpoint.
	hasCheckpoint bool
	version       uint64
	keep          store.Position
}

// writer is a lane's side of group commit.
type writer struct {
	// Messages below cut are in a record, or will never need one.
	cut            uint64
	unwrittenBytes int
	writes         []write
	// tail is the newest stored record. Its id is above every message that is stored.
	tail landmark

	// version counts changes; written and durable are its value in the newest
	// checkpoint that was cut, and that was stored.
	version, written, durable uint64
	dirtySince                int64
	dirtyDistance             int
	// reserved is the next id according to the newest checkpoint.
	reserved uint64
	urgent   bool

	// spared says that a message was settled before its write since the lane last looked.
	spared                bool
	sparedAt, holdAgainAt int64
}

// changed notes something that the next checkpoint must tell, and that makes a
// take-over read about distance more bytes until then.
func (w *writer) changed(distance int) {
	w.version++
	w.dirtyDistance += distance
}

// flush cuts a lane's records when their time has come.
func (q *Queue) flush(l *lane) {
	if l.spared {
		l.spared, l.sparedAt = false, q.now
	}
	if l.memoryOnly && l.log != laneOpen {
		if l.log == laneClosed && q.mustSpill(l) {
			q.openLog(l)
		}
		return
	}
	if l.log != laneOpen || l.closing {
		return
	}
	if l.unwrittenBytes == 0 {
		l.cut = l.next
		if len(l.writes) == 0 {
			l.tail.id = l.next
		}
	}
	checkpointDue := q.checkpointDue(l)
	if len(l.writes) >= maxWrites || !checkpointDue && (l.unwrittenBytes == 0 || q.holdWrite(l)) {
		return
	}
	if !l.budget.canWrite() {
		q.wakeAt(q.now + writeRetry)
		return
	}
	q.cutRecords(l, checkpointDue)
}

func (q *Queue) checkpointDue(l *lane) bool {
	if l.version == l.written && l.next-l.reserved < crashGap/4 {
		return false
	}
	if l.dirtySince == 0 {
		l.dirtySince = q.now
	}
	return l.urgent || l.dirtyDistance >= checkpointDistance || q.reached(l.dirtySince+checkpointInterval)
}

func (q *Queue) mustSpill(l *lane) bool {
	if l.unwrittenBytes == 0 || !l.budget.Tight() {
		return false
	}
	return l.unwrittenBytes >= spillBytes || l.budget.exhausted() && q.reached(l.oldestUnwritten().enqueued+spillAge)
}

func (l *lane) oldestUnwritten() *chunk { return l.chunks[l.search(l.cut)] }

// holdWrite reports whether the unwritten messages should wait a little longer.
func (q *Queue) holdWrite(l *lane) bool {
	switch {
	case q.phase != running:
		return false
	case q.config.Exclusive:
		return !q.mustSpill(l)
	case q.config.ConfirmOnAck && l.oldestUnwritten().confirm:
		return !q.reached(l.oldestUnwritten().enqueued + holdPause)
	case q.config.Kind != Classic || len(q.consumers) == 0 || q.now < l.holdAgainAt || !l.sent.empty():
		return false
	case !l.ready.empty() && l.head() < l.cut:
		// The consumers are behind, and will not get to these in time.
		return false
	}
	oldest := l.oldestUnwritten()
	until := oldest.enqueued + longHold
	if oldest.confirm || l.chunks[len(l.chunks)-1].confirm {
		until = min(until, max(oldest.enqueued, l.sparedAt)+shortHold)
	}
	if !q.reached(until) {
		return true
	}
	if q.now-l.sparedAt > 2*holdPause {
		l.holdAgainAt = q.now + holdPause
	}
	return false
}

// cutRecords writes everything that is unwritten. A chunk is never split, since
// a mark speaks for all of it.
func (q *Queue) cutRecords(l *lane, withCheckpoint bool) {
	for rest := l.chunks[l.search(l.cut):]; len(rest) > 0 || withCheckpoint; {
		count, size := 0, 0
		for ; count < len(rest) && (count == 0 || size+len(rest[count].data) <= recordTarget); count++ {
			size += len(rest[count].data) + runOverhead
		}
		w := write{start: landmark{id: l.cut, time: q.now, bodyTotal: l.index.bodyTotal}}
		record := q.effects.NewRecord(size)
		for i, c := range rest[:count] {
			if i == 0 {
				w.start.time, w.start.bodyTotal = c.enqueued, c.bodyOffset
			}
			for ids := range l.live.within(c.ids()) {
				record = appendRun(record, c, ids)
			}
			l.cut, l.unwrittenBytes = c.end(), l.unwrittenBytes-len(c.data)
		}
		if count > 0 {
			l.changed(size + recordCost)
		}
		if rest = rest[count:]; len(rest) == 0 {
			l.cut = l.next
			if withCheckpoint {
				record, withCheckpoint = q.appendCheckpoint(l, record, &w), false
			}
		}
		w.end, w.size = l.cut, len(record)
		l.writes = append(l.writes, w)
		l.budget.writing.Add(int64(w.size))
		q.effects.Append(l.number, record, w.hasCheckpoint)
	}
}

func (q *Queue) appendCheckpoint(l *lane, record []byte, w *write) []byte {
	spacing := uint64(queueSpacing)
	if q.config.Kind == Stream {
		spacing = 0
	}
	l.index.prune(&l.live, l.tail, spacing)
	if len(l.index.landmarks) > 0 {
		w.keep = l.index.landmarks[0].position
	}
	w.hasCheckpoint, w.version = true, l.version
	l.written, l.reserved = l.version, l.next
	l.dirtySince, l.dirtyDistance, l.urgent = 0, 0, false
	return appendCheckpoint(record, &l.checkpoint)
}

// Stored answers Effects.Append.
func (q *Queue) Stored(lane uint8, position store.Position) {
	l := q.lane(lane)
	w := l.writes[0]
	l.writes = dropFront(l.writes, 1)
	l.budget.writing.Add(-int64(w.size))
	w.start.position = position
	l.index.stored(w.start, w.size, w.end > w.start.id)
	l.tail = landmark{id: w.end, position: position, time: w.start.time, bodyTotal: l.index.bodyTotal}
	if w.hasCheckpoint {
		l.durable = w.version
		if w.keep != (store.Position{}) {
			q.effects.Trim(lane, w.keep)
		}
	}
	if l.log == laneAnnouncing {
		l.log = laneOpen
	}
	for ids := range l.sent.within(idRange{End: w.end}) {
		l.sent.remove(ids)
		for ids.Len() > 0 {
			c := l.find(ids.First)
			part := overlap(ids, c.ids())
			l.forget(c, part)
			ids.First = part.End
		}
	}
}
