package embedded

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"go.etcd.io/bbolt"

	"github.com/lepusmq/lepus/mapping/store"
)

const (
	// maxCommitBytes bounds one commit, which bbolt builds in memory.
	maxCommitBytes = 8 << 20
	// releaseInterval bounds how much of the file counts as this process's memory.
	releaseInterval = 16 << 20
	// mappedPerAccess is what the kernel maps in around a page that is read.
	mappedPerAccess = 64 << 10
)

// write is one part of a commit.
type write struct {
	log   *log // set for appends, which fail once their log has
	size  int
	apply func(*bbolt.Tx) error
	done  func(error)
	err   error
}

func (s *Store) submit(next write) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waiting = append(s.waiting, next)
	if !s.writing {
		s.writing = true
		go func() {
			for group := s.nextGroup(); len(group) > 0; group = s.nextGroup() {
				s.commit(group)
			}
		}()
	}
}

// update waits until apply has been committed.
func (s *Store) update(ctx context.Context, apply func(*bbolt.Tx) error) error {
	result := make(chan error, 1)
	s.submit(write{apply: apply, done: func(err error) { result <- err }})
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Store) nextGroup() []write {
	s.mu.Lock()
	defer s.mu.Unlock()
	count := 0
	for size := 0; count < len(s.waiting) && size < maxCommitBytes; count++ {
		next := &s.waiting[count]
		size += next.size
		if next.err = s.refusal(next); next.err != nil && next.log != nil {
			next.log.fail(next.err)
		}
	}
	group := slices.Clone(s.waiting[:count])
	s.waiting = slices.Delete(s.waiting, 0, count)
	if s.writing = count > 0; !s.writing {
		s.idle.Broadcast()
	}
	return group
}

func (s *Store) refusal(next *write) error {
	switch {
	case s.closed:
		return store.ErrClosed
	case next.log == nil:
		return nil
	case next.size > store.MaxRecordSize:
		return fmt.Errorf("a record of %d bytes is too large", next.size)
	}
	return next.log.failure
}

func (s *Store) commit(group []write) {
	err := s.db.Update(func(tx *bbolt.Tx) error {
		for i, each := range group {
			if each.err != nil {
				continue
			}
			if err := each.apply(tx); errors.Is(err, errFenced) {
				group[i].err = err // a log that was deleted as it was opened must not fail the others
			} else if err != nil {
				return err
			}
		}
		return nil
	})
	for _, each := range group {
		if each.err == nil && err != nil {
			each.err = fmt.Errorf("cannot write to the data folder: %w", err)
		}
		if each.log != nil {
			each.log.committed(each.err)
		}
		each.done(each.err)
	}
	s.touch(len(group) * mappedPerAccess)
}

// touch notes that size bytes of the file were mapped in, and now and then
// hands the mapped pages back, so that reading a backlog does not grow the process.
func (s *Store) touch(size int) {
	if s.touched.Add(int64(size)) < releaseInterval {
		return
	}
	s.touched.Store(0)
	// The transaction keeps the mapping in place. It fails only once the store is closed.
	_ = s.db.View(func(tx *bbolt.Tx) error {
		releasePages(s.db.Info().Data, tx.Size())
		return nil
	})
}
