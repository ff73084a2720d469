package mover

import "sync/atomic"

// Budget bounds the bytes that several movers together hold while they await confirms.
//
// Each gets an even part, and one that holds nothing may always take a batch.
// So a mover waits only for its own destination, never for another mover's.
type Budget struct {
	limit        int64
	movers, held atomic.Int64
}

// NewBudget returns a budget of so many bytes.
func NewBudget(bytes int64) *Budget { return &Budget{limit: bytes} }

// share is one mover's part of a budget.
type share struct {
	budget *Budget
	held   int64
}

// join gives a mover that has no budget one of its own.
func (b *Budget) join() share {
	if b == nil {
		b = NewBudget(MaxHeldBytes)
	}
	b.movers.Add(1)
	return share{budget: b}
}

func (s *share) leave() { s.budget.movers.Add(-1) }

// hold records all that the mover now holds.
func (s *share) hold(bytes int) {
	s.budget.held.Add(int64(bytes) - s.held)
	s.held = int64(bytes)
}

// full also heeds the sum, since others may hold what they took when the parts were larger.
func (s *share) full() bool {
	b := s.budget
	return s.held > 0 && (s.held >= min(MaxHeldBytes, b.limit/b.movers.Load()) || b.held.Load() >= b.limit)
}
