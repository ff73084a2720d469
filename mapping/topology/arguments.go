package topology

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/lepusmq/lepus/codec"
)

const (
	// MaxExpiry is the longest x-message-ttl and x-expires: ten years, in milliseconds.
	MaxExpiry = 315_360_000_000

	maxSegmentSize               = 3_000_000_000
	minFilterSize, maxFilterSize = 16, 255
)

const (
	argQueueType          = "x-queue-type"
	argDeadLetterExchange = "x-dead-letter-exchange"
	argDeadLetterKey      = "x-dead-letter-routing-key"
	argSegmentSize        = "x-stream-max-segment-size-bytes"
)

// typeRules is what sets a queue type apart.
type typeRules struct {
	// module and applyTo are RabbitMQ's names for the type in reply texts and in policies.
	module, applyTo string
	// arguments must be the same in a redeclaration, and are compared in this order.
	// Those that only other types have are refused.
	arguments, consumerArguments []string
	// foreignPolicyKeys keep a whole policy from applying to the type.
	foreignPolicyKeys []string
}

var mirroringKeys = []string{"ha-mode", "ha-params", "ha-sync-mode", "ha-promote-on-shutdown", "ha-promote-on-failure"}

var rulesOf = [...]typeRules{
	Classic: {
		module: "rabbit_classic_queue", applyTo: "classic_queues",
		arguments: []string{
			"x-expires", "x-message-ttl", argDeadLetterExchange, argDeadLetterKey, "x-max-length",
			"x-max-length-bytes", "x-max-priority", "x-overflow", "x-queue-mode", "x-queue-version",
			"x-single-active-consumer", argQueueType, "x-queue-master-locator", "x-queue-leader-locator",
		},
		consumerArguments: []string{"x-priority"},
		foreignPolicyKeys: []string{
			"max-age", "stream-max-segment-size-bytes", "initial-cluster-size", "delivery-limit",
			"dead-letter-strategy", "max-in-memory-length", "max-in-memory-bytes", "target-group-size",
		},
	},
	Quorum: {
		module: "rabbit_quorum_queue", applyTo: "quorum_queues",
		arguments: []string{
			argDeadLetterExchange, argDeadLetterKey, "x-dead-letter-strategy", "x-expires", "x-max-length",
			"x-max-length-bytes", "x-max-in-memory-length", "x-max-in-memory-bytes", "x-overflow",
			"x-single-active-consumer", argQueueType, "x-quorum-initial-group-size", "x-delivery-limit",
			"x-message-ttl", "x-queue-leader-locator",
		},
		consumerArguments: []string{"x-priority"},
		foreignPolicyKeys: append([]string{
			"queue-mode", "queue-master-locator", "max-age", "stream-max-segment-size-bytes", "initial-cluster-size",
		}, mirroringKeys...),
	},
	Stream: {
		module: "rabbit_stream_queue", applyTo: "streams",
		arguments: []string{
			"x-max-length-bytes", argQueueType, "x-max-age", argSegmentSize, "x-initial-cluster-size", "x-queue-leader-locator",
		},
		consumerArguments: []string{"x-stream-offset", "x-stream-filter", "x-stream-match-unfiltered"},
		foreignPolicyKeys: append([]string{
			"expires", "message-ttl", "dead-letter-exchange", "dead-letter-routing-key", "max-length",
			"max-in-memory-length", "max-in-memory-bytes", "overflow", "queue-mode", "delivery-limit",
			"queue-master-locator", "dead-letter-strategy", "target-group-size",
		}, mirroringKeys...),
	},
	Delay: {},
}

// ParseQueueType reads a value of x-queue-type.
func ParseQueueType(name string) (QueueType, bool) {
	for _, t := range []QueueType{Classic, Quorum, Stream} {
		if t.String() == name {
			return t, true
		}
	}
	return Classic, false
}

// argumentCheck returns RabbitMQ's reason for refusing a value, or nothing.
type argumentCheck func(value codec.Value, all codec.Table) string

type argumentRule struct {
	name  string
	check argumentCheck
}

var (
	overflowModes = []string{DropHead: "drop-head", RejectPublish: "reject-publish", RejectPublishDLX: "reject-publish-dlx"}
	strategies    = []string{"at-most-once", "at-least-once"}
	queueModes    = []string{"default", "lazy"}
	locators      = []string{"client-local", "balanced", "random", "least-leaders", "min-masters"}
)

// queueArgumentRules are in the order in which RabbitMQ finds faults.
var queueArgumentRules = []argumentRule{
	{"x-expires", integerIn(1, MaxExpiry, "{value_too_large,%d}")},
	{"x-message-ttl", integerIn(0, MaxExpiry, "{value_too_large,%d}")},
	{argDeadLetterKey, checkDeadLetterKey},
	{"x-dead-letter-strategy", oneOf(strategies, func(string) string { return "invalid_dlx_strategy" })},
	{"x-max-length", integerFrom(0)},
	{"x-max-length-bytes", integerFrom(0)},
	{"x-max-in-memory-length", integerFrom(0)},
	{"x-max-in-memory-bytes", integerFrom(0)},
	{"x-max-priority", integerIn(0, math.MaxUint8, "{max_value_exceeded,%d}")},
	{"x-overflow", oneOf(overflowModes, func(string) string { return "invalid_overflow" })},
	{"x-queue-mode", oneOf(queueModes, unsupported("mode"))},
	{"x-queue-version", checkQueueVersion},
	{"x-single-active-consumer", func(v codec.Value, _ codec.Table) string { return wrongKind(v, codec.KindBool) }},
	{"x-quorum-initial-group-size", integerFrom(1)},
	{"x-max-age", checkMaxAge},
	{argSegmentSize, integerFrom(0)},
	{"x-initial-cluster-size", integerFrom(1)},
	{"x-queue-leader-locator", oneOf(locators, func(string) string { return "invalid_queue_locator_arg" })},
}

