package route

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/lepusmq/lepus/codec"
)

// A term is a condition on one header, spelled so that equal conditions have
// equal bytes: the name behind its length, then the value, if one is asked for.
// A binding for all of its terms is one path of them in order; a binding for
// any is one path for each.

func headerPaths(arguments codec.Table) [][]string {
	match, _ := arguments.Get("x-match")
	mode, _ := match.AsString()
	var terms []string
	for _, field := range arguments {
		if field.Name == "x-match" || strings.HasPrefix(field.Name, "x-") && !strings.HasSuffix(mode, "-with-x") {
			continue
		}
		term := appendName(nil, []byte(field.Name))
		terms = append(terms, string(appendValue(term, field.Value.Append(nil), 1)))
	}
	slices.Sort(terms)
	terms = slices.Compact(terms)
	if strings.HasPrefix(mode, "any") {
		return slices.Collect(slices.Chunk(terms, 1))
	}
	return [][]string{terms}
}

func appendName(dst, name []byte) []byte {
	return append(append(dst, byte(len(name))), name...)
}

// appendValue spells alike what RabbitMQ compares as equal: integers of any
// width, floats of any width, and strings and binaries. Void is spelled as nothing.
func appendValue(dst []byte, value codec.RawValue, timestampScale uint64) []byte {
	const tagAndLength = 5
	if n, ok := value.AsInt(); ok {
		return binary.BigEndian.AppendUint64(append(dst, 'l'), uint64(n))
	}
	if f, ok := asFloat(value); ok {
		return binary.BigEndian.AppendUint64(append(dst, 'd'), math.Float64bits(f))
	}
	switch value.Kind() {
	case codec.KindVoid:
		return dst
	case codec.KindTimestamp:
		seconds, _ := value.Value().AsTimestamp()
		return binary.BigEndian.AppendUint64(append(dst, 'l'), seconds*timestampScale)
	case codec.KindString, codec.KindBytes:
		return append(append(dst, 'S'), value[tagAndLength:]...)
	default:
		return append(dst, value...)
	}
}

// messageTimestampScale is there because RabbitMQ compares a message's
// timestamp in milliseconds with a binding's in seconds.
const messageTimestampScale = 1000

type header struct {
	name  []byte
	value codec.RawValue
}

// spellHeaders returns, in order, every term that a message meets. Of headers with one name, the last counts.
func (m *Matcher) spellHeaders(headers codec.RawTable) [][]byte {
	m.headers, m.text, m.terms = m.headers[:0], m.text[:0], m.terms[:0]
	for name, value := range headers.All() {
		m.headers = append(m.headers, header{name, value})
	}
	slices.SortStableFunc(m.headers, func(a, b header) int {
		return cmp.Or(len(a.name)-len(b.name), bytes.Compare(a.name, b.name))
	})
	for i, h := range m.headers {
		if i+1 < len(m.headers) && bytes.Equal(h.name, m.headers[i+1].name) {
			continue
		}
		start := len(m.text)
		m.text = appendName(m.text, h.name)
		m.terms = append(m.terms, m.text[start:])
		if h.value.Kind() != codec.KindVoid {
			m.text = appendValue(m.text, h.value, messageTimestampScale)
			m.terms = append(m.terms, m.text[start:])
		}
	}
	clear(m.headers) // They point into the publisher's buffer.
	return m.terms
}

// matchTerms visits only those nodes whose whole path the message meets.
func (m *Matcher) matchTerms(ix *Index, at node, terms [][]byte) {
	m.collect(ix, at)
	for i := 0; i < len(terms) && at.paths[byWord] > 0; i++ {
		if n, found := ix.child(at, Borrow(terms[i])); found {
			m.matchTerms(ix, n, terms[i+1:])
		}
	}
}
