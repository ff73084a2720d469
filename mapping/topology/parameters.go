package topology

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"

	"github.com/lepusmq/lepus/codec"
)

// MaxParameterSize is the size of the largest parameter value, in bytes.
const MaxParameterSize = 16 << 20

// typedComponents are parameters in RabbitMQ that have commands of their own here.
// Stored as plain parameters, they would have no effect.
var typedComponents = []string{"policy", "operator_policy", "vhost-limits"}

func (c SetParameter) apply(t *txn) Result {
	if err := cmp.Or(t.checkVhost(c.Vhost), checkName("component", c.Component), checkParameter(c.Name, c.Value)); err != nil {
		return refuse(err)
	}
	if slices.Contains(typedComponents, c.Component) {
		return refuse(invalid("component '%s' cannot be set as a parameter", c.Component))
	}
	old, next := t.Parameter(c.Component, c.Vhost, c.Name), Parameter(c)
	if old == nil || !bytes.Equal(old.Value, c.Value) {
		t.parameters.Put(grouped{c.Vhost, c.Component, c.Name}, &next)
		t.parametersChanged()
	}
	return Result{Created: old == nil}
}

// checkParameter never shows the value, which may hold a password.
func checkParameter(name string, value []byte) *codec.Error {
	if len(value) > MaxParameterSize || !json.Valid(value) {
		return invalid("the value of parameter '%s' must be JSON of at most %d bytes", name, MaxParameterSize)
	}
	return checkName("parameter", name)
}

func (c ClearParameter) apply(t *txn) Result {
	if !t.parameters.Delete(grouped{c.Vhost, c.Component, c.Name}) {
		return refuse(missing("parameter", c.Name))
	}
	t.parametersChanged()
	return Result{}
}

func (c SetGlobalParameter) apply(t *txn) Result {
	if err := checkParameter(c.Name, c.Value); err != nil {
		return refuse(err)
	}
	if c.Name == clusterNameParameter && json.Unmarshal(c.Value, new(string)) != nil {
		return refuse(invalid("the cluster name must be a string"))
	}
	old := t.GlobalParameter(c.Name)
	if old == nil || !bytes.Equal(old.Value, c.Value) {
		t.globals.Put(c.Name, &Parameter{Name: c.Name, Value: c.Value})
		t.parametersChanged()
	}
	return Result{Created: old == nil}
}

func (c ClearGlobalParameter) apply(t *txn) Result {
	if !t.globals.Delete(c.Name) {
		return refuse(missing("global parameter", c.Name))
	}
	t.parametersChanged()
	return Result{}
}

func (c SetClusterName) apply(t *txn) Result {
	if err := checkName("cluster", c.Name); err != nil {
		return refuse(err)
	}
	value, _ := json.Marshal(c.Name) // A string always encodes.
	return SetGlobalParameter{clusterNameParameter, value}.apply(t)
}
