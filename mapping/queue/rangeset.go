package queue

import (
	"iter"
	"slices"

	"github.com/lepusmq/lepus/mapping/message"
)

// idRange is shorthand, since nearly everything here speaks of ranges of ids.
type idRange = message.Range

func single(id uint64) idRange { return idRange{First: id, End: id + 1} }

func overlap(a, b idRange) idRange {
	first := max(a.First, b.First)
	return idRange{First: first, End: max(first, min(a.End, b.End))}
}

// rangeSet is a set of ids, kept as sorted ranges that do not touch. Queues
// add at the end and remove at the front, and both take constant time.
type rangeSet struct {
	ranges []idRange
	size   uint64
}

func (s *rangeSet) empty() bool { return s.size == 0 }

func (s *rangeSet) clone() rangeSet { return rangeSet{slices.Clone(s.ranges), s.size} }

// search returns the index of the first range that ends after id.
func (s *rangeSet) search(id uint64) int {
	low, high := 0, len(s.ranges)
	if high == 0 || s.ranges[0].End > id {
		return 0
	}
	for low < high {
		if middle := (low + high) / 2; s.ranges[middle].End > id {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low
}

// from returns the first run of members that are not below id.
func (s *rangeSet) from(id uint64) (idRange, bool) {
	i := s.search(id)
	if i == len(s.ranges) {
		return idRange{}, false
	}
	return idRange{First: max(id, s.ranges[i].First), End: s.ranges[i].End}, true
}

// firstIn returns the first run of members inside r.
func (s *rangeSet) firstIn(r idRange) (idRange, bool) {
	run, _ := s.from(r.First)
	run = overlap(run, r)
	return run, run.Len() > 0
}

// within yields the runs of members inside r. The set may change meanwhile.
func (s *rangeSet) within(r idRange) iter.Seq[idRange] {
	return func(yield func(idRange) bool) {
		for {
			run, ok := s.firstIn(r)
			if !ok || !yield(run) {
				return
			}
			r.First = run.End
		}
	}
}

func (s *rangeSet) countIn(r idRange) (count uint64) {
	for i := s.search(r.First); i < len(s.ranges) && s.ranges[i].First < r.End; i++ {
		count += overlap(s.ranges[i], r).Len()
	}
	return count
}

func (s *rangeSet) add(r idRange) {
	if r.Len() == 0 {
		return
	}
	if n := len(s.ranges); n == 0 || s.ranges[n-1].End <= r.First {
		s.ranges = message.Extend(s.ranges, r)
		s.size += r.Len()
		return
	}
	first := s.search(max(r.First, 1) - 1)
	end := first
	for ; end < len(s.ranges) && s.ranges[end].First <= r.End; end++ {
		old := s.ranges[end]
		r = idRange{First: min(r.First, old.First), End: max(r.End, old.End)}
		s.size -= old.Len()
	}
	s.size += r.Len()
	if end == first {
		s.ranges = slices.Insert(s.ranges, first, r)
		return
	}
	s.ranges[first] = r
	s.ranges = deleteSpan(s.ranges, first+1, end)
}

func (s *rangeSet) addAll(ranges []idRange) {
	for _, r := range ranges {
		s.add(r)
	}
}

func (s *rangeSet) remove(r idRange) {
	first := s.search(r.First)
	if r.Len() == 0 || first == len(s.ranges) {
		return
	}
	if old := s.ranges[first]; old.First < r.First {
		s.size -= overlap(old, r).Len()
		s.ranges[first].End = r.First
		first++
		if old.End > r.End {
			s.ranges = slices.Insert(s.ranges, first, idRange{First: r.End, End: old.End})
			return
		}
	}
	end := first
	for ; end < len(s.ranges) && s.ranges[end].End <= r.End; end++ {
		s.size -= s.ranges[end].Len()
	}
	if end < len(s.ranges) && s.ranges[end].First < r.End {
		s.size -= r.End - s.ranges[end].First
		s.ranges[end].First = r.End
	}
	s.ranges = deleteSpan(s.ranges, first, end)
}

// deleteSpan removes s[first:end], moving the shorter side.
func deleteSpan[T any](s []T, first, end int) []T {
	if first >= len(s)-end {
		return slices.Delete(s, first, end)
	}
	gap := end - first
	copy(s[gap:end], s[:first])
	clear(s[:gap])
	return s[gap:]
}

// dropFront removes the first n items of a slice that serves as a FIFO.
func dropFront[T any](s []T, n int) []T { return deleteSpan(s, 0, n) }
