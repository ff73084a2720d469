package workload

import (
	"fmt"
	"sync"

	"github.com/lepusmq/lepus/bench/payload"
)

// tally accepts each of a queue's messages once. With the count of deliveries,
// that proves that all arrived.
type tally struct {
	// next is each route's next sequence plus one, or zero if the route does not lead here.
	next []uint32

	// Where order is not promised there is one route, and seen has a bit for each sequence below limit.
	unordered bool
	limit     uint64
	mu        sync.Mutex
	seen      []uint64
}

func (r *run) newTallies() []*tally {
	tallies := make([]*tally, len(r.plan.queues))
	for i := range tallies {
		tallies[i] = &tally{next: make([]uint32, len(r.plan.routes)), unordered: r.unordered, limit: r.messageLimit()}
	}
	for stream := range r.plan.routes {
		for _, queue := range r.plan.routes[stream].queues {
			tallies[queue].next[stream] = 1
		}
	}
	return tallies
}

func (t *tally) accept(stamp payload.Stamp) error {
	if int(stamp.Stream) >= len(t.next) || t.next[stamp.Stream] == 0 || uint64(stamp.Sequence) >= t.limit {
		return fmt.Errorf("message %d of route %d came to a queue that it was not sent to", stamp.Sequence, stamp.Stream)
	}
	if t.unordered {
		return t.acceptOnce(stamp.Sequence)
	}
	if due := t.next[stamp.Stream] - 1; stamp.Sequence != due {
		return fmt.Errorf("message %d of route %d came when %d was due", stamp.Sequence, stamp.Stream, due)
	}
	t.next[stamp.Stream]++
	return nil
}

func (t *tally) acceptOnce(sequence uint32) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	word, bit := int(sequence/64), uint64(1)<<(sequence%64)
	for word >= len(t.seen) {
		t.seen = append(t.seen, 0)
	}
	if t.seen[word]&bit != 0 {
		return fmt.Errorf("message %d came twice", sequence)
	}
	t.seen[word] |= bit
	return nil
}
