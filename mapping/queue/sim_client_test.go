package queue

import (
	"encoding/binary"
	"slices"

	"github.com/lepusmq/lepus/mapping/message"
)

const simBodySize = 8

// fate is all that clients have seen of one message.
type fate struct {
	publisher          *simMember
	priority           uint8
	confirmed, refused bool
	// returned says that a client gave it back; done that one acked it, or it was dead-lettered.
	delivered, returned, done bool
	lettered                  bool
}

type simConsumer struct {
	*simulation
	member    *simMember
	holder    Holder
	held      []message.Delivery
	unwritten int
	closed    bool
	// nextOffset is where a stream consumer expects to go on.
	nextOffset uint64
}

type simReceipt struct{ waiting []*fate }

func (r *simReceipt) Answered(count int, accepted bool) {
	for _, f := range r.waiting[:count] {
		f.confirmed, f.refused = accepted, !accepted
	}
	r.waiting = r.waiting[count:]
}

func (s *simulation) fateOf(entry message.Entry) (int, *fate) {
	_, _, _, body := entry.Parts()
	number := int(binary.LittleEndian.Uint64(body))
	return number, s.fates[number]
}

func (s *simulation) publish(m *simMember) {
	var batch []byte
	var fates []*fate
	for range 1 + s.random.IntN(6) {
		f := &fate{publisher: m}
		if s.priorities {
			f.priority = uint8(5 * s.random.IntN(2))
		}
		body := binary.LittleEndian.AppendUint64(nil, uint64(len(s.fates)))
		batch = message.Append(batch, &message.Fields{Body: body, Priority: f.priority})
		s.fates, fates = append(s.fates, f), append(fates, f)
	}
	m.port.Publish(batch, len(fates), true, &simReceipt{fates})
}

func (s *simulation) consume(m *simMember, prefetch uint32, noAck bool) *simConsumer {
	s.lastID++
	c := &simConsumer{simulation: s, member: m}
	spec := ConsumerSpec{Prefetch: prefetch, NoAck: noAck, Start: StartOffset}
	c.holder = Holder{ID: s.lastID, Spec: spec, Listener: c}
	m.consumers = append(m.consumers, c)
	m.port.Call(Op{Kind: OpConsume, Spec: &spec}, &c.holder, func(Reply) {})
	return c
}

func (c *simConsumer) Gone() {}

func (c *simConsumer) Deliver(deliveries []message.Delivery) {
	c.unwritten++
	for _, d := range deliveries {
		c.held = append(c.held, d)
		if c.config.Kind == Stream {
			c.checkStreamDelivery(d)
		} else {
			c.checkDelivery(d)
		}
	}
	if spec := c.holder.Spec; !spec.NoAck && spec.Prefetch > 0 && len(c.held) > int(spec.Prefetch) {
		c.failf("a consumer with a prefetch of %d holds %d", spec.Prefetch, len(c.held))
	}
}

func (c *simConsumer) checkDelivery(d message.Delivery) {
	number, f := c.fateOf(d.Entry)
	switch {
	case f.delivered && !d.Redelivered:
		c.failf("message %d came again without the flag", number)
	case !c.crashed && f.done:
		c.failf("message %d came again after its ack, with no crash", number)
	case !c.crashed && d.Redelivered && !f.returned:
		c.failf("message %d is flagged, though nobody returned it and nothing crashed", number)
	case !c.crashed && f.refused && c.term == 1:
		c.failf("message %d was refused and delivered", number)
	}
	for _, m := range c.members {
		for _, other := range m.consumers {
			if other != c && !other.closed && slices.ContainsFunc(other.held, func(h message.Delivery) bool { return h.ID == d.ID }) {
				c.failf("two consumers hold id %d", d.ID)
			}
		}
	}
	// One consumer's first deliveries show a publisher's order.
	line := simLine{c, f.publisher, f.priority}
	if last, seen := c.lastInLine[line]; !d.Redelivered && seen && number < last {
		c.failf("message %d came after %d", number, last)
	} else if !d.Redelivered {
		c.lastInLine[line] = number
	}
	f.delivered = true
}

type simLine struct {
	consumer  *simConsumer
	publisher *simMember
	priority  uint8
}

func (c *simConsumer) checkStreamDelivery(d message.Delivery) {
	number, f := c.fateOf(d.Entry)
	if d.ID != c.nextOffset {
		c.failf("a stream consumer got offset %d, not %d", d.ID, c.nextOffset)
	}
	if c.nextOffset++; d.ID == uint64(len(c.stream)) {
		if f.done {
			c.failf("message %d is in the stream twice", number)
		}
		c.stream, f.done = append(c.stream, number), true
	} else if c.stream[d.ID] != number {
		c.failf("offset %d was message %d, and is now %d", d.ID, c.stream[d.ID], number)
	}
}

// settle ends the deliveries from the i-th on, or just that one.
func (c *simConsumer) settle(i int, multiple bool, outcome message.Outcome) {
	end := i + 1
	if multiple {
		end = len(c.held)
	}
	var ids []idRange
	for _, d := range c.held[i:end] {
		ids = message.Extend(ids, single(d.ID))
		_, f := c.fateOf(d.Entry)
		f.done, f.returned = f.done || outcome == message.Ack, f.returned || outcome == message.Requeue
	}
	c.held = slices.Delete(c.held, i, end)
	c.member.port.Settle(&c.holder, outcome, ids)
}

func (c *simConsumer) flushSocket() {
	if c.holder.Spec.NoAck {
		for _, d := range c.held {
			_, f := c.fateOf(d.Entry)
			f.done = true
		}
		c.held = nil
	}
	c.member.port.Written(&c.holder, c.unwritten)
	c.unwritten = 0
}

func (c *simConsumer) close() {
	c.closed = true
	c.member.port.Call(Op{Kind: OpCancel}, &c.holder, func(Reply) {
		for _, d := range c.held {
			_, f := c.fateOf(d.Entry)
			f.returned = true
		}
		c.member.consumers = slices.DeleteFunc(c.member.consumers, func(other *simConsumer) bool { return other == c })
		c.member.port.Release([]*Holder{&c.holder})
	})
}

func (s *simulation) deadLettered(letter Letter) {
	number, f := s.fateOf(letter.Entry)
	if f.lettered && (!letter.Repeat || !s.crashed) {
		s.failf("message %d was dead-lettered again, with no crash or without the flag", number)
	}
	f.lettered, f.done = true, true
}
