package mapping

import (
	"sync"

	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mapping/queue"
)

// A Confirmer learns the fate of each publish, once and in any order. It is
// called from any goroutine, must not block, and must not keep numbers.
type Confirmer interface {
	Confirmed(numbers []message.Range, ok bool)
}

// refusedBit marks, in a countdown, a message that some queue has refused.
const refusedBit = 1 << 31

// answers turns what queues say of the batches of one flush into confirms.
type answers struct {
	confirmer Confirmer
	// countdown is nil if each message goes to one queue.
	countdown *countdown
}

// countdown counts, for each message, the queues that have yet to answer.
type countdown struct {
	mu      sync.Mutex
	first   uint64
	waiting []uint32
}

func newAnswers(s *stage, confirmer Confirmer) answers {
	if confirmer == nil || !s.shared {
		return answers{confirmer: confirmer}
	}
	c := &countdown{first: s.numbers.First, waiting: make([]uint32, s.numbers.Len())}
	for i := range s.targets {
		for _, r := range s.targets[i].numbers {
			for n := r.First; n < r.End; n++ {
				c.waiting[n-c.first]++
			}
		}
	}
	return answers{confirmer, c}
}

type noReceipt struct{}

func (noReceipt) Answered(int, bool) {}

// receipt follows one batch. Its port calls it from one goroutine at a time.
type receipt struct {
	answers
	numbers []message.Range
	// These spare allocations for the usual batch of consecutive messages.
	only, answered [1]message.Range
}

func (a answers) receipt(numbers []message.Range) queue.Receipt {
	if a.confirmer == nil {
		return noReceipt{}
	}
	r := &receipt{answers: a}
	r.numbers = append(r.only[:0], numbers...)
	return r
}

func (r *receipt) Answered(count int, accepted bool) {
	answered := r.answered[:0]
	if len(r.numbers) > 1 {
		answered = make([]message.Range, 0, len(r.numbers))
	}
	for rest := uint64(count); rest > 0; {
		next := &r.numbers[0]
		part := message.Range{First: next.First, End: min(next.End, next.First+rest)}
		answered, rest = append(answered, part), rest-part.Len()
		if next.First = part.End; next.Len() == 0 {
			r.numbers = r.numbers[1:]
		}
	}
	if r.countdown == nil {
		r.confirmer.Confirmed(answered, accepted)
		return
	}
	acked, nacked := r.countdown.count(answered, accepted)
	if len(nacked) > 0 {
		r.confirmer.Confirmed(nacked, false)
	}
	if len(acked) > 0 {
		r.confirmer.Confirmed(acked, true)
	}
}

// count returns the messages for which this was the last answer.
func (c *countdown) count(numbers []message.Range, accepted bool) (acked, nacked []message.Range) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range numbers {
		for n := r.First; n < r.End; n++ {
			waiting := &c.waiting[n-c.first]
			if *waiting--; !accepted {
				*waiting |= refusedBit
			}
			switch *waiting {
			case 0:
				acked = message.Extend(acked, message.Range{First: n, End: n + 1})
			case refusedBit:
				nacked = message.Extend(nacked, message.Range{First: n, End: n + 1})
			}
		}
	}
	return acked, nacked
}

// tally is a Confirmer that reports once, when a known number of publishes is answered.
type tally struct {
	mu      sync.Mutex
	waiting uint64
	refused []message.Range
	done    func(refused []message.Range)
}

func (t *tally) Confirmed(numbers []message.Range, ok bool) {
	t.mu.Lock()
	for _, r := range numbers {
		t.waiting -= r.Len()
	}
	if !ok {
		t.refused = append(t.refused, numbers...)
	}
	finished := t.waiting == 0
	t.mu.Unlock()
	if finished {
		t.done(t.refused)
	}
}
