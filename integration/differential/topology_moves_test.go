package differential

import (
	"slices"

	"github.com/lepusmq/lepus/codec"
)

var (
	exchangeNames = []string{mark + "x1", mark + "x2", mark + "x3", mark + "x4"}
	routingKeys   = []string{"", "a", "a", "b", "a.b", "b.a.b"}
	bindingKeys   = append([]string{"#", "#", "*", "a.*", "#.b", "*.#.b"}, routingKeys...)
)

const missing = mark + "missing"

// workQueues are those that a program may publish to.
func (g *generator) workQueues() []*queueModel {
	return slices.DeleteFunc(slices.Clone(g.model.queues), func(q *queueModel) bool { return q.dead })
}

// anyQueue gives "" if there is none.
func (g *generator) anyQueue(among []*queueModel) string {
	if q := pick(g, among...); q != nil {
		return q.declare.Queue
	}
	return ""
}

// anyExchange gives "" if none was ever declared. The exchange may since have gone.
func (g *generator) anyExchange() string {
	if declare := pick(g, g.exchanges...); declare != nil {
		return declare.Exchange
	}
	return ""
}

func declareExchange(g *generator) []packet {
	declare := &codec.ExchangeDeclare{
		Exchange: pick(g, exchangeNames...), Type: pick(g, "direct", "fanout", "topic", "topic", "headers"),
		Durable: g.chance(50), AutoDelete: g.chance(20), Internal: g.chance(8),
	}
	if g.chance(25) {
		declare.Arguments = table("alternate-exchange", codec.String(pick(g, exchangeNames...)))
	}
	earlier := slices.IndexFunc(g.exchanges, func(e *codec.ExchangeDeclare) bool { return e.Exchange == declare.Exchange })
	switch {
	case earlier < 0:
		g.exchanges = append(g.exchanges, declare)
	case g.chance(50):
		declare = g.exchanges[earlier]
	default:
		declare.Passive = g.chance(50)
	}
	return send(declare)
}

func deleteExchange(g *generator) []packet {
	return send(&codec.ExchangeDelete{Exchange: pick(g, exchangeNames...), IfUnused: g.chance(50)})
}

func (g *generator) someHeaders() codec.Table {
	var headers codec.Table
	for _, name := range []string{"h1", "h2", "x-h"} {
		if g.chance(40) {
			headers = headers.With(name, pick(g, codec.String("v"), codec.String("v"), codec.Int32(1), codec.Int64(1)))
		}
	}
	return headers
}

func bind(g *generator) []packet {
	source, queue, key := g.anyExchange(), g.anyQueue(g.workQueues()), pick(g, bindingKeys...)
	if source == "" || queue == "" {
		return nil
	}
	var arguments codec.Table
	if g.chance(40) {
		arguments = g.someHeaders().With("x-match", codec.String(pick(g, "all", "any", "all-with-x", "any-with-x")))
	}
	if g.chance(25) {
		request := codec.ExchangeBind{Source: source, Destination: g.anyExchange(), RoutingKey: key, Arguments: arguments}
		undo := codec.ExchangeUnbind(request)
		g.bindings = append(g.bindings, &undo)
		return send(&request)
	}
	g.bindings = append(g.bindings, &codec.QueueUnbind{Queue: queue, Exchange: source, RoutingKey: key, Arguments: arguments})
	return send(&codec.QueueBind{Queue: queue, Exchange: source, RoutingKey: key, Arguments: arguments})
}

func unbind(g *generator) []packet {
	if len(g.bindings) == 0 {
		return nil
	}
	return send(pick(g, g.bindings...))
}

// declareQueue never uses a name twice, as RabbitMQ's channels can mistake a new queue for the old one.
func declareQueue(g *generator) []packet {
	if len(g.workQueues()) >= g.theme.queues {
		return nil
	}
	declare := &codec.QueueDeclare{Queue: g.fresh(mark + "q"), Durable: true}
	switch {
	case g.quorum:
		declare.Arguments = table("x-queue-type", codec.String("quorum")).With("x-delivery-limit", codec.Int32(pick[int32](g, 0, 1, 2, 1000)))
	case g.compete && g.chance(20):
		declare.Arguments = table("x-single-active-consumer", codec.Bool(true))
	case !g.limits:
		declare.Durable, declare.AutoDelete, declare.Exclusive = g.chance(50), g.chance(25), !g.compete && g.chance(15)
	}
	var packets []packet
	if g.limits {
		g.addLimits(declare)
		packets = g.addDeadLettering(declare)
	}
	return append(packets, g.remember(&queueModel{declare: declare, quorum: g.quorum})...)
}

func (g *generator) remember(q *queueModel) []packet {
	q.home, q.returned = g.at.connection, map[string]bool{}
	g.model.queues = append(g.model.queues, q)
	return send(q.declare)
}

// addLimits leaves out what RabbitMQ's quorum queues do only roughly, or by a timer.
func (g *generator) addLimits(declare *codec.QueueDeclare) {
	maybe := func(percent int, name string, value codec.Value) {
		if g.chance(percent) {
			declare.Arguments = declare.Arguments.With(name, value)
		}
	}
	maybe(40, "x-max-length", codec.Int32(pick[int32](g, 0, 1, 2, 3, 5)))
	maybe(20, "x-max-length-bytes", codec.Int64(pick[int64](g, 8, 20, 30)))
	if !g.quorum {
		maybe(50, "x-overflow", codec.String(pick(g, "drop-head", "reject-publish", "reject-publish-dlx")))
		maybe(15, "x-message-ttl", codec.Int32(0))
		maybe(30, "x-max-priority", codec.Int32(pick[int32](g, 1, 3, 10)))
	}
}

func (g *generator) addDeadLettering(declare *codec.QueueDeclare) []packet {
	if g.chance(30) {
		return nil
	}
	name := g.fresh(mark + "d")
	packets := g.remember(&queueModel{declare: &codec.QueueDeclare{Queue: name, Durable: true}, dead: true})
	if g.chance(50) {
		declare.Arguments = declare.Arguments.With("x-dead-letter-exchange", codec.String("")).With("x-dead-letter-routing-key", codec.String(name))
		return packets
	}
	declare.Arguments = declare.Arguments.With("x-dead-letter-exchange", codec.String(name))
	return append(packets, send(&codec.ExchangeDeclare{Exchange: name, Type: "fanout"}, &codec.QueueBind{Queue: name, Exchange: name})...)
}

func redeclareQueue(g *generator) []packet {
	q := pick(g, g.model.queues...)
	if q == nil {
		return nil
	}
	declare := *q.declare
	switch g.random.IntN(8) {
	case 0:
		declare.Durable = !declare.Durable
	case 1:
		declare.AutoDelete = !declare.AutoDelete
	case 2:
		declare.Exclusive = !declare.Exclusive
	case 3:
		declare.Arguments = declare.Arguments.With(pick(g, "x-max-length", "x-message-ttl", "x-expires", "x-max-priority"), codec.Int32(77))
	case 4:
		declare.Passive = true
	}
	return send(&declare)
}

func deleteQueue(g *generator) []packet {
	if queue := g.anyQueue(g.model.queues); queue != "" {
		return send(&codec.QueueDelete{Queue: queue, IfUnused: g.chance(35), IfEmpty: g.chance(35)})
	}
	return nil
}

func purge(g *generator) []packet {
	if queue := g.anyQueue(g.model.queues); queue != "" {
		return send(&codec.QueuePurge{Queue: queue})
	}
	return nil
}
