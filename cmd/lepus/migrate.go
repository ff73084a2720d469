package main

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/lepusmq/lepus/migrate"
)

func migrateCommand() *cobra.Command {
	var (
		config                        migrate.Config
		definitionsOnly, messagesOnly bool
	)
	o := &operator{output: "table"}
	command := &cobra.Command{
		Use:   "migrate --from URL --to URL",
		Short: "Copy definitions and move messages from RabbitMQ to Lepus, or back",
		Long: `Copy definitions and move messages from RabbitMQ to Lepus, or back.

Each URL is that of a management API, with an administrator: http://admin@host:15672.
Give the passwords in LEPUS_FROM_PASSWORD and LEPUS_TO_PASSWORD, or in the URLs.
A message leaves the source only once the destination has confirmed it. To resume, run the command again.`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if config.Parallel < 1 || config.Prefetch < 1 || config.Patience <= 0 {
				return errors.New("--parallel, --prefetch and --patience must be more than 0")
			}
			config.From.Password, config.To.Password = os.Getenv("LEPUS_FROM_PASSWORD"), os.Getenv("LEPUS_TO_PASSWORD")
			config.Definitions, config.Messages = !messagesOnly, !definitionsOnly
			config.Warn = func(text string) { fmt.Fprintln(command.ErrOrStderr(), "warning:", text) }
			config.Progress = func(p migrate.Progress) {
				fmt.Fprintf(command.ErrOrStderr(), "moved %d, waiting %d, queues under way %d\n", p.Moved, p.Waiting, p.Active)
			}
			report, err := migrate.Run(command.Context(), config)
			if report != nil {
				err = errors.Join(err, o.print(command, report))
			}
			return err
		},
	}
	addEndpointFlags(command, "from", "source", &config.From)
	addEndpointFlags(command, "to", "destination", &config.To)
	flags := command.Flags()
	flags.StringArrayVarP(&config.Vhosts, "vhost", "V", nil, "take only this vhost and its users; may be repeated")
	flags.BoolVar(&config.DryRun, "dry-run", false, "report what will carry over and what will not, and change nothing")
	flags.BoolVar(&config.Follow, "follow", false, "go on moving messages until interrupted")
	flags.BoolVar(&definitionsOnly, "definitions-only", false, "move no messages")
	flags.BoolVar(&messagesOnly, "messages-only", false, "copy no definitions")
	flags.BoolVar(&config.Shovels, "shovels", false, "copy shovels and bridges too, which then run on both brokers")
	flags.IntVar(&config.Parallel, "parallel", 4, "how many queues to move at once")
	flags.Uint16Var(&config.Prefetch, "prefetch", 2000, "messages under way for each queue; a kill repeats at most these")
	flags.DurationVar(&config.Patience, "patience", time.Minute, "how long a queue may fail before it is given up")
	flags.VarP(&o.output, "output", "o", "table or json")
	command.MarkFlagsMutuallyExclusive("definitions-only", "messages-only")
	command.MarkFlagsMutuallyExclusive("definitions-only", "follow")
	return command
}

func addEndpointFlags(command *cobra.Command, flag, role string, endpoint *migrate.Endpoint) {
	flags := command.Flags()
	flags.StringVar(&endpoint.API, flag, "", "management API of the "+role)
	flags.StringVar(&endpoint.AMQP, flag+"-amqp", "", "AMQP URI of the "+role+" (default the API's host, and the port that it tells of)")
	flags.StringVar(&endpoint.CAFile, flag+"-ca-file", "", "PEM certificates to trust for the "+role)
	cobra.CheckErr(command.MarkFlagRequired(flag))
}
