package main

import "testing"

func TestPacerAllowsGarbageOnlyUnderLoad(t *testing.T) {
	const mib = 1 << 20
	p := pacer{garbage: 128 * mib, percent: idleGCPercent}
	for _, step := range []struct {
		allocated, live int64
		percent         int
	}{
		{mib, mib, 100},
		{50 * mib, mib, 3200},
		{50 * mib, 32 * mib, 400},
		{50 * mib, 34 * mib, 400},
		{50 * mib, 500 * mib, 100},
		{50 * mib, 16 * mib, 800},
	} {
		if p.observe(step.allocated, step.live) || p.percent != step.percent {
			t.Errorf("after %+v the target is %d", step, p.percent)
		}
	}
	for interval := 1; interval <= 3*calmIntervals; interval++ {
		if nowIdle := p.observe(0, 16*mib); nowIdle != (interval == calmIntervals) || (p.percent == idleGCPercent) != (interval >= calmIntervals) {
			t.Errorf("calm interval %d: idle %v, target %d", interval, nowIdle, p.percent)
		}
	}
}
