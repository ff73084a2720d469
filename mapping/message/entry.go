// Package message holds the form in which a message travels through Lepus and
// lies in its logs, and the numbers that name messages.
package message

import (
	"encoding/binary"
	"errors"
)

// An entry is a fixed header, the optional fields that its flags announce, and
// then exchange, routing key, properties and body.
const (
	offsetFlags      = 4
	offsetLane       = 5
	offsetExchange   = 6
	offsetKey        = 7
	offsetProperties = 8
	headerSize       = 12
)

const (
	flagTTL = 1 << iota
	flagHidden
	flagRepeat
	flagPersistent
)

// ErrMalformed reports bytes that are not a whole number of entries.
var ErrMalformed = errors.New("malformed message entry")

// Fields are the parts of a message.
type Fields struct {
	// Exchange and RoutingKey hold 255 bytes at most.
	Exchange, RoutingKey []byte
	// Properties are the property flags and list of the content header.
	Properties []byte
	Body       []byte
	// Hidden is an AMQP table of what Lepus must remember and consumers must not see.
	Hidden []byte
	// TTL counts if HasTTL is set. It is in milliseconds; a delay queue keeps a time in it.
	TTL    uint64
	HasTTL bool
	// Priority chooses the lane in a queue that has several.
	Priority uint8
	// Repeat marks a message that may be in the queue already.
	Repeat     bool
	Persistent bool
}

// Entry is one encoded message. It is never changed once it is in a queue.
type Entry []byte

// Append encodes f at the end of dst.
func Append(dst []byte, f *Fields) []byte {
	start := len(dst)
	dst = append(dst, 0, 0, 0, 0, 0, f.Priority, byte(len(f.Exchange)), byte(len(f.RoutingKey)))
	dst = binary.LittleEndian.AppendUint32(dst, uint32(len(f.Properties)))
	var flags byte
	if f.HasTTL {
		flags |= flagTTL
		dst = binary.LittleEndian.AppendUint64(dst, f.TTL)
	}
	if len(f.Hidden) > 0 {
		flags |= flagHidden
		dst = binary.LittleEndian.AppendUint32(dst, uint32(len(f.Hidden)))
		dst = append(dst, f.Hidden...)
	}
	if f.Repeat {
		flags |= flagRepeat
	}
	if f.Persistent {
		flags |= flagPersistent
	}
	dst = append(dst, f.Exchange...)
	dst = append(dst, f.RoutingKey...)
	dst = append(dst, f.Properties...)
	dst = append(dst, f.Body...)
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start))
	dst[start+offsetFlags] = flags
	return dst
}

// First returns the entry with which a well-formed batch starts.
func First(batch []byte) Entry {
	return Entry(batch[:binary.LittleEndian.Uint32(batch)])
}

// Count checks a batch that came from outside the process, and counts its entries.
func Count(batch []byte) (int, error) {
	count := 0
	for ; len(batch) > 0; count++ {
		if len(batch) < headerSize {
			return 0, ErrMalformed
		}
		size := int(binary.LittleEndian.Uint32(batch))
		if size < headerSize || size > len(batch) {
			return 0, ErrMalformed
		}
		e := Entry(batch[:size])
		if e[offsetFlags]&flagHidden != 0 && e.hiddenStart()+4 > size || e.BodySize() < 0 {
			return 0, ErrMalformed
		}
		batch = batch[size:]
	}
	return count, nil
}

func (e Entry) hiddenStart() int {
	return headerSize + 8*int(e[offsetFlags]&flagTTL)
}

func (e Entry) exchangeStart() int {
	at := e.hiddenStart()
	if e[offsetFlags]&flagHidden != 0 {
		at += 4 + int(binary.LittleEndian.Uint32(e[at:]))
	}
	return at
}

// Parts returns what a consumer sees of the message.
func (e Entry) Parts() (exchange, routingKey, properties, body []byte) {
	start := e.exchangeStart()
	key := start + int(e[offsetExchange])
	props := key + int(e[offsetKey])
	end := props + int(binary.LittleEndian.Uint32(e[offsetProperties:]))
	return e[start:key], e[key:props], e[props:end], e[end:]
}

// Fields returns every part of the message. The slices point into e.
func (e Entry) Fields() Fields {
	f := Fields{Priority: e.Priority(), Repeat: e.Repeat(), Persistent: e[offsetFlags]&flagPersistent != 0}
	f.Exchange, f.RoutingKey, f.Properties, f.Body = e.Parts()
	f.TTL, f.HasTTL = e.TTL()
	if e[offsetFlags]&flagHidden != 0 {
		f.Hidden = e[e.hiddenStart()+4 : e.exchangeStart()]
	}
	return f
}

// BodySize is what the message counts for in a queue's byte limit.
func (e Entry) BodySize() int {
	return len(e) - e.exchangeStart() - int(e[offsetExchange]) - int(e[offsetKey]) -
		int(binary.LittleEndian.Uint32(e[offsetProperties:]))
}

// TTL returns the message's own time to live in milliseconds, if it has one.
func (e Entry) TTL() (uint64, bool) {
	if e[offsetFlags]&flagTTL == 0 {
		return 0, false
	}
	return binary.LittleEndian.Uint64(e[headerSize:]), true
}

// Priority returns Fields.Priority.
func (e Entry) Priority() uint8 { return e[offsetLane] }

// Repeat returns Fields.Repeat.
func (e Entry) Repeat() bool { return e[offsetFlags]&flagRepeat != 0 }
