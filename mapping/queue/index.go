package queue

import (
	"sort"

	"github.com/lepusmq/lepus/mapping/store"
)

const (
	// maxLandmarks bounds the index, and with it a checkpoint.
	maxLandmarks = 1024
	// queueSpacing is the least distance between a queue's landmarks. A stream
	// has none, since its landmarks are also the steps of its retention.
	queueSpacing = 256 << 10
	// recordCost is what reading a record costs beside its bytes.
	recordCost = 1 << 10
)

// A landmark says that the messages from id on are at position or after it.
type landmark struct {
	id       uint64
	position store.Position
	// distance and bodyTotal are the index's running totals at this place.
	distance, bodyTotal uint64
	time                int64
}

// index finds a message in the log. It thins out as the log grows, so that a
// backlog of any length takes the same memory.
type index struct {
	landmarks           []landmark
	distance, bodyTotal uint64
	spacing             uint64
}

func (c *coder) index(x *index) {
	number(c, &x.distance)
	number(c, &x.bodyTotal)
	number(c, &x.spacing)
	var previous landmark
	list(c, &x.landmarks, func(m *landmark) {
		delta(c, &previous.id, &m.id)
		delta(c, &previous.position.Segment, &m.position.Segment)
		number(c, &m.position.Entry)
		delta(c, &previous.distance, &m.distance)
		delta(c, &previous.bodyTotal, &m.bodyTotal)
		delta(c, &previous.time, &m.time)
	})
}

// stored takes note of a record of the given size, which starts at m.
func (x *index) stored(m landmark, size int, hasMessages bool) {
	m.distance = x.distance
	x.distance += uint64(size) + recordCost
	if n := len(x.landmarks); n > 0 && (!hasMessages || m.distance-x.landmarks[n-1].distance < x.spacing) {
		return
	}
	x.landmarks = append(x.landmarks, m)
	for len(x.landmarks) > maxLandmarks {
		x.spacing = max(2*x.spacing, recordCost)
		kept := x.landmarks[:1]
		for _, m := range x.landmarks[1:] {
			if m.distance-kept[len(kept)-1].distance >= x.spacing {
				kept = append(kept, m)
			}
		}
		x.landmarks = kept
	}
}

// find returns the last landmark for which passed is false, or else the first.
func (x *index) find(passed func(*landmark) bool) landmark {
	i := sort.Search(len(x.landmarks), func(i int) bool { return passed(&x.landmarks[i]) })
	return x.landmarks[max(i-1, 0)]
}

// prune drops the landmarks that lead to no live message. What is not yet
// stored will lie after tail, the newest stored record.
func (x *index) prune(live *rangeSet, tail landmark, leastSpacing uint64) {
	kept := x.landmarks[:0]
	for i, m := range x.landmarks {
		end := tail.id
		if i+1 < len(x.landmarks) {
			end = x.landmarks[i+1].id
		}
		if _, used := live.firstIn(idRange{First: m.id, End: end}); used {
			kept = append(kept, m)
		}
	}
	if len(kept) == 0 && tail.position != (store.Position{}) {
		tail.distance = x.distance
		kept = append(kept, tail)
	}
	if len(kept) > 0 {
		x.landmarks = kept
	}
	if len(x.landmarks) < maxLandmarks/4 {
		x.spacing = max(x.spacing/2, leastSpacing)
	}
}
