package control

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/lepusmq/lepus/mapping/store"
)

const (
	// readAhead is how many records the log's reader fetches in advance.
	readAhead = 64
	// reopenPause lies between tries to use a log that has failed.
	reopenPause = 100 * time.Millisecond
)

// commandLog is the store's command log, opened again whenever it fails.
type commandLog struct {
	store  store.Store
	logger *slog.Logger
	// handle holds the open log, or nil. Taking it out locks it.
	handle  chan store.Log
	reopens atomic.Uint64

	// applied is the position that the replica has reached, and base its newest snapshot.
	applied, base atomic.Pointer[store.Position]
}

func newCommandLog(from store.Store, logger *slog.Logger) *commandLog {
	c := &commandLog{store: from, logger: logger, handle: make(chan store.Log, 1)}
	c.handle <- nil
	return c
}

func (c *commandLog) reached(s *state) {
	c.applied.Store(new(s.position))
	c.base.Store(new(s.base))
}

func (c *commandLog) open(ctx context.Context) (store.Log, error) {
	log := <-c.handle
	defer func() { c.handle <- log }()
	if log == nil {
		opened, err := c.store.OpenCommandLog(ctx)
		if err != nil {
			return nil, err
		}
		log = opened
	}
	return log, nil
}

// discard closes a handle that has failed, unless it was replaced already.
func (c *commandLog) discard(failed store.Log, cause error) {
	log := <-c.handle
	if log != nil && log == failed {
		c.logger.Warn("opening the topology log again", "cause", cause)
		c.reopens.Add(1)
		log.Close()
		log = nil
	}
	c.handle <- log
}

func (c *commandLog) close() {
	if log := <-c.handle; log != nil {
		log.Close()
	}
	c.handle <- nil
}

// retry runs use until it succeeds, ctx ends, or it needs a record that is gone.
func (c *commandLog) retry(ctx context.Context, use func(store.Log) error) error {
	for {
		log, err := c.open(ctx)
		if err == nil {
			err = use(log)
		}
		if err == nil || errors.Is(err, store.ErrTrimmed) || ctx.Err() != nil {
			return err
		}
		c.discard(log, err)
		if !sleep(ctx, reopenPause) {
			return ctx.Err()
		}
	}
}

// append stores data at least once, and returns the position of one copy.
func (c *commandLog) append(ctx context.Context, data []byte) (at store.Position, err error) {
	type receipt struct {
		position store.Position
		err      error
	}
	err = c.retry(ctx, func(log store.Log) error {
		answered := make(chan receipt, 1)
		log.Append(data, func(position store.Position, err error) { answered <- receipt{position, err} })
		select {
		case answer := <-answered:
			at = answer.position
			return answer.err
		case <-ctx.Done():
			return ctx.Err()
		}
	})
	return at, err
}

// readAll sends the log's records from the applied position on, with no gap
// but perhaps with repeats, and returns why it cannot go on.
func (c *commandLog) readAll(ctx context.Context, into chan<- store.Record) error {
	for {
		var from store.Position
		err := c.retry(ctx, func(log store.Log) error {
			from = *c.applied.Load()
			return read(ctx, log, from, into)
		})
		// Shortcuts may have carried the replica past what was trimmed.
		if ctx.Err() != nil || from == *c.applied.Load() {
			return fmt.Errorf("follow the topology log: %w", err)
		}
	}
}

func read(ctx context.Context, log store.Log, from store.Position, into chan<- store.Record) error {
	reader, err := log.Read(ctx, from, readAhead)
	if err != nil {
		return err
	}
	defer reader.Close()
	for {
		stored, err := reader.Next(ctx)
		if err != nil {
			return err
		}
		select {
		case into <- stored:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (c *commandLog) trim(ctx context.Context, keep store.Position) error {
	log, err := c.open(ctx)
	if err != nil {
		return err
	}
	return log.Trim(ctx, keep)
}
