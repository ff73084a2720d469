package proxy

import (
	"math/bits"

	"github.com/lepusmq/lepus/mapping/message"
)

// confirmTracker turns answers to publishes, which come in any order, into few
// acks. It keeps two bits for each publish from the oldest unanswered one on.
type confirmTracker struct {
	// words[0] starts at publish number base+1.
	words []confirmWord
	base  uint64
	// The words from low up to high may have unsent bits.
	low, high int
	answered  uint64
}

type confirmWord struct{ answered, unsent uint64 }

// lowBits returns a word whose lowest n bits are set.
func lowBits(n uint64) uint64 { return 1<<n - 1 }

func (t *confirmTracker) hasAcks() bool { return t.low < t.high }

// answer records publishes that are to be acked, or else that have been nacked.
func (t *confirmTracker) answer(numbers message.Range, ack bool) {
	t.answered += numbers.Len()
	for at, end := numbers.First-1-t.base, numbers.End-1-t.base; at < end; {
		index, n := int(at/64), min(end-at, 64-at%64)
		for len(t.words) <= index {
			t.words = append(t.words, confirmWord{})
		}
		mask := lowBits(n) << (at % 64)
		t.words[index].answered |= mask
		if ack {
			t.words[index].unsent |= mask
			if !t.hasAcks() {
				t.low = index
			}
			t.low, t.high = min(t.low, index), max(t.high, index+1)
		}
		at += n
	}
	if !t.hasAcks() {
		t.trim()
	}
}

// drain gives one ack for all that no unanswered publish precedes, and one each for the rest.
func (t *confirmTracker) drain(ack func(tag uint64, multiple bool)) {
	last, covered := uint64(0), 0
	for i := range t.words {
		w := &t.words[i]
		leading := bits.TrailingZeros64(^w.answered)
		if due := w.unsent & lowBits(uint64(leading)); due != 0 {
			last, covered = t.base+uint64(64*i+bits.Len64(due)), covered+bits.OnesCount64(due)
			w.unsent &^= due
		}
		if leading < 64 {
			break
		}
	}
	if covered > 0 {
		ack(last, covered > 1)
	}
	for i := t.low; i < t.high; i++ {
		for w := &t.words[i]; w.unsent != 0; w.unsent &= w.unsent - 1 {
			ack(t.base+uint64(64*i+bits.TrailingZeros64(w.unsent))+1, false)
		}
	}
	t.low, t.high = 0, 0
	t.trim()
}

// trim drops the leading words that are wholly answered.
func (t *confirmTracker) trim() {
	done := 0
	for done < len(t.words) && t.words[done].answered == lowBits(64) {
		done++
	}
	t.base += 64 * uint64(done)
	if left := len(t.words) - done; left <= done {
		t.words = append(t.words[:0], t.words[done:]...) // Copying is cheap here, and keeps the room.
	} else {
		t.words = t.words[done:]
	}
}
