package conformance

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestTxPublishes(t *testing.T) {
	onBoth(t, func(s *scene) {
		first, second, c := s.queue(nil), s.publisher.declare(unique(), nil), s.connect().transactional()
		c.start("", first, false, text("rolled back"))
		s.must(c.TxRollback())
		c.start("", first, false, text("a"))
		c.start("", second, false, text("b"))
		equal(s, "counts before the commit", c.transactional().counts(first), counts{})
		s.must(c.TxCommit())
		s.holds(first, "a")
		s.holds(second, "b")

		s.must(c.TxCommit())
		c.start("", first, false, text("abandoned"))
		s.must(c.Close())
		s.holds(first)
	})
}

func TestTxAcks(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue := s.queueWith("a", "b", "c")
		reader := s.connect().transactional().consume(queue)
		reader.take(3)
		s.must(reader.Ack(2, true))
		s.must(reader.TxRollback())
		s.must(reader.Ack(1, false))
		s.must(reader.TxCommit())
		s.must(reader.Ack(3, false))
		s.must(reader.Close())
		s.comesToHold(queue, "b*", "c*")
	})
}

func TestTxSettlesOnlyAtCommit(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue := s.queueWith("a", "b")
		reader := s.connect().transactional().prefetch(1).consume(queue)
		s.must(reader.expect("a")[0].Reject(true))
		equal(s, "counts before the commit", reader.counts(queue), counts{1, 1})
		s.must(reader.TxCommit())
		s.must(reader.expect("a*")[0].Ack(false))
		equal(s, "counts before the commit", reader.counts(queue), counts{1, 1})
		s.must(reader.TxCommit())
		reader.expect("b")
	})
}

func TestTxRoutesAtPublishAndReturnsAtCommit(t *testing.T) {
	onClassic(t, func(s *scene) {
		exchange, c := s.exchange("fanout", nil), s.connect().transactional()
		c.start(exchange, "", true, text("a"))
		c.sync()
		equal(s, "returns before the commit", len(c.returns), 0)
		queue := s.boundQueue(exchange, "")
		s.must(c.TxCommit())
		equal(s, "returns after the commit", len(c.returns), 1)
		s.holds(queue)
	})
}

func TestTxCommitIntoAFullQueue(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue := s.queue(amqp.Table{"x-max-length": int32(1), "x-overflow": "reject-publish"})
		c := s.connect().transactional()
		c.start("", queue, false, text("a"))
		c.start("", queue, false, text("b"))
		c.refused(c.TxCommit(), 406, "partial tx completion")
		s.holds(queue, "a")
	})
}

func TestTxMisuse(t *testing.T) {
	onClassic(t, func(s *scene) {
		s.refuses(func(c *channel) error { return c.TxCommit() }, 406, "channel is not transactional")
		s.refuses(func(c *channel) error { return c.TxRollback() }, 406, "channel is not transactional")
		s.refuses(func(c *channel) error { return c.confirming().Tx() }, 406, "cannot switch from confirm to tx mode")
		s.refuses(func(c *channel) error { return c.transactional().Confirm(false) }, 406, "cannot switch from tx to confirm mode")
		s.refuses(func(c *channel) error { return c.transactional().Ack(1, false) }, 406, "unknown delivery tag 1")
	})
}
