package cow

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestForksLeaveTheirOriginAlone(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	forks, models := []Map[int, int]{NewMap[int, int](cmp.Less)}, []map[int]int{{}}
	for range 200 {
		origin := max(0, len(forks)-1-random.IntN(3))
		fork, model := forks[origin].Fork(), maps.Clone(models[origin])
		for range 50 {
			if key := random.IntN(3000); random.IntN(3) == 0 {
				fork.Delete(key)
				delete(model, key)
			} else {
				model[key] = random.Int()
				fork.Put(key, model[key])
			}
		}
		forks, models = append(forks, fork), append(models, model)
	}
	for i, fork := range forks {
		keys := slices.Collect(fork.Keys())
		if !slices.Equal(keys, slices.Sorted(maps.Keys(models[i]))) || fork.Len() != len(keys) {
			t.Fatalf("fork %d has the wrong keys", i)
		}
		for _, key := range keys {
			if fork.Get(key) != models[i][key] {
				t.Fatalf("fork %d has the wrong value at %d", i, key)
			}
		}
	}
}
