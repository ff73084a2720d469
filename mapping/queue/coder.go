package queue

import (
	"encoding/binary"
	"errors"
)

var errMalformed = errors.New("malformed queue data")

// coder writes or reads, so that one function describes each layout.
type coder struct {
	buf     []byte
	reading bool
	failed  bool
}

func (c *coder) fail() {
	c.failed, c.buf = true, nil
}

// finish reports whether exactly the whole input was read.
func (c *coder) finish() error {
	if c.failed || len(c.buf) > 0 {
		return errMalformed
	}
	return nil
}

type integer interface {
	~uint8 | ~uint32 | ~uint64 | ~int64 | ~int
}

func number[T integer](c *coder, v *T) {
	if !c.reading {
		c.buf = binary.AppendUvarint(c.buf, uint64(*v))
		return
	}
	value, n := binary.Uvarint(c.buf)
	if n <= 0 || uint64(T(value)) != value {
		c.fail()
		return
	}
	*v, c.buf = T(value), c.buf[n:]
}

// delta codes v as its distance from *previous, which then becomes v.
func delta[T ~uint64 | ~int64](c *coder, previous, v *T) {
	distance := *v - *previous
	number(c, &distance)
	if c.reading {
		*v = *previous + distance
	}
	*previous = *v
}

func (c *coder) flags(flags ...*bool) {
	var bits uint64
	for i, flag := range flags {
		if *flag {
			bits |= 1 << i
		}
	}
	number(c, &bits)
	if c.reading {
		for i, flag := range flags {
			*flag = bits&(1<<i) != 0
		}
	}
}

// length codes a count of items that each take a byte or more.
func (c *coder) length(n int) int {
	number(c, &n)
	if c.reading && (n < 0 || n > len(c.buf)) {
		c.fail()
		return 0
	}
	return n
}

// bytes reads without copying.
func (c *coder) bytes(b *[]byte) {
	n := c.length(len(*b))
	switch {
	case !c.reading:
		c.buf = append(c.buf, *b...)
	case n > 0:
		*b, c.buf = c.buf[:n:n], c.buf[n:]
	}
}

func list[T any](c *coder, items *[]T, item func(*T)) {
	n := c.length(len(*items))
	if c.reading && n > 0 {
		*items = make([]T, n)
	}
	for i := range *items {
		item(&(*items)[i])
	}
}

func (c *coder) span(previous *uint64, r *idRange) {
	delta(c, previous, &r.First)
	delta(c, previous, &r.End)
	if r.End < r.First {
		c.fail()
	}
}

func (c *coder) ranges(ranges *[]idRange) {
	var previous uint64
	list(c, ranges, func(r *idRange) { c.span(&previous, r) })
}

func (c *coder) set(s *rangeSet) {
	ranges := s.ranges
	c.ranges(&ranges)
	if c.reading && !c.failed {
		s.addAll(ranges)
	}
}
