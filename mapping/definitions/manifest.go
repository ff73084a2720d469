package definitions

import (
	"encoding/json"
	"fmt"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/topology"
)

const (
	manifestParameter = "internal_managed_definitions"
	manifestFormat    = 1
)

// Version tells one state of the managed definitions from another.
type Version struct {
	Revision uint64 `json:"revision"`
	// Digest covers the file and the passwords that it refers to.
	Digest string `json:"digest"`
}

// manifest records what the managed definitions held when they were last applied.
// It lies in the topology, and changes in the same batch as the objects.
type manifest struct {
	Format int `json:"format"`
	Version
	Objects []object `json:"objects"`
	// Deleted are the deletions that have been carried out and are still listed.
	Deleted []object `json:"deleted"`
}

func readManifest(view *topology.View) (manifest, error) {
	var m manifest
	stored := view.GlobalParameter(manifestParameter)
	if stored == nil {
		return m, nil
	}
	if json.Unmarshal(stored.Value, &m) != nil || m.Format != manifestFormat {
		return m, fmt.Errorf("the record of managed definitions has format %d, and this version reads only %d", m.Format, manifestFormat)
	}
	return m, nil
}

// Applied returns the version of the managed definitions that the cluster last applied, if any.
func Applied(view *topology.View) (Version, bool) {
	m, err := readManifest(view)
	return m.Version, err == nil && m.Format != 0
}

type kind string

const (
	kindUser            kind = "user"
	kindUserLimit       kind = "user limit"
	kindVhost           kind = "vhost"
	kindVhostLimit      kind = "vhost limit"
	kindPermission      kind = "permission"
	kindTopicPermission kind = "topic permission"
	kindPolicy          kind = "policy"
	kindOperatorPolicy  kind = "operator policy"
	kindParameter       kind = "parameter"
	kindGlobalParameter kind = "global parameter"
	kindExchange        kind = "exchange"
	kindQueue           kind = "queue"
	kindQueueBinding    kind = "queue binding"
	kindExchangeBinding kind = "exchange binding"
)

// object identifies something that a file can hold.
type object struct {
	Kind  kind   `json:"kind"`
	Vhost string `json:"vhost,omitempty"`
	Name  string `json:"name,omitempty"`
	// Part is the rest of its name: a limit, an exchange, a component or a destination.
	Part string `json:"part,omitempty"`
	// Key and Arguments, which are JSON, belong to bindings.
	Key       string `json:"key,omitempty"`
	Arguments string `json:"arguments,omitempty"`
}

func (o object) place() place { return place{string(o.Kind), -1, o.Name} }

// objectOf returns what a command of a plan makes.
func objectOf(command topology.Command) object {
	switch c := command.(type) {
	case topology.PutUser:
		return object{Kind: kindUser, Name: c.Name}
	case topology.SetUserLimit:
		return object{Kind: kindUserLimit, Name: c.User, Part: c.Name}
	case topology.PutVhost:
		return object{Kind: kindVhost, Name: c.Name}
	case topology.SetVhostLimit:
		return object{Kind: kindVhostLimit, Vhost: c.Vhost, Name: c.Name}
	case topology.SetPermission:
		return object{Kind: kindPermission, Vhost: c.Vhost, Name: c.User}
	case topology.SetTopicPermission:
		return object{Kind: kindTopicPermission, Vhost: c.Vhost, Name: c.User, Part: c.Exchange}
	case topology.SetPolicy:
		if c.Operator {
			return object{Kind: kindOperatorPolicy, Vhost: c.Vhost, Name: c.Name}
		}
		return object{Kind: kindPolicy, Vhost: c.Vhost, Name: c.Name}
	case topology.SetParameter:
		return object{Kind: kindParameter, Vhost: c.Vhost, Name: c.Name, Part: c.Component}
	case topology.SetGlobalParameter:
		return object{Kind: kindGlobalParameter, Name: c.Name}
	case topology.DeclareExchange:
		return object{Kind: kindExchange, Vhost: c.Vhost, Name: c.Name}
	case topology.DeclareQueue:
		return object{Kind: kindQueue, Vhost: c.Vhost, Name: c.Name}
	case topology.Bind:
		return bindingObject(&topology.Binding{
			Vhost: c.Vhost, Source: c.Source, Destination: c.Destination, ToExchange: c.ToExchange, Key: c.Key, Arguments: c.Arguments,
		})
	default:
		panic(fmt.Sprintf("a plan holds a %T", command))
	}
}

