package proxy

import (
	"context"
	"crypto/rand"
	"encoding/base64"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping"
	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mapping/topology"
)

// consumer is the sink through which a queue's messages reach a channel.
type consumer struct {
	channel       *channel
	core          *mapping.Consumer
	tag           string
	queueType     topology.QueueType
	noAck, noWait bool
}

func newConsumerTag() string {
	var random [16]byte
	_, _ = rand.Read(random[:]) // It cannot fail.
	return "amq.ctag-" + base64.RawURLEncoding.EncodeToString(random[:])
}

func (ch *channel) consumerByTag(tag string) (found *consumer) {
	ch.conn.locked(func() { found = ch.consumers[tag] })
	return found
}

// queueType counts the pseudo-queue of direct replies as classic.
func (c *connection) queueType(name string) topology.QueueType {
	if queue := c.server.broker.View().Queue(c.info.Vhost, name); queue != nil {
		return queue.Type
	}
	return topology.Classic
}

func (ch *channel) consume(m *codec.BasicConsume) error {
	return ch.withQueue(m.Queue, func(queue string) error {
		tag := m.ConsumerTag
		if tag == "" {
			tag = newConsumerTag()
		} else if ch.consumerByTag(tag) != nil {
			return codec.Errorf(codec.NotAllowed, "attempt to reuse consumer tag '%s'", tag)
		}
		ch.hadNoAck = ch.hadNoAck || m.NoAck
		_, err := ch.core.Consume(ch.conn.ctx, mapping.Subscription{
			Queue: queue, Tag: tag, NoAck: m.NoAck, Exclusive: m.Exclusive, Prefetch: ch.settings.Prefetch, Arguments: m.Arguments,
		}, &consumer{channel: ch, tag: tag, queueType: ch.conn.queueType(queue), noAck: m.NoAck, noWait: m.NoWait})
		return err
	})
}

// Started implements mapping.Sink.
func (s *consumer) Started(core *mapping.Consumer) {
	ch, c := s.channel, s.channel.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.core = core; ch.muted {
		return
	}
	if ch.consumers == nil {
		ch.consumers = map[string]*consumer{}
	}
	ch.consumers[s.tag] = s
	if !s.noWait {
		c.out.method(ch.number, &codec.BasicConsumeOK{ConsumerTag: s.tag})
		c.kickLocked()
	}
}

// Deliver implements mapping.Sink. It runs on a queue's goroutine, which a panic must not end.
func (s *consumer) Deliver(_ *mapping.Consumer, deliveries []message.Delivery) {
	if c := s.channel.conn; c.contain(func() { s.frame(deliveries) }) {
		c.interrupt(errInternal)
	}
}

// frame drops deliveries that cannot reach the client. The broker requeues them when the channel is closed.
func (s *consumer) frame(deliveries []message.Delivery) {
	ch, c := s.channel, s.channel.conn
	source := origin{from: s.core, deliveredAt: c.server.now(), queueType: s.queueType}
	c.mu.Lock()
	defer c.mu.Unlock()
	if ch.muted || !c.out.accepts() {
		return
	}
	counters := &ch.counters.ByQueueType[s.queueType]
	for i := range deliveries {
		d := &deliveries[i]
		ch.lastTag++
		s.frameOne(d)
		if !s.noAck {
			ch.fresh.add(source, ch.lastTag, d.ID)
		}
		if d.Redelivered {
			counters.Redelivered++
		}
	}
	if s.noAck {
		counters.ConsumeAutoAck += uint64(len(deliveries))
	} else {
		counters.ConsumeManualAck += uint64(len(deliveries))
		c.live.watchChannels = true
	}
	c.out.addReceipt(s)
	c.kickLocked()
}

func (s *consumer) frameOne(d *message.Delivery) {
	ch, c := s.channel, s.channel.conn
	exchange, key, properties, body := d.Entry.Parts()
	size := codec.DeliveryOverhead + len(s.tag) + len(d.Entry)
	if size > c.frameMax {
		buffer := c.out.room(methodRoom)
		*buffer = codec.AppendDeliver(*buffer, ch.number, s.tag, ch.lastTag, d.Redelivered, exchange, key)
		if len(body) >= mapping.LastingBody {
			c.out.sharedContent(ch.number, properties, body)
		} else {
			c.out.content(ch.number, properties, body, c.frameMax)
		}
		return
	}
	buffer := c.out.room(size)
	frames := codec.AppendDeliver(*buffer, ch.number, s.tag, ch.lastTag, d.Redelivered, exchange, key)
	*buffer = codec.AppendContent(frames, ch.number, properties, body, c.frameMax)
}

