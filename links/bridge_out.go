package links

import (
	"bytes"
	"context"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mover"
)

func (b *bridge) outward() mover.Config {
	mark := topicMark(b.Topic)
	return mover.Config{
		MaxRetryDelay:   defaultRetryDelay,
		OpenDestination: b.openTopicDestination,
		OpenSource: func(ctx context.Context) (mover.Source, error) {
			// Being exclusive fences other replicas, and keeps another consumer's ack from passing for Pulsar's.
			tap := mover.Tap{Queue: mover.Queue{Name: b.Queue}, Prefetch: b.Prefetch, Exclusive: true}
			return openLocal(b.config.Broker, b.key.Vhost, b.key).consume(ctx, b.key, tap)
		},
		Rewrite: func(m *mover.Message) bool { return !trailIn(m.Properties).forbids(mark) },
	}
}

func trailIn(properties []byte) trail {
	var view codec.PropertyView
	_ = view.Scan(properties) // They were checked when the message was published.
	header, found := view.Headers.Lookup(trailName)
	if !found {
		return ""
	}
	text, _ := header.AsString()
	return trail(text)
}

type topicDestination struct {
	store.TopicWriter
	bridge *bridge
	batch  []store.TopicMessage
	// last was converted to converted, which serves again for a message that differs only in its body.
	last      mover.Message
	converted store.TopicMessage
}

func (b *bridge) openTopicDestination(ctx context.Context, receipts *mover.Receipts) (mover.Destination, error) {
	// The queue comes first, so that it collects messages while the topic is missing.
	if err := b.provideQueue(ctx); err != nil {
		return nil, err
	}
	writer, err := b.config.Topics.OpenTopicWriter(ctx, b.Topic, store.WriterOptions{
		MaxPending: int(b.Prefetch), MixKeys: b.Batching == "mixed", Failed: receipts.Fail,
		Stored: func(number uint64) { receipts.Confirmed([]message.Range{{First: number, End: number + 1}}, true) },
	})
	if err != nil {
		return nil, err
	}
	return &topicDestination{TopicWriter: writer, bridge: b}, nil
}

func (d *topicDestination) Send(_ context.Context, messages []mover.Message) (int, error) {
	d.batch = d.batch[:0]
	for i := range messages {
		d.batch = append(d.batch, d.convert(&messages[i]))
	}
	defer clear(d.batch)
	return d.Write(d.batch)
}

func (d *topicDestination) convert(m *mover.Message) store.TopicMessage {
	if !bytes.Equal(m.Properties, d.last.Properties) || !bytes.Equal(m.RoutingKey, d.last.RoutingKey) || !bytes.Equal(m.Exchange, d.last.Exchange) {
		properties, _ := codec.ParseProperties(m.Properties) // They were checked when the message was published.
		exchange := string(m.Exchange)
		d.last, d.converted.Key = *m, string(m.RoutingKey)
		d.converted.Properties, d.converted.EventTime = propertiesOf(exchange, &properties)
		d.converted.Properties[trailName] = trailIn(m.Properties).with(d.bridge.exchangeMark(exchange, d.converted.Key))
	}
	converted := d.converted
	converted.Payload = m.Body
	return converted
}
