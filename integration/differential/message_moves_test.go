package differential

import (
	"slices"
	"strings"

	"github.com/lepusmq/lepus/codec"
)

func publish(g *generator) []packet {
	c, queue := g.channel(), g.anyQueue(g.workQueues())
	// Only a confirm or a commit tells when a quorum queue has taken a message.
	if queue == "" || g.quorum && !c.confirming && !c.transactional {
		return nil
	}
	exchange := ""
	if g.chance(min(80, 20*len(g.bindings))) {
		exchange = g.anyExchange()
	}
	key := func() codec.Value {
		if exchange == "" {
			return codec.String(pick(g, queue, queue, queue, queue, queue, g.anyQueue(g.workQueues()), missing))
		}
		return codec.String(pick(g, routingKeys...))
	}
	packets := make([]packet, pick(g, 1, 1, 2, 3, 5))
	for i := range packets {
		routingKey, _ := key().AsString()
		packets[i] = packet{
			method:     &codec.BasicPublish{Exchange: exchange, RoutingKey: routingKey, Mandatory: g.chance(40)},
			properties: g.properties(key),
			body:       g.fresh("m") + strings.Repeat(".", pick(g, 0, 0, 1, 6)),
		}
	}
	packets, _ = g.concluded(packets)
	return packets
}

func (g *generator) properties(key func() codec.Value) codec.Properties {
	p := codec.Properties{Flags: codec.HasDeliveryMode, DeliveryMode: pick[uint8](g, 1, 2)}
	if len(g.exchanges) > 0 {
		p.Headers = g.someHeaders()
	}
	for _, name := range []string{"CC", "BCC"} {
		if g.chance(8) {
			p.Headers = p.Headers.With(name, codec.Array(key()))
		}
	}
	if len(p.Headers) > 0 {
		p.Flags |= codec.HasHeaders
	}
	if g.limits && !g.quorum {
		if g.chance(50) {
			p.Flags, p.Priority = p.Flags|codec.HasPriority, pick[uint8](g, 1, 2, 3, 9)
		}
		// RabbitMQ overlooks an expired message that jumps to the head of a priority queue. Lepus expires it, on purpose.
		if g.chance(30) && !p.Flags.Has(codec.HasPriority) {
			p.Flags, p.Expiration = p.Flags|codec.HasExpiration, pick(g, "0", "0", "3600000")
		}
	}
	return p
}

// concluded ends a transaction within its step. It tells whether the packets take effect.
func (g *generator) concluded(packets []packet) ([]packet, bool) {
	switch {
	case !g.channel().transactional:
		return packets, true
	case g.chance(25):
		return append(packets, send(&codec.TxRollback{})...), false
	default:
		return append(packets, send(&codec.TxCommit{})...), true
	}
}

func chooseMode(g *generator) []packet {
	c := g.channel()
	if c.confirming || c.transactional {
		return nil
	}
	if c.transactional = g.chance(30); c.transactional {
		return send(&codec.TxSelect{})
	}
	c.confirming = true
	return send(&codec.ConfirmSelect{})
}

// setPrefetch gives a global limit only one consumer, as queues would race for it.
func setPrefetch(g *generator) []packet {
	c := g.channel()
	alone := c.idle() || len(c.consumers) == 1 &&
		!slices.ContainsFunc(c.unacked, func(d unacked) bool { return d.source != c.consumers[0].ConsumerTag })
	global := !g.quorum && alone && g.chance(30)
	c.shared = c.shared || global
	return send(&codec.BasicQos{PrefetchCount: pick[uint16](g, 0, 1, 1, 1, 2, 2, 3), Global: global})
}

func get(g *generator) []packet {
	queue := g.anyQueue(g.model.queues)
	if queue == "" || g.channel().shared {
		return nil
	}
	return send(&codec.BasicGet{Queue: queue, NoAck: g.chance(25)})
}

func consume(g *generator) []packet {
	c, queue := g.channel(), g.anyQueue(g.model.queues)
	if queue == "" || c.shared && !c.idle() || !g.compete && g.hasConsumer(queue) {
		return nil
	}
	// A quorum queue acks for a no-ack consumer in its own time, which races with its limits.
	request := &codec.BasicConsume{Queue: queue, ConsumerTag: g.fresh("c"), NoAck: !g.isQuorum(queue) && g.chance(12)}
	if g.compete {
		request.Exclusive = g.chance(6)
		if g.chance(25) {
			request.Arguments = table("x-priority", codec.Int32(pick[int32](g, -1, 1, 5)))
		}
	}
	return send(request)
}

