package definitions

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/access"
	"github.com/lepusmq/lepus/mapping/topology"
)

// RabbitMQ keeps vhost limits and operator policies as parameters. The topology
// has them as objects of their own, and this file translates.
const (
	componentLimits         = "vhost-limits"
	componentOperatorPolicy = "operator_policy"
	limitsName              = "limits"
)

// ErrUnknownComponent is wrapped by the refusal of a parameter that nothing would act on.
var ErrUnknownComponent = errors.New("not found")

// Validator says why a principal cannot set a parameter to its value, or returns nil.
// During an import the view is that from before it, and may lack the vhost.
type Validator func(view *topology.View, by *access.Principal, parameter topology.Parameter) error

// Components are the kinds of runtime parameter that can be set, such as "shovel", by name.
// Vhost limits and operator policies need no entry.
type Components map[string]Validator

// Set returns the commands that set a parameter.
func (c Components) Set(view *topology.View, by *access.Principal, p Parameter) ([]topology.Command, error) {
	if p.Value == nil {
		return nil, errors.New("value must be given")
	}
	switch p.Component {
	case componentLimits:
		var limits codec.Table
		if err := json.Unmarshal(p.Value, &limits); err != nil {
			return nil, err
		}
		return vhostLimitCommands(p.Vhost, limits)
	case componentOperatorPolicy:
		policy := Policy{Vhost: p.Vhost, Name: p.Name}
		if err := json.Unmarshal(p.Value, &policy.Rule); err != nil {
			return nil, errors.New(Explain(err))
		}
		command, err := policy.Command(true)
		return []topology.Command{command}, err
	}
	validate, known := c[p.Component]
	if !known {
		names := append(slices.Sorted(maps.Keys(c)), componentOperatorPolicy, componentLimits)
		return nil, fmt.Errorf("component %s %w: Lepus has %s", p.Component, ErrUnknownComponent, strings.Join(names, ", "))
	}
	parameter := topology.Parameter{Component: p.Component, Vhost: p.Vhost, Name: p.Name, Value: compact(p.Value)}
	return []topology.Command{topology.SetParameter(parameter)}, validate(view, by, parameter)
}

// ForAdministrators reports whether only an administrator may change the parameter.
// These bind the policymakers, who may change the others.
func (p Parameter) ForAdministrators() bool {
	return p.Component == componentLimits || p.Component == componentOperatorPolicy
}

// Clear returns the commands that remove the parameter.
func (p Parameter) Clear() []topology.Command {
	switch p.Component {
	case componentLimits:
		return []topology.Command{
			topology.SetVhostLimit{Vhost: p.Vhost, Name: topology.LimitConnections, Clear: true},
			topology.SetVhostLimit{Vhost: p.Vhost, Name: topology.LimitQueues, Clear: true},
		}
	case componentOperatorPolicy:
		return []topology.Command{topology.ClearPolicy{Vhost: p.Vhost, Name: p.Name, Operator: true}}
	default:
		return []topology.Command{topology.ClearParameter{Component: p.Component, Vhost: p.Vhost, Name: p.Name}}
	}
}

// GlobalCommand returns the command that sets a global parameter.
func (p Parameter) GlobalCommand() (topology.SetGlobalParameter, error) {
	switch {
	case IsInternal(p.Name):
		return topology.SetGlobalParameter{}, errors.New("names that start with internal_ are the server's")
	case p.Value == nil:
		return topology.SetGlobalParameter{}, errors.New("value must be given")
	}
	return topology.SetGlobalParameter{Name: p.Name, Value: compact(p.Value)}, nil
}

// IsInternal reports whether a global parameter is a server's own record, which is neither shown nor imported.
func IsInternal(name string) bool { return strings.HasPrefix(name, "internal_") }

// Parameters lists the runtime parameters as RabbitMQ would, with vhost limits and operator policies.
func Parameters(view *topology.View) []Parameter {
	parameters := []Parameter{}
	for vhost := range view.Vhosts() {
		if len(vhost.Limits) > 0 {
			parameters = append(parameters, Parameter{vhost.Name, componentLimits, limitsName, encode(vhost.Limits)})
		}
	}
	for policy := range view.Policies(true) {
		parameters = append(parameters, Parameter{policy.Vhost, componentOperatorPolicy, policy.Name, encode(PolicyOf(policy).Rule)})
	}
	for p := range view.Parameters() {
		parameters = append(parameters, Parameter{p.Vhost, p.Component, p.Name, p.Value})
	}
	return parameters
}

// GlobalParameters lists all but the internal global parameters.
func GlobalParameters(view *topology.View) []Parameter {
	parameters := []Parameter{}
	for p := range view.GlobalParameters() {
		if !IsInternal(p.Name) {
			parameters = append(parameters, Parameter{Name: p.Name, Value: p.Value})
		}
	}
	return parameters
}

// compact drops the layout of parsed JSON, so that only a change of value counts as one.
func compact(value json.RawMessage) []byte {
	var out bytes.Buffer
	if json.Compact(&out, value) != nil {
		return value
	}
	return out.Bytes()
}

// encode is for this package's own types, all of whose values have a JSON form.
func encode[T any](value T) json.RawMessage {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}
