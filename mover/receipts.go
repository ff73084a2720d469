package mover

import (
	"sync"

	"github.com/lepusmq/lepus/mapping/message"
)

// Receipts takes a destination's answers. Its methods never block, and may be called from any goroutine.
type Receipts struct {
	board *board
	news  chan struct{}

	mu      sync.Mutex
	answers []answer
	failure error
}

type answer struct {
	message.Range
	verdict verdict
}

func newReceipts(board *board) *Receipts {
	return &Receipts{board: board, news: make(chan struct{}, 1)}
}

// Confirmed says that messages are stored, or refused. Only the first answer for a number counts.
func (r *Receipts) Confirmed(numbers []message.Range, ok bool) {
	outcome := refused
	if ok {
		outcome = confirmed
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure != nil {
		return
	}
	for _, span := range numbers {
		if last := len(r.answers) - 1; last >= 0 && r.answers[last].verdict == outcome && r.answers[last].End == span.First {
			r.answers[last].End = span.End
		} else {
			r.answers = append(r.answers, answer{span, outcome})
		}
	}
	r.announce()
}

// Unroutable counts messages that the destination confirms though no queue wanted them.
func (r *Receipts) Unroutable(count uint64) {
	r.board.update(func(s *Status) { s.Unroutable += count })
}

// Fail says that the destination is of no more use. No later answer counts.
func (r *Receipts) Fail(cause error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure == nil {
		r.failure = cause
		r.announce()
	}
}

func (r *Receipts) announce() {
	select {
	case r.news <- struct{}{}:
	default:
	}
}

func (r *Receipts) take() ([]answer, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	answers := r.answers
	r.answers = nil
	return answers, r.failure
}

func (r *Receipts) failed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failure != nil
}
