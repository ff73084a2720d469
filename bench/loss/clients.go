package loss

import (
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/bench/payload"
)

const (
	maxUnconfirmed  = 256
	defaultPrefetch = 256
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
	streamID := queue.openStream()
	pace := time.NewTicker(c.config.interval())
	defer pace.Stop()
	var pending []payload.Stamp
	for ticks, over := pace.C, c.draining.Done(); over != nil || len(pending) > 0; {
		select {
		case <-over:
			ticks, over = nil, nil
		case <-ticks:
			if len(pending) == maxUnconfirmed || !c.spend() {
				continue
			}
			stamp := queue.publish(streamID, c.now())
			pending = append(pending, stamp)
			if err := queue.shape.publish(l.channel, queue.name, stamp, c.bodies.Body(stamp)); err != nil {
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

// spend takes one message from the budget, and reports whether it was there.
func (c *Checker) spend() bool { return c.budget.Add(-int64(c.config.Size)) >= 0 }

// commit is publish with a transaction for each message.
func (c *Checker) commit(l *link, queue *ledger) error {
	if err := l.channel.Tx(); err != nil {
		return err
	}
	streamID := queue.openStream()
	pace := time.NewTicker(c.config.interval())
	defer pace.Stop()
	for ; c.draining.Err() == nil; <-pace.C {
		if !c.spend() {
			continue
		}
		stamp := queue.publish(streamID, c.now())
		if err := queue.shape.publish(l.channel, queue.name, stamp, c.bodies.Body(stamp)); err != nil {
			return err
		}
		if err := l.channel.TxCommit(); err != nil {
			return err
		}
		queue.answered(stamp, true)
		l.progress(time.Duration(stamp.Time), c.now())
	}
	return nil
}

// reject requeues all that comes to the queue's entrance, so only the delivery limit moves it on.
func (c *Checker) reject(l *link, queue *ledger) error {
	if err := queue.shape.setPrefetch(l.channel); err != nil {
		return err
	}
	_, entrance := queue.shape.entrance(queue.name)
	deliveries, err := l.channel.Consume(entrance, "", false, false, false, false, nil)
	for err == nil {
		select {
		case <-c.drained.Done():
			return nil
		case delivery, open := <-deliveries:
			if !open {
				return errCancelled
			}
			err = delivery.Reject(true)
		}
	}
	return err
}

// consumer is the one reader of a queue, so it sees deliveries in their true order.
type consumer struct {
	checker *Checker
	queue   *ledger
	// arguments hold the place at which a stream is resumed.
	arguments amqp.Table
	// unchecked were acked, but the server may not have read that yet.
	unchecked []payload.Stamp
	// succeededAt is, for each stream, the first message that went to the standby.
	succeededAt map[uint32]uint32
}

func newConsumer(checker *Checker, queue *ledger) *consumer {
	c := &consumer{checker: checker, queue: queue}
	if queue.shape.queueType == "stream" {
		c.arguments = amqp.Table{streamOffset: "first"}
	}
	return c
}

func (c *consumer) consume(l *link) error {
	c.unchecked, c.succeededAt = nil, map[uint32]uint32{}
	if err := c.queue.shape.setPrefetch(l.channel); err != nil {
		return err
	}
	deliveries, err := l.channel.Consume(c.queue.name, "", false, false, false, false, c.arguments)
	if err != nil {
		return err
	}
	var standby <-chan amqp.Delivery
	if c.queue.shape.standby {
		standby, err = l.channel.Consume(c.queue.name, "", false, false, false, false, nil)
	}
	ackCheck := time.NewTicker(ackCheckInterval)
	defer ackCheck.Stop()
	for err == nil {
		select {
		case <-c.checker.drained.Done():
			return nil
		case <-ackCheck.C:
			err = c.checkAcks(l)
		case delivery, open := <-standby:
			if !open {
				return errCancelled
			}
			c.noteSuccession(&delivery)
		case delivery, open := <-deliveries:
			if !open {
				return errCancelled
			}
			c.record(l, &delivery)
			if config := &c.checker.config; c.queue.shape.slow {
				// A quarter longer than the publishers take for a message.
				time.Sleep(config.interval() * 5 / 4 / time.Duration(len(config.URLs)))
			}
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
		c.queue.stray("stands for a body that nobody published")
		return
	}
	if at, ok := c.succeededAt[stamp.Stream]; ok && !delivery.Redelivered && stamp.Sequence > at {
		c.queue.stray("stands for a delivery to a single active consumer after its successor had one")
	}
	now := c.checker.now()
	if c.queue.delivered(stamp, delivery.Redelivered, now) {
		c.unchecked = append(c.unchecked, stamp)
		l.progress(c.queue.shape.due(stamp), now)
	}
}

// noteSuccession leaves the message unsettled. A server that is closing the
// channel may cancel the active consumer first, which then gets nothing later.
func (c *consumer) noteSuccession(delivery *amqp.Delivery) {
	stamp, err := c.checker.bodies.Verify(delivery.Body)
	if _, known := c.succeededAt[stamp.Stream]; err == nil && !known && !delivery.Redelivered {
		c.succeededAt[stamp.Stream] = stamp.Sequence
	}
}

// checkAcks makes a round trip on the channel. An ack has no reply of its
// own, but the reply to a later method shows that it was read.
func (c *consumer) checkAcks(l *link) error {
	if len(c.unchecked) == 0 {
		return nil
	}
	if err := c.queue.shape.setPrefetch(l.channel); err != nil {
		return err
	}
	c.queue.acked(c.unchecked, c.checker.now())
	c.unchecked = c.unchecked[:0]
	return nil
}
