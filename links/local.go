package links

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/lepusmq/lepus/mapping"
	"github.com/lepusmq/lepus/mapping/access"
	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mover"
)

const (
	closeTimeout = 3 * time.Second
	// flushSize is how many bytes of messages are staged before they go to their queues.
	flushSize = 256 << 10
)

// local is a channel on this cluster. It runs as the server, since the rights were checked when the parameter was set.
type local struct {
	session *mapping.Session
	channel *mapping.Channel
}

func openLocal(broker *mapping.Broker, vhost string, key Key) local {
	session := broker.OpenSession(access.Internal(), vhost, key.label())
	return local{session, session.OpenChannel(1)}
}

// provide makes sure of a queue. One that exists is taken as it is, whatever its arguments.
func (l local) provide(ctx context.Context, queue mover.Queue) (mapping.QueueStatus, error) {
	status, err := l.session.DeclareQueue(ctx, mapping.QueueDeclaration{Name: queue.Name, Passive: true})
	if queue.Declare && mover.IsNotFound(err) {
		return l.session.DeclareQueue(ctx, mapping.QueueDeclaration{Name: queue.Name, Durable: true, Arguments: queue.Arguments})
	}
	return status, err
}

func (l local) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	l.channel.Close(ctx)
	l.session.Close(ctx)
}

// localSource is a consumer. A message's ID is the one that it has in its queue.
type localSource struct {
	local
	consumer *mapping.Consumer
	// waiting is how many messages were ready when it started.
	waiting uint32
	news    chan struct{}

	mu sync.Mutex
	// inbox holds the messages of so many batches.
	inbox     []mover.Message
	batches   int
	cancelled bool
}

func (l local) consume(ctx context.Context, key Key, tap mover.Tap) (_ *localSource, err error) {
	s := &localSource{local: l, news: make(chan struct{}, 1)}
	var queue mapping.QueueStatus
	if tap.Queue.Name != "" {
		queue, err = l.provide(ctx, tap.Queue)
	} else if queue, err = l.session.DeclareQueue(ctx, mapping.QueueDeclaration{Exclusive: true}); err == nil {
		err = l.session.Bind(ctx, mapping.Binding{Source: tap.Exchange, Destination: queue.Name, Key: tap.Key})
	}
	if s.waiting = queue.Messages; err == nil {
		s.consumer, err = l.channel.Consume(ctx, mapping.Subscription{
			Queue: queue.Name, Tag: key.Component, Exclusive: tap.Exclusive, Prefetch: tap.Prefetch, Arguments: tap.ConsumerArguments,
		}, s)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return s, nil
}

func (*localSource) Started(*mapping.Consumer) {}

func (s *localSource) Deliver(_ *mapping.Consumer, deliveries []message.Delivery) {
	size := 0
	for i := range deliveries {
		size += len(deliveries[i].Entry)
	}
	copies := make([]byte, 0, size)
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range deliveries {
		start := len(copies)
		copies = append(copies, deliveries[i].Entry...)
		m := mover.Message{ID: deliveries[i].ID}
		m.Exchange, m.RoutingKey, m.Properties, m.Body = message.Entry(copies[start:]).Parts()
		s.inbox = append(s.inbox, m)
	}
	s.batches++
	s.announce()
}

func (s *localSource) Cancelled(*mapping.Consumer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancelled = true
	s.announce()
}

func (s *localSource) announce() {
	select {
	case s.news <- struct{}{}:
	default:
	}
}

func (s *localSource) Receive(ctx context.Context) ([]mover.Message, error) {
	select {
	case <-s.news:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	s.mu.Lock()
	messages, batches, cancelled := s.inbox, s.batches, s.cancelled
	s.inbox, s.batches = make([]mover.Message, 0, len(messages)), 0
	s.mu.Unlock()
	if cancelled {
		return nil, errors.New("the queue was deleted")
	}
	s.consumer.Written(batches)
	return messages, nil
}

func (s *localSource) Ack(_ context.Context, ids []message.Range) error {
	for _, span := range ids {
		s.channel.Settle(s.consumer, message.Ack, span)
	}
	s.channel.Flush()
	return nil
}

type localDestination struct {
	local
	mandatory bool
	receipts  *mover.Receipts
}

func publishLocally(ctx context.Context, broker *mapping.Broker, vhost string, key Key, outlet mover.Outlet, receipts *mover.Receipts) (mover.Destination, error) {
	l := openLocal(broker, vhost, key)
	if outlet.Queue.Name != "" {
		if _, err := l.provide(ctx, outlet.Queue); err != nil {
			l.Close()
			return nil, err
		}
	}
	l.channel.Confirm(receipts)
	return &localDestination{local: l, mandatory: outlet.Mandatory, receipts: receipts}, nil
}

func (d *localDestination) Send(ctx context.Context, messages []mover.Message) (sent int, err error) {
	for sent < len(messages) && err == nil {
		var staged int
		staged, err = d.stage(messages[sent:])
		sent += staged
		d.channel.Flush()
		if err == nil {
			err = d.session.Admit(ctx, func(string) {}) // The mover sees for itself that it is blocked.
		}
	}
	return sent, err
}

// stage stops when enough is staged, or before a message that is refused.
func (d *localDestination) stage(messages []mover.Message) (staged int, err error) {
	var unroutable uint64
	for ; staged < len(messages) && d.channel.Staged() < flushSize; staged++ {
		m := &messages[staged]
		var routed bool
		routed, err = d.channel.Publish(&mapping.Publishing{Exchange: m.Exchange, RoutingKey: m.RoutingKey, Properties: m.Properties, Body: m.Body})
		if err == nil && !routed && d.mandatory {
			// It has taken a number, but the mover heeds no answer for a message that was not sent.
			err = mover.Unroutable(m)
		}
		if err != nil {
			break
		}
		if !routed {
			unroutable++
		}
	}
	if unroutable > 0 {
		d.receipts.Unroutable(unroutable)
	}
	return staged, err
}
