//go:build linux

package scale

import (
	"fmt"
	"testing"
)

func TestMemory(t *testing.T) {
	s := startSuite(t, *memoryRows, "scale.memory")
	t.Run("idle", s.idleMemory)
	atSizes(t, "connections", s.idleConnections, 1000, 10_000)
	atSizes(t, "declared", s.declaredQueues, 10_000, 100_000)
	atSizes(t, "backlog", s.backlogMemory, 2_000_000, 20_000_000)
	atSizes(t, "pending", s.pendingMemory, 100_000, 1_000_000)
	t.Run("priority", s.priorityBacklog)
	t.Run("expiring", s.expiringBacklog)
	t.Run("delayed", s.delayedBacklog)
	t.Run("isolation", s.storageIsFreed)
	atSizes(t, "active", s.activeQueues, 200, 2000)
}

func TestTiming(t *testing.T) {
	// These override the options with which a private Pulsar starts quickly and runs slowly.
	t.Setenv("_JAVA_OPTIONS", "-XX:TieredStopAtLevel=4 -XX:-UseSerialGC -XX:+UseG1GC")
	s := startSuite(t, *timingRows, "scale.timing")
	t.Run("backlog", s.drainRates) // first, since it warms Pulsar up
	t.Run("stream", s.streams)
	atSizes(t, "declared", s.joinTime, 10_000, 100_000)
	atSizes(t, "pending", s.lateness, 100_000, 1_000_000)
	t.Run("isolation", s.bystanderLatency)
	t.Run("idle", s.idleTimes)
	atSizes(t, "replicas", s.manyReplicas, 3, 10, 30)
}

func atSizes(t *testing.T, name string, measure func(*testing.T, int), sizes ...int) {
	for _, n := range sizes {
		t.Run(fmt.Sprint(name, "-", n), func(t *testing.T) { measure(t, n) })
	}
}
