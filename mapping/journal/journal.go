// Package journal makes a queue log exact. On a store that may repeat entries,
// limits their size and drops writers, it keeps records of any size, each once
// and in order, from one term at a time.
package journal

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/lepusmq/lepus/mapping/store"
)

const (
	// maxInFlight is how many parts are with the store at once.
	maxInFlight = store.MaxPendingAppends / 2
	// RetryPause is the wait before a log that failed is opened again.
	RetryPause   = 200 * time.Millisecond
	trimPatience = time.Second
	// replayPrefetch is how far recovery reads ahead.
	replayPrefetch = 16
)

// ErrDeposed means that the owner of a later term has written to the log.
var ErrDeposed = errors.New("a newer owner has written to the queue's log")

// Config names a log and its writer.
type Config struct {
	Store store.Store
	Name  store.LogName
	Term  uint64
	// Entitled reports whether the term is still believed to be the current one.
	Entitled func() bool
	// Stored answers each Append, in order. It must not block or call the journal.
	Stored  func(store.Position)
	Readers *Readers
	Logger  *slog.Logger
}

type part struct {
	header
	data []byte
}

// Journal is an open queue log. It is safe for concurrent use.
type Journal struct {
	config Config
	ctx    context.Context
	cancel context.CancelFunc

	mu sync.Mutex
	// log is nil while it is being reopened.
	log store.Log
	// pending is the parts that are not stored; the first inFlight are with the store.
	pending  []part
	inFlight int
	// appended and stored are part numbers.
	appended, stored uint64
	recordStart      store.Position
	// base is the newest stored checkpoint, and needed the one that it points to.
	// Until a later record is stored, recovery starts at needed.
	base, needed        store.Position
	trimTarget, trimmed store.Position
	// trimming is set while a trim is under way, and closed at its end.
	trimming chan struct{}
	idle     []*reader
}

// Open becomes the log's writer, and gives replay the records from a recent
// checkpoint to the end. The journal lives until Close or the end of ctx.
func Open(ctx context.Context, config Config, replay func(store.Record) error) (*Journal, error) {
	j := &Journal{config: config}
	j.ctx, j.cancel = context.WithCancel(ctx)
	log, last, err := j.attach()
	if err == nil {
		j.log = log
		err = j.recover(last, replay)
	}
	if err != nil {
		j.Close()
		return nil, err
	}
	return j, nil
}

// attach returns the log and its last entry, which has no data if there is none.
func (j *Journal) attach() (store.Log, store.Record, error) {
	log, err := j.config.Store.OpenQueueLog(j.ctx, j.config.Name, j.config.Entitled)
	if err != nil {
		return nil, store.Record{}, err
	}
	last, found, err := log.Last(j.ctx)
	if err == nil && found {
		var h header
		if h, err = parseHeader(last.Data); err == nil && h.term > j.config.Term {
			err = ErrDeposed
		}
	}
	if err != nil {
		log.Close()
		return nil, store.Record{}, err
	}
	return log, last, nil
}

// recover reads up to the last entry even if that holds a checkpoint, since it
// may be a repeat of an entry that has others after it.
func (j *Journal) recover(last store.Record, replay func(store.Record) error) error {
	if last.Data == nil {
		return nil
	}
	h, _ := parseHeader(last.Data)
	source, err := j.log.Read(j.ctx, h.base, replayPrefetch)
	if err != nil {
		return err
	}
	defer source.Close()
	j.base, j.needed = h.base, h.base
	var parts assembler
	for at := (store.Position{}); at.Before(last.Position); {
		entry, err := source.Next(j.ctx)
		if err != nil {
			return err
		}
		at = entry.Position
		record, complete, err := parts.add(entry)
		if complete {
			if err = replay(record); parts.last.flags&flagCheckpoint != 0 {
				j.base = record.Position
			}
		}
		if err != nil {
			return err
		}
	}
	j.appended, j.stored = parts.last.number, parts.last.number
	return nil
}

