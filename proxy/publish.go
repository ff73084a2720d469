package proxy

import (
	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping"
)

// smallProperties is the most that a channel keeps room for between messages.
const smallProperties = 4096

// incoming assembles a published message from its frames.
type incoming struct {
	// Publishing has its own copy of all but a body that came in one frame.
	mapping.Publishing
	// expects is the type of the next frame, or zero between messages.
	expects              codec.FrameType
	mandatory, immediate bool
	// discard tells that the body is only counted, as it will be refused or ignored.
	discard        bool
	size, received uint64
	// held is the message's share of connection.held.
	held int
	// unreserve frees memory that was reserved in the broker, or is nil.
	unreserve func()
}

// takePublish tells whether the method is well formed.
func (ch *channel) takePublish(payload []byte) bool {
	var m codec.PublishView
	if !m.Scan(payload) {
		return false
	}
	in := &ch.incoming
	in.Exchange, in.RoutingKey = append(in.Exchange[:0], m.Exchange...), append(in.RoutingKey[:0], m.RoutingKey...)
	in.mandatory, in.immediate, in.expects = m.Mandatory, m.Immediate, codec.FrameHeader
	return true
}

func (ch *channel) takeHeader(f *codec.Frame) {
	var header codec.ContentHeader
	if f.Type != codec.FrameHeader || !header.Scan(f.Payload) || header.Weight != 0 {
		ch.conn.refuseFrame(f, codec.Errorf(codec.UnexpectedFrame,
			"expected content header for class 60, got non content header frame instead"), codec.BasicPublishID)
		return
	}
	if header.Class != codec.BasicClass {
		ch.conn.fail(codec.Errorf(codec.UnexpectedFrame,
			"expected content header for class 60, got one for class %d instead", header.Class), codec.BasicPublishID)
		return
	}
	in := &ch.incoming
	in.expects, in.size, in.received = codec.FrameBody, header.BodySize, 0
	in.discard = ch.closing || in.size > uint64(ch.conn.server.config.MaxMessageSize)
	if !in.discard {
		if len(header.Properties) > smallProperties && !ch.holdContent(len(header.Properties)) {
			return
		}
		in.Properties = append(in.Properties[:0], header.Properties...)
	}
	if in.size == 0 {
		ch.completeMessage(nil)
	}
}

func (ch *channel) takeBody(f *codec.Frame) {
	if f.Type != codec.FrameBody {
		ch.conn.refuseFrame(f, codec.Errorf(codec.UnexpectedFrame,
			"expected content body, got non content body frame instead"), codec.BasicPublishID)
		return
	}
	in := &ch.incoming
	if in.received == 0 && uint64(len(f.Payload)) == in.size {
		ch.completeMessage(f.Payload)
		return
	}
	// As in RabbitMQ, a body that overshoots its size never ends, and the next method is the error.
	if in.received += uint64(len(f.Payload)); in.received > in.size {
		ch.discardContent()
	}
	if !in.discard && len(f.Payload) > 0 && !ch.appendBody(f.Payload) {
		return
	}
	if in.received == in.size {
		ch.completeMessage(in.Body)
	}
}

// appendBody tells whether the connection is still open.
func (ch *channel) appendBody(part []byte) bool {
	in := &ch.incoming
	if need := len(in.Body) + len(part); need > cap(in.Body) {
		size := min(2*need, int(in.size))
		if in.Body == nil && in.size > frameMax && ch.reserve() {
			size = int(in.size)
		}
		if !ch.holdContent(max(0, size-cap(in.Body))) {
			return false
		}
		in.Body = moveBuffer(in.Body, size)
	}
	in.Body = append(in.Body, part...)
	return true
}

// reserve asks the broker for memory for the whole body. That fails if the connection is ending,
// or would wait for memory that it holds itself. The body is then taken anyway, within MaxHeldBytes.
func (ch *channel) reserve() bool {
	c := ch.conn
	if c.phase != running {
		return false
	}
	c.prepareToWait()
	ch.stage()
	unreserve, err := c.session.Reserve(c.ctx, int(ch.incoming.size))
	ch.incoming.unreserve = unreserve
	return err == nil
}

