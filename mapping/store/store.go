// Package store declares the logs that Lepus keeps everything in.
package store

import (
	"context"
	"errors"
)

// MaxRecordSize is the largest record that a log must accept.
const MaxRecordSize = 1<<20 + 4096

// MaxPendingAppends is how many unanswered appends a log must accept.
const MaxPendingAppends = 32

var (
	// ErrTrimmed means that a read was to start at a record that is gone.
	ErrTrimmed = errors.New("the record has been trimmed")
	// ErrClosed answers calls on a log or reader after Close.
	ErrClosed = errors.New("the log is closed")
)

// Position names one record of a log. Positions rise, though not by one.
// The zero Position lies before every record.
type Position struct {
	Segment, Entry uint64
}

// Before reports whether p comes earlier in the log than other.
func (p Position) Before(other Position) bool {
	return p.Segment < other.Segment || p.Segment == other.Segment && p.Entry < other.Entry
}

// Follows reports whether p is known to be the very next record after previous.
func (p Position) Follows(previous Position) bool {
	return p.Segment == previous.Segment && p.Entry == previous.Entry+1
}

// Record is stored data and its place. Data belongs to the caller.
type Record struct {
	Position Position
	Data     []byte
}

// LogName identifies one log of a queue.
type LogName struct {
	// Label is the queue's own name, for people who look into the store. It
	// may hold any bytes. List returns it in the reduced form that the store
	// keeps, which names the same log.
	Label string
	Queue uint64
	Lane  uint8
}

// Store holds the logs of one cluster.
type Store interface {
	// OpenCommandLog opens the one log that has many writers.
	OpenCommandLog(ctx context.Context) (Log, error)
	// OpenQueueLog makes the log if it is absent, and becomes its only
	// writer: no earlier handle can append once it has returned. Before it
	// takes the log from a writer that still holds it, it asks entitled, and
	// gives up with an error if that says no.
	OpenQueueLog(ctx context.Context, name LogName, entitled func() bool) (Log, error)
	// ListQueueLogs names every queue log.
	ListQueueLogs(ctx context.Context) ([]LogName, error)
	// DeleteQueueLog removes a log, open or not. An absent log is no error.
	DeleteQueueLog(ctx context.Context, name LogName) error
	Close() error
}

// Log is an open log. It is safe for concurrent use.
type Log interface {
	// Append stores data after everything appended through this handle, and
	// never waits. The log reads data until it calls done, which it does
	// exactly once, in the order of the appends, and never from inside Append.
	// done must not block.
	//
	// While the store is away an append stays unanswered. A record that was
	// unanswered may be stored more than once, with those that followed it.
	// After an error the record may or may not be stored, no later one is
	// stored without it, and the handle is of no further use for appending.
	Append(data []byte, done func(Position, error))
	// Last returns the newest record; found is false if there never was one.
	Last(ctx context.Context) (record Record, found bool, err error)
	// Read starts at the record at from, or at the oldest one that is kept if
	// from is zero. The reader fetches about prefetch records ahead. If the
	// record is gone, Read or the first Next returns ErrTrimmed.
	Read(ctx context.Context, from Position, prefetch int) (Reader, error)
	// Trim lets the store drop every record before keep, which is the
	// position of a stored record. It may keep them for a while.
	Trim(ctx context.Context, keep Position) error
	// Close fails the unanswered appends and frees the log for another writer.
	Close()
}

// Reader yields records in order and skips none, across outages too.
type Reader interface {
	// Next waits for the next record. The reader stays usable after ctx ends.
	Next(ctx context.Context) (Record, error)
	Close()
}
