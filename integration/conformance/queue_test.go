package conformance

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func declaringQueue(name string, durable, autoDelete, exclusive bool, args amqp.Table) func(*channel) error {
	return func(c *channel) error {
		_, err := c.QueueDeclare(name, durable, autoDelete, exclusive, false, args)
		return err
	}
}

func deletingQueue(name string, ifUnused, ifEmpty bool) func(*channel) error {
	return func(c *channel) error {
		_, err := c.QueueDelete(name, ifUnused, ifEmpty, false)
		return err
	}
}

func purging(name string) func(*channel) error {
	return func(c *channel) error {
		_, err := c.QueuePurge(name, false)
		return err
	}
}

// usesOf lists the methods that need an existing queue.
func usesOf(queue string) []func(*channel) error {
	return []func(*channel) error{
		func(c *channel) error { return c.inspect(queue) },
		func(c *channel) error { return c.tryGet(queue) },
		func(c *channel) error { return c.tryConsume(queue, subscription{}) },
		func(c *channel) error { return c.QueueBind(queue, "k", "amq.direct", false, nil) },
		purging(queue),
	}
}

func TestCountsAreExactFromEveryConnection(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue := s.queueWith("a", "b", "c", "d")
		s.connect().prefetch(2).consume(queue).expect("a", "b")
		for range 3 {
			status, err := s.connect().QueueDeclare(queue, true, false, false, false, s.typed(nil))
			s.must(err)
			equal(s, "declare-ok", status, amqp.Queue{Name: queue, Messages: 2, Consumers: 1})
		}
	})
}

func TestQueueNames(t *testing.T) {
	onClassic(t, func(s *scene) {
		prefix := unique()
		names := []string{prefix + "/a b%2F:é#", prefix + "-partition-0", prefix + "A", prefix + "a", prefix + strings.Repeat("x", 255-len(prefix))}
		for _, name := range names {
			s.put(s.declarer.declare(name, nil), name)
		}
		for _, name := range names {
			s.holds(name, name)
		}
		s.refuses(declaringQueue("amq.mine", true, false, false, nil), 403, "queue name 'amq.mine' contains reserved prefix 'amq.*'")
	})
}

func TestServerNamedQueue(t *testing.T) {
	onClassic(t, func(s *scene) {
		first, second := s.declarer.temporary(false, false), s.declarer.temporary(false, false)
		if !strings.HasPrefix(first, "amq.gen-") || len(first) != len("amq.gen-")+22 || first == second {
			s.Fatalf("the names are %q and %q", first, second)
		}
		s.put(first, "a")
		s.holds(first, "a")
	})
}

func TestEmptyNameMeansLastDeclaredQueue(t *testing.T) {
	onClassic(t, func(s *scene) {
		s.refuses(func(c *channel) error { return c.tryGet("") }, 404, "no previously declared queue")
		exchange := s.exchange("direct", nil)
		s.queue(nil)
		queue := s.queue(nil)
		s.bind("", exchange, "", nil)
		s.publish(exchange, queue, "a", "b")
		s.declarer.get("", "a")
		equal(s, "deleted", s.declarer.deleteQueue(""), 1)
		equal(s, "it exists", s.queueExists(queue), false)
	})
}

func TestMissingQueue(t *testing.T) {
	onClassic(t, func(s *scene) {
		missing := unique()
		for _, action := range usesOf(missing) {
			s.refuses(action, 404, "no "+s.theQueue(missing))
		}
		equal(s, "deleted", s.declarer.deleteQueue(missing), 0)
		s.must(s.declarer.QueueUnbind(missing, "k", "amq.direct", nil))
	})
}

func TestQueueRedeclare(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue := s.queue(amqp.Table{"x-max-length": int32(5)})
		it, same := s.theQueue(queue), s.typed(amqp.Table{"x-max-length": int32(5)})
		s.publisher.declare(queue, amqp.Table{"x-max-length": int64(5), "unknown": "ignored"})
		s.refuses(declaringQueue(queue, false, false, false, same), 406, inequivalent("durable", it, "'false'", "'true'"))
		s.refuses(declaringQueue(queue, true, true, false, same), 406, inequivalent("auto_delete", it, "'true'", "'false'"))
		s.refuses(declaringQueue(queue, true, false, false, s.typed(amqp.Table{"x-max-length": int32(6)})),
			406, inequivalent("x-max-length", it, "'6'", "'5'"))
		s.refuses(declaringQueue(queue, true, false, false, s.typed(nil)),
			406, inequivalent("x-max-length", it, "none", "the value '5' of type 'signedint'"))
		s.refuses(declaringQueue(queue, true, false, false, s.typed(amqp.Table{"x-max-length": int32(5), "x-message-ttl": int64(9)})),
			406, inequivalent("x-message-ttl", it, "the value '9' of type 'long'", "none"))
	})
}

func TestQueueTypeDefaultsToClassic(t *testing.T) {
	onClassic(t, func(s *scene) {
		typed, untyped := s.queue(nil), unique()
		s.must(s.declarer.tryDeclare(typed, nil))
		s.must(s.declarer.tryDeclare(untyped, nil))
		s.declarer.declare(untyped, nil)
		s.refuses(declaringQueue(untyped, true, false, false, amqp.Table{"x-queue-type": quorum}),
			406, inequivalent("x-queue-type", s.theQueue(untyped), "'quorum'", "'classic'"))
	})
}

