package conformance

import (
	"fmt"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestInvalidQueueArguments(t *testing.T) {
	cases := []struct {
		name   string
		value  any
		reason string
	}{
		{"x-message-ttl", int32(-1), "{value_negative,-1}"},
		{"x-message-ttl", "1000", `"expected integer, got longstr"`},
		{"x-message-ttl", 1.5, `"expected integer, got double"`},
		{"x-message-ttl", int64(315360000001), "{value_too_large,315360000001}"},
		{"x-expires", int32(0), "{value_zero,0}"},
		{"x-expires", int32(-5), "{value_negative,-5}"},
		{"x-max-length", int32(-1), "{value_negative,-1}"},
		{"x-max-length-bytes", true, `"expected integer, got bool"`},
		{"x-max-priority", int32(256), "{max_value_exceeded,256}"},
		{"x-overflow", "spill", "invalid_overflow"},
		{"x-overflow", int32(1), "{unacceptable_type,signedint}"},
		{"x-dead-letter-routing-key", "k", "routing_key_but_no_dlx_defined"},
		{"x-dead-letter-strategy", "twice", "invalid_dlx_strategy"},
		{"x-single-active-consumer", "true", "{unacceptable_type,longstr}"},
		{"x-quorum-initial-group-size", int32(0), "{value_zero,0}"},
		{"x-queue-mode", "idle", `"unsupported queue mode 'idle'"`},
		{"x-queue-version", int32(3), `"unsupported queue version '3'"`},
		{"x-queue-leader-locator", "nearest", "invalid_queue_locator_arg"},
		{"x-max-age", "1week", "invalid_max_age"},
	}
	onlyFor := map[string]string{
		"x-max-priority": classic, "x-queue-mode": classic, "x-queue-version": classic,
		"x-dead-letter-strategy": quorum, "x-quorum-initial-group-size": quorum, "x-max-age": stream,
	}
	onBoth(t, func(s *scene) {
		name := unique()
		for _, bad := range cases {
			args := s.typed(amqp.Table{bad.name: bad.value})
			if queueType, special := onlyFor[bad.name]; special {
				args["x-queue-type"] = queueType
			}
			c := s.declarer.sibling()
			c.refused(c.tryDeclare(name, args), 406, fmt.Sprintf("invalid arg '%s' for %s: %s", bad.name, s.theQueue(name), bad.reason))
		}
		s.refuses(declaringQueue(name, true, false, false, s.typed(amqp.Table{"x-dead-letter-exchange": int32(1)})),
			406, "invalid type 'signedint' for arg 'x-dead-letter-exchange' in "+s.theQueue(name))
		equal(s, "it exists", s.queueExists(name), false)
	})
}

func TestUnknownQueueType(t *testing.T) {
	onClassic(t, func(s *scene) {
		name := unique()
		s.refuses(declaringQueue(name, true, false, false, amqp.Table{"x-queue-type": "heap"}),
			406, "invalid arg 'x-queue-type' for "+s.theQueue(name)+`: "unsupported queue type 'heap'"`)
		equal(s, "it exists", s.queueExists(name), false)
	})
}

func TestArgumentsOfAnotherQueueType(t *testing.T) {
	foreign := map[string]amqp.Table{
		classic: {"x-delivery-limit": int32(3), "x-max-age": "1h", "x-dead-letter-strategy": "at-least-once"},
		quorum:  {"x-max-priority": int32(3), "x-max-age": "1h"},
		stream:  {"x-message-ttl": int32(3), "x-max-length": int32(3), "x-dead-letter-exchange": "x"},
	}
	test := func(s *scene) {
		queue := unique()
		for name, value := range foreign[s.queueType] {
			s.refuses(declaringQueue(queue, true, false, false, s.typed(amqp.Table{name: value})),
				406, fmt.Sprintf("invalid arg '%s' for %s of queue type rabbit_%s_queue", name, s.theQueue(queue), s.queueType))
		}
		equal(s, "it exists", s.queueExists(queue), false)
	}
	t.Run("queues", func(t *testing.T) { onBoth(t, test) })
	t.Run("streams", func(t *testing.T) { onStream(t, test) })
}

func TestInvalidConsumerPriority(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue := s.queue(nil)
		s.refuses(func(c *channel) error {
			return c.tryConsume(queue, subscription{args: amqp.Table{"x-priority": "high"}})
		},
			406, "invalid arg 'x-priority' for "+s.theQueue(queue)+`: "expected integer, got longstr"`)
		s.hasCounts(queue, 0, 0)
	})
}

func TestTuningArgumentsAreAccepted(t *testing.T) {
	tuning := map[string]amqp.Table{
		classic: {"x-queue-mode": "lazy", "x-queue-version": int32(2), "x-queue-master-locator": "client-local", "x-ha-policy": "all"},
		quorum: {
			"x-quorum-initial-group-size": int32(3), "x-queue-leader-locator": "balanced",
			"x-max-in-memory-length": int32(1), "x-max-in-memory-bytes": int32(1),
		},
	}
	onBoth(t, func(s *scene) {
		queue := s.queue(tuning[s.queueType])
		s.put(queue, "a", "b")
		s.connect().subscribe(queue, subscription{args: amqp.Table{"x-cancel-on-ha-failover": true}}).expect("a", "b")
	})
}
