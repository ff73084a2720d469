package loss

import (
	"cmp"
	"errors"
	"maps"
	"strconv"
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

	Limited        Kind = "limited"       // is consumed too slowly, and nacks what does not fit
	Transactional  Kind = "transactional" // a commit stands for the confirm
	SingleActive   Kind = "single-active" // has a second consumer that stands by
	GlobalPrefetch Kind = "global-prefetch"
	DeliveryLimit  Kind = "delivery-limit"  // messages are requeued until they are dead-lettered
	Hashed         Kind = "consistent-hash" // needs the x-consistent-hash exchange
)

// Kinds lists every Kind.
var Kinds = []Kind{
	Classic, Quorum, Priority, DeadLetter, Delayed, Stream, Backlog,
	Limited, Transactional, SingleActive, GlobalPrefetch, DeliveryLimit, Hashed,
}

// Path is a way from one queue to another that AMQP alone cannot set up, such as a shovel.
type Path interface {
	// Open declares the queue from, and has its messages moved to the queue to, which exists.
	Open(channel *amqp.Channel, from, to string) error
	// Close stops the moving. The checker deletes both queues.
	Close(from string) error
}

const (
	priorities = 3
	holdTime   = 100 * time.Millisecond
	// clockTolerance allows for servers that count whole milliseconds.
	clockTolerance = 2 * time.Millisecond
)

// shape is how a Kind is declared and what it promises.
type shape struct {
	queueType string
	arguments amqp.Table
	path      Path
	prefetch  int
	// hold is how long messages wait before they are forwarded to the queue.
	hold time.Duration

	prioritized, delayed, unordered, consumedLast                  bool
	slow, transactional, standby, globalPrefetch, rejected, hashed bool
}

var shapes = map[Kind]shape{
	Classic:    {queueType: "classic"},
	Quorum:     {queueType: "quorum"},
	Priority:   {queueType: "classic", prioritized: true, arguments: amqp.Table{"x-max-priority": priorities - 1}},
	DeadLetter: {queueType: "quorum", hold: holdTime},
	Delayed:    {queueType: "classic", hold: holdTime, delayed: true, unordered: true},
	Stream:     {queueType: "stream"},
	Backlog:    {queueType: "classic", consumedLast: true},

	Limited:       {queueType: "classic", slow: true, prefetch: 2, arguments: amqp.Table{"x-max-length": 4, "x-overflow": "reject-publish"}},
	Transactional: {queueType: "classic", transactional: true},
	SingleActive:  {queueType: "quorum", standby: true, arguments: amqp.Table{"x-single-active-consumer": true}},
	// The limit is small, so that credit which a fault leaks soon stops the consumer.
	GlobalPrefetch: {queueType: "classic", globalPrefetch: true, prefetch: 8},
	DeliveryLimit:  {queueType: "quorum", rejected: true, unordered: true},
	Hashed:         {queueType: "classic", hashed: true},
}

func (s shape) priority(stamp payload.Stamp) uint8 {
	if !s.prioritized {
		return 0
	}
	return uint8(stamp.Sequence % priorities)
}

// due is the earliest time at which a message may be delivered.
func (s shape) due(stamp payload.Stamp) time.Duration { return time.Duration(stamp.Time) + s.hold }

// forwarded tells whether messages pass through another queue, which may hand them on twice.
func (s shape) forwarded() bool { return s.hold > 0 || s.rejected || s.path != nil }

// entrance returns the exchange and routing key that lead to the queue.
func (s shape) entrance(queue string) (exchange, key string) {
	switch {
	case s.delayed || s.hashed:
		return queue + ".in", queue
	case s.forwarded():
		return "", queue + ".wait"
	}
	return "", queue
}

func (s shape) publish(channel *amqp.Channel, queue string, stamp payload.Stamp, body []byte) error {
	exchange, key := s.entrance(queue)
	p := amqp.Publishing{DeliveryMode: amqp.Persistent, Priority: s.priority(stamp), Body: body}
	if s.delayed {
		p.Headers = amqp.Table{"x-delay": s.hold.Milliseconds()}
	}
	if s.hashed {
		key = strconv.Itoa(int(stamp.Sequence))
	}
	return channel.Publish(exchange, key, false, false, p)
}

func (s shape) setPrefetch(channel *amqp.Channel) error {
	return channel.Qos(cmp.Or(s.prefetch, defaultPrefetch), 0, s.globalPrefetch)
}

func (s shape) declareQueue(channel *amqp.Channel, queue string, arguments amqp.Table) error {
	all := amqp.Table{"x-queue-type": s.queueType}
	maps.Copy(all, arguments)
	_, err := channel.QueueDeclare(queue, true, false, false, false, all)
	return err
}

func (s shape) declare(channel *amqp.Channel, queue string) error {
	if err := s.declareQueue(channel, queue, s.arguments); err != nil {
		return err
	}
	exchange, key := s.entrance(queue)
	switch {
	case s.path != nil:
		return s.path.Open(channel, key, queue)
	case s.hashed:
		return declareRing(channel, exchange, queue)
	case s.delayed:
		return errors.Join(
			channel.ExchangeDeclare(exchange, "x-delayed-message", true, false, false, false, amqp.Table{"x-delayed-type": "direct"}),
			channel.QueueBind(queue, key, exchange, false, nil))
	case s.forwarded():
		arguments := amqp.Table{
			"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue,
			"x-dead-letter-strategy": "at-least-once", "x-overflow": "reject-publish",
		}
		if s.rejected {
			arguments["x-delivery-limit"] = 1
		} else {
			arguments["x-message-ttl"] = s.hold.Milliseconds()
		}
		return s.declareQueue(channel, key, arguments)
	}
	return nil
}

// declareRing hashes over two exchanges that both lead to the queue, and that go when it does.
func declareRing(channel *amqp.Channel, ring, queue string) error {
	err := channel.ExchangeDeclare(ring, "x-consistent-hash", true, false, false, false, nil)
	for _, branch := range []string{queue + ".left", queue + ".right"} {
		err = errors.Join(err,
			channel.ExchangeDeclare(branch, "fanout", true, true, false, false, nil),
			channel.QueueBind(queue, "", branch, false, nil),
			channel.ExchangeBind(branch, "1", ring, false, nil))
	}
	return err
}

func (s shape) remove(channel *amqp.Channel, queue string) error {
	var pathErr, entranceErr error
	exchange, key := s.entrance(queue)
	if s.path != nil {
		pathErr = s.path.Close(key)
	}
	if exchange != "" {
		entranceErr = channel.ExchangeDelete(exchange, false, false)
	} else if key != queue {
		_, entranceErr = channel.QueueDelete(key, false, false, false)
	}
	_, err := channel.QueueDelete(queue, false, false, false)
	return errors.Join(pathErr, entranceErr, err)
}
