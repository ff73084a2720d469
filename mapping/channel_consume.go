package mapping

import (
	"context"
	"slices"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mapping/queue"
	"github.com/lepusmq/lepus/mapping/topology"
)

// Subscription is the arguments of basic.consume, and the prefetch limit in force.
type Subscription struct {
	Queue, Tag       string
	NoAck, Exclusive bool
	Prefetch         uint16
	Arguments        codec.Table
}

// Got answers a basic.get.
type Got struct {
	Delivery  message.Delivery
	Remaining uint32
	// From is what the delivery is settled through.
	From *Consumer
}

// newConsumer returns nil if the queue is gone.
func (c *Channel) newConsumer(q *topology.Queue) *Consumer {
	b := c.session.broker
	p := b.acquirePort(q.ID)
	if p == nil {
		return nil
	}
	c.pruneConsumers()
	consumer := &Consumer{queueID: q.ID, port: p}
	consumer.holder = queue.Holder{ID: b.lastID.Add(1), Channel: c.id, Listener: (*listener)(consumer)}
	c.consumers = append(c.consumers, consumer)
	return consumer
}

// pruneConsumers forgets, now and then, the consumers that have ended and hold nothing.
func (c *Channel) pruneConsumers() {
	if len(c.consumers) < c.pruneAt {
		return
	}
	c.consumers = slices.DeleteFunc(c.consumers, func(consumer *Consumer) bool {
		if consumer.port.Holds(&consumer.holder) {
			return false
		}
		if c.getters[consumer.queueID] == consumer {
			delete(c.getters, consumer.queueID)
		}
		consumer.port.release()
		return true
	})
	c.pruneAt = 2*len(c.consumers) + 8
}

// Consume starts a consumer.
func (c *Channel) Consume(ctx context.Context, sub Subscription, sink Sink) (*Consumer, error) {
	if sub.Queue == replyQueue {
		return c.consumeReplies(sub, sink)
	}
	q, err := c.session.findReadable(sub.Queue)
	if err != nil {
		return nil, err
	}
	spec, err := c.specOf(q, sub)
	if err != nil {
		return nil, err
	}
	consumer := c.newConsumer(q)
	if consumer == nil {
		return nil, topology.QueueNotFound(q.Vhost, q.Name)
	}
	if q.Type == topology.Classic && !sub.NoAck {
		consumer.limiter = c.useLimiter()
	}
	consumer.sink, consumer.holder.Spec = sink, spec
	reply, err := consumer.port.call(ctx, queue.Op{Kind: queue.OpConsume, Spec: &spec}, &consumer.holder, func() { sink.Started(consumer) })
	if err = firstError(err, refusalOf(q, reply)); err != nil {
		consumer.cancelled.Store(true)
		return nil, err
	}
	return consumer, nil
}

func (c *Channel) specOf(q *topology.Queue, sub Subscription) (queue.ConsumerSpec, error) {
	spec := queue.ConsumerSpec{
		Prefetch: uint32(sub.Prefetch), NoAck: sub.NoAck, Exclusive: sub.Exclusive,
		Label: encodeConsumerLabel(c.session.name, c.number, sub),
	}
	if err := q.CheckConsumerArguments(sub.Arguments); err != nil {
		return spec, err
	}
	if priority, found := sub.Arguments.Get("x-priority"); found {
		spec.Priority, _ = priority.AsInt()
	}
	if q.Type == topology.Stream {
		if err := startInStream(&spec, q, sub.Arguments, c.session.broker.now()); err != nil {
			return spec, err
		}
	}
	if c.limiter != nil && c.limiter.active() {
		if q.Type != topology.Classic {
			return spec, codec.Errorf(codec.NotImplemented, "%s does not support global qos", q)
		}
		spec.Limiter = c.id
	}
	return spec, nil
}

// Cancel ends a consumer. Its deliveries can still be settled.
func (c *Channel) Cancel(ctx context.Context, consumer *Consumer) error {
	if consumer.cancelled.Swap(true) {
		return nil
	}
	if consumer.port == nil {
		c.cancelReplyConsumer()
		return nil
	}
	_, err := consumer.port.call(ctx, queue.Op{Kind: queue.OpCancel}, &consumer.holder, nil)
	return err
}

// Get takes the first message of a queue, if there is one.
func (c *Channel) Get(ctx context.Context, name string, noAck bool) (got Got, found bool, err error) {
	q, err := c.session.findReadable(name)
	if err != nil {
		return Got{}, false, err
	}
	switch {
	case q.Type == topology.Stream:
		return Got{}, false, codec.Errorf(codec.NotImplemented, "basic.get not supported by stream queues %s", q)
	case q.Type == topology.Quorum && q.Settings.SingleActiveConsumer:
		return Got{}, false, codec.Errorf(codec.ResourceLocked,
			"cannot obtain access to locked %s. basic.get operations are not supported by <<\"quorum\">> queues with single active consumer", q)
	}
	getter := c.getter(q)
	if getter == nil {
		return Got{}, false, topology.QueueNotFound(q.Vhost, q.Name)
	}
	reply, err := getter.port.call(ctx, queue.Op{Kind: queue.OpGet, NoAck: noAck}, &getter.holder, nil)
	if err = firstError(err, refusalOf(q, reply)); err != nil || len(reply.Deliveries) == 0 {
		return Got{}, false, err
	}
	addDeliveryHeaders(q.Type, reply.Deliveries, nil)
	got = Got{Delivery: reply.Deliveries[0], Remaining: clampCount(reply.Amount), From: getter}
	if noAck {
		getter.settle(message.Sent, []message.Range{{First: got.Delivery.ID, End: got.Delivery.ID + 1}})
	}
	return got, true, nil
}

func (c *Channel) getter(q *topology.Queue) *Consumer {
	getter := c.getters[q.ID]
	if getter == nil {
		if getter = c.newConsumer(q); getter != nil {
			if c.getters == nil {
				c.getters = map[topology.QueueID]*Consumer{}
			}
			c.getters[q.ID] = getter
		}
	}
	return getter
}
