// Command lepus-bench measures any AMQP 0-9-1 server, and checks that it loses nothing.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/lepusmq/lepus/bench/relay"
	"github.com/lepusmq/lepus/bench/workload"
)

func main() {
	// The first signal ends the work and cleans up; a second one kills.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	if rootCommand().ExecuteContext(ctx) != nil {
		os.Exit(1)
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:          "lepus-bench",
		Short:        "Measure any AMQP 0-9-1 server, and check that it loses nothing",
		SilenceUsage: true,
	}
	root.AddCommand(listCommand(), runCommand(), compareCommand(), lossCommand(), relayCommand())
	return root
}

func listCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "Describe the workloads", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
			for _, w := range workload.All {
				group := "core"
				if w.Wide {
					group = "wide"
				}
				_, _ = fmt.Fprintf(table, "%s\t%s\t%s\n", w.Name, group, w.About)
			}
			return table.Flush()
		},
	}
}

func relayCommand() *cobra.Command {
	var config relay.Config
	command := &cobra.Command{
		Use: "relay", Short: "Put a delay on a TCP path, such as the one to Pulsar, until interrupted", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			path, err := relay.Start(config)
			if err != nil {
				return err
			}
			defer path.Close()
			command.Printf("relaying %s to %s, adding %v to each round trip\n", path.Addr(), config.Target, config.Delay)
			<-command.Context().Done()
			return nil
		},
	}
	command.Flags().StringVar(&config.Listen, "listen", "127.0.0.1:0", "host:port to accept on")
	command.Flags().StringVar(&config.Target, "target", "", "host:port to forward to")
	command.Flags().DurationVar(&config.Delay, "delay", 0, "time to add to each round trip")
	cobra.CheckErr(command.MarkFlagRequired("target"))
	return command
}
