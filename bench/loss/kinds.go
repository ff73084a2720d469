package loss

import (
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/bench/payload"
)

// Kind is a sort of queue to put under load.
type Kind string

// The kinds of queue.
const (
	Classic    Kind = "classic"
	Quorum     Kind = "quorum"
	Priority   Kind = "priority"
	DeadLetter Kind = "dead-letter" // messages expire from one queue into another
	Delayed    Kind = "delayed"     // needs the x-delayed-message exchange
	Stream     Kind = "stream"
	Backlog    Kind = "backlog" // has no consumer until the end
)

// Kinds lists every Kind.
var Kinds = []Kind{Classic, Quorum, Priority, DeadLetter, Delayed, Stream, Backlog}

const (
	priorities = 3
	holdTime   = 100 * time.Millisecond
	// clockTolerance allows for servers that count whole milliseconds.
	clockTolerance = 2 * time.Millisecond
)

// shape is how a Kind is declared and what it promises.
type shape struct {
	queueType string
	// hold is how long messages wait before they are forwarded to the queue.
	hold time.Duration

	prioritized, delayed, unordered, consumedLast bool
}

var shapes = map[Kind]shape{
	Classic:    {queueType: "classic"},
	Quorum:     {queueType: "quorum"},
	Priority:   {queueType: "classic", prioritized: true},
	DeadLetter: {queueType: "quorum", hold: holdTime},
	Delayed:    {queueType: "classic", hold: holdTime, delayed: true, unordered: true},
	Stream:     {queueType: "stream"},
	Backlog:    {queueType: "classic", consumedLast: true},
}

func (s shape) priority(stamp payload.Stamp) uint8 {
	if !s.prioritized {
		return 0
	}
	return uint8(stamp.Sequence % priorities)
}

// due is the earliest time at which a message may be delivered.
func (s shape) due(stamp payload.Stamp) time.Duration { return time.Duration(stamp.Time) + s.hold }

// entrance returns the exchange and routing key that lead to the queue.
func (s shape) entrance(queue string) (exchange, key string) {
	switch {
	case s.delayed:
		return queue + ".delay", queue
	case s.hold > 0:
		return "", queue + ".wait"
	}
	return "", queue
}

func (s shape) publishing(stamp payload.Stamp, body []byte) amqp.Publishing {
	p := amqp.Publishing{DeliveryMode: amqp.Persistent, Priority: s.priority(stamp), Body: body}
	if s.delayed {
		p.Headers = amqp.Table{"x-delay": s.hold.Milliseconds()}
	}
	return p
}

func (s shape) declare(channel *amqp.Channel, queue string) error {
	arguments := amqp.Table{"x-queue-type": s.queueType}
	if s.prioritized {
		arguments["x-max-priority"] = priorities - 1
	}
	if _, err := channel.QueueDeclare(queue, true, false, false, false, arguments); err != nil || s.hold == 0 {
		return err
	}
	exchange, key := s.entrance(queue)
	if s.delayed {
		err := channel.ExchangeDeclare(exchange, "x-delayed-message", true, false, false, false, amqp.Table{"x-delayed-type": "direct"})
		if err != nil {
			return err
		}
		return channel.QueueBind(queue, key, exchange, false, nil)
	}
	_, err := channel.QueueDeclare(key, true, false, false, false, amqp.Table{
		"x-queue-type": s.queueType, "x-message-ttl": s.hold.Milliseconds(),
		"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue,
		"x-dead-letter-strategy": "at-least-once", "x-overflow": "reject-publish",
	})
	return err
}

func (s shape) remove(channel *amqp.Channel, queue string) error {
	var entranceErr error
	if exchange, key := s.entrance(queue); s.delayed {
		entranceErr = channel.ExchangeDelete(exchange, false, false)
	} else if key != queue {
		_, entranceErr = channel.QueueDelete(key, false, false, false)
	}
	_, err := channel.QueueDelete(queue, false, false, false)
	return errors.Join(entranceErr, err)
}
