package cluster

import (
	"flag"
	"testing"
	"time"
)

var (
	onlySeed  = flag.Uint64("seed", 0, "replay one simulated schedule")
	schedules = flag.Uint64("schedules", 400, "how many schedules each simulation runs")
)

// simulate runs a scenario on settled clusters of fewest to five members.
func simulate(t *testing.T, fewest int, scenario func(*world)) {
	t.Parallel()
	first, last := uint64(1), *schedules
	if *onlySeed != 0 {
		first, last = *onlySeed, *onlySeed
	}
	for seed := first; seed <= last; seed++ {
		w := newWorld(t, seed, fewest+int(seed)%(6-fewest))
		w.lossy = seed%4 != 0
		scenario(w)
	}
}

// requireOnlyOut checks that the given member, if any, is removed, and that all others serve.
func (w *world) requireOnlyOut(out *node) {
	for _, n := range w.nodes {
		if n == out {
			w.require(n.removedAt != 0, "is still a member", n)
		} else {
			w.require(n.removedAt == 0 && w.serving(n), "does not serve", n)
		}
	}
}

// requireOutInTime also checks that the member learns of it when the fault ends.
func (w *world) requireOutInTime(n *node) {
	w.run(8 * time.Second)
	w.requireOnlyOut(n)
	w.heal()
	w.run(500 * time.Millisecond)
	w.require(n.learnedAt != 0, "has not learned that it is out", n)
	w.run(8 * time.Second)
	w.requireOnlyOut(n)
}

func TestKilledMemberIsOutAtOnce(t *testing.T) {
	simulate(t, 2, func(w *world) {
		n := w.anyNode()
		n.dead = true
		w.run(500 * time.Millisecond)
		w.requireOnlyOut(n)
	})
}

func TestFrozenMemberIsOutInTime(t *testing.T) {
	simulate(t, 2, func(w *world) {
		n := w.anyNode()
		n.frozen = true
		w.requireOutInTime(n)
	})
}

func TestMemberCutOffFromTheLogIsOutInTime(t *testing.T) {
	simulate(t, 2, func(w *world) {
		n := w.anyNode()
		n.cutFromLog = true
		w.requireOutInTime(n)
	})
}

func TestMemberCutOffFromEverythingIsOutInTime(t *testing.T) {
	simulate(t, 2, func(w *world) {
		n := w.anyNode()
		n.cutFromLog = true
		w.isolate(n, true, true)
		w.requireOutInTime(n)
	})
}

func TestMemberCutOffFromItsPeersIsOutInTimeEvenIfOldest(t *testing.T) {
	simulate(t, 3, func(w *world) {
		n, ways := w.anyNode(), 1+w.random.IntN(3)
		w.isolate(n, ways&1 != 0, ways&2 != 0)
		w.requireOutInTime(n)
	})
}

func TestYoungerOfTwoThatCannotReachEachOtherLeaves(t *testing.T) {
	simulate(t, 2, func(w *world) {
		a := w.anyNode().id
		b := a%ID(len(w.nodes)) + 1
		w.cut[[2]ID{a, b}], w.cut[[2]ID{b, a}] = true, w.random.IntN(2) == 0
		w.requireOutInTime(w.node(max(a, b)))
	})
}

func TestStarvedMemberStays(t *testing.T) {
	simulate(t, 1, func(w *world) {
		for range 5 {
			w.anyNode().frozen = true
			w.run(2 * time.Second)
			w.requireOnlyOut(nil)
			w.heal()
			w.run(300*time.Millisecond + w.upTo(2*time.Second))
		}
	})
}

func TestWakingTogetherEvictsNobody(t *testing.T) {
	simulate(t, 1, func(w *world) {
		for _, n := range w.nodes {
			n.frozen = true
		}
		w.run(w.upTo(30 * time.Second))
		for _, n := range w.nodes {
			n.frozen = false
			w.run(w.upTo(500 * time.Millisecond))
		}
		w.run(8 * time.Second)
		w.requireOnlyOut(nil)
	})
}

func TestStoreOutageEvictsNobody(t *testing.T) {
	simulate(t, 1, func(w *world) {
		w.lossy = w.lossy && len(w.nodes) < 3
		for _, n := range w.nodes {
			n.cutFromLog = true
		}
		w.run(LeaseTime + w.upTo(30*time.Second))
		if len(w.nodes) == 1 {
			w.require(!w.serving(w.nodes[0]), "serves alone without the log", w.nodes[0])
		} else {
			w.requireOnlyOut(nil)
		}
		for _, n := range w.nodes {
			n.cutFromLog = false
			w.run(w.upTo(700 * time.Millisecond))
		}
		w.run(time.Second)
		w.requireOnlyOut(nil)
		w.run(8 * time.Second)
		w.requireOnlyOut(nil)
	})
}

func TestPingsDoNotRenewAMemberThatMissedANewcomer(t *testing.T) {
	simulate(t, 1, func(w *world) {
		n := w.anyNode()
		n.cutFromLog = true
		newcomer := w.add()
		w.cut[[2]ID{n.id, newcomer.id}], w.cut[[2]ID{newcomer.id, n.id}] = true, true
		w.run(LeaseTime + 500*time.Millisecond)
		w.require(!w.serving(n), "serves on", n)
		w.run(3 * time.Second)
		w.requireOnlyOut(n)
	})
}

// The check of this test is the one that the world makes after each step.
func TestNoMemberServesAfterItsRemovalWhateverHappens(t *testing.T) {
	simulate(t, 2, func(w *world) {
		for range 16 {
			switch n := w.anyNode(); w.random.IntN(7) {
			case 0:
				n.frozen = !n.frozen
			case 1, 2:
				n.cutFromLog = !n.cutFromLog
			case 3:
				w.isolate(n, w.random.IntN(2) == 0, w.random.IntN(2) == 0)
			case 4, 5:
				w.cut[[2]ID{n.id, w.anyNode().id}] = true
			case 6:
				w.heal()
			}
			w.run(w.upTo(5 * time.Second))
		}
		w.heal()
		w.run(10 * time.Second)
		for _, n := range w.nodes {
			w.require(w.serving(n) != (n.learnedAt != 0), "neither serves nor knows that it is out", n)
		}
	})
}

func TestCondemnedMemberIsAnsweredAgainOnlyAfterANewHeartbeat(t *testing.T) {
	now := time.Hour
	rules := NewLiveness(1, now, now)
	rules.Seen(2, 2, 41)
	var evictions []Eviction
	for range EvictionTime / TickInterval {
		now += TickInterval
		evictions = append(evictions, rules.Tick(now).Evictions...)
		rules.ReadBack(now)
	}
	if len(evictions) != 1 || evictions[0] != (Eviction{Member: 2, LastHeartbeat: 41}) {
		t.Fatalf("evictions: %+v", evictions)
	}
	if _, answered := rules.Pinged(2, Ping{}, now); answered {
		t.Error("a condemned member was answered")
	}
	rules.Seen(2, 2, 42)
	if _, answered := rules.Pinged(2, Ping{}, now); !answered {
		t.Error("a member whose eviction is void was not answered")
	}
}

func TestPingsDoNotRenewALeaseThatHasRunOut(t *testing.T) {
	rules := NewLiveness(1, time.Hour, time.Hour)
	rules.Seen(2, 2, 1)
	end := rules.LeaseEnd()
	rules.Ponged(2, Pong{PingSentAt: end, Newest: 2}, end)
	if rules.LeaseEnd() != end {
		t.Errorf("the lease moved from %v to %v", end, rules.LeaseEnd())
	}
}
