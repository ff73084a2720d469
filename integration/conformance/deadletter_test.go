package conformance

import (
	"maps"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// deadLettering declares a queue that dead-letters, through the default exchange, to another on a different replica.
func (s *scene) deadLettering(args amqp.Table) (queue, dead string) {
	s.Helper()
	dead = s.publisher.declare(unique(), amqp.Table{"x-queue-type": classic})
	return s.queue(towards(dead, args)), dead
}

// deadQueue is always classic, as RabbitMQ carries a message's delivery count from one quorum queue into the next.
func (s *scene) deadQueue(exchange, key string) string {
	s.Helper()
	queue := s.publisher.declare(unique(), amqp.Table{"x-queue-type": classic})
	s.bind(queue, exchange, key, nil)
	return queue
}

func towards(queue string, args amqp.Table) amqp.Table {
	all := amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}
	maps.Copy(all, args)
	return all
}

// death is an entry of x-death, without its time.
func death(queue, reason string, count int64, exchange string, keys ...any) amqp.Table {
	return amqp.Table{"queue": queue, "reason": reason, "count": count, "exchange": exchange, "routing-keys": keys}
}

// history gives the headers of a message that died so, the latest death first.
func history(deaths ...amqp.Table) amqp.Table {
	entries, headers := []any{}, amqp.Table{}
	for _, entry := range deaths {
		entries = append(entries, entry)
	}
	headers["x-death"] = entries
	for _, field := range []string{"queue", "reason", "exchange"} {
		headers["x-first-death-"+field] = deaths[len(deaths)-1][field]
		headers["x-last-death-"+field] = deaths[0][field]
	}
	return headers
}

// timeless checks the time of each death, and returns the headers without them.
func (s *scene) timeless(delivery amqp.Delivery) amqp.Table {
	s.Helper()
	entries, _ := delivery.Headers["x-death"].([]any)
	for _, entry := range entries {
		fields, _ := entry.(amqp.Table)
		if at, _ := fields["time"].(time.Time); time.Since(at).Abs() > sceneLimit {
			s.Fatalf("the time of death is %#v", fields["time"])
		}
		delete(fields, "time")
	}
	return delivery.Headers
}

func TestRejectedMessageIsDeadLettered(t *testing.T) {
	onBoth(t, func(s *scene) {
		source, graveyard := s.exchange("direct", nil), s.exchange("direct", nil)
		queue, dead := s.queue(amqp.Table{"x-dead-letter-exchange": graveyard}), s.deadQueue(graveyard, "k")
		s.bind(queue, source, "k", nil)
		s.send(source, "k", amqp.Publishing{Headers: amqp.Table{"mine": "kept"}, MessageId: "m", Body: []byte("a")})
		s.must(s.connect().consume(queue).next().Reject(false))

		got := s.connect().consume(dead).expect("a")[0]
		equal(s, "origin and id", []string{got.Exchange, got.RoutingKey, got.MessageId}, []string{graveyard, "k", "m"})
		want := history(death(queue, "rejected", 1, source, "k"))
		want["mine"] = "kept"
		equal(s, "headers", s.timeless(got), want)
	})
}

func TestDeadLettersKeepTheirOrder(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue, dead := s.deadLettering(nil)
		s.put(queue, numbered(20)...)
		s.must(s.connect().consume(queue).take(20)[19].Nack(true, false))
		got := s.comesToHold(dead, numbered(20)...)[0]
		equal(s, "origin", []string{got.Exchange, got.RoutingKey}, []string{"", dead})
	})
}

func TestExpirationMovesIntoTheDeathRecord(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue, dead := s.deadLettering(nil)
		s.send("", queue, expiring("a", time.Millisecond))
		got := s.comesToHold(dead, "a")[0]
		entry := death(queue, "expired", 1, "", queue)
		entry["original-expiration"] = "1"
		equal(s, "headers", s.timeless(got), history(entry))
		equal(s, "expiration", got.Expiration, "")
	})
}

func TestRetryLoopCountsDeaths(t *testing.T) {
	onBoth(t, func(s *scene) {
		work := unique()
		wait := s.publisher.declare(unique(), towards(work, amqp.Table{"x-message-ttl": int32(5)}))
		reader := s.connect().consume(s.declarer.declare(work, towards(wait, nil)))
		s.put(work, "a")
		got := reader.next()
		for round := int64(1); round <= 3; round++ {
			s.must(got.Reject(false))
			got = reader.next()
			delete(got.Headers, "x-delivery-count") // see deadQueue
			equal(s, "headers", s.timeless(got), history(death(wait, "expired", round, "", wait), death(work, "rejected", round, "", work)))
		}
	})
}

