package main

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/lepusmq/lepus/config"
	"github.com/lepusmq/lepus/pulsar"
)

func doctorCommand() *cobra.Command {
	o := operator{output: "table"}
	command := settingsCommand(&cobra.Command{Use: "doctor", Short: "Check a Pulsar cluster's reachability, rights and risky settings"},
		func(command *cobra.Command, settings *config.Settings) error {
			if settings.Pulsar.URL == "" {
				return errors.New("give --pulsar-url and --pulsar-admin-url, as for lepus serve")
			}
			found := findings(pulsar.Diagnose(command.Context(), pulsarConfig(settings.Pulsar, slog.New(slog.DiscardHandler))))
			if err := o.print(command, found); err != nil {
				return err
			}
			if slices.ContainsFunc(found, func(f pulsar.Finding) bool { return f.Severity == pulsar.Failure }) {
				return errors.New("this Pulsar cannot be used as it is")
			}
			return nil
		})
	command.Flags().VarP(&o.output, "output", "o", "table or json")
	return command
}

type findings []pulsar.Finding

func (found findings) WriteText(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for _, f := range found {
		fmt.Fprintf(table, "%s\t%s\t%s\n", f.Severity, f.Check, f.Detail)
		if f.Advice != "" {
			fmt.Fprintf(table, "\t\t-> %s\n", f.Advice)
		}
	}
	return table.Flush()
}
