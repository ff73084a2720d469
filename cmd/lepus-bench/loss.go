package main

import (
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/lepusmq/lepus/bench/loss"
)

type lossCheck struct {
	config           loss.Config
	kinds            []string
	caFile           string
	duration         time.Duration
	maxMiB           uint32
	orderly, verbose bool
}

func lossCommand() *cobra.Command {
	var c lossCheck
	command := &cobra.Command{
		Use: "loss", Short: "Check that nothing is lost, invented, repeated or reordered while you disturb a broker",
		Args: cobra.NoArgs, RunE: c.run,
	}
	flags := command.Flags()
	flags.StringArrayVar(&c.config.URLs, "url", nil, "amqp:// or amqps:// URL of a node; repeatable")
	flags.StringSliceVar(&c.kinds, "kinds", []string{string(loss.Classic), string(loss.Quorum)}, fmt.Sprintf("kinds of queue, of %v", loss.Kinds))
	flags.IntVar(&c.config.Queues, "queues", 0, "queues of each kind (default one for each URL)")
	flags.IntVar(&c.config.Rate, "rate", loss.DefaultRate, "messages a second for each publisher; a queue has one on each URL")
	flags.IntVar(&c.config.Size, "size", loss.DefaultSize, "bytes in a body")
	flags.DurationVarP(&c.duration, "duration", "d", time.Minute, "how long to publish; an interrupt ends it sooner")
	flags.Uint32Var(&c.maxMiB, "max-mib", loss.DefaultMaxBytes/mebibyte, maxMiBUsage)
	flags.DurationVar(&c.config.Patience, "patience", loss.DefaultPatience, "how long to wait at the end while nothing arrives")
	flags.BoolVar(&c.orderly, "orderly", false, "nothing will crash, so fail if an acked or forwarded message is repeated")
	flags.BoolVarP(&c.verbose, "verbose", "v", false, "list each client's connections and longest pauses")
	flags.StringVar(&c.caFile, "ca-file", "", caFileUsage)
	cobra.CheckErr(command.MarkFlagRequired("url"))
	return command
}

func (c *lossCheck) run(command *cobra.Command, _ []string) (err error) {
	if c.config.TLS, err = loadTrust(c.caFile); err != nil {
		return err
	}
	for _, kind := range c.kinds {
		c.config.Kinds = append(c.config.Kinds, loss.Kind(kind))
	}
	c.config.MaxBytes = int64(c.maxMiB) * mebibyte
	checker, err := loss.Start(c.config)
	if err != nil {
		return err
	}
	command.PrintErrf("publishing for %v\n", c.duration)
	select {
	case <-time.After(c.duration):
	case <-command.Context().Done():
	}
	report, err := checker.Finish()
	if c.verbose {
		for _, connection := range report.Connections {
			_, _ = fmt.Fprintln(command.OutOrStdout(), connection)
		}
	}
	_, _ = fmt.Fprintln(command.OutOrStdout(), report)
	return errors.Join(report.Err(c.orderly), err)
}