func TestCycleWithoutRejectionIsCut(t *testing.T) {
	onBoth(t, func(s *scene) {
		exchange := s.exchange("fanout", nil)
		queue := s.queue(amqp.Table{"x-dead-letter-exchange": exchange, "x-message-ttl": int32(1)})
		s.bind(queue, exchange, "", nil)
		witness := s.connect().consume(s.boundQueue(exchange, ""))
		for _, body := range numbered(4) {
			s.put(queue, body)
			witness.expect(body)
		}
		s.holds(queue)
	})
}

func TestDeadLetteringFollowsCCAndBCC(t *testing.T) {
	onBoth(t, func(s *scene) {
		graveyard := s.exchange("direct", nil)
		queue := s.queue(amqp.Table{"x-dead-letter-exchange": graveyard})
		dead := []string{s.deadQueue(graveyard, queue), s.deadQueue(graveyard, "cc"), s.deadQueue(graveyard, "bcc")}
		s.send("", queue, withHeaders("a", amqp.Table{"CC": []any{"cc"}, "BCC": []any{"bcc"}}))
		c := s.connect()
		s.must(c.consume(queue).next().Reject(false))
		want := history(death(queue, "rejected", 1, "", queue, "cc"))
		want["CC"] = []any{"cc"}
		for _, name := range dead {
			equal(s, "headers", s.timeless(c.consume(name).next()), want)
		}
	})
}

func TestDeadLetterKeyOverridesCC(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue, dead := s.deadLettering(nil)
		cc := s.queue(nil)
		s.send("", queue, withHeaders("a", amqp.Table{"CC": []any{cc}}))
		s.must(s.connect().consume(queue).next().Reject(false))
		want := history(death(queue, "rejected", 1, "", queue, cc))
		want["CC"] = []any{cc}
		equal(s, "headers", s.timeless(s.comesToHold(dead, "a")[0]), want)
		s.holds(cc, "a")
	})
}

func TestDeadLetterExchangeMayComeLater(t *testing.T) {
	onBoth(t, func(s *scene) {
		graveyard := unique()
		queue := s.queue(amqp.Table{"x-dead-letter-exchange": graveyard})
		s.put(queue, "a")
		s.must(declaringExchange(graveyard, "fanout", true, false, true, nil)(s.declarer))
		dead := s.deadQueue(graveyard, "")
		s.must(s.connect().get(queue, "a")[0].Reject(false))
		s.comesToHold(dead, "a")
	})
}

func TestMissingDeadLetterExchangeDropsTheMessage(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue := s.queue(amqp.Table{"x-dead-letter-exchange": unique()})
		s.put(queue, "a", "b")
		reader := s.connect().prefetch(1).consume(queue)
		s.must(reader.next().Reject(false))
		reader.expect("b")
		s.must(reader.Close())
		s.comesToHold(queue, "b*")
	})
}

func TestPurgeAndDeleteDoNotDeadLetter(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue, dead := s.deadLettering(nil)
		s.put(queue, "purged")
		s.must(purging(queue)(s.declarer))
		s.put(queue, "deleted")
		s.declarer.deleteQueue(queue)
		s.put(dead, "marker")
		s.holds(dead, "marker")
	})
}

// This is the delay ladder of Celery and NServiceBus, with three rungs.
func TestDelayLadder(t *testing.T) {
	onQuorum(t, func(s *scene) {
		next := s.exchange("topic", nil)
		reader := s.connect().consume(s.boundQueue(next, "#.task"))
		for level, stars := range []string{"*.*.", "*.", ""} {
			exchange := s.exchange("topic", nil)
			s.bind(s.queue(amqp.Table{
				"x-message-ttl": int64(50 << level), "x-dead-letter-exchange": next,
				"x-overflow": "reject-publish", "x-dead-letter-strategy": "at-least-once",
			}), exchange, stars+"1.#", nil)
			s.link(exchange, next, stars+"0.#")
			next = exchange
		}
		start := time.Now()
		s.publish(next, "1.0.1.task", "a")
		got := reader.expect("a")[0]
		s.notBefore(start, 249*time.Millisecond)
		equal(s, "routing key", got.RoutingKey, "1.0.1.task")
		deaths, _ := got.Headers["x-death"].([]any)
		equal(s, "deaths", len(deaths), 2)
	})
}
