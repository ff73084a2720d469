package control

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/topology"
)

const (
	recordVersion = 1
	// maxPartSize is the most that one record holds after its header.
	maxPartSize = 1 << 20
)

type recordKind uint8

// A snapshot is a cut, parts, and a seal. Other records may lie between them.
const (
	// kindCommands holds envelopes, each after its length. Serial is the number of the last one.
	kindCommands recordKind = iota + 1
	// kindCut marks the position that a snapshot will cover.
	kindCut
	// kindSnapshot holds the view at the cut that has the same Writer and Serial.
	kindSnapshot
	// kindSeal says that the snapshot is whole. Base is its cut.
	kindSeal
)

// header starts every record of the command log.
type header struct {
	Version uint8
	Kind    recordKind
	// Founding says that the writer found the log empty. The log's first record has it.
	Founding bool
	Writer   topology.MemberID
	Serial   uint64
	// A body that is too large for one record is split into Parts, counted from zero.
	Part, Parts uint32
	// Base is the cut of the newest whole snapshot that the writer knew.
	Base store.Position
}

// seal is the body of a record of kindSeal.
type seal struct {
	Revision uint64
	Hash     [sha256.Size]byte
}

// record is a stored record, parsed.
type record struct {
	header
	position store.Position
	body     []byte
}

// appendFixed encodes a struct of fixed size, which cannot fail.
func appendFixed[T any](to []byte, value T) []byte {
	encoded, err := binary.Append(to, binary.BigEndian, value)
	if err != nil {
		panic(err)
	}
	return encoded
}

// parseFixed undoes appendFixed, and returns the bytes that follow.
func parseFixed[T any](data []byte) (value T, rest []byte, err error) {
	size, err := binary.Decode(data, binary.BigEndian, &value)
	return value, data[size:], err
}

func partCount(body []byte) uint32 { return uint32(max(1, (len(body)+maxPartSize-1)/maxPartSize)) }

// encodeRecord makes the record that holds part h.Part of body.
func encodeRecord(h header, body []byte) []byte {
	h.Version, h.Parts = recordVersion, partCount(body)
	part := body[int(h.Part)*maxPartSize:]
	return append(appendFixed(nil, h), part[:min(len(part), maxPartSize)]...)
}

func parseRecord(stored store.Record) (record, error) {
	h, body, err := parseFixed[header](stored.Data)
	switch {
	case len(stored.Data) > 0 && stored.Data[0] != recordVersion:
		err = fmt.Errorf("its format version is %d, and this build reads %d", stored.Data[0], recordVersion)
	case err == nil && (h.Kind < kindCommands || h.Kind > kindSeal || h.Part >= h.Parts):
		err = errors.New("its header is damaged")
	}
	if err != nil {
		return record{}, unreadable(stored.Position, err)
	}
	return record{header: h, position: stored.Position, body: body}, nil
}

func unreadable(at store.Position, err error) error {
	return fmt.Errorf("record %d:%d of the topology log cannot be read: %w", at.Segment, at.Entry, err)
}

func appendEnvelope(body, envelope []byte) []byte {
	return append(binary.AppendUvarint(body, uint64(len(envelope))), envelope...)
}

func parseEnvelopes(body []byte) ([]topology.Envelope, error) {
	var envelopes []topology.Envelope
	for len(body) > 0 {
		size, width := binary.Uvarint(body)
		if width <= 0 || size > uint64(len(body)-width) {
			return nil, errors.New("a command is cut short")
		}
		encoded := body[width:][:size]
		body = body[width+len(encoded):]
		envelope, err := topology.DecodeEnvelope(encoded)
		if err != nil {
			return nil, err
		}
		envelopes = append(envelopes, envelope)
	}
	return envelopes, nil
}

// bodyID names a body that may span records.
type bodyID struct {
	writer topology.MemberID
	serial uint64
}

func (r record) bodyID() bodyID { return bodyID{r.Writer, r.Serial} }

type partialBody struct {
	parts uint32
	data  []byte
}

// assembler joins the parts of bodies. A writer stores a part only after the
// one before it, so any part but the next is a repeat.
type assembler map[bodyID]partialBody

func (a assembler) add(r record) (body []byte, whole bool) {
	if r.Parts == 1 {
		return r.body, true
	}
	partial := a[r.bodyID()]
	if r.Part != partial.parts {
		return nil, false
	}
	partial = partialBody{parts: partial.parts + 1, data: append(partial.data, r.body...)}
	if partial.parts < r.Parts {
		a[r.bodyID()] = partial
		return nil, false
	}
	delete(a, r.bodyID())
	return partial.data, true
}
