//go:build linux

package faults

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/lepusmq/lepus/bench/loss"
)

// totals sum up the trials of a test.
type totals struct {
	loss.Counts
	faults  int
	trials  map[string]int
	longest map[string]time.Duration
}

// newTotals logs them when the test ends.
func newTotals(t *testing.T) *totals {
	sum, began := &totals{trials: map[string]int{}, longest: map[string]time.Duration{}}, time.Now()
	t.Cleanup(func() {
		text := fmt.Sprintf("seed %d: %d faults in %v\n%v", *seed, sum.faults, time.Since(began).Round(time.Second), sum.Counts)
		for _, name := range slices.Sorted(maps.Keys(sum.trials)) {
			text += fmt.Sprintf("\n%-22s %3d times, longest pause %v", name, sum.trials[name], sum.longest[name].Round(time.Millisecond))
		}
		t.Log(text)
	})
	return sum
}

// run ends the test if a trial stops halfway, since the rig may then be unhealed.
func (sum *totals) run(t *testing.T, r *rig, f fault) {
	finished := false
	passed := t.Run(f.name, func(t *testing.T) {
		counts, pause := r.try(t, f)
		sum.Add(counts)
		sum.faults++
		sum.trials[f.name]++
		sum.longest[f.name] = max(sum.longest[f.name], pause)
		finished = true
	})
	if !passed && !finished {
		t.FailNow()
	}
}

func (r *rig) oneOf(faults []fault) fault { return faults[r.random.IntN(len(faults))] }

func TestShortMix(t *testing.T) {
	r, sum := startOnOwnPulsar(t), newTotals(t)
	mix := []fault{r.oneOf(terminations), r.oneOf(kills), r.oneOf(silences), pulsarKilled, topicsUnloaded, allKilled}
	for _, i := range r.random.Perm(len(mix)) {
		sum.run(t, r, mix[i])
	}
}

func TestEachFault(t *testing.T) {
	skipUnless(t, *eachFault, "faults.each")
	r, sum := startOnOwnPulsar(t), newTotals(t)
	for _, f := range catalog {
		sum.run(t, r, f)
	}
}

// TestLongMix also keeps one slow load through all its faults, for the harm that takes more than one.
func TestLongMix(t *testing.T) {
	skipUnless(t, *longMix > 0, "faults.long")
	r, sum := startOnOwnPulsar(t), newTotals(t)
	r.varyOutages = true
	_, finish := startLoad(t, r.load(t, 5))
	for began := time.Now(); time.Since(began) < *longMix || sum.faults < *longMixFaults; {
		sum.run(t, r, r.oneOf(catalog))
	}
	sum.Add(checkSafety(t, finish, false).Counts)
}
