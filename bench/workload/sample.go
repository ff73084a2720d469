package workload

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/prometheus/procfs"
)

// Generator is the name under which the benchmark's own CPU time is reported.
const Generator = "generator"

// Sample is the result of one run.
type Sample struct {
	// Messages counts deliveries, or whatever else the workload repeats.
	Messages int64   `json:"messages"`
	Seconds  float64 `json:"seconds"`
	// P50 and P99 are latencies in milliseconds, where they are measured.
	P50 float64 `json:"p50_ms,omitempty"`
	P99 float64 `json:"p99_ms,omitempty"`
	// CPU is each process's microseconds per message.
	CPU map[string]float64 `json:"cpu_us_per_message,omitempty"`
}

// Rate is messages a second.
func (s Sample) Rate() float64 { return float64(s.Messages) / s.Seconds }

func (s *Sample) setLatency(consumers []*consumer) {
	var all []time.Duration
	for _, c := range consumers {
		all = append(all, c.latencies...)
	}
	if len(all) == 0 {
		return
	}
	slices.Sort(all)
	s.P50, s.P99 = all[len(all)/2].Seconds()*1e3, all[len(all)*99/100].Seconds()*1e3
}

// measure makes phase, which returns its number of messages, the run's result.
func (r *run) measure(phase func() (int64, error)) error {
	before, err := cpuSeconds(r.server.Processes)
	if err != nil {
		return err
	}
	start := time.Now()
	messages, err := phase()
	elapsed := time.Since(start)
	if err != nil {
		return err
	}
	if messages == 0 {
		return errors.New("nothing was done in the time given")
	}
	after, err := cpuSeconds(r.server.Processes)
	r.sample = Sample{Messages: messages, Seconds: elapsed.Seconds(), CPU: map[string]float64{}}
	for name, seconds := range after {
		r.sample.CPU[name] = (seconds - before[name]) * 1e6 / float64(messages)
	}
	return err
}

// cpuSeconds reads /proc. Without it, only asking for a process is an error.
func cpuSeconds(processes map[string]int) (map[string]float64, error) {
	seconds := map[string]float64{}
	if own, err := processSeconds(os.Getpid()); err == nil {
		seconds[Generator] = own
	}
	for name, pid := range processes {
		var err error
		if seconds[name], err = processSeconds(pid); err != nil {
			return nil, fmt.Errorf("reading the CPU time of %s: %w", name, err)
		}
	}
	return seconds, nil
}

func processSeconds(pid int) (float64, error) {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return 0, err
	}
	stat, err := process.Stat()
	return stat.CPUTime(), err
}
