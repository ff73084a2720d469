package queue

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestRangeSetMatchesABitmap(t *testing.T) {
	const size = 80
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		anyRange := func() idRange {
			first := random.Uint64N(size)
			return idRange{First: first, End: min(first+random.Uint64N(9), size)}
		}
		var set rangeSet
		var model [size]bool
		members := func(r idRange) (runs []idRange, count uint64) {
			for id := r.First; id < r.End; id++ {
				if !model[id] {
					continue
				}
				if count++; id > r.First && model[id-1] {
					runs[len(runs)-1].End++
				} else {
					runs = append(runs, single(id))
				}
			}
			return runs, count
		}
		for range 200 {
			r, adding := anyRange(), random.IntN(2) == 0
			if adding {
				set.add(r)
			} else {
				set.remove(r)
			}
			for id := r.First; id < r.End; id++ {
				model[id] = adding
			}
			if runs, count := members(idRange{End: size}); !slices.Equal(set.ranges, runs) || set.size != count {
				t.Fatalf("seed %d: got %v with size %d, want %v", seed, set.ranges, set.size, runs)
			}
			r = anyRange()
			if runs, count := members(r); !slices.Equal(slices.Collect(set.within(r)), runs) || set.countIn(r) != count {
				t.Fatalf("seed %d: within %v of %v, want %v", seed, r, set.ranges, runs)
			}
		}
	}
}