// holdContent tells whether the connection is still open.
func (ch *channel) holdContent(size int) bool {
	ch.incoming.held += size
	err := ch.conn.hold(size)
	if err != nil {
		ch.conn.fail(err, codec.BasicPublishID)
	}
	return err == nil
}

func (c *connection) hold(size int) error {
	if c.held += size; c.held > c.server.config.MaxHeldBytes {
		return codec.Errorf(codec.ResourceError, "half-sent messages and open transactions of this connection exceed %d bytes",
			c.server.config.MaxHeldBytes)
	}
	return nil
}

// discardContent frees what the incoming message holds. The rest of its body is ignored.
func (ch *channel) discardContent() {
	in := &ch.incoming
	if in.discard = true; in.held == 0 && in.unreserve == nil {
		return
	}
	releaseBuffer(in.Body)
	ch.conn.held -= in.held
	in.Body, in.held = nil, 0
	if len(in.Properties) > smallProperties {
		in.Properties = nil
	}
	if in.unreserve != nil {
		in.unreserve()
		in.unreserve = nil
	}
}

func (ch *channel) completeMessage(body []byte) {
	in := &ch.incoming
	in.expects = 0
	// A retiring connection can confirm nothing more, so its client will send such a message again.
	var err error
	if ch.ready(codec.BasicPublishID) && (ch.conn.phase == running || !ch.settings.Confirm) {
		assembled := in.Body
		in.Body = body
		err = ch.publish()
		in.Body = assembled
	}
	ch.discardContent()
	if err != nil {
		ch.raise(err, codec.BasicPublishID)
	}
}

func (ch *channel) publish() error {
	in, tally := &ch.incoming, &ch.tally
	if in.immediate {
		return codec.Errorf(codec.NotImplemented, "immediate=true")
	}
	tally.Received++
	if in.discard {
		return tooLarge(in.size, ch.conn.server.config.MaxMessageSize)
	}
	tally.observeSize(in.size)
	routed, err := ch.core.Publish(&in.Publishing)
	if err != nil {
		return err
	}
	ch.conn.published = true
	switch {
	case routed:
		tally.Routed++
	case in.mandatory:
		tally.UnroutableReturned++
		ch.returnMessage()
	default:
		tally.UnroutableDropped++
	}
	if ch.tx != nil {
		tally.ReceivedConfirm++
		return ch.publishedInTransaction()
	}
	if ch.settings.Confirm {
		tally.ReceivedConfirm++
	}
	return nil
}

func tooLarge(size uint64, limit int) error {
	if limit == largestMessage {
		return codec.Errorf(codec.PreconditionFailed, "message size %d is larger than max size %d", size, limit)
	}
	return codec.Errorf(codec.PreconditionFailed, "message size %d is larger than configured max size %d", size, limit)
}

// returnMessage runs before the flush that lets the broker confirm, so a return precedes its ack.
func (ch *channel) returnMessage() {
	c, in := ch.conn, &ch.incoming
	m := &codec.BasicReturn{Code: codec.NoRoute, Text: codec.NoRoute.String(), Exchange: string(in.Exchange), RoutingKey: string(in.RoutingKey)}
	if tx := ch.tx; tx != nil {
		tx.returns = codec.AppendContent(codec.AppendMethod(tx.returns, ch.number, m), ch.number, in.Properties, in.Body, c.frameMax)
		return
	}
	c.locked(func() { c.out.message(ch.number, m, in.Properties, in.Body, c.frameMax) })
}

// admit holds the reader back while publishes outrun the store. If the wait is
// cut short the connection is ending, and the reader goes on to find out why.
func (c *connection) admit() {
	if c.published = false; c.phase != running {
		return
	}
	_ = c.session.Admit(c.ctx, c.onBlocked)
	if c.info.State == stateBlocked {
		c.announce(stateRunning, &codec.ConnectionUnblocked{})
	}
}

func (c *connection) announceBlocked(reason string) {
	c.announce(stateBlocked, &codec.ConnectionBlocked{Reason: reason})
}

func (c *connection) announce(state string, m codec.Method) {
	c.locked(func() { c.info.State = state })
	if c.wantsBlocked {
		c.send(m)
	}
}
