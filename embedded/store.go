// Package embedded is the store on local disk, for one process.
//
// Every log is a bucket of one bbolt file. One goroutine writes: whatever
// arrives during a commit forms the next, so all logs share each disk sync.
package embedded

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"go.etcd.io/bbolt"
	bbolterrors "go.etcd.io/bbolt/errors"

	"github.com/lepusmq/lepus/mapping/store"
)

const (
	fileName = "logs.db"
	// lockWait gives a process that was just killed time to let go of the folder.
	lockWait = time.Second

	commandBucket = "commands"
	queuePrefix   = 'q'
	labelOffset   = 10 // after the prefix, the queue and the lane
)

var (
	errFenced      = errors.New("the log was deleted or taken by another writer")
	errNotEntitled = errors.New("the log is held by another writer")
)

// Store keeps logs in a folder.
type Store struct {
	db      *bbolt.DB
	touched atomic.Int64 // bytes of the file that were mapped in since the last release

	mu       sync.Mutex
	waiting  []write
	writing  bool
	idle     *sync.Cond // signals the end of writing
	closed   bool
	writers  map[string]*log
	arrivals map[string]chan struct{} // by bucket; closed when its readers should look again
}

// Open opens the store in dir, and makes the folder if it is absent.
func Open(dir string) (*Store, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("cannot make the data folder: %w", err)
	}
	// A stored list of free pages would be written whole at every commit.
	options := &bbolt.Options{Timeout: lockWait, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType}
	db, err := bbolt.Open(filepath.Join(dir, fileName), 0o600, options)
	if errors.Is(err, bbolterrors.ErrTimeout) {
		return nil, fmt.Errorf("the data folder %s is in use by another process", dir)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open the data folder %s: %w", dir, err)
	}
	if err := syncFolder(dir); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot sync the data folder: %w", err), db.Close())
	}
	s := &Store{db: db, writers: map[string]*log{}, arrivals: map[string]chan struct{}{}}
	s.idle = sync.NewCond(&s.mu)
	s.touch(releaseInterval) // opening walked the whole file
	return s, nil
}

func bucketName(name store.LogName) string {
	key := binary.BigEndian.AppendUint64([]byte{queuePrefix}, name.Queue)
	return string(append(key, name.Lane)) + name.Label
}

// OpenCommandLog implements store.Store.
func (s *Store) OpenCommandLog(ctx context.Context) (store.Log, error) {
	return s.create(ctx, &log{store: s, bucket: commandBucket})
}

// OpenQueueLog implements store.Store.
func (s *Store) OpenQueueLog(ctx context.Context, name store.LogName, entitled func() bool) (store.Log, error) {
	opened := &log{store: s, bucket: bucketName(name)}
	s.mu.Lock()
	held := s.writers[opened.bucket] != nil
	s.mu.Unlock()
	if held && !entitled() {
		return nil, errNotEntitled
	}
	s.replaceWriter(opened.bucket, opened)
	return s.create(ctx, opened)
}

// create also waits out any commit that holds appends of an earlier writer.
func (s *Store) create(ctx context.Context, opened *log) (store.Log, error) {
	err := s.update(ctx, func(tx *bbolt.Tx) error {
		_, err := tx.CreateBucketIfNotExists([]byte(opened.bucket))
		return err
	})
	if err != nil {
		opened.Close()
		return nil, err
	}
	return opened, nil
}

func (s *Store) replaceWriter(bucket string, next *log) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if old := s.writers[bucket]; old != nil {
		old.fail(errFenced)
		delete(s.writers, bucket)
	}
	if next != nil {
		s.writers[bucket] = next
	}
}

// ListQueueLogs implements store.Store.
func (s *Store) ListQueueLogs(context.Context) (names []store.LogName, err error) {
	err = s.db.View(func(tx *bbolt.Tx) error {
		return tx.ForEach(func(key []byte, _ *bbolt.Bucket) error {
			if key[0] == queuePrefix {
				names = append(names, store.LogName{
					Queue: binary.BigEndian.Uint64(key[1:]), Lane: key[labelOffset-1], Label: string(key[labelOffset:]),
				})
			}
			return nil
		})
	})
	return names, err
}

// DeleteQueueLog implements store.Store.
func (s *Store) DeleteQueueLog(ctx context.Context, name store.LogName) error {
	bucket := bucketName(name)
	s.replaceWriter(bucket, nil)
	defer s.wake(bucket)
	defer s.touch(releaseInterval) // deleting walks the whole log
	return s.update(ctx, func(tx *bbolt.Tx) error {
		if tx.Bucket([]byte(bucket)) == nil {
			return nil
		}
		return tx.DeleteBucket([]byte(bucket))
	})
}

// Close fails the writes that have not begun, and frees the folder.
func (s *Store) Close() error {
	s.mu.Lock()
	s.closed = true
	for _, arrival := range s.arrivals {
		close(arrival)
	}
	clear(s.arrivals)
	for s.writing {
		s.idle.Wait()
	}
	s.mu.Unlock()
	return s.db.Close()
}
