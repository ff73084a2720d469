package access

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	// FreeFailures is how many failed logins from one address are answered at once.
	FreeFailures = 3
	// FirstLoginDelay is the wait after those; it doubles with each further failure.
	FirstLoginDelay = 50 * time.Millisecond
	// MaxLoginDelay is the longest wait.
	MaxLoginDelay = time.Second
	// FailureMemory is how long after an address's last failure its count is forgotten.
	FailureMemory = time.Minute
	// MaxTrackedLogins bounds both the addresses with failures and the logins known to be good.
	MaxTrackedLogins = 16384
)

// throttle slows the logins of addresses that keep failing, and never refuses one.
//
// A user's first good login from such an address waits like a failure, so that
// a guesser learns nothing by hanging up early. Later ones do not wait, so a
// broken client cannot slow those that share its address.
type throttle struct {
	mu       sync.Mutex
	failures *simplelru.LRU[netip.Addr, failures]
	proven   *simplelru.LRU[login, struct{}]
}

type failures struct {
	count int
	last  time.Time
}

type login struct {
	from netip.Addr
	user string
}

func newThrottle() *throttle {
	// NewLRU fails only for a size below one.
	byAddress, _ := simplelru.NewLRU[netip.Addr, failures](MaxTrackedLogins, nil)
	proven, _ := simplelru.NewLRU[login, struct{}](MaxTrackedLogins, nil)
	return &throttle{failures: byAddress, proven: proven}
}

// failed counts a failure and returns how long its answer must wait.
func (t *throttle) failed(from netip.Addr) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	count := t.recent(from)
	t.failures.Add(from, failures{count + 1, time.Now()})
	return delayAfter(count)
}

// succeeded returns how long the answer to a good login must wait.
func (t *throttle) succeeded(from netip.Addr, user string) time.Duration {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, known := t.proven.Get(login{from, user}); known {
		return 0
	}
	t.proven.Add(login{from, user}, struct{}{})
	return delayAfter(t.recent(from))
}

func (t *throttle) recent(from netip.Addr) int {
	if seen, found := t.failures.Peek(from); found && time.Since(seen.last) < FailureMemory {
		return seen.count
	}
	return 0
}

func delayAfter(failures int) time.Duration {
	if failures < FreeFailures {
		return 0
	}
	const enoughDoublings = 16
	return min(FirstLoginDelay<<min(failures-FreeFailures, enoughDoublings), MaxLoginDelay)
}

func pause(ctx context.Context, delay time.Duration) {
	if delay == 0 {
		return
	}
	select {
	case <-time.After(delay):
	case <-ctx.Done():
	}
}
