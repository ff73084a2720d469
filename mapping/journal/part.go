package journal

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/lepusmq/lepus/mapping/store"
)

// formatVersion starts every stored part. It covers the queue's records inside too.
const formatVersion = 1

const (
	headerSize = 2 + 4*8
	// partSize is the most of a record that one entry of the log holds.
	partSize = 1 << 20
)

const (
	flagFirst = 1 << iota
	flagLast
	flagCheckpoint
)

var errGap = errors.New("a record is missing from the log")

// header starts each part of a record.
type header struct {
	flags byte
	term  uint64
	// number rises by one from part to part, across terms too.
	number uint64
	// base is where recovery starts: the newest checkpoint known to be stored.
	base store.Position
}

func (h *header) put(part []byte) {
	part[0], part[1] = formatVersion, h.flags
	for i, field := range [...]uint64{h.term, h.number, h.base.Segment, h.base.Entry} {
		binary.LittleEndian.PutUint64(part[2+8*i:], field)
	}
}

func parseHeader(part []byte) (header, error) {
	if len(part) > 0 && part[0] != formatVersion {
		return header{}, fmt.Errorf("a record has format version %d, and this build reads version %d", part[0], formatVersion)
	}
	if len(part) < headerSize {
		return header{}, errors.New("a record is too short for its header")
	}
	h := header{flags: part[1]}
	for i, field := range [...]*uint64{&h.term, &h.number, &h.base.Segment, &h.base.Entry} {
		*field = binary.LittleEndian.Uint64(part[2+8*i:])
	}
	return h, nil
}

// assembler turns the entries of a log back into records: it drops repeats,
// joins parts, and drops a record that its writer did not finish.
type assembler struct {
	// last is the header of the newest part that was no repeat.
	last    header
	partial store.Record
}

// add returns a record if the entry completes one.
func (a *assembler) add(entry store.Record) (record store.Record, complete bool, err error) {
	h, err := parseHeader(entry.Data)
	switch {
	case err != nil || h.number <= a.last.number:
		return store.Record{}, false, err
	case a.last.number != 0 && h.number != a.last.number+1:
		return store.Record{}, false, fmt.Errorf("%w: number %d follows %d", errGap, h.number, a.last.number)
	}
	a.last = h
	payload := entry.Data[headerSize:]
	switch {
	case h.flags&flagFirst != 0:
		a.partial = store.Record{Position: entry.Position, Data: payload[:len(payload):len(payload)]}
	case a.partial.Data == nil:
		return store.Record{}, false, nil
	default:
		a.partial.Data = append(a.partial.Data, payload...)
	}
	if h.flags&flagLast == 0 {
		return store.Record{}, false, nil
	}
	record, a.partial = a.partial, store.Record{}
	return record, true, nil
}
