package conformance

import (
	"fmt"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// A test may wait for a short time to run out, and may rely on a long one not doing so.
const (
	short = 200 * time.Millisecond
	long  = time.Hour
)

func expiring(body string, after time.Duration) amqp.Publishing {
	message := text(body)
	message.Expiration = fmt.Sprint(after.Milliseconds())
	return message
}

func TestQueueTTLRunsOnAnIdleQueue(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue, dead := s.deadLettering(amqp.Table{"x-message-ttl": short.Milliseconds()})
		reader, start := s.connect().consume(dead), time.Now()
		s.put(queue, "a", "b")
		reader.expect("a", "b")
		s.notBefore(start, short)
		s.holds(queue)
	})
}

func TestExpiredMessagesAreDroppedWithoutDeadLettering(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue := s.queue(nil)
		s.send("", queue, expiring("a", short), expiring("b", long), text("c"))
		s.comesToHold(queue, "b", "c")
	})
}

func TestTheShorterTTLWins(t *testing.T) {
	onBoth(t, func(s *scene) {
		for _, ttl := range [][2]time.Duration{{short, long}, {long, short}} {
			queue := s.queue(amqp.Table{"x-message-ttl": ttl[0].Milliseconds()})
			s.send("", queue, expiring("a", ttl[1]))
			s.comesToHold(queue)
		}
	})
}

func TestMessageExpiresOnlyAtTheHead(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue, dead := s.deadLettering(nil)
		s.send("", queue, text("head"), expiring("behind", time.Millisecond), text("tail"))
		time.Sleep(short)
		s.hasCounts(queue, 3, 0)
		s.connect().consume(queue).expect("head", "tail")
		s.comesToHold(dead, "behind")
	})
}

func TestTTLBeyond32Bits(t *testing.T) {
	const wrapsToOne = (1<<32 + 1) * time.Millisecond
	onBoth(t, func(s *scene) {
		queue := s.queue(amqp.Table{"x-message-ttl": wrapsToOne.Milliseconds(), "x-expires": int64(134217728000)})
		s.send("", queue, text("a"), expiring("b", wrapsToOne))
		time.Sleep(short)
		s.holds(queue, "a", "b")
	})
}

func TestZeroTTLNeedsAReadyConsumer(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue, dead := s.deadLettering(amqp.Table{"x-message-ttl": int32(0)})
		s.put(queue, "nobody there")
		s.comesToHold(dead, "nobody there")
		reader := s.connect().prefetch(1).consume(queue)
		s.put(queue, "taken", "no room")
		reader.expect("taken")
		s.comesToHold(dead, "no room")
	})
}

func TestUnackedMessageExpiresOnlyOnceRequeued(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue, dead := s.deadLettering(nil)
		reader := s.connect().consume(queue)
		s.send("", queue, expiring("a", 0))
		reader.expect("a")
		time.Sleep(short)
		s.holds(dead)
		s.must(reader.Close())
		s.comesToHold(dead, "a")
	})
}

func TestInvalidExpiration(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue := s.queue(nil)
		for expiration, reason := range map[string]string{
			"soon": "no_integer", "-1": "{value_negative,-1}", "1.5": `{leftover_string,".5"}`,
			"315360000001": "{value_too_large,315360000001}",
		} {
			s.refuses(publishing("", queue, amqp.Publishing{Expiration: expiration}), 406, "invalid expiration '"+expiration+"': "+reason)
		}
		s.holds(queue)
	})
}

// lease is long enough for a busy machine to use a queue before it runs out.
const lease = 4 * time.Second

// awaitExpiry watches an auto-delete exchange that goes with the queue, as asking for the queue could put its end off.
func (s *scene) awaitExpiry(queue string) {
	s.Helper()
	witness := unique()
	s.must(declaringExchange(witness, "fanout", true, true, false, nil)(s.declarer))
	s.bind(queue, witness, "", nil)
	eventually(s, "the queue's binding exists", func() bool { return s.exchangeExists(witness) }, false)
	s.queueVanishes(queue)
}

func TestUnusedQueueExpires(t *testing.T) {
	onBoth(t, func(s *scene) {
		start := time.Now()
		queue := s.queue(amqp.Table{"x-expires": lease.Milliseconds()})
		s.put(queue, "a")
		s.awaitExpiry(queue)
		s.notBefore(start, lease)
	})
}

func TestRedeclareRenewsTheLease(t *testing.T) {
	onBoth(t, func(s *scene) {
		args := amqp.Table{"x-expires": lease.Milliseconds()}
		queue := s.queue(args)
		time.Sleep(lease / 8)
		renewed := time.Now()
		s.publisher.declare(queue, args)
		s.awaitExpiry(queue)
		s.notBefore(renewed, lease)
	})
}

func TestConsumerHoldsOffQueueExpiry(t *testing.T) {
	onBoth(t, func(s *scene) {
		c := s.connect()
		queue := s.queue(amqp.Table{"x-expires": lease.Milliseconds()})
		reader := c.subscribe(queue, subscription{noAck: true})
		time.Sleep(lease + short)
		s.put(queue, "a")
		reader.expect("a")
		reader.cancel()
		s.awaitExpiry(queue)
	})
}

func TestGetDoesNotCountAnExpiredSuccessor(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue := s.queue(nil)
		s.send("", queue, text("a"), expiring("b", 0), text("c"))
		equal(s, "messages left", s.connect().get(queue, "a")[0].MessageCount, 1)
	})
}
