package main

import (
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/lepusmq/lepus/apiclient"
)

func definitionsCommand(o *operator) *cobra.Command {
	return commandGroup("definitions", "Export and import definitions in RabbitMQ's format", exportCommand(o), importCommand(o))
}

func exportCommand(o *operator) *cobra.Command {
	var vhost string
	command := &cobra.Command{
		Use:   "export [FILE]",
		Short: "Write the definitions to a file or standard output",
		Args:  cobra.MaximumNArgs(1),
		RunE: o.run(func(command *cobra.Command, client *apiclient.Client, args []string) error {
			file, err := client.ExportDefinitions(command.Context(), vhost)
			if err != nil {
				return err
			}
			if len(args) == 0 || args[0] == "-" {
				_, err = command.OutOrStdout().Write(file)
				return err
			}
			return os.WriteFile(args[0], file, 0o600) // It holds password hashes.
		}),
	}
	o.addVhostFlag(command, &vhost, "", "export one vhost, without users (default the whole cluster)")
	return command
}

func importCommand(o *operator) *cobra.Command {
	var (
		vhost  string
		dryRun bool
	)
	command := &cobra.Command{
		Use:   "import FILE",
		Short: "Apply a definitions file, all of it or none; - is standard input",
		Args:  cobra.ExactArgs(1),
		RunE: o.run(func(command *cobra.Command, client *apiclient.Client, args []string) (err error) {
			var file []byte
			if args[0] == "-" {
				file, err = io.ReadAll(command.InOrStdin())
			} else {
				file, err = os.ReadFile(args[0])
			}
			if err != nil {
				return err
			}
			report, err := client.ImportDefinitions(command.Context(), vhost, file, dryRun)
			if err != nil {
				return err
			}
			return o.print(command, report)
		}),
	}
	o.addVhostFlag(command, &vhost, "", "import into this vhost (default the vhosts that the file names)")
	command.Flags().BoolVar(&dryRun, "dry-run", false, "check the file against the cluster and change nothing")
	return command
}
