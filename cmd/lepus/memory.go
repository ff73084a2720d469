package main

import (
	"context"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/lepusmq/lepus/config"
)

const (
	defaultMemoryLimit = 1 << 30
	// outsideHeap is the least that is left for what the collector does not count, such as the program's code.
	outsideHeap = 40 << 20
	// maxGarbage is how much may pile up between collections under load, if the budget is eight times that.
	maxGarbage = 128 << 20
	// smallestHeap is the size below which the runtime scales its target no further.
	smallestHeap = 4 << 20

	paceInterval = 500 * time.Millisecond
	// busyAllocation is the allocation in one interval that counts as load.
	busyAllocation = 2 << 20
	// calmIntervals is how many intervals without load make the process idle.
	calmIntervals = 6
	idleGCPercent = 100
)

// memoryBudget is the setting, else the container's limit, else the default.
func memoryBudget(setting config.Size) int64 {
	if setting > 0 {
		return int64(setting)
	}
	if limit, err := memlimit.FromCgroup(); err == nil && limit > 0 && limit < math.MaxInt64 {
		return int64(limit)
	}
	return defaultMemoryLimit
}

// tuneCollector fits the collector to the budget, unless GOMEMLIMIT or GOGC say otherwise.
func tuneCollector(ctx context.Context, budget int64) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(max(budget-max(budget/10, outsideHeap), budget*3/8))
	}
	if os.Getenv("GOGC") == "" {
		go (&pacer{garbage: min(budget/8, maxGarbage), percent: idleGCPercent}).run(ctx)
	}
}

// pacer keeps collections rare under load, and the process small at rest. A
// gateway's live heap is tiny beside what flows through it, so no fixed GOGC does both.
type pacer struct {
	garbage int64
	percent int
	calm    int
}

func (p *pacer) run(ctx context.Context) {
	samples := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}}
	var before uint64
	// A burst must not wait for the next tick, and collect a hundred times until then.
	collected := afterCollection()
	for ticks := time.Tick(paceInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		case <-collected:
			collected = afterCollection()
		}
		metrics.Read(samples)
		total, previous := samples[0].Value.Uint64(), p.percent
		nowIdle := p.observe(int64(total-before), int64(samples[1].Value.Uint64()))
		before = total
		if p.percent != previous {
			debug.SetGCPercent(p.percent)
		}
		if nowIdle {
			runtime.GC() // Pools of buffers empty only at the second collection.
			debug.FreeOSMemory()
		}
	}
}

// afterCollection returns a channel that the next collection closes.
func afterCollection() <-chan struct{} {
	collected := make(chan struct{})
	runtime.AddCleanup(new(*byte), func(done chan struct{}) { close(done) }, collected)
	return collected
}

// observe sets percent after an interval, and reports whether the process has just become idle.
func (p *pacer) observe(allocated, live int64) (nowIdle bool) {
	if allocated >= busyAllocation {
		p.calm = 0
		// Each change stops the world, so small ones are not made.
		if want := max(idleGCPercent, int(100*p.garbage/max(live, smallestHeap))); 4*want < 3*p.percent || 3*want > 4*p.percent {
			p.percent = want
		}
		return false
	}
	if p.calm++; p.calm != calmIntervals {
		return false
	}
	p.percent = idleGCPercent
	return true
}
