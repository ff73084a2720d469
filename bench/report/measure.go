// Package report runs workloads on one server, or on two in turn, and presents the medians.
package report

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"time"

	"github.com/lepusmq/lepus/bench/workload"
)

// Contender is a named server.
type Contender struct {
	Name string
	workload.Server
}

// Schedule says what to measure.
type Schedule struct {
	// Contenders are the server and, to compare, its baseline.
	Contenders []Contender
	Workloads  []workload.Workload
	QueueTypes []string
	// Options apply to each run; the queue type is taken from QueueTypes.
	Options workload.Options
	Runs    int
	// WarmUp is the duration of one run, before those of each row, that does not count.
	WarmUp time.Duration
	// Progress gets a line after each run.
	Progress io.Writer
}

// Report holds every sample, and the medians.
type Report struct {
	Servers  []string `json:"servers"`
	Runs     int      `json:"runs"`
	Seconds  float64  `json:"seconds_per_run"`
	Scale    float64  `json:"scale"`
	Platform string   `json:"platform"`
	Rows     []Row    `json:"rows"`
}

// Row is one workload on one type of queue.
type Row struct {
	Workload  string `json:"workload"`
	QueueType string `json:"queue_type"`
	// Latency is set where the p99 latency is compared, not the rate.
	Latency bool `json:"latency,omitempty"`
	// Results are in the order of Report.Servers.
	Results []Result `json:"results"`
	// Ratio is how many times better the first server's median is than the second's.
	Ratio float64 `json:"ratio,omitempty"`
}

// Result is one server's part of a Row. Its figures are medians.
type Result struct {
	Rate        float64            `json:"per_second,omitempty"`
	P99         float64            `json:"p99_ms,omitempty"`
	CPU         map[string]float64 `json:"cpu_us_per_message,omitempty"`
	Samples     []workload.Sample  `json:"samples,omitempty"`
	Error       string             `json:"error,omitempty"`
	Unsupported bool               `json:"unsupported,omitempty"`
}

type runner func(context.Context, workload.Workload, workload.Server, workload.Options) (workload.Sample, error)

// Measure follows the schedule. A run that fails spoils only its own result:
// see Report.Err. If ctx ends, the report has the rows that were finished.
func Measure(ctx context.Context, s Schedule) (*Report, error) { return s.measure(ctx, workload.Run) }

func (s Schedule) measure(ctx context.Context, run runner) (*Report, error) {
	if err := s.validate(); err != nil {
		return nil, err
	}
	report := &Report{
		Runs: s.Runs, Seconds: s.Options.Duration.Seconds(), Scale: s.Options.Scale,
		Platform: fmt.Sprintf("%s/%s, %d cores", runtime.GOOS, runtime.GOARCH, runtime.NumCPU()),
	}
	for _, contender := range s.Contenders {
		report.Servers = append(report.Servers, contender.Name)
	}
	for _, w := range s.Workloads {
		for _, s.Options.QueueType = range s.QueueTypes {
			row := s.measureRow(ctx, w, run)
			if ctx.Err() != nil {
				return report, ctx.Err()
			}
			report.Rows = append(report.Rows, row)
		}
	}
	return report, nil
}

func (s Schedule) validate() error {
	if s.Runs < 1 || s.WarmUp < 0 || len(s.QueueTypes) == 0 || len(s.Workloads) == 0 {
		return errors.New("there must be a workload, a queue type, a run, and no negative warm-up")
	}
	for _, s.Options.QueueType = range s.QueueTypes {
		if err := s.Options.Validate(); err != nil {
			return err
		}
	}
	return nil
}

func (s Schedule) measureRow(ctx context.Context, w workload.Workload, run runner) Row {
	row := Row{Workload: w.Name, QueueType: s.Options.QueueType, Latency: w.MeasuresLatency(), Results: make([]Result, len(s.Contenders))}
	for round := range s.Runs + 1 {
		options, label := s.Options, fmt.Sprintf("run %d", round)
		if round == 0 {
			options.Duration, label = s.WarmUp, "warm-up"
		}
		for i, contender := range s.Contenders {
			result := &row.Results[i]
			if options.Duration == 0 || result.Error != "" || ctx.Err() != nil {
				continue
			}
			sample, err := run(ctx, w, contender.Server, options)
			outcome := grouped(sample.Rate()) + "/s"
			if err != nil {
				outcome = err.Error()
				*result = Result{Error: outcome, Unsupported: errors.Is(err, workload.ErrUnsupported)}
			} else if round > 0 {
				result.Samples = append(result.Samples, sample)
			}
			_, _ = fmt.Fprintf(s.Progress, "%s on %s, %s, %s: %s\n", w.Name, row.QueueType, contender.Name, label, outcome)
		}
	}
	row.summarize()
	return row
}

func (row *Row) summarize() {
	for i := range row.Results {
		result := &row.Results[i]
		if result.Error != "" {
			continue
		}
		result.Rate = median(result.Samples, workload.Sample.Rate)
		result.P99 = median(result.Samples, func(s workload.Sample) float64 { return s.P99 })
		result.CPU = map[string]float64{}
		for process := range result.Samples[0].CPU {
			result.CPU[process] = median(result.Samples, func(s workload.Sample) float64 { return s.CPU[process] })
		}
	}
	if len(row.Results) != 2 || row.Results[0].Error != "" || row.Results[1].Error != "" {
		return
	}
	ours, baseline := row.Results[0], row.Results[1]
	if row.Ratio = ours.Rate / baseline.Rate; row.Latency {
		row.Ratio = baseline.P99 / ours.P99
	}
}

func median(samples []workload.Sample, figure func(workload.Sample) float64) float64 {
	values := make([]float64, len(samples))
	for i, sample := range samples {
		values[i] = figure(sample)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

// Err joins the failures of all runs. A workload that a server does not support is none.
func (r *Report) Err() error {
	var failures []error
	for _, row := range r.Rows {
		for i, result := range row.Results {
			if result.Error != "" && !result.Unsupported {
				failures = append(failures, fmt.Errorf("%s on %s, %s: %s", row.Workload, row.QueueType, r.Servers[i], result.Error))
			}
		}
	}
	return errors.Join(failures...)
}
