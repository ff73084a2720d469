package mover

import (
	"sync"
	"time"
)

// BlockedAfter is how long a destination may leave messages unanswered before the mover counts as blocked.
const BlockedAfter = 5 * time.Second

// State is what a mover is doing.
type State string

// The states.
const (
	Starting State = "starting"
	Running  State = "running"
	// Blocked is Running with a destination that does not answer.
	Blocked State = "blocked"
	// Failing lasts from a fault until an attempt succeeds.
	Failing State = "failing"
)

// Status is a mover's state and counts.
type Status struct {
	State State
	// Reason is the latest fault of a mover that is failing.
	Reason string
	Since  time.Time
	// Moved counts the messages that were confirmed and acknowledged. Unroutable counts those
	// of them that no queue wanted, and Dropped those that Config.Rewrite has dropped.
	Moved, Unroutable, Dropped uint64
	// Pending messages have been taken from the source, and await a confirm.
	Pending int

	progressed time.Time
}

// board shows a mover's status to other goroutines.
type board struct {
	changed func(Status)

	mu     sync.Mutex
	status Status
}

// Status may be called from any goroutine.
func (b *board) Status() Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	status := b.status
	if status.State == Running && status.Pending > 0 && time.Since(status.progressed) > BlockedAfter {
		status.State, status.Since = Blocked, status.progressed
	}
	return status
}

func (b *board) update(change func(*Status)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(&b.status)
}

func (b *board) setState(state State, reason string) {
	same := false
	b.update(func(s *Status) {
		if same = s.State == state && s.Reason == reason; s.State != state {
			s.Since = time.Now()
		}
		s.State, s.Reason = state, reason
	})
	if !same && b.changed != nil {
		b.changed(b.Status())
	}
}
