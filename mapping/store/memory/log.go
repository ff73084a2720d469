package memory

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"sort"

	"github.com/lepusmq/lepus/mapping/store"
)

// segmentLength is small, so that tests meet positions that do not follow each other.
const segmentLength = 16

// contents holds the records of one log.
type contents struct {
	records []store.Record
	trimmed int  // how many records came before records[0]
	writer  *log // nil if anyone may write
	deleted bool
}

func (c *contents) add(data []byte) store.Position {
	count := uint64(c.trimmed + len(c.records))
	position := store.Position{Segment: 1 + 3*(count/segmentLength), Entry: count % segmentLength}
	c.records = append(c.records, store.Record{Position: position, Data: bytes.Clone(data)})
	return position
}

// search returns the index of the first record that is not before position.
func (c *contents) search(position store.Position) int {
	return sort.Search(len(c.records), func(i int) bool { return !c.records[i].Position.Before(position) })
}

func (c *contents) copyOf(index int) store.Record {
	return store.Record{Position: c.records[index].Position, Data: bytes.Clone(c.records[index].Data)}
}

type pendingAppend struct {
	data     []byte
	done     func(store.Position, error)
	position store.Position
	err      error
}

type log struct {
	*contents
	client          *Store
	pending         []pendingAppend
	failure         error
	writing, closed bool
}

func (l *log) readable() error {
	switch {
	case l.closed || l.client.closed:
		return store.ErrClosed
	case l.deleted:
		return errFenced
	}
	return nil
}

func (l *log) writable() error {
	if l.failure == nil {
		l.failure = l.readable()
	}
	if l.failure == nil && l.writer != nil && l.writer != l {
		l.failure = errFenced
	}
	return l.failure
}

func (l *log) Append(data []byte, done func(store.Position, error)) {
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	l.pending = append(l.pending, pendingAppend{data: data, done: done})
	if !l.writing {
		l.writing = true
		go l.write()
	}
}

func (l *log) write() {
	for run := l.storePending(); len(run) > 0; run = l.storePending() {
		for _, each := range run {
			each.done(each.position, each.err)
		}
	}
}

func (l *log) storePending() (run []pendingAppend) {
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	for len(l.pending) > 0 && l.client.paused && l.writable() == nil {
		l.client.changed.Wait()
	}
	run, l.pending = l.pending, nil
	l.writing = len(run) > 0
	l.storeRun(run)
	if l.client.repeating {
		l.storeRun(run)
	}
	l.client.changed.Broadcast()
	return run
}

func (l *log) storeRun(run []pendingAppend) {
	for i := range run {
		if len(run[i].data) > store.MaxRecordSize {
			l.failure = fmt.Errorf("a record of %d bytes is too large", len(run[i].data))
		}
		if run[i].err = l.writable(); run[i].err == nil {
			run[i].position = l.add(run[i].data)
		}
	}
}

func (l *log) Last(context.Context) (store.Record, bool, error) {
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	if err := l.readable(); err != nil || len(l.records) == 0 {
		return store.Record{}, false, err
	}
	return l.copyOf(len(l.records) - 1), true, nil
}

func (l *log) Read(_ context.Context, from store.Position, _ int) (store.Reader, error) {
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	if err := l.readable(); err != nil {
		return nil, err
	}
	index := l.search(from)
	if from != (store.Position{}) && (index == len(l.records) || l.records[index].Position != from) {
		return nil, store.ErrTrimmed
	}
	return &reader{log: l, next: l.trimmed + index}, nil
}

func (l *log) Trim(_ context.Context, keep store.Position) error {
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	if err := l.readable(); err != nil {
		return err
	}
	if count := l.search(keep); count < len(l.records) {
		l.records = slices.Delete(l.records, 0, count)
		l.trimmed += count
	}
	return nil
}

func (l *log) Close() { l.client.change(func() { l.closed = true }) }

type reader struct {
	log    *log
	next   int // counted from the first record that the log ever had
	closed bool
}

func (r *reader) Next(ctx context.Context) (store.Record, error) {
	client := r.log.client
	defer context.AfterFunc(ctx, func() { client.change(func() {}) })()
	client.mu.Lock()
	defer client.mu.Unlock()
	for {
		switch index := r.next - r.log.trimmed; {
		case r.closed:
			return store.Record{}, store.ErrClosed
		case r.log.readable() != nil:
			return store.Record{}, r.log.readable()
		case index < 0:
			return store.Record{}, store.ErrTrimmed
		case index < len(r.log.records):
			r.next++
			return r.log.copyOf(index), nil
		case ctx.Err() != nil:
			return store.Record{}, ctx.Err()
		}
		client.changed.Wait()
	}
}

func (r *reader) Close() { r.log.client.change(func() { r.closed = true }) }
