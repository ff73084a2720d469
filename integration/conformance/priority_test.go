package conformance

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func ranked(body string, priority uint8) amqp.Publishing {
	message := text(body)
	message.Priority = priority
	return message
}

func TestPriorityOrder(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue := s.queue(amqp.Table{"x-max-priority": int32(5)})
		s.send("", queue, text("none"), ranked("1a", 1), ranked("5", 5), ranked("9", 9), ranked("1b", 1), ranked("3", 3))
		s.hasCounts(queue, 6, 0)
		equal(s, "priority", s.holds(queue, "5", "9", "3", "1a", "1b", "none")[1].Priority, 9)
	})
}

func TestHighestMaxPriority(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue := s.queue(amqp.Table{"x-max-priority": int32(255)})
		s.send("", queue, ranked("127", 127), ranked("254", 254), ranked("128", 128), ranked("255", 255))
		s.connect().consume(queue).expect("255", "254", "128", "127")
	})
}

func TestPlainQueueIgnoresPriority(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue := s.queue(nil)
		s.send("", queue, ranked("low", 1), ranked("high", 9))
		s.holds(queue, "low", "high")
	})
}

func TestRequeueKeepsPriority(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue := s.queue(amqp.Table{"x-max-priority": int32(5)})
		s.send("", queue, ranked("a", 1), ranked("b", 1))
		reader := s.connect().prefetch(1).consume(queue)
		held := reader.expect("a")[0]
		s.send("", queue, ranked("urgent", 4))
		s.must(held.Reject(true))
		for _, label := range []string{"urgent", "a*", "b"} {
			s.must(reader.expect(label)[0].Ack(false))
		}
	})
}

func TestPurgeEmptiesEveryPriority(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue := s.queue(amqp.Table{"x-max-priority": int32(3)})
		s.send("", queue, ranked("a", 1), ranked("b", 2), ranked("c", 3))
		purged, err := s.declarer.QueuePurge(queue, false)
		s.must(err)
		equal(s, "purged", purged, 3)
		s.holds(queue)
	})
}

func TestQuorumQueueServesTwoHighForEachNormal(t *testing.T) {
	onQuorum(t, func(s *scene) {
		queue := s.queue(nil)
		s.send("", queue, ranked("n1", 0), ranked("n2", 4), ranked("n3", 1),
			ranked("h1", 5), ranked("h2", 9), ranked("h3", 200), ranked("h4", 5), ranked("h5", 5))
		s.holds(queue, "h1", "h2", "n1", "h3", "h4", "n2", "h5", "n3")
	})
}

func TestWaitingConsumerGetsMessagesAsTheyWerePublished(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue, c := s.queue(amqp.Table{"x-max-priority": int32(5)}), s.connect().transactional()
		reader := s.connect().consume(queue)
		c.start("", queue, false, ranked("low", 1))
		c.start("", queue, false, ranked("high", 5))
		s.must(c.TxCommit())
		reader.expect("low", "high")
	})
}
