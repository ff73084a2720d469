package definitions

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/access"
	"github.com/lepusmq/lepus/mapping/topology"
)

// Command returns the command that makes or changes the user, limits apart.
// A password that the user has already keeps its hash, so that a repeat changes nothing.
func (u User) Command(view *topology.View) (topology.PutUser, error) {
	command := topology.PutUser{Name: u.Name, Tags: u.Tags}
	switch {
	case u.PasswordFile != "":
		return command, errors.New("password_file is read only in a file that the server is started with")
	case u.Password != "" && u.PasswordHash != "":
		return command, errors.New("both_password_and_password_hash_are_provided")
	case u.Password != "":
		command.PasswordHash = access.HashPassword(u.Password)
		if old := view.User(u.Name); old != nil && access.PasswordMatches(old.Algorithm, old.PasswordHash, u.Password) {
			command.PasswordHash, command.Algorithm = old.PasswordHash, old.Algorithm
		}
		return command, nil
	}
	hash, err := base64.StdEncoding.DecodeString(u.PasswordHash)
	if err != nil {
		return command, errors.New("password_hash is not base64")
	}
	command.PasswordHash, command.Algorithm = hash, u.Algorithm
	return command, access.ValidateHash(u.Algorithm, hash)
}

// Command returns the command that makes or changes the vhost, limits apart.
// What the vhost does not say is taken from kept, which may be nil.
func (v Vhost) Command(kept *topology.Vhost) topology.PutVhost {
	command := topology.PutVhost{Name: v.Name}
	if kept != nil {
		command.Description, command.Tags, command.DefaultQueueType = kept.Description, kept.Tags, kept.DefaultQueueType
	}
	for _, details := range []VhostDetails{v.Metadata, v.VhostDetails} {
		if details.Description != nil {
			command.Description = *details.Description
		}
		if details.Tags != nil {
			command.Tags = details.Tags
		}
		command.DefaultQueueType = cmp.Or(queueType(details.DefaultQueueType), command.DefaultQueueType)
	}
	return command
}

// queueType reads the spellings of exports: "undefined" for none, and Erlang's module names.
func queueType(spelling string) string {
	if spelling == "undefined" {
		return ""
	}
	return strings.TrimSuffix(strings.TrimPrefix(spelling, "rabbit_"), "_queue")
}

// Command returns the command that sets the permission.
func (p Permission) Command() (topology.SetPermission, error) {
	if p.Configure == nil || p.Write == nil || p.Read == nil {
		return topology.SetPermission{}, errors.New(`configure, write and read must all be given; "" allows nothing`)
	}
	return topology.SetPermission{User: p.User, Vhost: p.Vhost, Configure: *p.Configure, Write: *p.Write, Read: *p.Read}, nil
}

// Command returns the command that sets the topic permission.
func (p TopicPermission) Command() (topology.SetTopicPermission, error) {
	if p.Write == nil || p.Read == nil {
		return topology.SetTopicPermission{}, errors.New("write and read must both be given")
	}
	return topology.SetTopicPermission{User: p.User, Vhost: p.Vhost, Exchange: p.Exchange, Write: *p.Write, Read: *p.Read}, nil
}

// Command returns the command that sets the policy, or the operator policy.
func (p Policy) Command(operator bool) (topology.SetPolicy, error) {
	if p.Pattern == nil {
		return topology.SetPolicy{}, errors.New("pattern must be given")
	}
	return topology.SetPolicy{
		Vhost: p.Vhost, Name: p.Name, Operator: operator,
		Pattern: *p.Pattern, ApplyTo: p.ApplyTo, Priority: p.Priority, Definition: p.Definition,
	}, nil
}

func (q Queue) command() topology.DeclareQueue {
	const typeArgument = "x-queue-type"
	arguments := q.Arguments
	if given, _ := arguments.Get(typeArgument); given == codec.String("undefined") {
		arguments = arguments.Without(typeArgument)
	}
	if _, given := arguments.Get(typeArgument); !given && queueType(q.Type) != "" {
		arguments = arguments.With(typeArgument, codec.String(queueType(q.Type)))
	}
	return topology.DeclareQueue{
		Vhost: q.Vhost, Name: q.Name, Durable: q.Durable == nil || *q.Durable, AutoDelete: q.AutoDelete,
		Arguments: arguments, Spread: true,
	}
}

func (e Exchange) command() topology.DeclareExchange {
	return topology.DeclareExchange{
		Vhost: e.Vhost, Name: e.Name, Type: e.Type, Durable: e.Durable == nil || *e.Durable,
		AutoDelete: e.AutoDelete, Internal: e.Internal, Arguments: e.Arguments,
	}
}

func (b Binding) command() (topology.Bind, error) {
	if b.DestinationType != ToQueue && b.DestinationType != ToExchange {
		return topology.Bind{}, fmt.Errorf("destination_type must be %q or %q", ToQueue, ToExchange)
	}
	return topology.Bind{
		Vhost: b.Vhost, Source: b.Source, Destination: b.Destination, ToExchange: b.DestinationType == ToExchange,
		Key: b.RoutingKey, Arguments: b.Arguments,
	}, CheckNames(b.Source, b.Destination, b.RoutingKey)
}

// CheckNames refuses a name or routing key that AMQP cannot carry.
func CheckNames(names ...string) error {
	for _, name := range names {
		if len(name) > codec.MaxShortString {
			return fmt.Errorf("a name or routing key has %d bytes, and the most is %d", len(name), codec.MaxShortString)
		}
	}
	return nil
}

// limitCommands returns a command for each limit in a table.
func limitCommands(limits codec.Table, set func(name string, value int64) topology.Command) ([]topology.Command, error) {
	var commands []topology.Command
	for _, limit := range limits {
		value, ok := limit.Value.AsInt()
		if !ok {
			return nil, fmt.Errorf("the limit %s must be a whole number", limit.Name)
		}
		commands = append(commands, set(limit.Name, value))
	}
	return commands, nil
}

func vhostLimitCommands(vhost string, limits codec.Table) ([]topology.Command, error) {
	return limitCommands(limits, func(name string, value int64) topology.Command {
		return topology.SetVhostLimit{Vhost: vhost, Name: name, Value: value}
	})
}
