package topology

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/lepusmq/lepus/codec"
)

// The limits on what a command may hold.
const (
	// MaxNameSize bounds names and binding keys, in bytes.
	MaxNameSize = codec.MaxShortString
	// MaxArguments and MaxArgumentsSize bound the table of a queue, exchange, binding or policy.
	MaxArguments     = 256
	MaxArgumentsSize = 128 << 10
)

const reservedPrefix = "amq."

// QueueResource names a queue as reply texts do: "queue 'q' in vhost '/'".
func QueueResource(vhost, name string) string {
	return "queue '" + name + "' in vhost '" + vhost + "'"
}

// ExchangeResource names an exchange as reply texts do.
func ExchangeResource(vhost, name string) string {
	return "exchange '" + name + "' in vhost '" + vhost + "'"
}

// String names the queue as reply texts do.
func (q *Queue) String() string { return QueueResource(q.Vhost, q.Name) }

// String names the exchange as reply texts do.
func (x *Exchange) String() string { return ExchangeResource(x.Vhost, x.Name) }

// QueueNotFound is the 404 for a queue.
func QueueNotFound(vhost, name string) *codec.Error {
	return codec.Errorf(codec.NotFound, "no %s", QueueResource(vhost, name))
}

// ExchangeNotFound is the 404 for an exchange.
func ExchangeNotFound(vhost, name string) *codec.Error {
	return codec.Errorf(codec.NotFound, "no %s", ExchangeResource(vhost, name))
}

// DefaultExchangeRefused is the 403 for declaring, deleting or binding the default exchange.
func DefaultExchangeRefused() *codec.Error {
	return codec.Errorf(codec.AccessRefused, "operation not permitted on the default exchange")
}

// CheckAccess refuses an exclusive queue to every connection but its own.
func (q *Queue) CheckAccess(by Exclusive) *codec.Error {
	if q.IsExclusive() && q.Exclusive != by {
		return locked(q)
	}
	return nil
}

func locked(q *Queue) *codec.Error {
	return codec.Errorf(codec.ResourceLocked, "cannot obtain exclusive access to locked %s. "+
		"It could be originally declared on another connection or the exclusive property value "+
		"does not match that of the original declaration.", q)
}

func invalid(format string, args ...any) *codec.Error {
	return codec.Errorf(codec.PreconditionFailed, format, args...)
}

func missing(kind, name string) *codec.Error {
	return codec.Errorf(codec.NotFound, "%s '%s' not found", kind, name)
}

func refuse(err *codec.Error) Result { return Result{Err: err} }

func (v *View) checkVhost(name string) *codec.Error {
	if v.Vhost(name) == nil {
		return missing("vhost", name)
	}
	return nil
}

func (v *View) checkUser(name string) *codec.Error {
	if v.User(name) == nil {
		return missing("user", name)
	}
	return nil
}

func checkName(kind, name string) *codec.Error {
	if name == "" || len(name) > MaxNameSize {
		return invalid("%s name must be 1 to %d bytes long", kind, MaxNameSize)
	}
	return nil
}

func checkNotReserved(kind, name string) *codec.Error {
	if strings.HasPrefix(name, reservedPrefix) {
		return codec.Errorf(codec.AccessRefused, "%s name '%s' contains reserved prefix 'amq.*'", kind, name)
	}
	return nil
}

func checkTableSize(arguments codec.Table) *codec.Error {
	if len(arguments) > MaxArguments || len(arguments.AppendFields(nil)) > MaxArgumentsSize {
		return invalid("arguments exceed %d fields or %d bytes", MaxArguments, MaxArgumentsSize)
	}
	return nil
}

// checkExchangeArgument refuses an argument that should name an exchange and is no string.
func checkExchangeArgument(resource fmt.Stringer, arguments codec.Table, name string) *codec.Error {
	if value, found := arguments.Get(name); found && value.Kind() != codec.KindString {
		return invalid("invalid type '%s' for arg '%s' in %s", value.Kind(), name, resource)
	}
	return nil
}

func inequivalent(resource fmt.Stringer, name, received, current string) *codec.Error {
	return invalid("inequivalent arg '%s' for %s: received %s but current is %s", name, resource, received, current)
}

func checkSameFlag(resource fmt.Stringer, name string, received, current bool) *codec.Error {
	if received == current {
		return nil
	}
	return inequivalent(resource, name, quoted(strconv.FormatBool(received)), quoted(strconv.FormatBool(current)))
}

// checkSameArguments compares the named arguments by value, whatever their widths.
func checkSameArguments(resource fmt.Stringer, received, current codec.Table, names ...string) *codec.Error {
	for _, name := range names {
		got, given := received.Get(name)
		has, present := current.Get(name)
		switch {
		case given && !present:
			return inequivalent(resource, name, typedValue(got), "none")
		case present && !given:
			return inequivalent(resource, name, "none", typedValue(has))
		case got != has && term(got) != term(has):
			return inequivalent(resource, name, bareValue(got), bareValue(has))
		}
	}
	return nil
}

func typedValue(v codec.Value) string {
	return fmt.Sprintf("the value '%s' of type '%s'", text(v), v.Kind())
}

func bareValue(v codec.Value) string {
	if v.Kind() == codec.KindVoid {
		return "none"
	}
	return quoted(text(v))
}

func quoted(s string) string { return "'" + s + "'" }
