package route

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"strconv"

	"github.com/cespare/xxhash/v2"
)

// MaxWeight is the highest binding key of a consistent-hash exchange.
const MaxWeight = 1_000_000

// The reasons why a binding key is no weight.
var (
	ErrWeightSyntax = errors.New("not an integer")
	ErrWeightLow    = errors.New("less than 1")
	ErrWeightHigh   = errors.New("more than the highest weight")
)

// Weight reads the binding key of a consistent-hash exchange.
func Weight(key string) (uint32, error) {
	weight, err := strconv.ParseInt(key, 10, 64)
	switch {
	case errors.Is(err, strconv.ErrSyntax):
		return 0, ErrWeightSyntax
	case weight < 1:
		return 0, ErrWeightLow
	case weight > MaxWeight:
		return 0, ErrWeightHigh
	}
	return uint32(weight), nil
}

// pickByWeight gives each target as many buckets as its first binding weighs.
// Later targets have later buckets, so a new one only takes messages from the others.
func (m *Matcher) pickByWeight(ix *Index, x *Exchange, message *Message) {
	m.shares = m.shares[:0]
	clear(m.hasShare)
	var buckets int64
	ix.visit(root(x), func(l leaf) {
		if insert(&m.hasShare, l.target) {
			m.shares = append(m.shares, l)
			buckets += int64(l.weight)
		}
	})
	bucket := jump(m.hash(x, message), buckets)
	for _, share := range m.shares {
		if bucket -= int64(share.weight); bucket < 0 {
			m.targets = append(m.targets, share.target)
			return
		}
	}
}

func (m *Matcher) pickEvenly(ix *Index, x *Exchange, message *Message) {
	m.collect(ix, root(x))
	if len(m.targets) == 0 {
		return
	}
	var choice uint64
	if x.Kind == Random {
		choice = rand.Uint64()
	} else {
		choice = m.hash(x, message)
	}
	m.targets = append(m.targets[:0], m.targets[choice%uint64(len(m.targets))])
}

// hash must give the same on every replica and in every release, or a key's messages lose their order.
func (m *Matcher) hash(x *Exchange, message *Message) uint64 {
	m.text = m.text[:0]
	switch x.HashOn {
	case HashRoutingKey:
		m.text = append(m.text, message.RoutingKey...)
		for _, key := range message.ExtraKeys {
			m.text = appendName(m.text, key)
		}
	case HashHeader:
		if value, found := message.Headers.Lookup(x.Header); found {
			m.text = appendValue(m.text, value, messageTimestampScale)
		}
	case HashMessageID:
		m.text = append(m.text, message.MessageID...)
	case HashCorrelationID:
		m.text = append(m.text, message.CorrelationID...)
	case HashTimestamp:
		m.text = binary.BigEndian.AppendUint64(m.text, message.Timestamp)
	}
	return xxhash.Sum64(m.text)
}

// jump is the jump consistent hash of Lamping and Veach. With no buckets it returns zero.
func jump(key uint64, buckets int64) int64 {
	var bucket int64
	for next := 0.0; next < float64(buckets); {
		bucket = int64(next)
		key = key*2862933555777941757 + 1
		next = float64(bucket+1) * (float64(1<<31) / float64(key>>33+1))
	}
	return bucket
}
