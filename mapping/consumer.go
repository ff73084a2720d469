package mapping

import (
	"sync/atomic"
	"time"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mapping/queue"
	"github.com/lepusmq/lepus/mapping/topology"
)

// LastingBody is the size from which a delivered body stays valid. It then
// outweighs whatever shares its memory, so keeping it wastes little.
const LastingBody = 512 << 10

// A Sink receives a consumer's events, in order, from any goroutine. It must
// not block or call into this package.
type Sink interface {
	// Started comes before Consume returns, and before any delivery.
	Started(*Consumer)
	// Deliver must keep neither the slice nor its entries, but for bodies of LastingBody or more.
	Deliver(*Consumer, []message.Delivery)
	// Cancelled says that the queue is gone.
	Cancelled(*Consumer)
}

// Consumer is a subscription, or what a channel holds from basic.get on one queue.
type Consumer struct {
	sink    Sink
	queueID topology.QueueID
	// port is nil for a direct reply consumer.
	port   *port
	holder queue.Holder
	// limiter is set if the deliveries count towards the channel's global prefetch limit.
	limiter *limiter
	// staged is one more than the index of its last staged settlement.
	staged int

	replyAddress []byte
	replies      *replyState
	// cancelled is set once it gets no more deliveries.
	cancelled atomic.Bool
}

// Queue returns the consumer's queue. That of a direct reply consumer has only a name.
func (c *Consumer) Queue() *topology.Queue {
	if c.port == nil {
		return &topology.Queue{Name: replyQueue}
	}
	return c.port.queue.Load()
}

// AckTimeout is how long a delivery may stay unsettled, or zero for no limit.
func (c *Consumer) AckTimeout() time.Duration {
	if c.port == nil {
		return 0
	}
	return max(milliseconds(c.Queue().Settings.ConsumerTimeout), 0)
}

// Written says that so many calls of Deliver have reached the socket. It may be
// called from any goroutine.
func (c *Consumer) Written(batches int) {
	if c.port == nil {
		c.replies.written(batches)
		return
	}
	c.port.inline(func() { c.port.Written(&c.holder, batches) })
}

func (c *Consumer) settle(outcome message.Outcome, ids []message.Range) {
	var count uint64
	for _, r := range ids {
		count += r.Len()
	}
	c.port.inline(func() {
		c.port.Settle(&c.holder, outcome, ids)
		if c.limiter != nil {
			c.limiter.settled(count)
		}
	})
}

// listener is a consumer as its port sees it.
type listener Consumer

func (l *listener) Deliver(deliveries []message.Delivery) {
	c := (*Consumer)(l)
	if c.limiter != nil {
		c.limiter.delivered(c.port.Port, uint64(len(deliveries)))
	}
	if kind := c.Queue().Type; kind != topology.Classic {
		scratch := getScratch()
		defer putScratch(scratch)
		*scratch = addDeliveryHeaders(kind, deliveries, *scratch)
	}
	c.sink.Deliver(c, deliveries)
}

func (l *listener) Gone() {
	l.cancelled.Store(true)
	l.sink.Cancelled((*Consumer)(l))
}

// addDeliveryHeaders gives deliveries the headers that their queue adds. The
// new entries are appended to buffer.
func addDeliveryHeaders(kind topology.QueueType, deliveries []message.Delivery, buffer []byte) []byte {
	var properties []byte
	for i := range deliveries {
		d := &deliveries[i]
		if kind != topology.Stream && d.Count == 0 {
			continue
		}
		name, value := "x-delivery-count", int64(d.Count)
		if kind == topology.Stream {
			name, value = "x-stream-offset", int64(d.ID)
		}
		fields := d.Entry.Fields()
		properties = codec.AppendWithHeader(properties[:0], fields.Properties, name, codec.Int64(value))
		fields.Properties = properties
		if len(fields.Body) >= LastingBody {
			d.Entry = message.Append(nil, &fields)
			continue
		}
		start := len(buffer)
		buffer = message.Append(buffer, &fields)
		d.Entry = buffer[start:]
	}
	return buffer
}
