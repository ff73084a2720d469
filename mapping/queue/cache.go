package queue

import (
	"slices"

	"github.com/lepusmq/lepus/mapping/store"
)

// A cursor remembers where a reader stands, so that it can go on from there.
type cursor struct {
	// position is the last record read; next is above every id seen.
	position store.Position
	next     uint64
	busy     bool
	// consumer is set if the cursor is a stream consumer's own.
	consumer *consumer
}

// cache holds the chunks of a lane that are in memory: all that are not yet
// stored, and as many of the others as the budget allows.
type cache struct {
	budget *Budget
	chunks []*chunk
	cached int64
	// stripped is below the id of every delivered chunk that still has its data.
	stripped uint64
	// cursor reads for consumers, and side for everything behind or ahead of them.
	cursor, side cursor
}

func (k *cache) charge(bytes int64) {
	k.cached += bytes
	k.budget.cached.Add(bytes)
}

// search returns the index of the first chunk that ends after id.
func (k *cache) search(id uint64) int {
	low, high := 0, len(k.chunks)
	if high == 0 || k.chunks[0].end() > id {
		return 0
	}
	for low < high {
		if middle := (low + high) / 2; k.chunks[middle].end() > id {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low
}

// find returns the chunk that holds id, if it is in memory.
func (k *cache) find(id uint64) *chunk {
	if i := k.search(id); i < len(k.chunks) && k.chunks[i].first <= id {
		return k.chunks[i]
	}
	return nil
}

func (k *cache) keep(c *chunk, at int) {
	k.chunks = slices.Insert(k.chunks, at, c)
	k.charge(c.memory())
}

func (l *lane) release(c *chunk) {
	l.charge(-c.memory())
	if c.first >= l.cut {
		l.unwrittenBytes -= len(c.data)
	}
}

func (l *lane) discard(first, end int) {
	for _, c := range l.chunks[first:end] {
		l.release(c)
	}
	l.chunks = deleteSpan(l.chunks, first, end)
}

// need returns the chunk of a live message. If that is not in memory, or lacks
// data that is wanted, it starts a read and returns nil.
func (q *Queue) need(l *lane, id uint64, wantData bool) *chunk {
	if c := l.find(id); c != nil && (c.data != nil || !wantData) {
		return c
	}
	through := &l.side
	if !l.ready.empty() && id == l.head() && id >= l.cursor.next {
		through = &l.cursor
	}
	if !through.busy {
		q.read(l, through, id)
	}
	return nil
}

// read asks for the records that lead to id, by the shortest way that it knows.
func (q *Queue) read(l *lane, through *cursor, id uint64) {
	start := l.index.find(func(m *landmark) bool { return m.id > id })
	request := ReadRequest{Lane: l.number, From: start.position, cursor: through, want: id}
	switch started := through.position != (store.Position{}) && through.next <= id; {
	case started && !through.position.Before(start.position):
		request.From, request.After = through.position, through.position
	case started && through.next >= start.id:
		// Going on is cheaper than a new reader, though what is before the landmark may be trimmed.
		request.After = through.position
		fallthrough
	default:
		through.position, through.next = store.Position{}, 0
	}
	through.busy = true
	q.effects.Read(request)
}

// Loaded answers Effects.Read with one record or more, or with none if the read failed.
func (q *Queue) Loaded(request ReadRequest, records []Record) {
	through, l := request.cursor, q.lane(request.Lane)
	if !through.busy || l == nil || !l.serving() {
		return
	}
	through.busy = false
	if len(records) == 0 {
		through.position, through.next = store.Position{}, 0
	}
	for _, record := range records {
		through.position = record.position
		for _, run := range record.runs {
			through.next = run.end()
			if through.consumer != nil {
				q.bufferForStream(through.consumer, run)
			} else {
				l.cacheRun(run)
			}
		}
	}
	if through.consumer == nil && through.next > request.want && l.find(request.want) == nil {
		q.writeOff(l, idRange{First: request.want, End: through.next})
	}
}

func (l *lane) cacheRun(run *chunk) {
	if run.live = l.live.countIn(run.ids()); run.live == 0 {
		return
	}
	at := l.search(run.first)
	if at < len(l.chunks) && l.chunks[at].first < run.end() {
		if l.chunks[at].data != nil {
			return
		}
		l.discard(at, at+1)
	}
	l.keep(run, at)
	l.stripped = min(l.stripped, run.first)
}

// writeOff gives up on live messages that a read went past without finding, so
// that damage to a log does not stop the messages behind it.
func (q *Queue) writeOff(l *lane, passed idRange) {
	if i := l.search(passed.First); i < len(l.chunks) {
		passed.End = min(passed.End, l.chunks[i].first)
	}
	for ids := range l.live.within(passed) {
		q.effects.Lost(ids)
		l.live.remove(ids)
		l.ready.remove(ids)
		l.changed(0)
	}
	if l.live.empty() {
		l.liveBytes, l.readyBytes, l.doomedBytes = 0, 0, 0
	}
}

// shed gives up stored chunks while memory is short, the least useful first.
func (q *Queue) shed(l *lane) {
	if !l.budget.Tight() {
		return
	}
	share := l.budget.share()
	over := func() bool { return l.cached > share && l.budget.Tight() }
	head := l.tail.id
	if !l.ready.empty() {
		head = min(head, l.head())
	}
	// Messages that are out with consumers need their data only if they come back.
	for i := l.search(l.stripped); i < len(l.chunks) && l.chunks[i].end() <= head && over(); i++ {
		c := l.chunks[i]
		l.charge(-int64(len(c.data)))
		c.data, l.stripped = nil, c.end()
	}
	// The chunk at the head stays for the consumers, unless memory has run out.
	atHead := l.search(head)
	floor := atHead
	if len(q.consumers) > 0 && !l.budget.exhausted() {
		floor++
	}
	for i := l.search(l.tail.id); i > floor && over(); i-- {
		l.discard(i-1, i)
	}
	if l.cached-int64(l.unwrittenBytes) > 2*share && l.budget.exhausted() {
		l.discard(0, atHead)
	}
}
