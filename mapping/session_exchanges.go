package mapping

import (
	"context"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/access"
	"github.com/lepusmq/lepus/mapping/topology"
)

// ExchangeDeclaration is the arguments of exchange.declare.
type ExchangeDeclaration struct {
	Name, Type                             string
	Passive, Durable, AutoDelete, Internal bool
	Arguments                              codec.Table
}

// Binding is the arguments of a bind or unbind.
type Binding struct {
	Source, Destination string
	ToExchange          bool
	Key                 string
	Arguments           codec.Table
}

func refuseDefaultExchange(name string) error {
	if name == "" {
		return topology.DefaultExchangeRefused()
	}
	return nil
}

// DeclareExchange makes an exchange, or checks the one that exists.
func (s *Session) DeclareExchange(ctx context.Context, d ExchangeDeclaration) (created bool, err error) {
	name := stripLineBreaks(d.Name)
	if refusal := topology.CheckExchangeType(d.Type); refusal != nil && !d.Passive {
		return false, refusal
	}
	if err := refuseDefaultExchange(name); err != nil {
		return false, err
	}
	exists := s.broker.View().Exchange(s.vhost, name) != nil
	if d.Passive {
		if !exists {
			return false, topology.ExchangeNotFound(s.vhost, name)
		}
		return false, asClientError(s.broker.plane.Barrier(ctx))
	}
	err = s.check(access.Exchange, name, access.Configure)
	if alternate, named := stringArgument(d.Arguments, "alternate-exchange"); named && !exists {
		err = firstError(err, s.check(access.Exchange, name, access.Read), s.check(access.Exchange, alternate, access.Write))
	}
	if err != nil {
		return false, err
	}
	result, err := s.propose(ctx, topology.DeclareExchange{
		Vhost: s.vhost, Name: name, Type: d.Type,
		Durable: d.Durable, AutoDelete: d.AutoDelete, Internal: d.Internal, Arguments: d.Arguments,
	})
	return result.Created, err
}

func stringArgument(arguments codec.Table, name string) (string, bool) {
	value, found := arguments.Get(name)
	if !found {
		return "", false
	}
	return value.AsString()
}

// DeleteExchange removes an exchange. One that is absent is no error.
func (s *Session) DeleteExchange(ctx context.Context, name string, ifUnused bool) error {
	name = stripLineBreaks(name)
	if refusal := topology.CheckExchangeDeletion(s.vhost, name); refusal != nil {
		return refusal
	}
	if err := s.check(access.Exchange, name, access.Configure); err != nil {
		return err
	}
	_, err := s.propose(ctx, topology.DeleteExchange{Vhost: s.vhost, Name: name, IfUnused: ifUnused})
	return err
}

// Bind adds a binding.
func (s *Session) Bind(ctx context.Context, binding Binding) error {
	command, err := s.checkBinding(binding)
	if err == nil {
		_, err = s.propose(ctx, command)
	}
	return err
}

// Unbind removes a binding. One that is absent is no error.
func (s *Session) Unbind(ctx context.Context, binding Binding) error {
	command, err := s.checkBinding(binding)
	if err == nil {
		_, err = s.propose(ctx, topology.Unbind(command))
	}
	return err
}

func (s *Session) checkBinding(binding Binding) (topology.Bind, error) {
	source, destination := stripLineBreaks(binding.Source), stripLineBreaks(binding.Destination)
	err := s.check(access.Queue, destination, access.Write)
	if binding.ToExchange {
		err = firstError(s.check(access.Exchange, destination, access.Write), refuseDefaultExchange(destination))
	}
	err = firstError(err, refuseDefaultExchange(source), s.check(access.Exchange, source, access.Read))
	view := s.broker.View()
	if exchange := view.Exchange(s.vhost, source); err == nil && exchange != nil && exchange.IsTopic() {
		err = s.principal.Load().CheckTopic(view, s.vhost, source, binding.Key, access.Read)
	}
	return topology.Bind{
		Vhost: s.vhost, Source: source, Destination: destination, ToExchange: binding.ToExchange,
		Key: binding.Key, Arguments: binding.Arguments, Connection: s.id,
	}, err
}