func bindingObject(b *topology.Binding) object {
	o := object{Kind: kindQueueBinding, Vhost: b.Vhost, Name: b.Source, Part: b.Destination, Key: b.Key}
	if b.ToExchange {
		o.Kind = kindExchangeBinding
	}
	if len(b.Arguments) > 0 {
		o.Arguments = string(encode(b.Arguments))
	}
	return o
}

// removal returns the command that removes the object, or nil if the view does not have it.
func (o object) removal(view *topology.View) topology.Command {
	when := func(exists bool, command topology.Command) topology.Command {
		if exists {
			return command
		}
		return nil
	}
	switch o.Kind {
	case kindUser:
		return when(view.User(o.Name) != nil, topology.DeleteUser{Name: o.Name})
	case kindUserLimit:
		return when(view.User(o.Name) != nil, topology.SetUserLimit{User: o.Name, Name: o.Part, Clear: true})
	case kindVhost:
		return when(view.Vhost(o.Name) != nil, topology.DeleteVhost{Name: o.Name})
	case kindVhostLimit:
		return when(view.Vhost(o.Vhost) != nil, topology.SetVhostLimit{Vhost: o.Vhost, Name: o.Name, Clear: true})
	case kindPermission:
		return when(view.Permission(o.Name, o.Vhost) != nil, topology.ClearPermission{User: o.Name, Vhost: o.Vhost})
	case kindTopicPermission:
		return when(view.TopicPermission(o.Name, o.Vhost, o.Part) != nil, topology.ClearTopicPermission{User: o.Name, Vhost: o.Vhost, Exchange: o.Part})
	case kindPolicy, kindOperatorPolicy:
		operator := o.Kind == kindOperatorPolicy
		return when(view.Policy(o.Vhost, o.Name, operator) != nil, topology.ClearPolicy{Vhost: o.Vhost, Name: o.Name, Operator: operator})
	case kindParameter:
		return when(view.Parameter(o.Part, o.Vhost, o.Name) != nil, topology.ClearParameter{Component: o.Part, Vhost: o.Vhost, Name: o.Name})
	case kindGlobalParameter:
		return when(view.GlobalParameter(o.Name) != nil, topology.ClearGlobalParameter{Name: o.Name})
	case kindExchange:
		return when(view.Exchange(o.Vhost, o.Name) != nil, topology.DeleteExchange{Vhost: o.Vhost, Name: o.Name})
	case kindQueue:
		if queue := view.Queue(o.Vhost, o.Name); queue != nil {
			return topology.DeleteQueue{Queue: queue.ID}
		}
	case kindQueueBinding, kindExchangeBinding:
		for b := range view.BindingsTo(o.Vhost, o.Part, o.Kind == kindExchangeBinding) {
			if b.Source == o.Name && b.Key == o.Key && o.hasArguments(b.Arguments) {
				return topology.Unbind{Vhost: b.Vhost, Source: b.Source, Destination: b.Destination, ToExchange: b.ToExchange, Key: b.Key, Arguments: b.Arguments}
			}
		}
	}
	return nil
}

// hasArguments compares wire types too: a binding that a client made with narrower integers is another one.
func (o object) hasArguments(arguments codec.Table) bool {
	var own codec.Table
	if o.Arguments != "" && json.Unmarshal([]byte(o.Arguments), &own) != nil {
		return false
	}
	return own.Equal(arguments.Sorted())
}
