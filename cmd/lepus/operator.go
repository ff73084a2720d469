package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lepusmq/lepus/apiclient"
)

// operatorCommands returns the commands that work through the management API.
func operatorCommands() []*cobra.Command {
	var commands []*cobra.Command
	for _, build := range []func(*operator) *cobra.Command{
		statusCommand, listCommand, purgeCommand, definitionsCommand, usersCommand,
	} {
		o := &operator{output: "table"}
		command := build(o)
		o.addFlags(command)
		commands = append(commands, command)
	}
	return commands
}

// operator holds the flags that all operator commands share.
type operator struct {
	url, user, passwordFile, caFile string
	timeout                         time.Duration
	output                          outputFormat
}

func (o *operator) addFlags(command *cobra.Command) {
	flags := command.PersistentFlags()
	flags.StringVar(&o.url, "api-url", "", "management API, also LEPUS_API_URL (default http://127.0.0.1:15672)")
	flags.StringVar(&o.user, "api-user", "", "user to log in as, also LEPUS_API_USER (default guest)")
	flags.StringVar(&o.passwordFile, "api-password-file", "",
		"file with that user's password, also LEPUS_API_PASSWORD_FILE; or set LEPUS_API_PASSWORD or LEPUS_API_TOKEN")
	flags.StringVar(&o.caFile, "api-ca-file", "", "PEM certificates to trust for https, also LEPUS_API_CA_FILE")
	flags.DurationVar(&o.timeout, "timeout", time.Minute, "how long to wait for each answer")
	flags.VarP(&o.output, "output", "o", "table or json")
	completeFlag(command, "output", cobra.FixedCompletions([]string{"table", "json"}, cobra.ShellCompDirectiveNoFileComp))
}

func (o *operator) client() (*apiclient.Client, error) {
	config := apiclient.Config{
		URL:      cmp.Or(o.url, os.Getenv("LEPUS_API_URL"), "http://127.0.0.1:15672"),
		User:     cmp.Or(o.user, os.Getenv("LEPUS_API_USER"), "guest"),
		Password: cmp.Or(os.Getenv("LEPUS_API_PASSWORD"), "guest"),
		Token:    os.Getenv("LEPUS_API_TOKEN"),
		CAFile:   cmp.Or(o.caFile, os.Getenv("LEPUS_API_CA_FILE")),
		Timeout:  o.timeout,
	}
	if file := cmp.Or(o.passwordFile, os.Getenv("LEPUS_API_PASSWORD_FILE")); file != "" {
		password, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		config.Password = strings.TrimRight(string(password), "\r\n")
	}
	return apiclient.New(config)
}

// run gives a command's action its client.
func (o *operator) run(action func(*cobra.Command, *apiclient.Client, []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		command.SilenceUsage = true
		client, err := o.client()
		if err != nil {
			return err
		}
		return action(command, client, args)
	}
}

// printer is a result that has a form for people besides its JSON.
type printer interface{ WriteText(io.Writer) error }

func (o *operator) print(command *cobra.Command, result printer) error {
	if o.output == "table" {
		return result.WriteText(command.OutOrStdout())
	}
	encoder := json.NewEncoder(command.OutOrStdout())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}

// addVhostFlag adds --vhost, completed with the server's vhosts.
func (o *operator) addVhostFlag(command *cobra.Command, vhost *string, fallback, usage string) {
	command.Flags().StringVarP(vhost, "vhost", "V", fallback, usage)
	completeFlag(command, "vhost", o.completeNames("vhosts", new(string)))
}

// completeNames offers the names of the server's objects of one kind.
func (o *operator) completeNames(kind string, vhost *string) cobra.CompletionFunc {
	const patience = 2 * time.Second
	return func(command *cobra.Command, _ []string, _ string) ([]string, cobra.ShellCompDirective) {
		o.timeout = patience
		client, err := o.client()
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		names, _ := client.Names(command.Context(), kind, *vhost) // Without a server there is nothing to offer.
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}

func completeFlag(command *cobra.Command, flag string, complete cobra.CompletionFunc) {
	cobra.CheckErr(command.RegisterFlagCompletionFunc(flag, complete))
}

// commandGroup returns a command that only holds others, and fails on a name that it does not know.
func commandGroup(name, short string, members ...*cobra.Command) *cobra.Command {
	group := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return command.Help() },
	}
	group.AddCommand(members...)
	return group
}

type outputFormat string

func (f *outputFormat) String() string { return string(*f) }
func (f *outputFormat) Type() string   { return "format" }

func (f *outputFormat) Set(value string) error {
	if value != "table" && value != "json" {
		return fmt.Errorf("%q is neither table nor json", value)
	}
	*f = outputFormat(value)
	return nil
}
