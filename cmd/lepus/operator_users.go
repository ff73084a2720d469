package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/lepusmq/lepus/apiclient"
)

func usersCommand(o *operator) *cobra.Command {
	return commandGroup("users", "Add, change and delete users",
		&cobra.Command{
			Use: "list", Short: "List users and their tags", Args: cobra.NoArgs,
			RunE: o.run(func(command *cobra.Command, client *apiclient.Client, _ []string) error {
				table, err := client.List(command.Context(), apiclient.Query{Kind: "users", Columns: []string{"name", "tags"}})
				if err != nil {
					return err
				}
				return o.print(command, table)
			}),
		},
		addUserCommand(o), grantCommand(o), revokeCommand(o), tagsCommand(o),
		o.userCommand("passwd", "Set a user's password, read from the terminal or standard input",
			func(command *cobra.Command, client *apiclient.Client, name string) error {
				password, err := askPassword(command)
				if err != nil {
					return err
				}
				return client.SetPassword(command.Context(), name, password)
			}),
		o.userCommand("delete", "Delete a user and close its connections",
			func(command *cobra.Command, client *apiclient.Client, name string) error {
				return client.DeleteUser(command.Context(), name)
			}),
	)
}

// userCommand returns a command whose one argument is a user's name.
func (o *operator) userCommand(verb, short string, action func(*cobra.Command, *apiclient.Client, string) error) *cobra.Command {
	return &cobra.Command{
		Use: verb + " USER", Short: short, Args: cobra.ExactArgs(1),
		ValidArgsFunction: o.completeNames("users", new(string)),
		RunE: o.run(func(command *cobra.Command, client *apiclient.Client, args []string) error {
			return action(command, client, args[0])
		}),
	}
}

func addUserCommand(o *operator) *cobra.Command {
	var (
		tags       []string
		noPassword bool
	)
	command := o.userCommand("add", "Add a user, whose password is read from the terminal or standard input",
		func(command *cobra.Command, client *apiclient.Client, name string) (err error) {
			var password string
			if !noPassword {
				if password, err = askPassword(command); err != nil {
					return err
				}
			}
			return client.AddUser(command.Context(), name, password, tags)
		})
	command.ValidArgsFunction = cobra.NoFileCompletions
	command.Flags().BoolVar(&noPassword, "no-password", false, "allow login by client certificate only")
	addTagsFlag(command, &tags)
	return command
}

func tagsCommand(o *operator) *cobra.Command {
	var tags []string
	command := o.userCommand("set-tags", "Replace a user's tags",
		func(command *cobra.Command, client *apiclient.Client, name string) error {
			return client.SetTags(command.Context(), name, tags)
		})
	addTagsFlag(command, &tags)
	cobra.CheckErr(command.MarkFlagRequired("tags"))
	return command
}

func addTagsFlag(command *cobra.Command, tags *[]string) {
	known := []string{"management", "policymaker", "monitoring", "administrator", "impersonator"}
	command.Flags().StringSliceVar(tags, "tags", nil, "any of "+strings.Join(known, ", "))
	completeFlag(command, "tags", cobra.FixedCompletions(known, cobra.ShellCompDirectiveNoFileComp))
}

func grantCommand(o *operator) *cobra.Command {
	var (
		vhost      string
		all        bool
		permission apiclient.Permission
	)
	command := o.userCommand("grant", "Replace a user's permission in a vhost",
		func(command *cobra.Command, client *apiclient.Client, name string) error {
			if all {
				permission = apiclient.Permission{Configure: ".*", Write: ".*", Read: ".*"}
			}
			return client.Grant(command.Context(), vhost, name, permission)
		})
	o.addVhostFlag(command, &vhost, "/", "the vhost")
	flags := command.Flags()
	flags.BoolVar(&all, "all", false, "allow everything in the vhost")
	flags.StringVar(&permission.Configure, "configure", "", "pattern of the names that it may declare and delete (default none)")
	flags.StringVar(&permission.Write, "write", "", "pattern of the names that it may publish to (default none)")
	flags.StringVar(&permission.Read, "read", "", "pattern of the names that it may consume from (default none)")
	command.MarkFlagsOneRequired("all", "configure", "write", "read")
	for _, flag := range []string{"configure", "write", "read"} {
		command.MarkFlagsMutuallyExclusive("all", flag)
	}
	return command
}

func revokeCommand(o *operator) *cobra.Command {
	var vhost string
	command := o.userCommand("revoke", "Take away a user's permission in a vhost",
		func(command *cobra.Command, client *apiclient.Client, name string) error {
			return client.Revoke(command.Context(), vhost, name)
		})
	o.addVhostFlag(command, &vhost, "/", "the vhost")
	return command
}

// askPassword reads a password without echo from a terminal, or else the first line of standard input.
func askPassword(command *cobra.Command) (string, error) {
	var (
		password []byte
		err      error
	)
	if file, ok := command.InOrStdin().(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		fmt.Fprint(command.ErrOrStderr(), "Password: ")
		password, err = term.ReadPassword(int(file.Fd()))
		fmt.Fprintln(command.ErrOrStderr())
	} else {
		password, err = bufio.NewReader(command.InOrStdin()).ReadBytes('\n')
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	if line := strings.TrimRight(string(password), "\r\n"); line != "" {
		return line, nil
	}
	return "", errors.New("the password is empty: type it, or pipe it to standard input")
}
