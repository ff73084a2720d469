package conformance

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestAckSingleAndMultiple(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue := s.queueWith("a", "b", "c", "d", "e")
		reader := s.connect().consume(queue)
		reader.take(5)
		s.must(reader.Ack(4, false))
		s.must(reader.Ack(2, true))
		s.must(reader.Close())
		s.comesToHold(queue, "c*", "e*")
	})
}

func TestTagZeroSettlesEverything(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue := s.queueWith("a", "b")
		reader := s.connect().consume(queue)
		reader.expect("a", "b")
		s.must(reader.Nack(0, true, true))
		reader.expect("a*", "b*")
		s.must(reader.Ack(0, true))
		s.must(reader.Close())
		s.comesToHold(queue)
	})
}

func TestRejectAndNackWithoutRequeueDrop(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue := s.queueWith("a", "b", "c", "d")
		reader := s.connect().consume(queue)
		reader.take(4)
		s.must(reader.Reject(4, false))
		s.must(reader.Nack(2, true, false))
		s.must(reader.Close())
		s.comesToHold(queue, "c*")
	})
}

func TestUnknownDeliveryTag(t *testing.T) {
	onClassic(t, func(s *scene) {
		s.refuses(func(c *channel) error { return c.Ack(7, false) }, 406, "unknown delivery tag 7")
		s.refuses(func(c *channel) error { return c.Ack(7, true) }, 406, "unknown delivery tag 7")
		s.refuses(func(c *channel) error { return c.Ack(0, false) }, 406, "unknown delivery tag 0")
		s.refuses(func(c *channel) error { return c.Nack(7, false, true) }, 406, "unknown delivery tag 7")
		s.refuses(func(c *channel) error { return c.Reject(7, false) }, 406, "unknown delivery tag 7")

		reader := s.connect().subscribe(s.queueWith("a"), subscription{noAck: true})
		reader.refused(reader.next().Ack(false), 406, "unknown delivery tag 1")
	})
}

func TestDoubleAckClosesTheChannelAndRequeuesTheRest(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue := s.queueWith("a", "b")
		reader := s.connect().consume(queue)
		reader.take(2)
		s.must(reader.Ack(1, false))
		reader.refused(reader.Ack(1, false), 406, "unknown delivery tag 1")
		s.comesToHold(queue, "b*")
	})
}

func TestRequeuedMessageGoesBeforeFreshOnes(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue, c := s.queueWith("a", "b", "c", "d"), s.connect()
		held := c.get(queue, "a", "b")
		s.must(held[0].Reject(true))
		s.must(held[1].Nack(false, true))
		s.comesToHold(queue, "a*", "b*", "c", "d")
	})
}

func (s *scene) requeuesIntoPlace() {
	queue, first, second := s.queueWith("a", "b", "c", "d", "e"), s.connect(), s.connect()
	held := append(first.get(queue, "a", "b"), second.get(queue, "c", "d")...)
	for i, index := range []int{2, 0, 3, 1} {
		s.must(held[index].Reject(true))
		s.reachesCounts(queue, 2+i, 0)
	}
	s.holds(queue, "a*", "b*", "c*", "d*", "e")
}

func TestRequeuedMessageReturnsToItsPlace(t *testing.T) { onClassic(t, (*scene).requeuesIntoPlace) }

func TestUnackedComeBackHoweverTheConsumerEnds(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue := s.queue(nil)
		for _, end := range []func(*consumer){
			func(c *consumer) { s.must(c.Close()) },
			func(c *consumer) { s.must(c.connection.Close()) },
			(*consumer).hangUp,
		} {
			s.put(queue, "a", "b", "c")
			reader := s.connect().prefetch(2).consume(queue)
			reader.expect("a", "b")
			end(reader)
			s.comesToHold(queue, "a*", "b*", "c")
		}
	})
}

func TestClosedChannelHasAlreadyRequeued(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue := s.queueWith("a", "b")
		reader := s.connect().consume(queue)
		reader.take(2)
		s.must(reader.Close())
		s.hasCounts(queue, 2, 0)
	})
}

func TestRecover(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue := s.queueWith("a", "b")
		reader := s.connect().consume(queue)
		reader.expect("a", "b")
		s.must(reader.Recover(true)) //nolint:staticcheck // Deprecated, but clients still send it.
		equal(s, "delivery tag", reader.expect("a*", "b*")[0].DeliveryTag, 3)
		reader.refused(reader.Ack(1, false), 406, "unknown delivery tag 1")
	})
}

func TestDeliveryCountHeader(t *testing.T) {
	onBoth(t, func(s *scene) {
		reader := s.connect().consume(s.queueWith("a"))
		for count := range int64(3) {
			var want amqp.Table
			if s.queueType == quorum && count > 0 {
				want = amqp.Table{"x-delivery-count": count}
			}
			got := reader.next()
			equal(s, "headers", got.Headers, want)
			s.must(got.Nack(false, true))
		}
	})
}

func TestClosingAChannelRequeuesEverythingAtOnce(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue, c := s.queueWith("a"), s.connect()
		c.get(queue, "a")
		first, second := c.consume(queue), c.consume(queue)
		s.put(queue, "b", "c", "d", "e")
		first.expect("b", "d")
		second.expect("c", "e")
		heir := s.connect().consume(queue)
		s.must(c.Close())
		heir.expect("a*", "b*", "c*", "d*", "e*")
	})
}
