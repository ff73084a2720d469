package loss

import (
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/bench/payload"
)

const (
	maxUnconfirmed = 256
	prefetch       = 256
	// ackCheckInterval is how often a consumer makes sure that its acks were read.
	ackCheckInterval = 200 * time.Millisecond
	streamOffset     = "x-stream-offset"
)

var errCancelled = errors.New("the consumer was cancelled")

// publish sends numbered messages until the load is over and all are
// answered. Nothing is sent twice, so every repeat is the server's.
func (c *Checker) publish(l *link, queue *ledger) error {
	if err := l.channel.Confirm(false); err != nil {
		return err
	}
	// The library reports confirms in the order of the publishes.
	confirms := l.channel.NotifyPublish(make(chan amqp.Confirmation, maxUnconfirmed))
	exchange, key := queue.shape.entrance(queue.name)
	streamID := queue.openStream()
	pace := time.NewTicker(time.Second / time.Duration(c.config.Rate))
	defer pace.Stop()
	var pending []payload.Stamp
	for ticks, over := pace.C, c.draining.Done(); over != nil || len(pending) > 0; {
		select {
		case <-over:
			ticks, over = nil, nil
		case <-ticks:
			if len(pending) == maxUnconfirmed || c.budget.Add(-int64(c.config.Size)) < 0 {
				continue
			}
			stamp := queue.publish(streamID, c.now())
			pending = append(pending, stamp)
			if err := l.channel.Publish(exchange, key, false, false, queue.shape.publishing(stamp, c.bodies.Body(stamp))); err != nil {
				return err
			}
		case confirm, open := <-confirms:
			if !open {
				return amqp.ErrClosed
			}
			if len(pending) == 0 {
				return errors.New("the server confirmed a message that was not published")
			}
			queue.answered(pending[0], confirm.Ack)
			l.progress(time.Duration(pending[0].Time), c.now())
			pending = pending[1:]
		}
	}
	return nil
}

// consumer is the one reader of a queue, so it sees deliveries in their true order.
type consumer struct {
	checker *Checker
	queue   *ledger
	// arguments hold the place at which a stream is resumed.
	arguments amqp.Table
	// unchecked were acked, but the server may not have read that yet.
	unchecked []payload.Stamp
}

func newConsumer(checker *Checker, queue *ledger) *consumer {
	c := &consumer{checker: checker, queue: queue}
	if queue.shape.queueType == "stream" {
		c.arguments = amqp.Table{streamOffset: "first"}
	}
	return c
}

func (c *consumer) consume(l *link) error {
	c.unchecked = nil
	if err := l.channel.Qos(prefetch, 0, false); err != nil {
		return err
	}
	deliveries, err := l.channel.Consume(c.queue.name, "", false, false, false, false, c.arguments)
	if err != nil {
		return err
	}
	ackCheck := time.NewTicker(ackCheckInterval)
	defer ackCheck.Stop()
	for err == nil {
		select {
		case <-c.checker.drained.Done():
			return nil
		case <-ackCheck.C:
			err = c.checkAcks(l)
		case delivery, open := <-deliveries:
			if !open {
				return errCancelled
			}
			c.record(l, &delivery)
			err = delivery.Ack(false)
		}
	}
	return err
}

func (c *consumer) record(l *link, delivery *amqp.Delivery) {
	if offset, ok := delivery.Headers[streamOffset].(int64); ok && c.arguments != nil {
		c.arguments[streamOffset] = offset + 1
	}
	stamp, err := c.checker.bodies.Verify(delivery.Body)
	if err != nil {
		c.queue.damaged()
		return
	}
	now := c.checker.now()
	if c.queue.delivered(stamp, delivery.Redelivered, now) {
		c.unchecked = append(c.unchecked, stamp)
		l.progress(c.queue.shape.due(stamp), now)
	}
}

// checkAcks makes a round trip on the channel. An ack has no reply of its
// own, but the reply to a later method shows that it was read.
func (c *consumer) checkAcks(l *link) error {
	if len(c.unchecked) == 0 {
		return nil
	}
	if err := l.channel.Qos(prefetch, 0, false); err != nil {
		return err
	}
	c.queue.acked(c.unchecked, c.checker.now())
	c.unchecked = c.unchecked[:0]
	return nil
}
