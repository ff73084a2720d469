package conformance

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestMaxLengthDropsTheHead(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue, dead := s.deadLettering(amqp.Table{"x-max-length": int32(2)})
		s.put(queue, "a", "b", "c", "d")
		s.holds(queue, "c", "d")
		equal(s, "headers", s.timeless(s.comesToHold(dead, "a", "b")[0]), history(death(queue, "maxlen", 1, "", queue)))
	})
}

func TestMaxLengthBytesCountsBodies(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue := s.queue(amqp.Table{"x-max-length-bytes": int32(6), "x-overflow": "drop-head"})
		s.send("", queue, text("aa"), text("bbb"), withHeaders("ccc", amqp.Table{"not": "counted"}))
		s.holds(queue, "bbb", "ccc")
		s.put(queue, "d", "too long")
		s.holds(queue)
	})
}

func TestMaxLengthIgnoresUnacked(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue := s.queue(amqp.Table{"x-max-length": int32(1)})
		reader := s.connect().prefetch(2).consume(queue)
		s.put(queue, "a", "b", "c", "d")
		reader.expect("a", "b")
		s.holds(queue, "d")
	})
}

func TestRequeueIntoAFullQueueDropsTheHead(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue, dead := s.deadLettering(amqp.Table{"x-max-length": int32(1)})
		s.put(queue, "a")
		held := s.connect().get(queue, "a")[0]
		s.put(queue, "b")
		s.must(held.Reject(true))
		s.comesToHold(dead, "a")
		s.holds(queue, "b")
	})
}

func TestZeroMaxLengthNeedsAReadyConsumer(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue := s.queue(amqp.Table{"x-max-length": int32(0)})
		s.put(queue, "dropped")
		reader := s.connect().consume(queue)
		s.put(queue, "taken")
		reader.expect("taken")
	})
}

func TestRejectPublish(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue, dead := s.deadLettering(amqp.Table{"x-max-length": int32(2), "x-overflow": "reject-publish"})
		s.put(queue, "a", "b")
		equal(s, "accepted when full", s.offer("", queue, text("c")), false)
		s.connect().get(queue, "a")
		s.put(queue, "d")
		s.holds(queue, "b", "d")
		s.holds(dead)
	})
}

func TestRejectPublishByBytes(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue := s.queue(amqp.Table{"x-max-length-bytes": int32(4), "x-overflow": "reject-publish"})
		s.put(queue, "aaa")
		equal(s, "accepted when too large", s.offer("", queue, text("bb")), false)
		s.put(queue, "c")
		s.holds(queue, "aaa", "c")
	})
}

// RabbitMQ lets a quorum queue overshoot, so this asks only that refusals start and are truthful.
func TestRejectPublishOnQuorumQueue(t *testing.T) {
	onQuorum(t, func(s *scene) {
		queue := s.queue(amqp.Table{"x-max-length": int32(2), "x-overflow": "reject-publish"})
		s.put(queue, "0", "1")
		accepted := []string{"0", "1"}
		for _, body := range numbered(20)[2:] {
			if !s.offer("", queue, text(body)) {
				s.holds(queue, accepted...)
				eventually(s, "accepted again", func() bool { return s.offer("", queue, text("again")) }, true)
				return
			}
			accepted = append(accepted, body)
		}
		s.Fatal("nothing was refused")
	})
}

func TestRejectPublishDLX(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue, dead := s.deadLettering(amqp.Table{"x-max-length": int32(1), "x-overflow": "reject-publish-dlx"})
		s.put(queue, "a")
		equal(s, "accepted when full", s.offer("", queue, text("b")), false)
		equal(s, "headers", s.timeless(s.comesToHold(dead, "b")[0]), history(death(queue, "maxlen", 1, "", queue)))
		s.holds(queue, "a")
	})
}

func TestOneFullQueueNacksButOthersKeepTheMessage(t *testing.T) {
	onClassic(t, func(s *scene) {
		exchange := s.exchange("fanout", nil)
		roomy := s.boundQueue(exchange, "")
		s.bind(s.connect().declare(unique(), amqp.Table{"x-max-length": int32(0), "x-overflow": "reject-publish"}), exchange, "", nil)
		equal(s, "accepted", s.offer(exchange, "", text("a")), false)
		s.comesToHold(roomy, "a")
	})
}

func TestDeliveryLimit(t *testing.T) {
	onQuorum(t, func(s *scene) {
		queue, dead := s.deadLettering(amqp.Table{"x-delivery-limit": int32(2)})
		s.put(queue, "a")
		reader := s.connect().consume(queue)
		s.must(reader.expect("a")[0].Reject(true))
		s.must(reader.expect("a*")[0].Nack(false, true))
		equal(s, "headers", reader.expect("a*")[0].Headers, amqp.Table{"x-delivery-count": int64(2)})
		s.must(reader.Close())
		equal(s, "headers", s.timeless(s.comesToHold(dead, "a")[0]), history(death(queue, "delivery_limit", 1, "", queue)))
		s.holds(queue)
	})
}

func (s *scene) redeliversWithoutLimit(args amqp.Table) {
	queue := s.queue(args)
	s.put(queue, "a")
	reader := s.connect().consume(queue)
	for range 25 {
		s.must(reader.next().Reject(true))
	}
	equal(s, "headers", reader.expect("a*")[0].Headers, amqp.Table{"x-delivery-count": int64(25)})
}

func TestNegativeDeliveryLimitMeansNone(t *testing.T) {
	onQuorum(t, func(s *scene) { s.redeliversWithoutLimit(amqp.Table{"x-delivery-limit": int32(-1)}) })
}

// RabbitMQ looks for late acks only once a minute, which is too slow for this suite.
func TestConsumerTimeout(t *testing.T) {
	onLepus(t, func(s *scene) {
		queue := s.queue(amqp.Table{"x-consumer-timeout": int32(300)})
		s.put(queue, "a")
		reader := s.connect().consume(queue)
		reader.expect("a")
		reader.closedWith(406, "delivery acknowledgement on channel 1 timed out. Timeout value used: 300 ms. "+
			"This timeout value can be configured, see consumers doc guide to learn more")
		s.comesToHold(queue, "a*")
	}, classic, quorum)
}

func TestRequeueMeetsTheLimitBeforeAnyConsumer(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue, dead := s.deadLettering(amqp.Table{"x-max-length": int32(1)})
		reader := s.connect().prefetch(1).consume(queue)
		s.put(queue, "a", "b")
		s.must(reader.expect("a")[0].Reject(true))
		reader.expect("b")
		s.comesToHold(dead, "a")
	})
}

func TestLengthIsCheckedBeforeExpiry(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue, dead := s.deadLettering(amqp.Table{"x-max-length": int32(0), "x-message-ttl": int32(0)})
		s.put(queue, "a")
		equal(s, "reason", s.comesToHold(dead, "a")[0].Headers["x-first-death-reason"], "maxlen")
	})
}
