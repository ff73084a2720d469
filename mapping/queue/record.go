package queue

import (
	"maps"
	"slices"

	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mapping/store"
)

// A record is a series of tagged items: runs of messages, then at most one checkpoint.
const (
	itemRun = iota
	itemCheckpoint
)

// runOverhead bounds what a run takes beside its entries.
const runOverhead = 64

// A mark tells how far a replica's stream of publishes has come in a lane.
type mark struct {
	// decided is above the number of every message that was taken or refused.
	decided uint64
	// refused is above the number of every refused message.
	refused uint64
}

// A doom is messages that have left the queue and await dead-lettering.
type doom struct {
	ids    idRange
	reason Reason
	// turn orders dooms across lanes. It is not stored.
	turn uint64
}

// checkpoint is the state of a lane that a new owner needs.
type checkpoint struct {
	// next is the id of the next message.
	next uint64
	// live holds every message that is not settled.
	live                   rangeSet
	liveBytes, doomedBytes uint64
	doomed                 []doom
	// delivered, passedOn and expiring are above the id of every message that
	// may have been delivered, may have been dead-lettered, and may expire.
	delivered, passedOn, expiring uint64
	// lastRun is the first id of the newest run.
	lastRun uint64
	// crashTerm is the last term that followed a crash.
	crashTerm uint64
	returns   map[uint64]uint32
	marks     map[Origin]mark
	index     index
	// closing marks the last record of an orderly close; unacked is set only then.
	closing bool
	unacked rangeSet
}

func (c *coder) run(run *chunk) {
	c.flags(&run.repeat)
	number(c, &run.first)
	number(c, &run.enqueued)
	// Unlimited would take ten bytes.
	ttl := run.ttl + 1
	number(c, &ttl)
	run.ttl = ttl - 1
	number(c, &run.origin)
	c.mark(&run.mark)
	c.bytes(&run.data)
}

func (c *coder) mark(m *mark) {
	number(c, &m.decided)
	number(c, &m.refused)
}

func (c *coder) checkpoint(s *checkpoint) {
	c.flags(&s.closing)
	for _, field := range []*uint64{
		&s.next, &s.liveBytes, &s.doomedBytes, &s.delivered, &s.passedOn, &s.expiring, &s.lastRun, &s.crashTerm,
	} {
		number(c, field)
	}
	c.set(&s.live)
	c.set(&s.unacked)
	var previous uint64
	list(c, &s.doomed, func(d *doom) {
		c.span(&previous, &d.ids)
		number(c, &d.reason)
	})
	sortedMap(c, &s.returns, func(count *uint32) { number(c, count) })
	sortedMap(c, &s.marks, c.mark)
	c.index(&s.index)
}

func sortedMap[K ~uint64, V any](c *coder, m *map[K]V, value func(*V)) {
	keys := slices.Sorted(maps.Keys(*m))
	var previous K
	list(c, &keys, func(key *K) {
		delta(c, &previous, key)
		v := (*m)[*key]
		value(&v)
		if c.reading {
			put(m, *key, v)
		}
	})
}

// put makes the map on first use, so that an idle queue has none.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func appendRun(record []byte, from *chunk, ids idRange) []byte {
	run := *from
	run.first, run.data = ids.First, from.entries(ids)
	c := coder{buf: append(record, itemRun)}
	c.run(&run)
	return c.buf
}

func appendCheckpoint(record []byte, s *checkpoint) []byte {
	c := coder{buf: append(record, itemCheckpoint)}
	c.checkpoint(s)
	return c.buf
}

// Record is a decoded record of a lane.
type Record struct {
	position store.Position
	size     int
	runs     []*chunk
	// checkpoint is still encoded, since reading a backlog has no use for it.
	checkpoint []byte
}

// ParseRecord decodes what a queue has appended. The result points into the data.
func ParseRecord(stored store.Record) (Record, error) {
	record := Record{position: stored.Position, size: len(stored.Data)}
	c := coder{buf: stored.Data, reading: true}
	for len(c.buf) > 0 {
		item := c.buf[0]
		c.buf = c.buf[1:]
		if item == itemCheckpoint {
			record.checkpoint = c.buf
			return record, nil
		}
		run := new(chunk)
		c.run(run)
		count, err := message.Count(run.data)
		if item != itemRun || err != nil || count == 0 {
			return Record{}, errMalformed
		}
		run.measure(count)
		record.runs = append(record.runs, run)
	}
	return record, c.finish()
}

// Recovery rebuilds a lane from its newest checkpoint and the records after it.
type Recovery struct {
	state checkpoint
	found bool
}

// Apply takes the next record.
func (r *Recovery) Apply(stored store.Record) error {
	record, err := ParseRecord(stored)
	if err != nil {
		return err
	}
	s := &r.state
	r.found = true
	if record.checkpoint != nil {
		*s = checkpoint{}
		c := coder{buf: record.checkpoint, reading: true}
		c.checkpoint(s)
		// A checkpoint that was cut before any receipt has no landmark. The log's start serves as one.
		s.index.stored(landmark{}, 0, false)
		return c.finish()
	}
	s.closing = false
	for i, run := range record.runs {
		if i == 0 {
			s.index.stored(landmark{id: run.first, position: record.position, time: run.enqueued, bodyTotal: s.index.bodyTotal},
				record.size, true)
		}
		s.admit(run)
	}
	return nil
}

// admit accounts for a run that joins the end of the lane.
func (s *checkpoint) admit(run *chunk) {
	bytes := run.bodyBytes(run.ids())
	s.live.add(run.ids())
	s.liveBytes += bytes
	run.bodyOffset = s.index.bodyTotal
	s.index.bodyTotal += bytes
	s.lastRun, s.next = run.first, run.end()
	if run.expires() {
		s.expiring = s.next
	}
	put(&s.marks, run.origin, run.mark)
}
