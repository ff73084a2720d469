package topology

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/route"
)

const (
	delayedType  = "x-delayed-message"
	argAlternate = "alternate-exchange"
)

// ExchangeTypes lists the types that an exchange may be declared with.
func ExchangeTypes() []string { return append(route.Types(), delayedType) }

// CheckExchangeType refuses an unknown type. RabbitMQ does so before it checks permissions.
func CheckExchangeType(name string) *codec.Error {
	if _, known := route.KindOf(name); !known && name != delayedType {
		return invalid("unknown exchange type '%s'", name)
	}
	return nil
}

// IsTopic reports whether the exchange matches by topic, so that topic permissions hold for it.
func (x *Exchange) IsTopic() bool { return x.matching.Kind == route.Topic }

// standardExchanges are in every vhost.
var standardExchanges = []Exchange{
	{Name: "", Type: "direct"},
	{Name: "amq.direct", Type: "direct"},
	{Name: "amq.fanout", Type: "fanout"},
	{Name: "amq.headers", Type: "headers"},
	{Name: "amq.match", Type: "headers"},
	{Name: "amq.rabbitmq.trace", Type: "topic", Internal: true},
	{Name: "amq.topic", Type: "topic"},
}

func (c DeclareExchange) apply(t *txn) Result {
	if err := cmp.Or(t.checkVhost(c.Vhost), CheckExchangeType(c.Type), checkNotDefault(c.Name), checkTableSize(c.Arguments)); err != nil {
		return refuse(err)
	}
	x := c.describe()
	if current := t.Exchange(c.Vhost, c.Name); current != nil {
		return Result{Err: checkSameExchange(x, current)}
	}
	err := cmp.Or(checkName("exchange", c.Name), checkNotReserved("exchange", c.Name), checkExchangeArgument(x, x.Arguments, argAlternate))
	if err == nil {
		err = t.createExchange(x)
	}
	return Result{Err: err, Created: err == nil}
}

func (c DeclareExchange) describe() *Exchange {
	return &Exchange{
		Vhost: c.Vhost, Name: c.Name, Type: c.Type,
		Durable: c.Durable, AutoDelete: c.AutoDelete, Internal: c.Internal, Arguments: c.Arguments,
	}
}

func checkNotDefault(exchange string) *codec.Error {
	if exchange == "" {
		return DefaultExchangeRefused()
	}
	return nil
}

func checkSameExchange(received, current *Exchange) *codec.Error {
	if received.Type != current.Type {
		return inequivalent(current, "type", quoted(atomTerm(received.Type)), quoted(atomTerm(current.Type)))
	}
	return cmp.Or(
		checkSameFlag(current, "durable", received.Durable, current.Durable),
		checkSameFlag(current, "auto_delete", received.AutoDelete, current.AutoDelete),
		checkSameFlag(current, "internal", received.Internal, current.Internal),
		checkSameArguments(current, received.Arguments, current.Arguments, argAlternate),
	)
}

func (t *txn) createExchange(x *Exchange) *codec.Error {
	if x.Type == delayedType {
		q := &Queue{Vhost: x.Vhost, Name: x.Name, Type: Delay, Durable: true}
		t.createQueue(q, false)
		x.DelayQueue = q.ID
	}
	return t.addExchange(x, t.serial())
}

// addExchange fills in what follows from an exchange's type, arguments and name.
func (t *txn) addExchange(x *Exchange, id uint64) *codec.Error {
	x.matching.ID = id
	if err := x.chooseKind(); err != nil {
		return err
	}
	if x.matching.Kind == route.ConsistentHash {
		if err := x.chooseHashSource(); err != nil {
			return err
		}
	}
	t.governExchange(x)
	t.putExchange(x)
	return nil
}

func (x *Exchange) chooseKind() *codec.Error {
	name := x.Type
	if name == delayedType {
		name, _ = word(x.Arguments, "x-delayed-type")
	}
	kind, known := route.KindOf(name)
	switch {
	case name == delayedType:
		return invalid("Invalid argument, 'x-delayed-message' can't be used for 'x-delayed-type'")
	case !known:
		return invalid("Invalid argument, 'x-delayed-type' must be an existing exchange type")
	}
	x.matching.Kind = kind
	return nil
}

var hashProperties = map[string]route.HashSource{
	"message_id": route.HashMessageID, "correlation_id": route.HashCorrelationID, "timestamp": route.HashTimestamp,
}

func (x *Exchange) chooseHashSource() *codec.Error {
	if err := cmp.Or(checkExchangeArgument(x, x.Arguments, "hash-header"), checkExchangeArgument(x, x.Arguments, "hash-property")); err != nil {
		return err
	}
	header, byHeader := word(x.Arguments, "hash-header")
	property, byProperty := word(x.Arguments, "hash-property")
	source, known := hashProperties[property]
	switch {
	case byHeader && byProperty:
		return invalid("hash-header and hash-property are mutually exclusive")
	case byHeader:
		source = route.HashHeader
	case byProperty && !known:
		return invalid("Unsupported property: %s", property)
	}
	x.matching.HashOn, x.matching.Header = source, header
	return nil
}

func (t *txn) putExchange(x *Exchange) {
	t.exchanges.Put(scoped{x.Vhost, x.Name}, x)
	t.exchangesByID.Put(x.matching.ID, x)
	t.routingChanged()
}

// CheckExchangeDeletion refuses to delete the exchanges that every vhost has. RabbitMQ does so before it checks permissions.
func CheckExchangeDeletion(vhost, name string) *codec.Error {
	if strings.HasPrefix(name, reservedPrefix) {
		return codec.Errorf(codec.AccessRefused, "deletion of system %s not allowed", ExchangeResource(vhost, name))
	}
	return checkNotDefault(name)
}

func (c DeleteExchange) apply(t *txn) Result {
	if err := CheckExchangeDeletion(c.Vhost, c.Name); err != nil {
		return refuse(err)
	}
	x := t.Exchange(c.Vhost, c.Name)
	if x == nil {
		return Result{}
	}
	if c.IfUnused && !isEmpty(t.bindingsFrom(c.Vhost, c.Name)) {
		return refuse(invalid("%s in use", x))
	}
	t.deleteExchange(x)
	return Result{}
}

func (t *txn) deleteExchange(x *Exchange) {
	for _, b := range slices.Collect(t.bindingsFrom(x.Vhost, x.Name)) {
		t.removeBinding(x, b)
	}
	t.exchanges.Delete(scoped{x.Vhost, x.Name})
	t.exchangesByID.Delete(x.matching.ID)
	t.routingChanged()
	if q := t.QueueByID(x.DelayQueue); q != nil {
		t.deleteQueue(q)
	}
	t.unbindDestination(x.Vhost, x.Name, true)
}

func isEmpty[T any](items iter.Seq[T]) bool {
	for range items {
		return false
	}
	return true
}
