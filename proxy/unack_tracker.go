package proxy

import (
	"cmp"
	"math/bits"
	"slices"
	"sort"
	"time"

	"github.com/lepusmq/lepus/mapping"
	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mapping/topology"
)

// keptRuns is the most runs that an empty tracker keeps room for.
const keptRuns = 1024

// origin is what the deliveries of a run have in common.
type origin struct {
	from        *mapping.Consumer
	deliveredAt time.Duration
	queueType   topology.QueueType
}

// run is up to 64 deliveries with consecutive tags and ids. Settling one clears a bit, so a run is never split.
type run struct {
	origin
	firstTag, firstID uint64
	// open has bit i set while tag firstTag+i is unacked.
	open uint64
	size uint8
}

// nextRange removes and returns the first stretch of open ids.
func (r *run) nextRange() message.Range {
	skip := uint64(bits.TrailingZeros64(r.open))
	length := uint64(bits.TrailingZeros64(^(r.open >> skip)))
	r.open &^= lowBits(length) << skip
	return message.Range{First: r.firstID + skip, End: r.firstID + skip + length}
}

func (r *run) count() uint64 { return uint64(bits.OnesCount64(r.open)) }

// unackTracker maps delivery tags to messages. Settling in order takes constant time, and any other order logarithmic.
type unackTracker struct {
	// runs[head:] are in order of tag, and the first of them has an open bit.
	runs []run
	head int
	// spent is how many of runs[head:] have no open bit.
	spent int
	count uint64
}

func (t *unackTracker) oldest() run {
	if t.count == 0 {
		return run{}
	}
	return t.runs[t.head]
}

// add records a delivery whose tag is higher than all before.
func (t *unackTracker) add(source origin, tag, id uint64) {
	t.count++
	if len(t.runs) > 0 {
		last := &t.runs[len(t.runs)-1]
		if size := uint64(last.size); size < 64 && last.firstID+size == id && last.firstTag+size == tag && last.origin == source && last.open != 0 {
			last.open |= 1 << size
			last.size++
			return
		}
	}
	t.runs = append(t.runs, run{origin: source, firstTag: tag, firstID: id, open: 1, size: 1})
}

// adopt moves over all that is in newer, from which nothing has been taken.
func (t *unackTracker) adopt(newer *unackTracker) {
	t.runs, t.count = append(t.runs, newer.runs...), t.count+newer.count
	newer.reset()
}

func (t *unackTracker) reset() {
	clear(t.runs)
	if *t = (unackTracker{runs: t.runs[:0]}); cap(t.runs) > keptRuns {
		t.runs = nil
	}
}

// find returns the index of the run in which tag is open, or -1.
func (t *unackTracker) find(tag uint64) int {
	if t.count == 0 {
		return -1
	}
	i := t.head
	if tag-t.runs[i].firstTag >= uint64(t.runs[i].size) {
		live := t.runs[t.head:]
		i += sort.Search(len(live), func(k int) bool { return live[k].firstTag > tag }) - 1
	}
	if i < t.head || t.runs[i].open>>(tag-t.runs[i].firstTag)&1 == 0 {
		return -1
	}
	return i
}

// take removes tag, and with multiple all before it, and passes them to taken in order.
// It does nothing and returns false if tag is not open.
func (t *unackTracker) take(tag uint64, multiple bool, taken func(run)) bool {
	last := t.find(tag)
	if last < 0 {
		return false
	}
	offset := tag - t.runs[last].firstTag
	mask := uint64(1) << offset
	if multiple {
		mask = lowBits(offset + 1)
		for i := t.head; i < last; i++ {
			t.takeFrom(i, lowBits(64), taken)
		}
	}
	t.takeFrom(last, mask, taken)
	t.tidy()
	return true
}

func (t *unackTracker) takeAll(taken func(run)) {
	for i := t.head; i < len(t.runs); i++ {
		t.takeFrom(i, lowBits(64), taken)
	}
	t.reset()
}

func (t *unackTracker) takeFrom(index int, mask uint64, taken func(run)) {
	part := t.runs[index]
	if part.open &= mask; part.open == 0 {
		return
	}
	t.count -= part.count()
	if t.runs[index].open &^= mask; t.runs[index].open == 0 {
		t.spent++
	}
	taken(part)
}

// tidy passes spent runs at the head, and removes all of them once they are the majority.
func (t *unackTracker) tidy() {
	if t.count == 0 {
		t.reset()
		return
	}
	for t.runs[t.head].open == 0 {
		t.head++
		t.spent--
	}
	if 2*(t.head+t.spent) > len(t.runs) {
		t.compact()
	}
}

func (t *unackTracker) compact() {
	t.runs, t.head, t.spent = slices.DeleteFunc(t.runs, func(r run) bool { return r.open == 0 }), 0, 0
}

// restore puts back what was taken.
func (t *unackTracker) restore(parts []run) {
	t.compact()
	all := slices.Concat(t.runs, parts)
	slices.SortFunc(all, func(a, b run) int { return cmp.Compare(a.firstTag, b.firstTag) })
	t.runs, t.count = all[:0], 0
	for _, r := range all {
		t.count += r.count()
		if n := len(t.runs); n > 0 && t.runs[n-1].firstTag == r.firstTag {
			t.runs[n-1].open |= r.open
			t.runs[n-1].size = max(t.runs[n-1].size, r.size)
		} else {
			t.runs = append(t.runs, r)
		}
	}
}
