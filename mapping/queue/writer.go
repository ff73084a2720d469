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
	cutAt int64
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
	hold
}

// changed notes something that the next checkpoint must tell, and that makes a
// take-over read about distance more bytes until then.
func (w *writer) changed(distance int) {
	w.version++
	w.dirtyDistance += distance
}

// flush cuts a lane's records when their time has come.
func (q *Queue) flush(l *lane) {
	q.observe(l)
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
	if l.pipelineFull() || !checkpointDue && (l.unwrittenBytes == 0 || q.holdWrite(l)) {
		return
	}
	if !l.budget.canWrite() {
		q.wakeAt(q.now + writeRetry)
		return
	}
	q.cutRecords(l, checkpointDue)
}

// pipelineFull reports whether the next cut must wait for a receipt. When many
// lanes write, they keep the store busy together, and fewer records cost it less.
func (l *lane) pipelineFull() bool {
	crowded := len(l.writes) > 0 && l.unwrittenBytes < recordTarget/4 && l.budget.records.Load() > 2*maxWrites
	return crowded || len(l.writes) >= maxWrites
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
		w.end, w.size, w.cutAt = l.cut, len(record), q.now
		l.writes = append(l.writes, w)
		l.budget.countWrite(+1, w.size)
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
	l.budget.countWrite(-1, w.size)
	l.storedCutAt = w.cutAt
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
