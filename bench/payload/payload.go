// Package payload makes incompressible message bodies that prove their own
// identity and content at the cost of one memory comparison.
//
// A body is a Stamp followed by filler: a piece of fixed random data whose
// place depends on the whole stamp.
package payload

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
)

const (
	// StampSize is the length of an encoded Stamp.
	StampSize = 16
	// MinSize leaves enough filler to expose a damaged stamp.
	MinSize = StampSize + 8
	// MaxSize is the largest body.
	MaxSize = 128 << 20
	// period is how much filler passes before it repeats: more than a
	// compressor's usual window. It is prime, so that every bit of a stamp counts.
	period = 4194301
)

// ErrDamaged means that a body is not one that the Source made.
var ErrDamaged = errors.New("a message's content is not what was published")

// Stamp identifies a message.
type Stamp struct {
	Stream, Sequence uint32
	// Time is for the sender's own use.
	Time uint64
}

// Source makes and checks the bodies of one size. It is safe for concurrent use.
type Source struct {
	random []byte
	filler uint64
}

// NewSource returns a Source whose bodies no other Source accepts.
func NewSource(size int) (*Source, error) {
	if size < MinSize || size > MaxSize {
		return nil, fmt.Errorf("a body must have %d to %d bytes, not %d", MinSize, MaxSize, size)
	}
	var seed [32]byte
	binary.BigEndian.PutUint64(seed[:], rand.Uint64())
	s := &Source{random: make([]byte, period+size), filler: uint64(size - StampSize)}
	_, err := rand.NewChaCha8(seed).Read(s.random)
	return s, err
}

// Parts encodes the stamp into head and returns the rest of the body, which is read-only.
func (s *Source) Parts(stamp Stamp, head *[StampSize]byte) (filler []byte) {
	binary.BigEndian.PutUint32(head[0:], stamp.Stream)
	binary.BigEndian.PutUint32(head[4:], stamp.Sequence)
	binary.BigEndian.PutUint64(head[8:], stamp.Time)
	return s.fillerOf(stamp)
}

// Body returns a whole body in new memory.
func (s *Source) Body(stamp Stamp) []byte {
	var head [StampSize]byte
	filler := s.Parts(stamp, &head)
	return append(head[:], filler...)
}

// Verify checks every byte of a body and returns its stamp.
func (s *Source) Verify(body []byte) (Stamp, error) {
	if len(body) < StampSize {
		return Stamp{}, ErrDamaged
	}
	stamp := Stamp{binary.BigEndian.Uint32(body), binary.BigEndian.Uint32(body[4:]), binary.BigEndian.Uint64(body[8:])}
	if !bytes.Equal(body[StampSize:], s.fillerOf(stamp)) {
		return Stamp{}, ErrDamaged
	}
	return stamp, nil
}

func (s *Source) fillerOf(stamp Stamp) []byte {
	const streamSpacing = 2654435761
	start := (uint64(stamp.Sequence)*s.filler + uint64(stamp.Stream)*streamSpacing + stamp.Time%period) % period
	return s.random[start : start+s.filler]
}
