package journal

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/lepusmq/lepus/mapping/store"
)

const (
	// One Read returns about readBytes, or readRecords.
	readBytes   = 512 << 10
	readRecords = 512
	// readTimeout bounds a Read, so that a topic that is away does not keep its turn.
	readTimeout = 5 * time.Second
	// readerIdleTime is how long a reader stays open between reads.
	readerIdleTime = 3 * time.Second

	// The store prefetches by count, so a reader starts with few records, and
	// takes more only once they have proved small.
	largePrefetch, smallPrefetch = 4, 64
	smallRecord                  = 16 << 10
	// ReaderMemory is roughly what an open reader holds.
	ReaderMemory = 3 << 20
)

var errReopening = errors.New("the log is being reopened")

// Readers bounds the readers of all journals of a replica.
type Readers struct {
	turns chan struct{}
	idle  atomic.Int64
}

// NewReaders allows count reads at once, and as many readers that stay open in between.
func NewReaders(count int) *Readers { return &Readers{turns: make(chan struct{}, count)} }

type reader struct {
	source store.Reader
	parts  assembler
	// at is the record that was returned last.
	at       store.Position
	prefetch int
	expiry   *time.Timer
}

// Read returns one stored record or more. It goes on behind the record at after if a
// reader still stands there, or if that is from. Otherwise it starts at from.
func (j *Journal) Read(from, after store.Position) ([]store.Record, error) {
	select {
	case j.config.Readers.turns <- struct{}{}:
		defer func() { <-j.config.Readers.turns }()
	case <-j.ctx.Done():
		return nil, j.ctx.Err()
	}
	ctx, cancel := context.WithTimeout(j.ctx, readTimeout)
	defer cancel()
	r := j.takeIdleReader(func(r *reader) bool { return r.at == after })
	if r == nil {
		var err error
		skip := after == from && after != store.Position{}
		if r, err = j.newReader(ctx, from, skip, largePrefetch); err != nil {
			return nil, err
		}
	}
	j.mu.Lock()
	stored := j.stored
	j.mu.Unlock()
	var records []store.Record
	size := 0
	for len(records) == 0 || size < readBytes && len(records) < readRecords && r.parts.last.number < stored {
		record, err := r.next(ctx)
		if err != nil {
			r.source.Close()
			return cutShort(records, err)
		}
		records, size = append(records, record), size+len(record.Data)
		if r.prefetch == largePrefetch && len(records) == smallPrefetch/4 && size < len(records)*smallRecord {
			r.source.Close()
			if r, err = j.newReader(ctx, r.at, true, smallPrefetch); err != nil {
				return cutShort(records, err)
			}
		}
	}
	j.keepReader(r, r.prefetch == largePrefetch || size < 4*len(records)*smallRecord)
	return records, nil
}

// cutShort keeps what a read has got when its time is up. Otherwise a store
// too slow to fill one within readTimeout would never be read.
func cutShort(records []store.Record, err error) ([]store.Record, error) {
	if len(records) > 0 && errors.Is(err, context.DeadlineExceeded) {
		return records, nil
	}
	return nil, err
}

func (j *Journal) newReader(ctx context.Context, from store.Position, skip bool, prefetch int) (*reader, error) {
	j.mu.Lock()
	log := j.log
	j.mu.Unlock()
	if log == nil {
		return nil, errReopening
	}
	source, err := log.Read(ctx, from, prefetch)
	if err != nil {
		return nil, err
	}
	r := &reader{source: source, prefetch: prefetch}
	if skip {
		if _, err := r.next(ctx); err != nil {
			source.Close()
			return nil, err
		}
	}
	return r, nil
}

func (r *reader) next(ctx context.Context) (store.Record, error) {
	for {
		entry, err := r.source.Next(ctx)
		if err != nil {
			return store.Record{}, err
		}
		if record, complete, err := r.parts.add(entry); complete || err != nil {
			r.at = record.Position
			return record, err
		}
	}
}

func (j *Journal) keepReader(r *reader, suitable bool) {
	shared := j.config.Readers
	j.mu.Lock()
	keep := suitable && j.log != nil && shared.idle.Load() < int64(cap(shared.turns))
	if keep {
		shared.idle.Add(1)
		j.idle = append(j.idle, r)
		r.expiry = time.AfterFunc(readerIdleTime, func() {
			if j.takeIdleReader(func(other *reader) bool { return other == r }) != nil {
				r.source.Close()
			}
		})
	}
	j.mu.Unlock()
	if !keep {
		r.source.Close()
	}
}

func (j *Journal) takeIdleReader(wanted func(*reader) bool) *reader {
	j.mu.Lock()
	defer j.mu.Unlock()
	i := slices.IndexFunc(j.idle, wanted)
	if i < 0 {
		return nil
	}
	r := j.idle[i]
	j.idle = slices.Delete(j.idle, i, i+1)
	j.config.Readers.idle.Add(-1)
	r.expiry.Stop()
	return r
}

func (j *Journal) closeIdleReaders() {
	for {
		r := j.takeIdleReader(func(*reader) bool { return true })
		if r == nil {
			return
		}
		r.source.Close()
	}
}
