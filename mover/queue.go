package mover

import (
	"errors"
	"fmt"

	"github.com/lepusmq/lepus/codec"
)

// Queue names the queue at one end, and says how it comes to be.
type Queue struct {
	Name string
	// Declare makes the queue, durable and with Arguments, if it is absent.
	Declare   bool
	Arguments codec.Table
}

// Tap says what to consume from an AMQP broker.
type Tap struct {
	// Queue has no name if Exchange is to be tapped, through a temporary queue that is bound with Key.
	Queue         Queue
	Exchange, Key string

	Prefetch          uint16
	Exclusive         bool
	ConsumerArguments codec.Table
}

// Outlet says how to publish to an AMQP broker. Each message names its own exchange and routing key.
type Outlet struct {
	// Queue, if it has a name, must exist.
	Queue Queue
	// Mandatory makes a message that reaches no queue a fault, so that it stays at the source.
	Mandatory bool
}

// Unroutable is the fault of a mandatory message that reached no queue.
func Unroutable(m *Message) error {
	return fmt.Errorf("no queue takes routing key %q of exchange %q", m.RoutingKey, m.Exchange)
}

// IsNotFound reports whether a broker has said that something does not exist.
func IsNotFound(err error) bool {
	refusal, ok := errors.AsType[*codec.Error](err)
	return ok && refusal.Code == codec.NotFound
}
