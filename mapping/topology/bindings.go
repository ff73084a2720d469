package topology

import (
	"cmp"
	"errors"
	"slices"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/route"
)

func (c Bind) apply(t *txn) Result {
	b := c.binding()
	if err := cmp.Or(b.checkEnds(), checkTableSize(c.Arguments)); err != nil {
		return refuse(err)
	}
	source, q, err := t.resolve(b)
	if err == nil {
		err = cmp.Or(b.checkFor(source), t.checkBinder(q, c.Connection))
	}
	if err != nil {
		return refuse(err)
	}
	if _, exists := t.bySource.Get(b); exists {
		return Result{}
	}
	b.serial = t.serial()
	t.addBinding(source, b)
	return Result{Created: true}
}

func (c Unbind) apply(t *txn) Result {
	asked := Bind(c).binding()
	if err := asked.checkEnds(); err != nil {
		return refuse(err)
	}
	b, exists := t.bySource.Get(asked)
	if !exists {
		return Result{}
	}
	source, q, err := t.resolve(asked)
	if err = cmp.Or(err, t.checkBinder(q, c.Connection)); err != nil {
		return refuse(err)
	}
	t.removeBinding(source, b)
	t.autoDelete(b.Vhost, b.Source)
	return Result{}
}

// binding returns the binding that is meant. The order of its arguments does not count; their types do.
func (c Bind) binding() *binding {
	arguments := c.Arguments.Sorted()
	return &binding{
		Binding:  Binding{c.Vhost, c.Source, c.Destination, c.ToExchange, c.Key, arguments},
		identity: string(arguments.AppendFields(nil)),
	}
}

func (b *binding) checkEnds() *codec.Error {
	if b.Source == "" || b.ToExchange && b.Destination == "" {
		return DefaultExchangeRefused()
	}
	return nil
}

// resolve finds both ends of a binding, and sets its target. The queue is nil if the destination is an exchange.
func (v *View) resolve(b *binding) (source *Exchange, q *Queue, err *codec.Error) {
	if source = v.Exchange(b.Vhost, b.Source); source == nil {
		return nil, nil, ExchangeNotFound(b.Vhost, b.Source)
	}
	b.Vhost, b.Source = source.Vhost, source.Name // Share the bytes.
	if b.ToExchange {
		x := v.Exchange(b.Vhost, b.Destination)
		if x == nil {
			return nil, nil, ExchangeNotFound(b.Vhost, b.Destination)
		}
		b.Destination, b.target = x.Name, route.Target{ID: x.matching.ID, Exchange: true}
		return source, nil, nil
	}
	if q = v.Queue(b.Vhost, b.Destination); q == nil {
		return nil, nil, QueueNotFound(b.Vhost, b.Destination)
	}
	b.Destination, b.target = q.Name, route.Target{ID: uint64(q.ID)}
	return source, q, nil
}

func (t *txn) checkBinder(q *Queue, connection uint64) *codec.Error {
	if q == nil {
		return nil
	}
	return q.CheckAccess(Exclusive{t.sender, connection})
}

func (b *binding) checkFor(source *Exchange) *codec.Error {
	switch {
	case len(b.Key) > MaxNameSize:
		return invalid("a binding key must not be longer than %d bytes", MaxNameSize)
	case source.matching.Kind == route.Headers:
		return checkMatchMode(b.Arguments)
	case source.matching.Kind == route.ConsistentHash:
		return checkWeight(b.Key)
	}
	return nil
}

func checkMatchMode(arguments codec.Table) *codec.Error {
	switch mode, given := arguments.Get("x-match"); {
	case !given || among("all", "any", "all-with-x", "any-with-x")(mode):
		return nil
	case mode.Kind() == codec.KindString:
		return invalid("Invalid x-match field value %s; expected all, any, all-with-x, or any-with-x", term(mode))
	default:
		return invalid("Invalid x-match field type %s (value %s); expected longstr", mode.Kind(), term(mode))
	}
}

func checkWeight(key string) *codec.Error {
	switch _, err := route.Weight(key); {
	case errors.Is(err, route.ErrWeightSyntax):
		return invalid("The binding key must be an integer: %s", binaryTerm(key))
	case errors.Is(err, route.ErrWeightLow):
		return invalid("The binding key must be greater than 0")
	case err != nil:
		return invalid("The binding key must not be greater than %d", route.MaxWeight)
	}
	return nil
}

func (b *binding) routed() route.Binding {
	return route.Binding{Serial: b.serial, Key: b.Key, Arguments: b.Arguments, Target: b.target}
}

func (t *txn) addBinding(source *Exchange, b *binding) {
	t.bySource.Put(b)
	t.byDestination.Put(b)
	t.routes.Add(&source.matching, b.routed())
	t.routingChanged()
}

func (t *txn) removeBinding(source *Exchange, b *binding) {
	t.bySource.Delete(b)
	t.byDestination.Delete(b)
	t.routes.Remove(&source.matching, b.routed())
	t.routingChanged()
}

// unbindDestination removes the bindings to something that is gone, and then the auto-delete exchanges that have none left.
func (t *txn) unbindDestination(vhost, destination string, toExchange bool) {
	bindings := slices.Collect(t.bindingsTo(vhost, destination, toExchange))
	for _, b := range bindings {
		t.removeBinding(t.Exchange(vhost, b.Source), b)
	}
	for _, b := range bindings {
		t.autoDelete(vhost, b.Source)
	}
}

func (t *txn) autoDelete(vhost, exchange string) {
	if x := t.Exchange(vhost, exchange); x != nil && x.AutoDelete && isEmpty(t.bindingsFrom(vhost, exchange)) {
		t.deleteExchange(x)
	}
}
