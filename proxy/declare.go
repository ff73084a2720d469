package proxy

import (
	"cmp"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping"
)

func (ch *channel) handleTopologyMethod(m codec.Method) error {
	ctx, session := ch.conn.ctx, ch.conn.session
	switch m := m.(type) {
	case *codec.ExchangeDeclare:
		_, err := session.DeclareExchange(ctx, mapping.ExchangeDeclaration{
			Name: m.Exchange, Type: m.Type, Passive: m.Passive, Durable: m.Durable,
			AutoDelete: m.AutoDelete, Internal: m.Internal, Arguments: m.Arguments,
		})
		return ch.reply(err, m.NoWait, &codec.ExchangeDeclareOK{})
	case *codec.ExchangeDelete:
		return ch.reply(session.DeleteExchange(ctx, m.Exchange, m.IfUnused), m.NoWait, &codec.ExchangeDeleteOK{})
	case *codec.ExchangeBind:
		return ch.reply(session.Bind(ctx, exchangeBinding(m)), m.NoWait, &codec.ExchangeBindOK{})
	case *codec.ExchangeUnbind:
		return ch.reply(session.Unbind(ctx, exchangeBinding((*codec.ExchangeBind)(m))), m.NoWait, &codec.ExchangeUnbindOK{})
	case *codec.QueueDeclare:
		return ch.declareQueue(m)
	case *codec.QueueBind:
		return ch.withQueue(m.Queue, func(string) error {
			binding := ch.queueBinding(m.Exchange, m.Queue, m.RoutingKey, m.Arguments)
			return ch.reply(session.Bind(ctx, binding), m.NoWait, &codec.QueueBindOK{})
		})
	case *codec.QueueUnbind:
		return ch.withQueue(m.Queue, func(string) error {
			binding := ch.queueBinding(m.Exchange, m.Queue, m.RoutingKey, m.Arguments)
			return ch.reply(session.Unbind(ctx, binding), false, &codec.QueueUnbindOK{})
		})
	case *codec.QueuePurge:
		return ch.withQueue(m.Queue, func(queue string) error {
			messages, err := session.PurgeQueue(ctx, queue)
			return ch.reply(err, m.NoWait, &codec.QueuePurgeOK{Messages: messages})
		})
	case *codec.QueueDelete:
		return ch.withQueue(m.Queue, func(queue string) error {
			messages, err := session.DeleteQueue(ctx, queue, m.IfUnused, m.IfEmpty)
			return ch.reply(err, m.NoWait, &codec.QueueDeleteOK{Messages: messages})
		})
	default:
		return codec.Errorf(codec.CommandInvalid, "unimplemented method")
	}
}

func (ch *channel) declareQueue(m *codec.QueueDeclare) error {
	status, err := ch.conn.session.DeclareQueue(ch.conn.ctx, mapping.QueueDeclaration{
		Name: m.Queue, Passive: m.Passive, Durable: m.Durable, Exclusive: m.Exclusive, AutoDelete: m.AutoDelete, Arguments: m.Arguments,
	})
	if err == nil {
		ch.lastQueue = status.Name
	}
	return ch.reply(err, m.NoWait, &codec.QueueDeclareOK{Queue: status.Name, Messages: status.Messages, Consumers: status.Consumers})
}

// withQueue runs use on the named queue. An empty name stands for the one that the channel declared last.
func (ch *channel) withQueue(name string, use func(queue string) error) error {
	if name = cmp.Or(name, ch.lastQueue); name == "" {
		return codec.Errorf(codec.NotFound, "no previously declared queue")
	}
	return use(name)
}

func exchangeBinding(m *codec.ExchangeBind) mapping.Binding {
	return mapping.Binding{Source: m.Source, Destination: m.Destination, ToExchange: true, Key: m.RoutingKey, Arguments: m.Arguments}
}

// queueBinding lets an empty key stand for the last queue's name, if the queue name is empty too.
func (ch *channel) queueBinding(exchange, queue, key string, arguments codec.Table) mapping.Binding {
	if queue == "" {
		queue, key = ch.lastQueue, cmp.Or(key, ch.lastQueue)
	}
	return mapping.Binding{Source: exchange, Destination: queue, Key: key, Arguments: arguments}
}
