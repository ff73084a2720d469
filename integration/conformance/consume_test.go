package conformance

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestDeliveryFields(t *testing.T) {
	onBoth(t, func(s *scene) {
		exchange := s.exchange("topic", nil)
		queue := s.boundQueue(exchange, "#")
		s.publish(exchange, "a.b", "backlog")
		reader := s.connect().consume(queue)
		s.publish(exchange, "a.b", "live")
		for i, got := range reader.expect("backlog", "live") {
			equal(s, "delivery tag", got.DeliveryTag, uint64(i+1))
			equal(s, "origin", []string{got.ConsumerTag, got.Exchange, got.RoutingKey}, []string{reader.tag, exchange, "a.b"})
			equal(s, "headers", got.Headers, nil)
		}
	})
}

func TestGet(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue, c := s.queueWith("a", "b", "c"), s.connect()
		for i, got := range c.get(queue, "a", "b") {
			equal(s, "delivery tag", got.DeliveryTag, uint64(i+1))
			equal(s, "messages left", got.MessageCount, uint32(2-i))
			equal(s, "origin", []string{got.Exchange, got.RoutingKey}, []string{"", queue})
		}
		s.holds(queue, "c")
		s.must(c.Ack(1, false))
		s.must(c.Close())
		s.comesToHold(queue, "b*")
	})
}

func TestGetAndConsumersShareDeliveryTags(t *testing.T) {
	onBoth(t, func(s *scene) {
		first, second, c := s.queueWith("a", "c"), s.publisher.declare(unique(), nil), s.connect()
		s.put(second, "b")
		c.get(first, "a")
		equal(s, "delivery tag", c.consume(second).expect("b")[0].DeliveryTag, 2)
		equal(s, "delivery tag", c.get(first, "c")[0].DeliveryTag, 3)
		s.must(c.Ack(2, true))
		s.must(c.Close())
		s.comesToHold(first, "c*")
		s.comesToHold(second)
	})
}

func TestNoAckDeliveriesDoNotComeBack(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue := s.queueWith("a", "b", "c")
		reader := s.connect().prefetch(1).subscribe(queue, subscription{noAck: true})
		reader.expect("a", "b", "c")
		s.must(reader.Close())
		s.comesToHold(queue)
	})
}

func TestRoundRobin(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue := s.queue(nil)
		readers := []*consumer{s.connect().consume(queue), s.connect().consume(queue), s.connect().consume(queue)}
		s.put(queue, numbered(9)...)
		readers[0].expect("0", "3", "6")
		readers[1].expect("1", "4", "7")
		readers[2].expect("2", "5", "8")
	})
}

func TestCancelKeepsDeliveriesUnacked(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue := s.queueWith("a", "b")
		reader := s.connect().consume(queue)
		held := reader.expect("a", "b")
		reader.cancel()
		reader.sync()
		s.put(queue, "c")
		s.holds(queue, "c")
		s.must(held[0].Ack(false))
		s.must(held[1].Reject(true))
		s.comesToHold(queue, "b*")
	})
}

func TestConsumerTags(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue, c, same := s.queue(nil), s.connect(), subscription{tag: "same"}
		s.must(c.Cancel("unknown", false))
		s.must(c.tryConsume(queue, same))
		s.must(c.Cancel("same", false))
		s.must(c.tryConsume(queue, same))
		s.must(c.sibling().tryConsume(queue, same))
		s.reachesCounts(queue, 0, 2)
		c.refused(c.tryConsume(queue, same), 530, "attempt to reuse consumer tag 'same'")
		s.reachesCounts(queue, 0, 0)
	})
}

func TestDeletingAQueueCancelsItsConsumers(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue := s.queueWith("a")
		readers := []*consumer{s.connect().consume(queue), s.connect().consume(queue), s.connect().consume(queue)}
		held := readers[0].expect("a")[0]
		s.publisher.deleteQueue(queue)
		for _, reader := range readers {
			equal(s, "cancelled tag", receive(s, "basic.cancel", reader.cancels), reader.tag)
		}
		s.must(held.Ack(false))
		readers[0].sync()
	})
}

func TestExclusiveConsumer(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue := s.queue(nil)
		inUse := s.theQueue(queue) + " in exclusive use"
		shared := s.connect().consume(queue)
		s.refuses(func(c *channel) error { return c.tryConsume(queue, subscription{exclusive: true}) }, 403, inUse)
		shared.cancel()

		sole := s.connect().subscribe(queue, subscription{exclusive: true})
		s.refuses(func(c *channel) error { return c.tryConsume(queue, subscription{}) }, 403, inUse)
		s.refuses(func(c *channel) error { return c.tryConsume(queue, subscription{exclusive: true}) }, 403, inUse)
		s.put(queue, "a")
		sole.expect("a")
		s.must(sole.Close())
		s.connect().subscribe(queue, subscription{exclusive: true}).expect("a*")
	})
}

func TestConsumerPriority(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue := s.queue(nil)
		ranked := func(priority int32) *consumer {
			return s.connect().prefetch(2).subscribe(queue, subscription{args: amqp.Table{"x-priority": priority}})
		}
		low, plain, high := ranked(-1), s.connect().prefetch(2).consume(queue), ranked(10)
		s.put(queue, "a", "b", "c", "d", "e")
		high.expect("a", "b")
		plain.expect("c", "d")
		low.expect("e")
	})
}

func TestSingleActiveConsumer(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue := s.queue(amqp.Table{"x-single-active-consumer": true})
		first, second, third := s.connect().prefetch(2).consume(queue), s.connect().consume(queue), s.connect().consume(queue)
		s.put(queue, "a", "b", "c")
		held := first.expect("a", "b")
		equal(s, "ready", s.counts(queue).ready, 1)
		if s.queueType == classic { // RabbitMQ's quorum queues leave waiting consumers out of declare-ok.
			s.hasCounts(queue, 1, 3)
		}
		s.must(held[1].Ack(true))
		s.must(first.expect("c")[0].Ack(false))
		first.cancel()
		s.put(queue, "d")
		second.expect("d")
		second.hangUp()
		third.expect("d*")
	})
}

func TestSingleActiveConsumerIsSucceededByPriority(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue := s.queue(amqp.Table{"x-single-active-consumer": true})
		first := s.connect().consume(queue)
		s.connect().subscribe(queue, subscription{args: amqp.Table{"x-priority": int32(-1)}})
		heir := s.connect().consume(queue)
		first.cancel()
		first.sync()
		s.put(queue, "a")
		heir.expect("a")
	})
}

func TestSingleActiveConsumerYieldsToPriority(t *testing.T) {
	onQuorum(t, func(s *scene) {
		queue := s.queue(amqp.Table{"x-single-active-consumer": true})
		low := s.connect().consume(queue)
		s.put(queue, "a")
		held := low.expect("a")[0]
		high := s.connect().subscribe(queue, subscription{args: amqp.Table{"x-priority": int32(5)}})
		s.put(queue, "b")
		equal(s, "ready while the first is unacked", s.counts(queue).ready, 1)
		s.must(held.Ack(false))
		high.expect("b")
	})
}

func TestSingleActiveConsumerRulesOutGet(t *testing.T) {
	onQuorum(t, func(s *scene) {
		queue := s.queue(amqp.Table{"x-single-active-consumer": true})
		s.refuses(func(c *channel) error { return c.tryGet(queue) }, 405, "cannot obtain access to locked "+s.theQueue(queue)+
			`. basic.get operations are not supported by <<"quorum">> queues with single active consumer`)
	})
}
