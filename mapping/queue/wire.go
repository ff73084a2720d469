package queue

import "github.com/lepusmq/lepus/mapping/message"

// AppendOp encodes op for the link, all but its Batch, which the caller sends
// directly after it to save a copy.
func AppendOp(dst []byte, op *Op) []byte {
	c := coder{buf: dst}
	c.op(op)
	return c.buf
}

// ParseOp decodes an operation and its batch. The result points into data.
func ParseOp(data []byte) (Op, error) {
	var op Op
	c := coder{buf: data, reading: true}
	c.op(&op)
	needsSpec := op.Kind == OpConsume || op.Kind == OpReportConsumer
	if c.failed || op.Kind >= opKinds || needsSpec != (op.Spec != nil) {
		return Op{}, errMalformed
	}
	if op.Kind != OpPublish {
		return op, c.finish()
	}
	if count, err := message.Count(c.buf); err != nil || count != int(op.Count) {
		return Op{}, errMalformed
	}
	op.Batch = c.buf
	return op, nil
}

func (c *coder) op(op *Op) {
	hasSpec := op.Spec != nil
	number(c, &op.Kind)
	c.flags(&hasSpec, &op.Confirm, &op.Dry, &op.NoAck, &op.IfUnused, &op.IfEmpty)
	number(c, &op.Outcome)
	number(c, &op.Number)
	number(c, &op.Consumer)
	number(c, &op.Limiter)
	number(c, &op.Amount)
	number(c, &op.FirstTerm)
	number(c, &op.Count)
	c.ranges(&op.IDs)
	if hasSpec {
		if c.reading {
			op.Spec = new(ConsumerSpec)
		}
		c.spec(op.Spec)
	}
}

func (c *coder) spec(s *ConsumerSpec) {
	c.flags(&s.NoAck, &s.Exclusive, &s.MatchUnfiltered, &s.Served)
	c.bytes(&s.Label)
	number(c, &s.Priority)
	number(c, &s.Since)
	number(c, &s.Limiter)
	number(c, &s.Prefetch)
	number(c, &s.Start)
	number(c, &s.Offset)
	number(c, &s.NotBefore)
	list(c, &s.Filter, func(value *string) {
		text := []byte(*value)
		c.bytes(&text)
		if c.reading {
			*value = string(text)
		}
	})
}

// AppendEvent encodes e for the link.
func AppendEvent(dst []byte, e *Event) []byte {
	c := coder{buf: dst}
	c.event(e)
	return c.buf
}

// ParseEvent decodes an event. The result points into data.
func ParseEvent(data []byte) (Event, error) {
	var e Event
	c := coder{buf: data, reading: true}
	c.event(&e)
	if e.Kind >= eventKinds {
		c.fail()
	}
	return e, c.finish()
}

func (c *coder) event(e *Event) {
	number(c, &e.Kind)
	c.flags(&e.Sealed)
	number(c, &e.Refusal)
	number(c, &e.Number)
	number(c, &e.Consumer)
	number(c, &e.Limiter)
	number(c, &e.Amount)
	number(c, &e.Since)
	number(c, &e.Consumers)
	c.ranges(&e.Refused)
	var previous uint64
	list(c, &e.Deliveries, func(d *message.Delivery) {
		delta(c, &previous, &d.ID)
		number(c, &d.Count)
		c.flags(&d.Redelivered)
		c.bytes((*[]byte)(&d.Entry))
		if c.reading {
			if count, _ := message.Count(d.Entry); count != 1 {
				c.fail()
			}
		}
	})
}
