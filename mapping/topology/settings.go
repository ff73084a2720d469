package topology

import (
	"slices"

	"github.com/lepusmq/lepus/codec"
)

// settingsOf merges a queue's arguments with its policies, by RabbitMQ's rules for its type.
func settingsOf(q *Queue) Settings {
	s := Settings{
		MessageTTL: Unlimited, Expires: Unlimited, MaxLength: Unlimited, MaxLengthBytes: Unlimited,
		DeliveryLimit: Unlimited, MaxAge: Unlimited,
		ConsumerTimeout: min(q.lowest("x-consumer-timeout"), maxTime),
	}
	if q.Type == Stream {
		if value, ok := q.policyFirst("x-max-length-bytes").AsInt(); ok {
			s.MaxLengthBytes = value
		}
		if age, ok := ParseAge(text(q.policyFirst("x-max-age"))); ok {
			s.MaxAge = age
		}
		return s
	}
	s.MessageTTL, s.Expires = min(q.lowest("x-message-ttl"), maxTime), min(q.lowest("x-expires"), maxTime)
	s.MaxLength, s.MaxLengthBytes = q.lowest("x-max-length"), q.lowest("x-max-length-bytes")
	s.DeadLetterExchange, s.HasDeadLetterExchange = q.argumentFirst(argDeadLetterExchange).AsString()
	if s.HasDeadLetterExchange {
		s.DeadLetterKey, s.HasDeadLetterKey = q.argumentFirst(argDeadLetterKey).AsString()
	}
	s.SingleActiveConsumer, _ = q.argumentFirst("x-single-active-consumer").AsBool()
	if q.Type == Classic {
		priority, _ := integer(q.Arguments, "x-max-priority")
		s.MaxPriority, s.Overflow = uint8(priority), overflowOf(q.argumentFirst("x-overflow"))
		return s
	}
	s.DeliveryLimit = q.lowest("x-delivery-limit")
	// A quorum queue takes reject-publish-dlx for drop-head.
	if overflowOf(q.policyFirst("x-overflow")) == RejectPublish {
		strategy, _ := q.argumentFirst("x-dead-letter-strategy").AsString()
		s.Overflow, s.DeadLetterAtLeastOnce = RejectPublish, s.HasDeadLetterExchange && strategy == "at-least-once"
	}
	return s
}

func overflowOf(mode codec.Value) Overflow {
	name, _ := mode.AsString()
	return Overflow(max(slices.Index(overflowModes, name), 0))
}

// both returns an argument and the policy key of the same name. One that is absent is void.
func (q *Queue) both(name string) (argument, policy codec.Value) {
	argument, _ = q.Arguments.Get(name)
	policy, _ = q.Definition.Get(name[len("x-"):])
	return argument, policy
}

func (q *Queue) argumentFirst(name string) codec.Value { return firstSet(q.both(name)) }

func (q *Queue) policyFirst(name string) codec.Value {
	argument, policy := q.both(name)
	return firstSet(policy, argument)
}

func (q *Queue) lowest(name string) int64 {
	if n, ok := stricter(q.both(name)).AsInt(); ok && n >= 0 {
		return n
	}
	return Unlimited
}

// maxTime, a hundred years, keeps every time within a time.Duration. A longer one is cut to it.
const maxTime = 10 * MaxExpiry

func firstSet(a, b codec.Value) codec.Value {
	if a.Kind() == codec.KindVoid {
		return b
	}
	return a
}

// stricter picks the lower of two limits. One that is negative or no integer sets no limit.
func stricter(a, b codec.Value) codec.Value {
	x, hasX := a.AsInt()
	y, hasY := b.AsInt()
	if !hasX || hasY && (x < 0 || y >= 0 && y < x) {
		return b
	}
	return a
}
