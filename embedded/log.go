package embedded

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"

	"go.etcd.io/bbolt"
	bbolterrors "go.etcd.io/bbolt/errors"

	"github.com/lepusmq/lepus/mapping/store"
)

const (
	// ownBucketSize is the size from which a record gets a bucket to itself.
	// Otherwise bbolt would write it again along with each new neighbour.
	ownBucketSize = 2048
	// maxTrimRecords bounds what one commit trims.
	maxTrimRecords = 1024
)

var dataKey = []byte{0}

// log is a bucket whose keys are consecutive entry numbers, from 1.
type log struct {
	store  *Store
	bucket string
	// The store's lock guards these.
	failure error
	closed  bool
}

func entryKey(entry uint64) []byte { return binary.BigEndian.AppendUint64(nil, entry) }

func (l *log) fail(err error) {
	if l.failure == nil {
		l.failure = err
	}
}

func (l *log) Append(data []byte, done func(store.Position, error)) {
	var position store.Position
	l.store.submit(write{
		log:  l,
		size: len(data),
		apply: func(tx *bbolt.Tx) (err error) {
			position.Entry, err = put(tx.Bucket([]byte(l.bucket)), data)
			return err
		},
		done: func(err error) { done(position, err) },
	})
}

func put(records *bbolt.Bucket, data []byte) (entry uint64, err error) {
	if records == nil {
		return 0, errFenced
	}
	records.FillPercent = 1 // keys only rise, so pages need no spare room
	if entry, err = records.NextSequence(); err != nil {
		return 0, err
	}
	if len(data) < ownBucketSize {
		return entry, records.Put(entryKey(entry), data)
	}
	own, err := records.CreateBucket(entryKey(entry))
	if err != nil {
		return 0, err
	}
	return entry, own.Put(dataKey, data)
}

// committed wakes the log's readers, or ends its appending after a failure.
func (l *log) committed(err error) {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	if err != nil {
		l.fail(err)
	}
	l.store.wakeLocked(l.bucket)
}

func (l *log) isClosed() bool {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	return l.closed || l.store.closed
}

func (l *log) view(look func(records *bbolt.Bucket) error) error {
	if l.isClosed() {
		return store.ErrClosed
	}
	err := l.store.db.View(func(tx *bbolt.Tx) error {
		records := tx.Bucket([]byte(l.bucket))
		if records == nil {
			return errFenced
		}
		return look(records)
	})
	if errors.Is(err, bbolterrors.ErrDatabaseNotOpen) {
		return store.ErrClosed
	}
	return err
}

// get returns the record whose entry number choose gives, if it was stored yet.
func (l *log) get(choose func(*bbolt.Bucket) uint64) (record store.Record, found bool, err error) {
	err = l.view(func(records *bbolt.Bucket) error {
		entry := choose(records)
		if entry == 0 || entry > records.Sequence() {
			return nil
		}
		if entry < oldest(records) {
			return store.ErrTrimmed
		}
		data := records.Get(entryKey(entry))
		if own := records.Bucket(entryKey(entry)); own != nil {
			data = own.Get(dataKey)
		}
		record, found = store.Record{Position: store.Position{Entry: entry}, Data: bytes.Clone(data)}, true
		return nil
	})
	l.store.touch(len(record.Data) + mappedPerAccess)
	return record, found, err
}

func oldest(records *bbolt.Bucket) uint64 {
	if key, _ := records.Cursor().First(); key != nil {
		return binary.BigEndian.Uint64(key)
	}
	return 1
}

func (l *log) Last(context.Context) (store.Record, bool, error) {
	return l.get((*bbolt.Bucket).Sequence)
}

func (l *log) Read(_ context.Context, from store.Position, _ int) (store.Reader, error) {
	opened := &reader{log: l, next: from.Entry, closed: make(chan struct{})}
	err := l.view(func(records *bbolt.Bucket) error {
		if opened.next == 0 {
			opened.next = oldest(records)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return opened, nil
}

func (l *log) Trim(ctx context.Context, keep store.Position) error {
	for {
		var first, end uint64
		err := l.view(func(records *bbolt.Bucket) error {
			first = oldest(records)
			end = min(keep.Entry, records.Sequence(), first+maxTrimRecords)
			return nil
		})
		if err != nil || end <= first {
			return err
		}
		err = l.store.update(ctx, func(tx *bbolt.Tx) error { return drop(tx.Bucket([]byte(l.bucket)), first, end) })
		if err != nil {
			return err
		}
		l.store.touch(int(end-first) * mappedPerAccess)
	}
}

func drop(records *bbolt.Bucket, first, end uint64) (err error) {
	for entry := first; records != nil && entry < end && err == nil; entry++ {
		if key := entryKey(entry); records.Bucket(key) != nil {
			err = records.DeleteBucket(key)
		} else {
			err = records.Delete(key)
		}
	}
	return err
}

func (l *log) Close() {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	l.closed = true
	l.fail(store.ErrClosed)
	if l.store.writers[l.bucket] == l {
		delete(l.store.writers, l.bucket)
	}
	l.store.wakeLocked(l.bucket)
}
