package queue

import (
	"slices"

	"github.com/lepusmq/lepus/mapping/message"
)

// streamTailBytes is how much of its end a stream keeps in memory for consumers that keep up.
const streamTailBytes = 4 << 20

// A streamReader is where a stream consumer stands. Its next offset is in its spec.
type streamReader struct {
	cursor
	// buffered is what was read for it alone.
	buffered []*chunk
}

// seek settles where a new consumer starts.
func (q *Queue) seek(c *consumer) uint64 {
	l, spec := q.lane(0), &c.spec
	switch {
	case l == nil || !l.serving() && spec.Start != StartOffset:
		// A parked stream is open unless it is empty; then all that comes is new.
		spec.Offset = 0
	case spec.Start == StartNext:
		spec.Offset = l.next
	case spec.Start == StartLast:
		spec.Offset = l.lastRun
	case spec.Start == StartTime:
		spec.Offset = l.index.find(func(m *landmark) bool { return m.time >= spec.NotBefore }).id
	case l.serving():
		spec.Offset = min(spec.Offset, l.next)
	}
	return spec.Offset
}

func (q *Queue) advanceStream() {
	l := q.lane(0)
	if l == nil || !l.serving() {
		return
	}
	q.retain(l)
	q.window = l.budget.window()
	for _, c := range q.consumers {
		q.feed(l, c)
	}
}

// feed gives a consumer the stored messages that it has not seen.
func (q *Queue) feed(l *lane, to *consumer) {
	spec := &to.spec
	for !q.blocked(to) {
		ids, found := l.live.firstIn(idRange{First: spec.Offset, End: l.tail.id})
		if !found {
			break
		}
		spec.Offset = ids.First
		c := q.chunkForStream(l, to)
		if c == nil {
			return
		}
		if c.enqueued < spec.NotBefore {
			spec.Offset = c.end()
			continue
		}
		for end := min(c.end(), ids.End); spec.Offset < end && !q.blocked(to); spec.Offset++ {
			if entry := c.entry(spec.Offset); q.passesFilter(spec, entry) {
				q.give(to, message.Delivery{Entry: entry, ID: spec.Offset})
			}
		}
		q.activeAt = q.now
	}
	if !q.blocked(to) || l.budget.exhausted() {
		q.dropBuffered(to.reader, len(to.reader.buffered))
	}
}

func (q *Queue) passesFilter(spec *ConsumerSpec, entry message.Entry) bool {
	if len(spec.Filter) == 0 {
		return true
	}
	value, has := q.config.FilterValue(entry)
	return has && slices.Contains(spec.Filter, value) || !has && spec.MatchUnfiltered
}

func (q *Queue) chunkForStream(l *lane, c *consumer) *chunk {
	reader, offset := c.reader, c.spec.Offset
	passed := 0
	for passed < len(reader.buffered) && reader.buffered[passed].end() <= offset {
		passed++
	}
	if q.dropBuffered(reader, passed); len(reader.buffered) > 0 {
		c.spec.Offset = max(offset, reader.buffered[0].first)
		return reader.buffered[0]
	}
	if found := l.find(offset); found != nil {
		return found
	}
	if !reader.busy {
		q.read(l, &reader.cursor, offset)
	}
	return nil
}

func (q *Queue) bufferForStream(c *consumer, run *chunk) {
	c.reader.buffered = append(c.reader.buffered, run)
	q.config.Budget.cached.Add(run.memory())
}

func (q *Queue) dropBuffered(reader *streamReader, count int) {
	for _, c := range reader.buffered[:count] {
		q.config.Budget.cached.Add(-c.memory())
	}
	reader.buffered = dropFront(reader.buffered, count)
}

// retain drops the oldest messages, a landmark at a time, while all of them are
// too old or the rest still fills the size limit.
func (q *Queue) retain(l *lane) {
	limits := &q.config.Limits
	for len(l.index.landmarks) > 1 {
		second := l.index.landmarks[1]
		rest := l.index.bodyTotal - second.bodyTotal
		tooLarge := limits.MaxBytes != Unlimited && rest >= uint64(limits.MaxBytes)
		if !tooLarge && !q.reached(q.retentionDeadline(l)) {
			return
		}
		l.index.landmarks = dropFront(l.index.landmarks, 1)
		l.live.remove(idRange{End: second.id})
		l.ready.remove(idRange{End: second.id})
		l.liveBytes, l.readyBytes = rest, rest
		l.discard(0, l.search(second.id))
		l.changed(0)
	}
}

func (q *Queue) retentionDeadline(l *lane) int64 {
	if q.config.Limits.MaxAge == Unlimited || len(l.index.landmarks) < 2 {
		return Never
	}
	return l.index.landmarks[1].time + int64(q.config.Limits.MaxAge)
}

// trimCache keeps a lane within the budget.
func (q *Queue) trimCache(l *lane) {
	if q.config.Kind != Stream {
		q.shed(l)
		return
	}
	keep := int64(streamTailBytes)
	if l.budget.Tight() {
		keep = min(keep, l.budget.share())
	}
	for l.cached > keep && len(l.chunks) > 0 && l.chunks[0].end() <= l.tail.id {
		l.discard(0, 1)
	}
}
