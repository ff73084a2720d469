package queue

import "sync/atomic"

// Bounds of a consumer's window: the bytes that it may have on their way to its socket.
const (
	minWindow = 16 << 10
	maxWindow = 2 << 20
)

// Budget is the memory that all queues of a replica share.
type Budget struct {
	cacheLimit, writeLimit, windowLimit int64

	cached, writing  atomic.Int64
	lanes, consumers atomic.Int64
	// records counts the writes in flight.
	records atomic.Int64
	latency writeLatency
}

// NewBudget allows cache bytes of messages to be kept for delivery, writes
// bytes to be on their way to the store, and windows bytes to consumers.
func NewBudget(cache, writes, windows int64) *Budget {
	return &Budget{cacheLimit: cache, writeLimit: writes, windowLimit: windows}
}

// Cached is how many bytes of messages the queues hold.
func (b *Budget) Cached() int64 { return b.cached.Load() }

// Writing is how many bytes are on their way to the store.
func (b *Budget) Writing() int64 { return b.writing.Load() }

// Tight reports whether queues should give up what exceeds their share.
func (b *Budget) Tight() bool { return b.cached.Load() > b.cacheLimit }

// exhausted reports whether queues should give up all that the store holds.
func (b *Budget) exhausted() bool { return b.cached.Load() > b.cacheLimit*3/2 }

func (b *Budget) share() int64 { return b.cacheLimit / max(b.lanes.Load(), 1) }

func (b *Budget) canWrite() bool { return b.writing.Load() < b.writeLimit }

// countWrite is given +1 for a record that is cut, and -1 when it is answered or abandoned.
func (b *Budget) countWrite(change int64, size int) {
	b.records.Add(change)
	b.writing.Add(change * int64(size))
}

func (b *Budget) window() int64 {
	return min(max(b.windowLimit/max(b.consumers.Load(), 1), minWindow), maxWindow)
}