// Append stores a record that was built in a buffer from NewRecord, and takes the buffer.
func (j *Journal) Append(record []byte, hasCheckpoint bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	h := header{flags: flagFirst, term: j.config.Term, base: j.base}
	for rest := record[headerSize:]; h.flags&flagLast == 0; {
		size := min(len(rest), partSize)
		if size == len(rest) {
			if h.flags |= flagLast; hasCheckpoint {
				h.flags |= flagCheckpoint
			}
		}
		data := record
		if size < len(record)-headerSize {
			data = append(make([]byte, headerSize, headerSize+size), rest[:size]...)
		}
		j.appended++
		h.number = j.appended
		h.put(data)
		j.pending = append(j.pending, part{h, data})
		rest, h.flags = rest[size:], h.flags&^flagFirst
	}
	j.pump()
}

func (j *Journal) pump() {
	log := j.log
	for ; log != nil && j.inFlight < min(len(j.pending), maxInFlight); j.inFlight++ {
		log.Append(j.pending[j.inFlight].data, func(at store.Position, err error) { j.answered(log, at, err) })
	}
}

func (j *Journal) answered(log store.Log, at store.Position, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if log != j.log {
		return
	}
	if err != nil {
		j.log, j.inFlight = nil, 0
		go j.reopen(log, err)
		return
	}
	done := j.pending[0]
	j.pending[0] = part{}
	j.pending, j.inFlight = j.pending[1:], j.inFlight-1
	recycle(done.data)
	if done.flags&flagFirst != 0 {
		j.recordStart = at
	}
	if done.flags&flagCheckpoint != 0 {
		j.base, j.needed = j.recordStart, done.base
	}
	if done.flags&flagLast != 0 {
		j.stored = done.number
		j.config.Stored(j.recordStart)
	}
	j.pump()
}

// reopen attaches again and resends what is pending. Readers drop the repeats.
func (j *Journal) reopen(failed store.Log, cause error) {
	j.closeIdleReaders()
	failed.Close()
	for !errors.Is(cause, ErrDeposed) && j.ctx.Err() == nil {
		j.config.Logger.Warn("reopening a queue's log", "lane", j.config.Name.Lane, "cause", cause)
		select {
		case <-j.ctx.Done():
			return
		case <-time.After(RetryPause):
		}
		if !j.config.Entitled() {
			continue
		}
		var log store.Log
		if log, _, cause = j.attach(); cause != nil {
			continue
		}
		j.mu.Lock()
		closed := j.ctx.Err() != nil
		if !closed {
			j.log = log
			j.pump()
		}
		j.mu.Unlock()
		if closed {
			log.Close()
		}
		return
	}
}

// Trim frees what lies before keep, as far as recovery allows. It does not wait.
func (j *Journal) Trim(keep store.Position) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.needed.Before(keep) {
		keep = j.needed
	}
	if j.trimTarget.Before(keep) {
		j.trimTarget = keep
	}
	if j.trimming == nil && j.trimmed.Before(j.trimTarget) {
		j.trimming = make(chan struct{})
		go j.trim()
	}
}

// trim gives up at a failure, since the next checkpoint trims again.
func (j *Journal) trim() {
	j.mu.Lock()
	defer j.mu.Unlock()
	for j.log != nil && j.trimmed.Before(j.trimTarget) {
		log, target := j.log, j.trimTarget
		j.mu.Unlock()
		err := log.Trim(j.ctx, target)
		j.mu.Lock()
		if err != nil {
			j.config.Logger.Debug("trimming a queue's log failed", "cause", err)
			break
		}
		j.trimmed = target
	}
	close(j.trimming)
	j.trimming = nil
}

// AwaitTrim waits briefly for a trim under way, which Close would abandon.
func (j *Journal) AwaitTrim() {
	j.mu.Lock()
	trimming := j.trimming
	j.mu.Unlock()
	if trimming == nil {
		return
	}
	select {
	case <-trimming:
	case <-time.After(trimPatience):
	}
}

// Close frees the log for the next writer. Appends that are pending get no answer.
func (j *Journal) Close() {
	j.cancel()
	j.mu.Lock()
	log := j.log
	j.log = nil
	j.mu.Unlock()
	j.closeIdleReaders()
	if log != nil {
		log.Close()
	}
}
