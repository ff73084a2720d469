//go:build linux

package faults

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lepusmq/lepus/bench/loss"
)

var (
	enforcePauses = flag.Bool("faults.pauses", false, "fail when a time limit is passed; needs an otherwise idle machine")
	eachFault     = flag.Bool("faults.each", false, "run every fault once")
	longMix       = flag.Duration("faults.long", 0, "run the long mix for at least this time")
	longMixFaults = flag.Int("faults.count", 100, "least number of faults in the long mix")
	atScale       = flag.Bool("faults.scale", false, "run the take-overs of 5 million messages and of 1,000 busy queues")
	seed          = flag.Uint64("faults.seed", 1, "chooses the faults of a mix, their victims and their lengths")
	onlyKinds     = flag.String("faults.kinds", "", "comma-separated kinds of queue to load, in place of all")
)

// patience bounds every wait for something that must happen, however slow the machine.
const patience = 90 * time.Second

func loadedKinds() []loss.Kind {
	if *onlyKinds == "" {
		return append(slices.Clone(loss.Kinds), bridged, shovelled)
	}
	var kinds []loss.Kind
	for kind := range strings.SplitSeq(*onlyKinds, ",") {
		kinds = append(kinds, loss.Kind(kind))
	}
	return kinds
}

func skipUnless(t *testing.T, asked bool, flagName string) {
	t.Helper()
	if !asked {
		t.Skipf("needs -%s", flagName)
	}
}

// checkLimit always logs a time, and judges it only when asked to.
func checkLimit(t *testing.T, what string, took, limit time.Duration) {
	t.Helper()
	report := t.Logf
	if *enforcePauses && took > limit {
		report = t.Errorf
	}
	report("%s: %v, of at most %v", what, took.Round(time.Millisecond), limit.Round(time.Millisecond))
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("after %v it is still not so that %s", patience, what)
		}
	}
}
