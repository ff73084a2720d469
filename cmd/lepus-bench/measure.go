package main

import (
	"bytes"
	"errors"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/lepusmq/lepus/bench/report"
	"github.com/lepusmq/lepus/bench/workload"
)

const (
	mebibyte    = 1 << 20
	maxMiBUsage = "stop publishing after this many MiB"
)

func runCommand() *cobra.Command {
	command := &cobra.Command{Use: "run", Short: "Measure one server"}
	return measuring(command, 1, addServerFlags(command, "", "server"))
}

func compareCommand() *cobra.Command {
	command := &cobra.Command{Use: "compare", Short: "Measure a server and a baseline in alternating runs"}
	return measuring(command, 3, addServerFlags(command, "", "server"), addServerFlags(command, "baseline-", "baseline"))
}

type measurement struct {
	servers             []*serverFlags
	schedule            report.Schedule
	paths               paths
	workloads           []string
	maxMiB              uint32
	json, markdown, svg string
}

func measuring(command *cobra.Command, runs int, servers ...*serverFlags) *cobra.Command {
	m, flags := &measurement{servers: servers}, command.Flags()
	options := &m.schedule.Options
	flags.StringSliceVarP(&m.workloads, "workloads", "w", []string{"core"}, "names from 'lepus-bench list', or core, wide or all")
	flags.StringSliceVarP(&m.schedule.QueueTypes, "queue-types", "q", []string{"classic", "quorum"}, "types of queue")
	flags.DurationVarP(&options.Duration, "duration", "d", 3*time.Second, "how long publishers send in each run")
	flags.IntVarP(&m.schedule.Runs, "runs", "n", runs, "runs of each workload, of which the median counts")
	flags.DurationVar(&m.schedule.WarmUp, "warm-up", time.Second, "duration of a first run that does not count; 0 for none")
	flags.Uint32Var(&m.maxMiB, "max-mib", 2048, maxMiBUsage+" in a run, counted once for each queue")
	flags.DurationVar(&options.Patience, "patience", time.Minute, "how long after a run messages may still arrive")
	flags.Float64Var(&options.Scale, "scale", 1, "multiplies a workload's number of bindings, queues or consumers")
	flags.Uint16Var(&options.Window, "window", 0, "unconfirmed publishes and prefetch, in place of the workload's own")
	flags.BoolVar(&options.Library, "library", false, "use amqp091-go in place of raw frames")
	flags.StringVar(&m.paths.caFile, "ca-file", "", caFileUsage)
	flags.DurationVar(&m.paths.delay, "delay", 0, "time to add to each round trip between the generator and a server")
	flags.StringVar(&m.json, "json", "", "file for the results and all samples, as JSON")
	flags.StringVar(&m.markdown, "markdown", "", "file for the table, as Markdown")
	flags.StringVar(&m.svg, "svg", "", "file for a chart")
	command.Args, command.RunE = cobra.NoArgs, m.run
	return command
}

func (m *measurement) run(command *cobra.Command, _ []string) (err error) {
	if m.schedule.Workloads, err = workload.Select(m.workloads); err != nil {
		return err
	}
	defer m.paths.close()
	for _, server := range m.servers {
		contender, err := m.paths.contender(server)
		if err != nil {
			return err
		}
		m.schedule.Contenders = append(m.schedule.Contenders, contender)
	}
	m.schedule.Options.MaxBytes = int64(m.maxMiB) * mebibyte
	m.schedule.Progress = command.ErrOrStderr()
	results, err := report.Measure(command.Context(), m.schedule)
	if results == nil {
		return err
	}
	return errors.Join(err, results.WriteText(command.OutOrStdout()),
		save(m.json, results.WriteJSON), save(m.markdown, results.WriteMarkdown), save(m.svg, results.WriteSVG), results.Err())
}

func save(path string, write func(io.Writer) error) error {
	if path == "" {
		return nil
	}
	var content bytes.Buffer
	if err := write(&content); err != nil {
		return err
	}
	return os.WriteFile(path, content.Bytes(), 0o644)
}