func (s *scene) mustBeDurableAndShared() {
	name, args := unique(), s.typed(nil)
	s.refuses(declaringQueue(name, false, false, false, args), 406, "invalid property 'non-durable' for "+s.theQueue(name))
	s.refuses(declaringQueue(name, true, true, false, args), 406, "invalid property 'auto-delete' for "+s.theQueue(name))
	s.refuses(declaringQueue(name, true, false, true, args), 406, "invalid property 'exclusive-owner' for "+s.theQueue(name))
	equal(s, "it exists", s.queueExists(name), false)
}

func TestQuorumQueueProperties(t *testing.T) { onQuorum(t, (*scene).mustBeDurableAndShared) }
func TestStreamProperties(t *testing.T)      { onStream(t, (*scene).mustBeDurableAndShared) }

func TestPurgeSparesUnacked(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue, c := s.queueWith("a", "b", "c"), s.connect()
		held := c.get(queue, "a")[0]
		purged, err := s.publisher.QueuePurge(queue, false)
		s.must(err)
		equal(s, "purged", purged, 2)
		s.put(queue, "d")
		s.must(held.Reject(true))
		s.comesToHold(queue, "a*", "d")
	})
}

func TestRedeclaredQueueIsEmptyAndUnbound(t *testing.T) {
	onBoth(t, func(s *scene) {
		exchange := s.exchange("fanout", nil)
		queue := s.boundQueue(exchange, "")
		s.publish(exchange, "", "a", "b")
		equal(s, "deleted", s.connect().deleteQueue(queue), 2)
		s.declarer.declare(queue, nil)
		s.hasCounts(queue, 0, 0)
		s.publisher = s.connect().confirming()
		s.publish(exchange, "", "unbound")
		s.put(queue, "new")
		s.holds(queue, "new")
	})
}

func TestLateSettlementSparesRedeclaredQueue(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue, c := s.queueWith("a", "b"), s.connect()
		held := c.get(queue, "a", "b")
		equal(s, "deleted", s.declarer.deleteQueue(queue), 0)
		s.put(s.declarer.declare(queue, nil), "c", "d")
		s.must(held[0].Ack(false))
		s.must(held[1].Reject(true))
		c.sync()
		s.holds(queue, "c", "d")
	})
}

func TestConditionalQueueDelete(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue := s.queueWith("a")
		s.refuses(deletingQueue(queue, false, true), 406, s.theQueue(queue)+" not empty")
		reader := s.connect().consume(queue)
		s.must(reader.expect("a")[0].Ack(false))
		s.refuses(deletingQueue(queue, true, false), 406, s.theQueue(queue)+" in use")
		reader.cancel()
		s.must(deletingQueue(queue, true, true)(s.publisher))
		equal(s, "it exists", s.queueExists(queue), false)
	})
}

func TestQuorumQueueHasNoConditionalDelete(t *testing.T) {
	onQuorum(t, func(s *scene) {
		queue := s.queue(nil)
		prefix := "cannot delete " + s.theQueue(queue) + ". queue.delete operations with "
		s.refuses(deletingQueue(queue, true, false), 540, prefix+"if-unused flag set are not supported by quorum queues")
		s.refuses(deletingQueue(queue, false, true), 540, prefix+"if-empty flag set are not supported by quorum queues")
	})
}

// locked is cut, as every reply text is, to fit 255 bytes.
func (s *scene) locked(queue string) string {
	const room = 255 - len("RESOURCE_LOCKED - ")
	reason := "cannot obtain exclusive access to locked " + s.theQueue(queue) + ". It could be originally declared on another " +
		"connection or the exclusive property value does not match that of the original declaration."
	if len(reason) > room {
		return reason[:room-len("...")] + "..."
	}
	return reason
}

func TestExclusiveQueueIsLockedToItsConnection(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue := unique()
		s.must(declaringQueue(queue, false, false, true, nil)(s.declarer))
		for _, action := range append(usesOf(queue), deletingQueue(queue, false, false), declaringQueue(queue, false, false, true, nil)) {
			s.refuses(action, 405, s.locked(queue))
		}
		s.put(queue, "from another connection")
		sibling := s.declarer.sibling()
		s.must(s.declarer.Close())
		sibling.consume(queue).expect("from another connection")
		sibling.refused(declaringQueue(queue, false, false, false, nil)(sibling), 405, s.locked(queue))
	})
}

func TestSharedQueueCannotBecomeExclusive(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue := s.queue(nil)
		s.refuses(declaringQueue(queue, true, false, true, nil), 405, s.locked(queue))
	})
}

func TestExclusiveQueueGoesWithItsConnection(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue := unique()
		for range 4 {
			c := s.connect()
			s.must(declaringQueue(queue, false, false, true, nil)(c))
			equal(s, "counts", c.counts(queue), counts{})
			s.put(queue, "a")
			s.must(c.connection.Close())
			s.queueVanishes(queue)
		}
	})
}

func TestExclusiveQueueGoesWithALostConnection(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue := s.declarer.temporary(false, true)
		s.declarer.hangUp()
		s.queueVanishes(queue)
	})
}

func TestAutoDeleteQueueGoesWithItsLastConsumer(t *testing.T) {
	onClassic(t, func(s *scene) {
		for _, leave := range []func(*consumer){(*consumer).cancel, func(c *consumer) { s.must(c.Close()) }, (*consumer).hangUp} {
			queue := s.declarer.temporary(true, false)
			s.put(queue, "a")
			s.holds(queue, "a")
			first, second := s.connect().consume(queue), s.connect().consume(queue)
			leave(first)
			s.reachesCounts(queue, 0, 1)
			leave(second)
			s.queueVanishes(queue)
		}
	})
}
