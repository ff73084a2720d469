package queue

import (
	"maps"
	"slices"
)

const (
	// An id holds its lane in the top byte.
	laneShift = 56
	// crashGap is the ids that a new owner skips after a crash. They may have
	// gone to messages that were delivered and never stored.
	crashGap = 1 << 32
)

func laneOf(id uint64) uint8 { return uint8(id >> laneShift) }

type laneState uint8

const (
	laneClosed laneState = iota
	laneOpening
	// laneAnnouncing waits for the opening record to be stored.
	laneAnnouncing
	laneOpen
)

// A lane is one log and its messages. A queue has one for each priority in use.
type lane struct {
	checkpoint
	cache
	writer

	number uint8
	log    laneState
	// memoryOnly lanes began to serve before they had a log.
	memoryOnly bool
	// brandNew says that no owner has used the lane before.
	brandNew bool

	ready      rangeSet
	readyBytes uint64
	// sent holds no-ack deliveries that must be stored before they are settled.
	sent rangeSet
	// headID and headDeadline remember when the first ready message expires.
	headID       uint64
	headDeadline int64
	agenda       agenda
	// dying is how many dooms are out with the dead-letter exchange.
	dying int
	// answered says that they are done with, but for those in retry.
	answered bool
	retry    rangeSet
	retryAt  int64
}

func (l *lane) serving() bool { return l.log == laneOpen || l.memoryOnly }

func (l *lane) head() uint64 { return l.ready.ranges[0].First }

// restore takes over what an earlier owner left.
func (l *lane) restore(r *Recovery, config *Config) {
	l.checkpoint = r.state
	if !r.found {
		// Ids start at one, so that zero can stand for none. A stream's are its offsets.
		l.next = uint64(l.number) << laneShift
		if config.Kind != Stream {
			l.next++
		}
		if config.Kind == Classic && !l.brandNew {
			// An earlier owner crashed while the log was being made, and may have delivered.
			l.next += config.Term * crashGap
			l.crashTerm = config.Term
		}
	} else if !l.closing && config.Kind != Stream {
		l.next += crashGap
		l.delivered, l.passedOn, l.crashTerm = l.next, l.next, config.Term
	}
	l.closing = false
	l.cut, l.tail.id = l.next, l.next
	l.ready, l.readyBytes = l.live.clone(), l.liveBytes-l.doomedBytes
	for _, d := range l.doomed {
		l.ready.remove(d.ids)
	}
}

// enqueue gives c its ids and makes its messages ready.
func (l *lane) enqueue(c *chunk) {
	c.first, c.live = l.next, uint64(len(c.slots))
	l.admit(c)
	l.putBack(c, c.ids())
	l.keep(c, len(l.chunks))
	l.unwrittenBytes += len(c.data)
}

// take removes messages of c from the ready ones.
func (l *lane) take(c *chunk, ids idRange) {
	l.ready.remove(ids)
	l.readyBytes -= c.bodyBytes(ids)
}

func (l *lane) putBack(c *chunk, ids idRange) {
	l.ready.add(ids)
	l.readyBytes += c.bodyBytes(ids)
}

// forget settles, for good, messages of c that are live and not ready.
func (l *lane) forget(c *chunk, ids idRange) {
	l.live.remove(ids)
	l.liveBytes -= c.bodyBytes(ids)
	if len(l.returns) > 0 {
		for id := ids.First; id < ids.End; id++ {
			delete(l.returns, id)
		}
	}
	if ids.First < l.cut {
		l.changed(int(c.before(ids.End).end - c.before(ids.First).end))
	} else {
		l.spared = true
	}
	if c.live -= ids.Len(); c.live == 0 {
		i := l.search(c.first)
		l.discard(i, i+1)
	}
}

// purge forgets every ready message, without reading any.
func (l *lane) purge() {
	if l.ready.empty() {
		return
	}
	for _, r := range l.ready.ranges {
		l.live.remove(r)
	}
	l.liveBytes -= l.readyBytes
	l.ready, l.readyBytes = rangeSet{}, 0
	l.changed(0)
	l.recount()
}

// recount brings the cache and the return counts in line after live has shrunk.
func (l *lane) recount() {
	maps.DeleteFunc(l.returns, func(id uint64, _ uint32) bool { return l.live.countIn(single(id)) == 0 })
	l.chunks = slices.DeleteFunc(l.chunks, func(c *chunk) bool {
		if c.live = l.live.countIn(c.ids()); c.live == 0 {
			l.release(c)
		}
		return c.live == 0
	})
}

func (l *lane) doomedCount() (count uint64) {
	for _, d := range l.doomed {
		count += d.ids.Len()
	}
	return count
}
