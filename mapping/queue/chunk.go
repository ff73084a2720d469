package queue

import (
	"time"

	"github.com/lepusmq/lepus/mapping/message"
)

// Rough memory of a chunk beside its data.
const (
	chunkOverhead = 192
	slotSize      = 8
)

// A slot holds running totals, so that any run of messages is sized at once.
type slot struct {
	end, bodyTotal uint32
}

// A chunk is messages with consecutive ids that were enqueued together.
type chunk struct {
	first uint64
	// data is nil once it has been dropped. The slots are enough to settle a message.
	data     []byte
	slots    []slot
	live     uint64
	enqueued int64
	// ttl is the queue's at the time, since a later policy does not apply.
	ttl time.Duration
	// bodyOffset is the body bytes that the lane took before this chunk.
	bodyOffset uint64
	origin     Origin
	mark       mark
	// ownTTL says that some of the messages have a TTL of their own.
	ownTTL  bool
	repeat  bool
	confirm bool
}

// measure fills in the slots from the data, which holds count entries.
func (c *chunk) measure(count int) {
	c.slots = make([]slot, count)
	var total slot
	for i := range c.slots {
		entry := message.First(c.data[total.end:])
		total.end += uint32(len(entry))
		total.bodyTotal += uint32(entry.BodySize())
		c.slots[i] = total
		if _, has := entry.TTL(); has {
			c.ownTTL = true
		}
	}
}

func (c *chunk) end() uint64  { return c.first + uint64(len(c.slots)) }
func (c *chunk) ids() idRange { return idRange{First: c.first, End: c.end()} }

// before returns the totals of the messages below id.
func (c *chunk) before(id uint64) slot {
	if id == c.first {
		return slot{}
	}
	return c.slots[id-c.first-1]
}

func (c *chunk) entries(r idRange) []byte {
	return c.data[c.before(r.First).end:c.before(r.End).end]
}

func (c *chunk) entry(id uint64) message.Entry { return c.entries(single(id)) }

func (c *chunk) bodyBytes(r idRange) uint64 {
	return uint64(c.before(r.End).bodyTotal - c.before(r.First).bodyTotal)
}

func (c *chunk) memory() int64 {
	return int64(chunkOverhead + slotSize*len(c.slots) + len(c.data))
}

func (c *chunk) expires() bool { return c.ownTTL || c.ttl != Unlimited }

// deadline is when a message expires. It needs the data if ownTTL is set.
func (c *chunk) deadline(id uint64, kind Kind) int64 {
	deadline := int64(Never)
	if c.ttl != Unlimited {
		deadline = c.enqueued + int64(c.ttl)
	}
	if !c.ownTTL {
		return deadline
	}
	ttl, has := c.entry(id).TTL()
	if !has {
		return deadline
	}
	if kind == Delay {
		return int64(ttl)
	}
	return min(deadline, c.enqueued+int64(ttl)*int64(time.Millisecond))
}
