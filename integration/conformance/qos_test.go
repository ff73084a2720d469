package conformance

import "testing"

func TestPrefetchLimitsEachConsumer(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue, c := s.queueWith(numbered(9)...), s.connect().prefetch(2)
		first := c.consume(queue)
		held := first.expect("0", "1")
		c.consume(queue).expect("2", "3")
		s.hasCounts(queue, 5, 2)
		s.must(held[0].Ack(false))
		first.expect("4")
		s.must(held[1].Reject(false))
		first.expect("5")
		s.hasCounts(queue, 3, 2)
	})
}

func TestPrefetchAppliesOnlyToLaterConsumers(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue, c := s.queueWith(numbered(6)...), s.connect()
		c.prefetch(1).consume(queue).expect("0")
		c.prefetch(3).consume(queue).expect("1", "2", "3")
		s.hasCounts(queue, 2, 2)
		c.prefetch(0).consume(queue).expect("4", "5")
	})
}

func TestGetIgnoresPrefetch(t *testing.T) {
	onBoth(t, func(s *scene) {
		s.connect().prefetch(1).get(s.queueWith("a", "b", "c"), "a", "b", "c")
	})
}

func TestFairDispatch(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue := s.queue(nil)
		slow, quick := s.connect().prefetch(1).consume(queue), s.connect().prefetch(1).consume(queue)
		s.put(queue, numbered(8)...)
		slow.expect("0")
		for _, body := range numbered(8)[1:] {
			s.must(quick.expect(body)[0].Ack(false))
		}
		slow.hangUp()
		quick.expect("0*")
	})
}

func TestLargePrefetchIsFilled(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue := s.queueWith(numbered(1501)...)
		s.connect().prefetch(1500).consume(queue).expect(numbered(1500)...)
		s.hasCounts(queue, 1, 1)
	})
}

func TestGlobalPrefetchSpansQueues(t *testing.T) {
	onClassic(t, func(s *scene) {
		first, second, idle := s.queueWith("a", "b"), s.publisher.declare(unique(), nil), s.connect().declare(unique(), nil)
		s.put(second, "c", "d", "e", "f")
		c := s.connect().globalPrefetch(3)
		c.consume(idle)
		held := c.consume(first).expect("a", "b")
		reader := c.consume(second)
		reader.expect("c")
		s.hasCounts(second, 3, 1)
		s.must(held[1].Ack(true))
		reader.expect("d", "e")
		s.hasCounts(second, 1, 1)
	})
}

func TestGlobalPrefetchIsResizable(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue := s.queueWith(numbered(7)...)
		reader := s.connect().globalPrefetch(1).consume(queue)
		reader.expect("0")
		reader.globalPrefetch(3)
		reader.expect("1", "2")
		s.hasCounts(queue, 4, 1)

		reader.globalPrefetch(1)
		s.must(reader.Ack(2, true))
		equal(s, "counts at the lower limit", reader.counts(queue), counts{4, 1})
		s.must(reader.Ack(3, false))
		reader.expect("3")
		s.hasCounts(queue, 3, 1)
		reader.globalPrefetch(0)
		reader.expect("4", "5", "6")
	})
}

func TestGlobalPrefetchReachesRunningConsumers(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue := s.queueWith("a")
		reader := s.connect().consume(queue)
		reader.expect("a")
		reader.globalPrefetch(2)
		reader.counts(queue)
		s.put(queue, "b", "c")
		reader.expect("b")
		s.hasCounts(queue, 1, 1)
	})
}

func TestBothPrefetchLimitsApply(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue, c := s.queueWith(numbered(5)...), s.connect().prefetch(2).globalPrefetch(3)
		c.consume(queue).expect("0", "1")
		c.consume(queue).expect("2")
		s.hasCounts(queue, 2, 2)
	})
}

func TestConsumerPrefetchLiftsTheGlobalOne(t *testing.T) {
	onClassic(t, func(s *scene) {
		reader := s.connect().globalPrefetch(1).consume(s.queueWith("a", "b", "c"))
		reader.expect("a")
		reader.prefetch(1)
		reader.expect("b", "c")
	})
}

func TestNoAckIgnoresGlobalPrefetch(t *testing.T) {
	onClassic(t, func(s *scene) {
		s.connect().globalPrefetch(1).subscribe(s.queueWith("a", "b"), subscription{noAck: true}).expect("a", "b")
	})
}

func TestQuorumQueueRefusesGlobalPrefetch(t *testing.T) {
	onQuorum(t, func(s *scene) {
		queue := s.queue(nil)
		s.refuses(func(c *channel) error { return c.globalPrefetch(1).tryConsume(queue, subscription{}) },
			540, s.theQueue(queue)+" does not support global qos")
	})
}
