//go:build linux

package scale

import (
	"testing"
	"time"
)

// manyReplicas measures what grows with the cluster: every replica pings every other, and answers for every command.
func (s *suite) manyReplicas(t *testing.T, members int) {
	const watched, declarations = 10 * time.Second, 300
	c, load := s.newCluster(), number(members)+" replicas"
	var replicas []replica
	for range members {
		replicas = append(replicas, c.add(t))
	}
	cpuEach := func(work func()) (seconds float64) {
		for _, r := range replicas {
			seconds -= r.cpuSeconds(t)
		}
		work()
		for _, r := range replicas {
			seconds += r.cpuSeconds(t)
		}
		return seconds / float64(members)
	}
	s.note(t, load, "idle: private memory of one", size(replicas[0].settled(t)))
	s.note(t, load, "idle: share of a core each", percent(cpuEach(func() { time.Sleep(watched) })/watched.Seconds()))

	channel := openChannel(t, replicas[0].AMQPURL())
	var took float64
	used := cpuEach(func() {
		took = secondsOf(func() {
			for n := range declarations {
				declare(t, channel, "q"+number(n), nil)
			}
		})
	})
	s.note(t, load, "one declaration: time", span(took/declarations))
	s.note(t, load, "one declaration: CPU µs on each replica", count(1e6*used/declarations))
}