// Cancelled implements mapping.Sink.
func (s *consumer) Cancelled(*mapping.Consumer) {
	ch, c := s.channel, s.channel.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if ch.consumers[s.tag] != s {
		return
	}
	delete(ch.consumers, s.tag)
	if c.wantsCancel {
		c.out.method(ch.number, &codec.BasicCancel{ConsumerTag: s.tag, NoWait: true})
		c.kickLocked()
	}
}

func (ch *channel) cancel(m *codec.BasicCancel) error {
	var err error
	if s := ch.consumerByTag(m.ConsumerTag); s != nil {
		err = s.stop(ch.conn.ctx)
	}
	return ch.reply(err, m.NoWait, &codec.BasicCancelOK{ConsumerTag: m.ConsumerTag})
}

// stop forgets the consumer first, so that the client is not told of a cancel that it asked for.
func (s *consumer) stop(ctx context.Context) error {
	s.channel.conn.locked(func() { delete(s.channel.consumers, s.tag) })
	return s.channel.core.Cancel(ctx, s.core)
}

// cancelConsumers is for a channel that is about to be closed, which ends any consumer that this fails on.
func (ch *channel) cancelConsumers(ctx context.Context, which func(*consumer) bool) {
	var chosen []*consumer
	ch.conn.locked(func() {
		for _, s := range ch.consumers {
			if which(s) {
				chosen = append(chosen, s)
			}
		}
	})
	for _, s := range chosen {
		_ = s.stop(ctx)
	}
}

// qos follows RabbitMQ, where a per-consumer limit lifts the global one.
func (ch *channel) qos(m *codec.BasicQos) error {
	if m.PrefetchSize != 0 {
		return codec.Errorf(codec.NotImplemented, "prefetch_size!=0 (%d)", m.PrefetchSize)
	}
	prefetch, global := m.PrefetchCount, uint16(0)
	if m.Global {
		prefetch, global = ch.settings.Prefetch, m.PrefetchCount
	}
	if global != ch.settings.GlobalPrefetch {
		if err := ch.core.SetGlobalPrefetch(ch.conn.ctx, global); err != nil {
			return err
		}
	}
	ch.conn.locked(func() { ch.settings.Prefetch, ch.settings.GlobalPrefetch = prefetch, global })
	return nil
}

func (ch *channel) get(m *codec.BasicGet) error {
	return ch.withQueue(m.Queue, func(queue string) error {
		c := ch.conn
		got, found, err := ch.core.Get(c.ctx, queue, m.NoAck)
		if err != nil {
			return err
		}
		source := origin{from: got.From, deliveredAt: c.server.now(), queueType: c.queueType(queue)}
		c.locked(func() {
			c.out.corked = true
			if found {
				ch.frameGotLocked(&got, source, m.NoAck)
			} else {
				ch.counters.ByQueueType[source.queueType].GetEmpty++
				c.out.method(ch.number, &codec.BasicGetEmpty{})
			}
		})
		return nil
	})
}

func (ch *channel) frameGotLocked(got *mapping.Got, source origin, noAck bool) {
	c, d, counters := ch.conn, &got.Delivery, &ch.counters.ByQueueType[source.queueType]
	ch.lastTag++
	if noAck {
		counters.GetAutoAck++
	} else {
		counters.GetManualAck++
		ch.fresh.add(source, ch.lastTag, d.ID)
		c.live.watchChannels = true
	}
	if d.Redelivered {
		counters.Redelivered++
	}
	exchange, key, properties, body := d.Entry.Parts()
	c.out.message(ch.number, &codec.BasicGetOK{
		DeliveryTag: ch.lastTag, Redelivered: d.Redelivered, Exchange: string(exchange), RoutingKey: string(key), Messages: got.Remaining,
	}, properties, body, c.frameMax)
}