func cancel(g *generator) []packet {
	k := pick(g, g.channel().consumers...)
	if k == nil {
		return nil
	}
	g.channel().forget(k.ConsumerTag)
	return send(&codec.BasicCancel{ConsumerTag: k.ConsumerTag})
}

func settle(g *generator) []packet {
	c := g.channel()
	if len(c.unacked) == 0 {
		return nil
	}
	last := g.random.IntN(len(c.unacked))
	first, tag, multiple := last, c.unacked[last].tag, !c.unacked[last].raced && g.chance(30)
	if multiple {
		first = 0
	}
	if g.chance(8) {
		first, last, tag, multiple = 0, len(c.unacked)-1, 0, true
	}
	covered, requeue := c.unacked[first:last+1], g.chance(40)
	if !oneSourceEach(covered) || requeue && !g.mayRequeue(covered) {
		return nil
	}
	packets, effective := g.concluded(send(g.settlement(tag, multiple, requeue)))
	if effective {
		if requeue {
			g.noteRequeue(covered)
		}
		c.unacked = slices.Delete(c.unacked, first, last+1)
	}
	return packets
}

// mayRequeue rules out a global prefetch, as on RabbitMQ the credit that a requeue frees races with the requeue itself.
func (g *generator) mayRequeue(deliveries []unacked) bool {
	return !g.channel().shared && g.requeuesInPlace(deliveries)
}

func (g *generator) settlement(tag uint64, multiple, requeue bool) codec.Method {
	switch {
	case !requeue && g.chance(55):
		return &codec.BasicAck{DeliveryTag: tag, Multiple: multiple}
	case !multiple && g.chance(50):
		return &codec.BasicReject{DeliveryTag: tag, Requeue: requeue}
	default:
		return &codec.BasicNack{DeliveryTag: tag, Multiple: multiple, Requeue: requeue}
	}
}

func recoverAll(g *generator) []packet {
	c := g.channel()
	if len(c.unacked) == 0 || !oneSourceEach(c.unacked) || !g.mayRequeue(c.unacked) {
		return nil
	}
	g.noteRequeue(c.unacked)
	c.unacked = nil
	return send(&codec.BasicRecover{Requeue: true})
}

func closeChannel(g *generator) []packet {
	if c := g.channel(); c.idle() || !g.requeuesInPlace(c.unacked) {
		return nil
	}
	return send(&codec.ChannelClose{Code: codec.ReplySuccess})
}

// closeConnection needs the other channel idle, as the two would race to requeue.
func closeConnection(g *generator) []packet {
	if !g.channels[g.at.sibling()].idle() {
		return nil
	}
	return send(pick(g, connectionEnders...))
}

var connectionEnders = []codec.Method{
	&codec.ConnectionClose{Code: codec.ReplySuccess},
	&codec.ConnectionClose{Code: codec.ReplySuccess, Text: "bye"},
	&codec.BasicQos{PrefetchSize: 1},
	&codec.ChannelFlow{},
	&codec.BasicPublish{Immediate: true},
}

func endsConnection(method codec.Method) bool { return slices.Contains(connectionEnders, method) }

// misuse earns a channel error.
func misuse(g *generator) []packet {
	const strayTag = 9999
	badPublish := func(properties codec.Properties) []packet {
		return []packet{{method: &codec.BasicPublish{RoutingKey: missing}, properties: properties}}
	}
	return pick(g,
		send(&codec.BasicAck{DeliveryTag: strayTag, Multiple: g.chance(50)}),
		send(&codec.BasicNack{DeliveryTag: strayTag}),
		send(&codec.BasicReject{DeliveryTag: strayTag, Requeue: true}),
		send(&codec.BasicGet{Queue: missing}),
		send(&codec.BasicConsume{Queue: missing, ConsumerTag: "stray"}),
		send(&codec.BasicPublish{Exchange: missing}),
		send(&codec.QueuePurge{Queue: missing}),
		send(&codec.QueueBind{Queue: missing, Exchange: pick(g, missing, "amq.direct", "")}),
		send(&codec.QueueDeclare{Queue: missing, Passive: true}),
		send(&codec.QueueDeclare{Queue: missing, Arguments: table("x-max-length", codec.Int32(-1))}),
		send(&codec.ExchangeDeclare{Exchange: "amq.mine", Type: "direct"}),
		send(&codec.TxSelect{}, &codec.ConfirmSelect{}),
		badPublish(codec.Properties{Flags: codec.HasExpiration, Expiration: "soon"}),
		badPublish(codec.Properties{Flags: codec.HasReplyTo, ReplyTo: "amq.rabbitmq.reply-to"}),
	)
}
