package proxy

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

// idsOf lists the ids in the parts, in order.
func idsOf(parts []run) (ids []uint64) {
	for _, part := range parts {
		for part.open != 0 {
			for r := part.nextRange(); r.First < r.End; r.First++ {
				ids = append(ids, r.First)
			}
		}
	}
	return ids
}

func TestUnackTrackerAgreesWithAMap(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 1))
		var tracker, fresh unackTracker
		var held []run
		var tag, id uint64
		open, taken := map[uint64]uint64{}, map[uint64]uint64{}
		for range 300 {
			switch random.IntN(12) {
			case 0, 1:
				for range random.IntN(100) {
					tag, id = tag+1+uint64(random.IntN(30)/29), id+1+uint64(random.IntN(20)/19)
					fresh.add(origin{}, tag, id)
					open[tag] = id
				}
				tracker.adopt(&fresh)
			case 2:
				tracker.restore(held)
				maps.Copy(open, taken)
				fallthrough
			case 3:
				held, taken = nil, map[uint64]uint64{}
			default:
				target, multiple := tag+2-random.Uint64N(min(tag, 200)+3), random.IntN(10) == 0
				_, known := open[target]
				var want []uint64
				for _, each := range slices.Sorted(maps.Keys(open)) {
					if known && (each == target || multiple && each < target) {
						want, taken[each] = append(want, open[each]), open[each]
						delete(open, each)
					}
				}
				before := len(held)
				ok := tracker.take(target, multiple, func(part run) { held = append(held, part) })
				if got := idsOf(held[before:]); ok != known || !slices.Equal(got, want) {
					t.Fatalf("seed %d: take(%d, %v) = %v, %v; want %v, %v", seed, target, multiple, ok, got, known, want)
				}
			}
			if tracker.count != uint64(len(open)) {
				t.Fatalf("seed %d: count is %d, want %d", seed, tracker.count, len(open))
			}
		}
		var rest []run
		tracker.takeAll(func(part run) { rest = append(rest, part) })
		if want := slices.Sorted(maps.Values(open)); !slices.Equal(idsOf(rest), want) {
			t.Fatalf("seed %d: takeAll gave %v, want %v", seed, idsOf(rest), want)
		}
	}
}

func TestUnackTrackerStaysSmallBehindOneUnackedDelivery(t *testing.T) {
	var tracker unackTracker
	for tag := uint64(1); tag < 100_000; tag++ {
		tracker.add(origin{}, tag, 2*tag)
		if tag > 1 && !tracker.take(tag, false, func(run) {}) {
			t.Fatalf("tag %d is unknown", tag)
		}
	}
	if cap(tracker.runs) > 8 || tracker.oldest().firstTag != 1 {
		t.Fatalf("room for %d runs, oldest %+v", cap(tracker.runs), tracker.oldest())
	}
}

func TestUnackTrackerTakesManyInRandomOrder(t *testing.T) {
	const count = 200_000
	var tracker unackTracker
	for tag := uint64(1); tag <= count; tag++ {
		tracker.add(origin{}, tag, 2*tag)
	}
	for _, i := range rand.New(rand.NewPCG(1, 1)).Perm(count) {
		var id uint64
		if !tracker.take(uint64(i+1), false, func(part run) { id = part.firstID }) || id != 2*uint64(i+1) {
			t.Fatalf("tag %d gave id %d", i+1, id)
		}
	}
	if tracker.runs != nil {
		t.Fatalf("an empty tracker keeps room for %d runs", cap(tracker.runs))
	}
}
