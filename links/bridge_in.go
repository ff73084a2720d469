package links

import (
	"context"
	"fmt"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/topology"
	"github.com/lepusmq/lepus/mover"
)

// MaxPropertiesSize is the most bytes of properties that a message from Pulsar
// may have. They must fit the one frame that AMQP gives them, at its usual size.
const MaxPropertiesSize = 128<<10 - 64

func (b *bridge) inward() mover.Config {
	return mover.Config{
		MaxRetryDelay: defaultRetryDelay,
		OpenDestination: func(ctx context.Context, receipts *mover.Receipts) (mover.Destination, error) {
			broker := b.config.Broker
			if broker.View().Exchange(b.key.Vhost, *b.Exchange) == nil {
				return nil, topology.ExchangeNotFound(b.key.Vhost, *b.Exchange)
			}
			destination, err := publishLocally(ctx, broker, b.key.Vhost, b.key, mover.Outlet{Mandatory: b.Unroutable == "hold"}, receipts)
			return framedDestination{destination}, err
		},
		OpenSource: func(ctx context.Context) (mover.Source, error) {
			reader, err := b.config.Topics.OpenTopicReader(ctx, b.Topic, store.ReaderOptions{
				Subscription: b.Subscription, Latest: b.Start == "latest", Prefetch: int(b.Prefetch),
			})
			return &topicSource{TopicReader: reader, bridge: b, mark: topicMark(b.Topic), exchange: []byte(*b.Exchange)}, err
		},
		Rewrite: func(m *mover.Message) bool { return m.Properties != nil },
	}
}

// framedDestination holds back a message that no consumer could be sent.
type framedDestination struct{ mover.Destination }

func (d framedDestination) Send(ctx context.Context, messages []mover.Message) (int, error) {
	for i := range messages {
		if size := len(messages[i].Properties); size > MaxPropertiesSize {
			sent, err := d.Destination.Send(ctx, messages[:i])
			if err == nil {
				err = fmt.Errorf("a message has %d bytes of properties, and AMQP carries at most %d", size, MaxPropertiesSize)
			}
			return sent, err
		}
	}
	return d.Destination.Send(ctx, messages)
}

// topicSource numbers its messages as the reader does. One that would go round has no properties.
type topicSource struct {
	store.TopicReader
	bridge   *bridge
	mark     string
	exchange []byte
	received uint64
	numbers  []uint64
}

func (s *topicSource) Receive(ctx context.Context) ([]mover.Message, error) {
	const usualSize = 128 // of a key and properties
	batch, err := s.Read(ctx)
	messages := make([]mover.Message, len(batch))
	buffer := make([]byte, 0, usualSize*len(batch))
	for i := range batch {
		s.received++
		messages[i] = mover.Message{ID: s.received, Exchange: s.exchange, Body: batch[i].Payload}
		buffer = s.convert(buffer, &batch[i], &messages[i])
	}
	return messages, err
}

// convert appends the routing key and properties to buffer, and points the message at them.
func (s *topicSource) convert(buffer []byte, from *store.TopicMessage, to *mover.Message) []byte {
	key, whole := routingKeyOf(from.Key)
	if fixed := s.bridge.RoutingKey; fixed != nil {
		key, whole = *fixed, from.Key == ""
	}
	earlier := trail(from.Properties[trailName])
	if earlier != "" && earlier.forbids(s.bridge.exchangeMark(*s.bridge.Exchange, key)) {
		return buffer
	}
	properties := amqpPropertiesOf(from)
	properties.Headers = append(properties.Headers,
		codec.Field{Name: idHeader, Value: codec.String(from.ID)}, codec.Field{Name: trailName, Value: codec.String(earlier.with(s.mark))})
	if !whole {
		properties.Headers = properties.Headers.With(keyHeader, codec.String(from.Key))
	}
	start := len(buffer)
	buffer = properties.Append(append(buffer, key...))
	to.RoutingKey, to.Properties = buffer[start:start+len(key)], buffer[start+len(key):]
	return buffer
}

func (s *topicSource) Ack(ctx context.Context, ids []message.Range) error {
	s.numbers = s.numbers[:0]
	for _, span := range ids {
		for number := span.First; number < span.End; number++ {
			s.numbers = append(s.numbers, number)
		}
	}
	return s.TopicReader.Ack(ctx, s.numbers)
}
