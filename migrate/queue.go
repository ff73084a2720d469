package migrate

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/lepusmq/lepus/apiclient"
	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mover"
	"github.com/lepusmq/lepus/mover/remote"
)

const (
	// quietTime is how long a source must send nothing, with nothing under way, to count as drained.
	quietTime     = 2 * time.Second
	glance        = quietTime / 20
	maxRetryDelay = 2 * time.Second
)

// moveQueue moves the messages that a queue has now.
//
// They enter their queue through a fanout exchange of its own, since the
// default exchange would replace their routing keys with the queue's name.
func (m *migration) moveQueue(ctx context.Context, q *Queue) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	funnel := m.nameFor(q.Vhost, q.Name)
	defer m.remove(ctx, apiclient.Path("exchanges", q.Vhost, funnel))
	exchange := []byte(funnel)
	config := mover.Config{
		OpenDestination: func(ctx context.Context, receipts *mover.Receipts) (mover.Destination, error) {
			return m.openDestination(ctx, q, funnel, receipts)
		},
		OpenSource: func(ctx context.Context) (mover.Source, error) {
			if q.Type == "stream" {
				return m.openStream(ctx, q)
			}
			source, err := remote.Consume(ctx, m.from.in(q.Vhost), connectionName, mover.Tap{Queue: mover.Queue{Name: q.Name}, Prefetch: m.config.Prefetch})
			if err != nil {
				return nil, err
			}
			return &draining{Source: source, goal: uint64(source.Waiting)}, nil
		},
		Rewrite:       func(message *mover.Message) bool { return aim(message, q.Name, exchange) },
		MaxRetryDelay: maxRetryDelay, Patience: m.config.Patience,
		Changed: func(status mover.Status) {
			if status.State == mover.Failing {
				m.config.Warn(fmt.Sprintf("queue %q in vhost %q: %q", q.Name, q.Vhost, status.Reason))
			}
		},
	}
	work := mover.New(config)
	m.mu.Lock()
	m.active[work] = struct{}{}
	m.mu.Unlock()

	err := work.Run(ctx)

	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.active, work)
	moved := work.Status().Moved
	m.moved, q.Moved = m.moved+moved, q.Moved+moved
	if q.Type == "stream" && (err == nil || moved > 0) {
		q.copied = err == nil
	}
	return err
}

func (m *migration) nameFor(vhost, queue string) string { return ownName(m.from.address, vhost, queue) }

// aim leaves a message of the default exchange as it is, if that takes it to this queue and no other.
func aim(m *mover.Message, queue string, funnel []byte) bool {
	var properties codec.PropertyView
	direct := len(m.Exchange) == 0 && string(m.RoutingKey) == queue && properties.Scan(m.Properties) == nil
	if _, copies := properties.Headers.Lookup("CC"); copies || !direct {
		m.Exchange = funnel
	}
	return true
}

func (m *migration) openDestination(ctx context.Context, q *Queue, funnel string, receipts *mover.Receipts) (mover.Destination, error) {
	outlet := mover.Outlet{Queue: mover.Queue{Name: q.Name}, Mandatory: true}
	destination, err := remote.Publish(ctx, m.to.in(q.Vhost), connectionName, outlet, receipts)
	if err != nil {
		return nil, err
	}
	if err = destination.Call(ctx, &codec.ExchangeDeclare{Exchange: funnel, Type: "fanout", Durable: true}); err == nil {
		err = destination.Call(ctx, &codec.QueueBind{Queue: q.Name, Exchange: funnel})
	}
	if err != nil {
		destination.Close()
		return nil, err
	}
	return destination, nil
}

// draining is a source that ends when it has reached its goal, or has no more to give.
// It takes all that is already on its way, so that nothing is requeued.
type draining struct {
	*remote.Source
	goal, received uint64
	acknowledged   atomic.Uint64
	quiet          time.Duration
}

func (d *draining) Receive(ctx context.Context) ([]mover.Message, error) {
	batch, err := d.ReceiveWithin(ctx, glance)
	d.received += uint64(len(batch))
	if d.quiet += glance; len(batch) > 0 || d.acknowledged.Load() < d.received {
		d.quiet = 0
	}
	if err == nil && (d.received >= d.goal || d.quiet >= quietTime) {
		err = d.Finish()
	}
	return batch, err
}

func (d *draining) Ack(ctx context.Context, ids []message.Range) error {
	err := d.Source.Ack(ctx, ids)
	for _, span := range ids {
		d.acknowledged.Add(span.Len())
	}
	return err
}
