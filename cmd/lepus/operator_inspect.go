package main

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lepusmq/lepus/apiclient"
)

func statusCommand(o *operator) *cobra.Command {
	return &cobra.Command{
		Use:   "status",
		Short: "Show the cluster's health, totals and replicas",
		Args:  cobra.NoArgs,
		RunE: o.run(func(command *cobra.Command, client *apiclient.Client, _ []string) error {
			status, err := client.Status(command.Context())
			if err != nil {
				return err
			}
			if err := o.print(command, status); err != nil {
				return err
			}
			if status.Problem != "" {
				return errors.New("the cluster is not healthy")
			}
			return nil
		}),
	}
}

func listCommand(o *operator) *cobra.Command {
	var (
		query apiclient.Query
		match string
		kinds []string
	)
	for _, kind := range apiclient.Kinds() {
		kinds = append(kinds, kind.Name)
	}
	command := &cobra.Command{
		Use:       "list KIND",
		Short:     "List queues, exchanges, connections and other objects",
		Long:      "List objects. KIND is one of:\n  " + strings.Join(kinds, "\n  "),
		Example:   "  lepus list queues --sort messages --reverse\n  lepus list consumers --vhost shop -o json",
		Args:      cobra.ExactArgs(1),
		ValidArgs: kinds,
		RunE: o.run(func(command *cobra.Command, client *apiclient.Client, args []string) (err error) {
			query.Kind = args[0]
			if match != "" {
				if query.Match, err = regexp.Compile(match); err != nil {
					return fmt.Errorf("--match: %w", err)
				}
			}
			table, err := client.List(command.Context(), query)
			if err != nil {
				return err
			}
			return o.print(command, table)
		}),
	}
	o.addVhostFlag(command, &query.Vhost, "", "list one vhost (default all)")
	flags := command.Flags()
	flags.StringSliceVar(&query.Columns, "columns", nil, "fields to show, such as name,message_stats.publish_details.rate")
	flags.StringVar(&query.Sort, "sort", "", "field to order by")
	flags.BoolVar(&query.Reverse, "reverse", false, "reverse the order")
	flags.StringVar(&match, "match", "", "keep the rows in which a shown field matches this regular expression")
	return command
}

func purgeCommand(o *operator) *cobra.Command {
	var vhost string
	command := &cobra.Command{
		Use:               "purge QUEUE",
		Short:             "Remove a queue's ready messages",
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: o.completeNames("queues", &vhost),
		RunE: o.run(func(command *cobra.Command, client *apiclient.Client, args []string) error {
			return client.Purge(command.Context(), vhost, args[0])
		}),
	}
	o.addVhostFlag(command, &vhost, "/", "the queue's vhost")
	return command
}