var consumerArgumentRules = []argumentRule{
	{"x-priority", integerFrom(math.MinInt64)},
	{"x-stream-offset", checkStreamOffset},
}

// CheckConsumerArguments refuses the arguments of basic.consume that do not fit the queue.
func (q *Queue) CheckConsumerArguments(arguments codec.Table) *codec.Error {
	return checkArguments(q, arguments, consumerArgumentRules, func(r *typeRules) []string { return r.consumerArguments })
}

func checkArguments(q *Queue, arguments codec.Table, rules []argumentRule, known func(*typeRules) []string) *codec.Error {
	own := known(&rulesOf[q.Type])
	for _, rule := range rules {
		if value, found := arguments.Get(rule.name); found && slices.Contains(own, rule.name) {
			if reason := rule.check(value, arguments); reason != "" {
				return invalidArgument(q, rule.name, reason)
			}
		}
	}
	for _, field := range arguments {
		for other := range rulesOf {
			if slices.Contains(known(&rulesOf[other]), field.Name) && !slices.Contains(own, field.Name) {
				return invalid("invalid arg '%s' for %s of queue type %s", field.Name, q, rulesOf[q.Type].module)
			}
		}
	}
	return nil
}

func invalidArgument(q *Queue, name, reason string) *codec.Error {
	return invalid("invalid arg '%s' for %s: %s", name, q, reason)
}

func checkStreamSizes(arguments codec.Table) *codec.Error {
	if size, ok := integer(arguments, argSegmentSize); ok && size > maxSegmentSize {
		return invalid("Exceeded max value for %s", argSegmentSize)
	}
	if value, found := arguments.Get("x-stream-filter-size-bytes"); found {
		if size, _ := value.AsInt(); size < minFilterSize || size > maxFilterSize {
			return invalid("Invalid value for  x-stream-filter-size-bytes")
		}
	}
	return nil
}

func wrongKind(v codec.Value, want codec.Kind) string {
	if v.Kind() != want {
		return fmt.Sprintf("{unacceptable_type,%s}", v.Kind())
	}
	return ""
}

func integerFrom(low int64) argumentCheck { return integerIn(low, math.MaxInt64, "") }

func integerIn(low, high int64, tooHigh string) argumentCheck {
	return func(v codec.Value, _ codec.Table) string {
		switch n, ok := v.AsInt(); {
		case !ok:
			return stringTerm("expected integer, got " + v.Kind().String())
		case n > high:
			return fmt.Sprintf(tooHigh, n)
		case n >= low:
			return ""
		case n == 0:
			return "{value_zero,0}"
		default:
			return fmt.Sprintf("{value_negative,%d}", n)
		}
	}
}

func oneOf(allowed []string, reason func(string) string) argumentCheck {
	return func(v codec.Value, _ codec.Table) string {
		if s, ok := v.AsString(); ok && !slices.Contains(allowed, s) {
			return reason(s)
		}
		return wrongKind(v, codec.KindString)
	}
}

func unsupported(what string) func(string) string {
	return func(s string) string { return stringTerm("unsupported queue " + what + " " + quoted(s)) }
}

var checkQueueType = oneOf([]string{Classic.String(), Quorum.String(), Stream.String()}, unsupported("type"))

func checkQueueVersion(v codec.Value, all codec.Table) string {
	if n, ok := v.AsInt(); ok && (n == 0 || n > 2) {
		return unsupported("version")(term(v))
	}
	return integerFrom(0)(v, all)
}

func checkDeadLetterKey(v codec.Value, all codec.Table) string {
	key, ok := v.AsString()
	if _, hasExchange := all.Get(argDeadLetterExchange); ok && !hasExchange {
		return "routing_key_but_no_dlx_defined"
	}
	if len(key) > MaxNameSize {
		return "routing_key_too_long"
	}
	return wrongKind(v, codec.KindString)
}

func checkMaxAge(v codec.Value, _ codec.Table) string {
	if s, ok := v.AsString(); ok && !isAge(s) {
		return "invalid_max_age"
	}
	return wrongKind(v, codec.KindString)
}

func checkStreamOffset(v codec.Value, _ codec.Table) string {
	s, isText := content(v)
	named := s == "first" || s == "last" || s == "next"
	if v.Kind().IsInt() || v.Kind() == codec.KindTimestamp || isText && (named || isAge(s)) {
		return ""
	}
	return fmt.Sprintf("{invalid_stream_offset_arg,{%s,%s}}", v.Kind(), term(v))
}

const day = 86_400_000

var ageUnits = map[string]int64{"s": 1000, "m": 60_000, "h": 3_600_000, "D": day, "M": 30 * day, "Y": 365 * day}

// ParseAge reads an interval such as "7D", of x-max-age or x-stream-offset, as milliseconds.
func ParseAge(age string) (int64, bool) {
	unitName := strings.TrimLeft(age, "0123456789")
	unit, known := ageUnits[unitName]
	count, _ := strconv.ParseInt(strings.TrimSuffix(age, unitName), 10, 64) // Zero if absent, the bound if too large.
	if !known || count == 0 {
		return 0, false
	}
	return min(count, maxTime/unit) * unit, true
}

func isAge(s string) bool {
	_, ok := ParseAge(s)
	return ok
}

func integer(t codec.Table, name string) (int64, bool) {
	value, _ := t.Get(name)
	return value.AsInt()
}

func word(t codec.Table, name string) (string, bool) {
	value, _ := t.Get(name)
	return value.AsString()
}
