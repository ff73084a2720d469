package conformance

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// RabbitMQ has this exchange type only with a plugin, so these tests are for Lepus alone.
const delayedType = "x-delayed-message"

func (s *scene) delayedExchange(kind string) string {
	s.Helper()
	return s.exchange(delayedType, amqp.Table{"x-delayed-type": kind})
}

func delayed(body string, by time.Duration) amqp.Publishing {
	return withHeaders(body, amqp.Table{"x-delay": by.Milliseconds()})
}

func TestDelayedMessagesArriveWhenDue(t *testing.T) {
	onLepus(t, func(s *scene) {
		exchange := s.delayedExchange("topic")
		reader, start := s.connect().consume(s.boundQueue(exchange, "a.*")), time.Now()
		s.send(exchange, "b.b", delayed("unbound", time.Millisecond))
		s.send(exchange, "a.b", delayed("next year", 365*24*time.Hour),
			withHeaders("soon", amqp.Table{"x-delay": int32(short.Milliseconds())}), delayed("later", 2*short))
		got := reader.expect("soon")[0]
		s.notBefore(start, short)
		equal(s, "origin", []string{got.Exchange, got.RoutingKey}, []string{exchange, "a.b"})
		reader.expect("later")
		s.notBefore(start, 2*short)
	}, classic, quorum)
}

func TestMessagesWithoutADelayPassAtOnce(t *testing.T) {
	onLepus(t, func(s *scene) {
		exchange := s.delayedExchange("direct")
		queue := s.boundQueue(exchange, "k")
		s.send(exchange, "k", delayed("held", long), text("none"), delayed("zero", 0), delayed("negative", -long))
		s.holds(queue, "none", "zero", "negative")
	}, classic)
}

func TestDelayedMessageIsRoutedWhenDue(t *testing.T) {
	onLepus(t, func(s *scene) {
		exchange, queue := s.delayedExchange("fanout"), s.queue(nil)
		s.send(exchange, "", delayed("a", lease))
		s.bind(queue, exchange, "", nil)
		s.connect().consume(queue).expect("a")
	}, classic)
}

func TestDelayedExchangeNeedsAType(t *testing.T) {
	onLepus(t, func(s *scene) {
		name := unique()
		for _, args := range []amqp.Table{nil, {"x-delayed-type": "no-such-type"}, {"x-delayed-type": delayedType}} {
			equal(s, "reply code", s.replyCode(declaringExchange(name, delayedType, true, false, false, args)), 406)
		}
		equal(s, "it exists", s.exchangeExists(name), false)
	}, classic)
}
