package conformance

import (
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func inequivalent(arg, object, received, current string) string {
	return fmt.Sprintf("inequivalent arg '%s' for %s: received %s but current is %s", arg, object, received, current)
}

func declaringExchange(name, kind string, durable, autoDelete, internal bool, args amqp.Table) func(*channel) error {
	return func(c *channel) error {
		return c.ExchangeDeclare(name, kind, durable, autoDelete, internal, false, args)
	}
}

func publishing(exchange, key string, message amqp.Publishing) func(*channel) error {
	return func(c *channel) error { return c.Publish(exchange, key, false, false, message) }
}

func TestPredeclaredExchanges(t *testing.T) {
	onClassic(t, func(s *scene) {
		for name, kind := range map[string]string{
			"amq.direct": "direct", "amq.fanout": "fanout", "amq.topic": "topic", "amq.headers": "headers", "amq.match": "headers",
		} {
			s.must(declaringExchange(name, kind, true, false, false, nil)(s.declarer))
		}
		key := unique()
		queue := s.boundQueue("amq.direct", key)
		s.bind(queue, "amq.topic", key+".#", nil)
		s.publish("amq.direct", key, "a")
		s.publish("amq.topic", key+".x", "b")
		s.holds(queue, "a", "b")
	})
}

func TestReservedExchanges(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue, exchange := s.queue(nil), s.exchange("direct", nil)
		s.refuses(declaringExchange("amq.mine", "direct", true, false, false, nil),
			403, "exchange name 'amq.mine' contains reserved prefix 'amq.*'")
		s.refuses(func(c *channel) error { return c.ExchangeDelete("amq.direct", false, false) },
			403, "deletion of system "+s.theExchange("amq.direct")+" not allowed")
		for _, action := range []func(*channel) error{
			declaringExchange("", "direct", true, false, false, nil),
			func(c *channel) error { return c.ExchangeDelete("", false, false) },
			func(c *channel) error { return c.QueueBind(queue, "k", "", false, nil) },
			func(c *channel) error { return c.QueueUnbind(queue, queue, "", nil) },
			func(c *channel) error { return c.ExchangeBind("", "k", exchange, false, nil) },
			func(c *channel) error { return c.ExchangeBind(exchange, "k", "", false, nil) },
		} {
			s.refuses(action, 403, "operation not permitted on the default exchange")
		}
	})
}

func TestExchangeRedeclare(t *testing.T) {
	onClassic(t, func(s *scene) {
		name := s.exchange("direct", nil)
		queue, it := s.boundQueue(name, "k"), s.theExchange(name)
		s.must(declaringExchange(name, "direct", true, false, false, amqp.Table{"unknown": "ignored"})(s.publisher))
		s.must(s.publisher.ExchangeDeclarePassive(name, "fanout", false, true, true, false, nil))
		s.refuses(declaringExchange(name, "topic", true, false, false, nil), 406, inequivalent("type", it, "'topic'", "'direct'"))
		s.refuses(declaringExchange(name, "direct", false, false, false, nil), 406, inequivalent("durable", it, "'false'", "'true'"))
		s.refuses(declaringExchange(name, "direct", true, true, false, nil), 406, inequivalent("auto_delete", it, "'true'", "'false'"))
		s.refuses(declaringExchange(name, "direct", true, false, true, nil), 406, inequivalent("internal", it, "'true'", "'false'"))
		s.refuses(declaringExchange(name, "direct", true, false, false, amqp.Table{"alternate-exchange": "x"}),
			406, inequivalent("alternate-exchange", it, "the value 'x' of type 'longstr'", "none"))
		s.publish(name, "k", "a")
		s.holds(queue, "a")
	})
}

func TestInvalidExchangeIsNotCreated(t *testing.T) {
	onClassic(t, func(s *scene) {
		name := unique()
		s.refuses(declaringExchange(name, "no-such-type", true, false, false, nil), 406, "unknown exchange type 'no-such-type'")
		s.refuses(declaringExchange(name, "direct", true, false, false, amqp.Table{"alternate-exchange": int32(1)}),
			406, "invalid type 'signedint' for arg 'alternate-exchange' in "+s.theExchange(name))
		equal(s, "it exists", s.exchangeExists(name), false)
	})
}

