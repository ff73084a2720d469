// Package route matches messages against the bindings of one exchange.
//
// The bindings of all exchanges lie in one copy-on-write trie. Each kind of
// exchange has its own way to spell a binding as a path, and to walk the trie.
package route

import (
	"maps"
	"math"
	"slices"
	"strconv"

	"github.com/lepusmq/lepus/codec"
)

// Kind is how an exchange matches.
type Kind uint8

// The kinds of exchange.
const (
	Direct Kind = iota
	Fanout
	Topic
	Headers
	ConsistentHash
	ModulusHash
	Random
)

var kinds = map[string]Kind{
	"direct": Direct, "fanout": Fanout, "topic": Topic, "headers": Headers,
	"x-consistent-hash": ConsistentHash, "x-modulus-hash": ModulusHash, "x-random": Random,
}

// Types lists, in order, the exchange types that have a kind.
func Types() []string { return slices.Sorted(maps.Keys(kinds)) }

// KindOf finds the kind for an exchange type.
func KindOf(exchangeType string) (Kind, bool) {
	kind, known := kinds[exchangeType]
	return kind, known
}

// HashSource is the part of a message that a hashing exchange reads.
type HashSource uint8

// The parts that can be hashed.
const (
	HashRoutingKey HashSource = iota
	HashHeader
	HashMessageID
	HashCorrelationID
	HashTimestamp
)

// Exchange is what matching must know of an exchange.
type Exchange struct {
	// ID is unique in the index, and below 1<<63.
	ID     uint64
	Kind   Kind
	HashOn HashSource
	// Header is the name of the header for HashHeader.
	Header string
}

// ByKeyAlone reports whether messages with the same routing keys always match the same bindings.
func (x *Exchange) ByKeyAlone() bool {
	return x.Kind != Headers && x.Kind != Random && x.HashOn == HashRoutingKey
}

// Target is where a binding leads.
type Target struct {
	ID       uint64
	Exchange bool
}

// Binding is what matching must know of a binding.
type Binding struct {
	// Serial is unique in the index, and higher for a later binding.
	Serial    uint64
	Key       string
	Arguments codec.Table
	Target    Target
}

// Message is what routing reads of a message. Nothing of it is kept.
type Message struct {
	RoutingKey []byte
	// ExtraKeys are the keys in the CC and BCC headers.
	ExtraKeys                [][]byte
	Headers                  codec.RawTable
	MessageID, CorrelationID []byte
	Timestamp                uint64
}

// MaxDelay is the longest delay in milliseconds, ten years. A longer one is cut to it.
const MaxDelay = 315_360_000_000

// Delay reads the x-delay header as milliseconds, and reports whether it asks for a delay.
// Like RabbitMQ's plugin, it takes integers, floats and digits in a string.
func Delay(headers codec.RawTable) (int64, bool) {
	value, found := headers.Lookup("x-delay")
	if !found {
		return 0, false
	}
	delay, _ := value.AsInt()
	if text, ok := value.AsString(); ok {
		delay, _ = strconv.ParseInt(Borrow(text), 10, 64) // Zero if malformed, the bound if too large.
	} else if f, ok := asFloat(value); ok && f > 0 {
		delay = int64(math.Min(f, MaxDelay))
	}
	return min(max(delay, 0), MaxDelay), delay > 0
}

func asFloat(value codec.RawValue) (float64, bool) {
	if kind := value.Kind(); kind != codec.KindFloat32 && kind != codec.KindFloat64 {
		return 0, false
	}
	return value.Value().AsFloat()
}