func TestMissingExchange(t *testing.T) {
	onClassic(t, func(s *scene) {
		missing, queue, exchange := unique(), s.queue(nil), s.exchange("direct", nil)
		for _, action := range []func(*channel) error{
			func(c *channel) error {
				return c.ExchangeDeclarePassive(missing, "direct", true, false, false, false, nil)
			},
			func(c *channel) error { return c.QueueBind(queue, "k", missing, false, nil) },
			func(c *channel) error { return c.ExchangeBind(missing, "k", exchange, false, nil) },
			func(c *channel) error { return c.ExchangeBind(exchange, "k", missing, false, nil) },
			publishing(missing, "k", text("a")),
		} {
			s.refuses(action, 404, "no "+s.theExchange(missing))
		}
		s.must(s.declarer.ExchangeDelete(missing, false, false))
		s.must(s.declarer.QueueUnbind(queue, "k", missing, nil))
		s.must(s.declarer.ExchangeUnbind(missing, "k", exchange, false, nil))
	})
}

func TestExchangeDeleteIfUnused(t *testing.T) {
	onClassic(t, func(s *scene) {
		source, destination := s.exchange("direct", nil), s.exchange("direct", nil)
		s.link(source, destination, "k")
		s.refuses(func(c *channel) error { return c.ExchangeDelete(source, true, false) }, 406, s.theExchange(source)+" in use")
		s.must(s.declarer.ExchangeDelete(destination, true, false))
		s.must(s.declarer.ExchangeDelete(source, true, false))
		equal(s, "it exists", s.exchangeExists(source), false)
	})
}

func TestExchangeDeleteRemovesBindings(t *testing.T) {
	onClassic(t, func(s *scene) {
		exchange := s.exchange("fanout", nil)
		queue := s.boundQueue(exchange, "")
		s.publish(exchange, "", "before")
		s.must(s.declarer.ExchangeDelete(exchange, false, false))
		s.must(declaringExchange(exchange, "fanout", true, false, false, nil)(s.declarer))
		s.publish(exchange, "", "after")
		s.holds(queue, "before")
	})
}

func TestInternalExchange(t *testing.T) {
	onClassic(t, func(s *scene) {
		outer, inner := s.exchange("fanout", nil), unique()
		s.must(declaringExchange(inner, "fanout", true, false, true, nil)(s.declarer))
		s.link(outer, inner, "")
		queue := s.boundQueue(inner, "")
		s.refuses(publishing(inner, "", text("direct")), 403, "cannot publish to internal "+s.theExchange(inner))
		s.publish(outer, "", "linked")
		s.holds(queue, "linked")
	})
}

func TestAutoDeleteExchangeGoesWithItsLastBinding(t *testing.T) {
	onClassic(t, func(s *scene) {
		exchange := unique()
		s.must(declaringExchange(exchange, "direct", true, true, false, nil)(s.declarer))
		equal(s, "it exists before any binding", s.exchangeExists(exchange), true)
		queue := s.boundQueue(exchange, "a", "b")
		s.must(s.declarer.QueueUnbind(queue, "a", exchange, nil))
		equal(s, "it exists with one binding", s.exchangeExists(exchange), true)
		s.must(s.declarer.QueueUnbind(queue, "b", exchange, nil))
		equal(s, "it exists with none", s.exchangeExists(exchange), false)
	})
}

func TestAutoDeleteCascades(t *testing.T) {
	onBoth(t, func(s *scene) {
		outer, inner := unique(), unique()
		s.must(declaringExchange(outer, "fanout", true, true, false, nil)(s.declarer))
		s.must(declaringExchange(inner, "fanout", true, true, false, nil)(s.declarer))
		s.link(outer, inner, "")
		s.declarer.deleteQueue(s.boundQueue(inner, ""))
		equal(s, "what is left", []bool{s.exchangeExists(outer), s.exchangeExists(inner)}, []bool{false, false})
	})
}
