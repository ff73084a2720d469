package pulsar

import (
	"context"
	"runtime"
	"strconv"
	"sync"

	client "github.com/apache/pulsar-client-go/pulsar"

	"github.com/lepusmq/lepus/mapping/store"
)

// One Read returns at most so many messages, or about so many bytes.
const (
	maxReadCount = 1000
	maxReadBytes = 1 << 20
)

type topicReader struct {
	*foreign
	consumer client.Consumer

	mu sync.Mutex
	// ids are those of the messages after the first passed. One that is acknowledged is nil.
	ids    []client.MessageID
	passed uint64
}

// OpenTopicReader implements store.Topics.
func (s *Store) OpenTopicReader(ctx context.Context, name string, options store.ReaderOptions) (store.TopicReader, error) {
	f, err := s.reach(ctx, name)
	if err != nil {
		return nil, err
	}
	settings := client.ConsumerOptions{
		Topic: f.url, SubscriptionName: options.Subscription, Type: client.Exclusive,
		SubscriptionInitialPosition: client.SubscriptionPositionEarliest,
		ReceiverQueueSize:           options.Prefetch, MessageChannel: make(chan client.ConsumerMessage, min(options.Prefetch, maxReadCount)),
		AckWithResponse: true, EnableBatchIndexAcknowledgment: true,
		AckGroupingOptions: &client.AckGroupingOptions{MaxSize: 1}, NackRedeliveryDelay: never,
		// After a reconnect, repeats would mix with what is still buffered.
		MaxReconnectToBroker: new(uint), BackOffPolicyFunc: onDisconnect(func() { f.end(errCutOff) }),
	}
	if options.Latest {
		settings.SubscriptionInitialPosition = client.SubscriptionPositionLatest
	}
	consumer, err := await(ctx, func() (client.Consumer, error) { return f.client.Subscribe(settings) }, discard)
	if err != nil {
		f.close()
		return nil, f.refusal("subscribe to", err)
	}
	return &topicReader{foreign: f, consumer: consumer}, nil
}

func (r *topicReader) Read(ctx context.Context) ([]store.TopicMessage, error) {
	var first client.ConsumerMessage
	incoming := r.consumer.Chan()
	select {
	case first = <-incoming:
	case <-r.Done():
		return nil, context.Cause(r)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	runtime.Gosched() // The client hands over a batch one message at a time.
	count := min(1+len(incoming), maxReadCount)
	messages := make([]store.TopicMessage, 0, count)
	r.mu.Lock()
	defer r.mu.Unlock()
	for m, size := first, 0; ; m = <-incoming {
		r.ids = append(r.ids, m.ID())
		messages = append(messages, topicMessageOf(m))
		if size += len(m.Payload()); len(messages) == count || size >= maxReadBytes {
			return messages, nil
		}
	}
}

func topicMessageOf(m client.Message) store.TopicMessage {
	id := m.ID()
	text := make([]byte, 0, 48)
	for _, part := range [...]int64{id.LedgerID(), id.EntryID(), int64(id.PartitionIdx()), int64(id.BatchIdx())} {
		text = append(strconv.AppendInt(text, part, 10), ':')
	}
	converted := store.TopicMessage{Key: m.Key(), Properties: m.Properties(), Payload: m.Payload(), ID: string(text[:len(text)-1])}
	if at := m.EventTime(); at.UnixMilli() > 0 {
		converted.EventTime = at
	}
	return converted
}

func (r *topicReader) Ack(ctx context.Context, numbers []uint64) error {
	ids := r.release(numbers)
	_, err := await(ctx, func() (struct{}, error) { return struct{}{}, r.consumer.AckIDList(ids) }, nil)
	if err != nil {
		return r.refusal("acknowledge on", err)
	}
	return nil
}

func (r *topicReader) release(numbers []uint64) []client.MessageID {
	r.mu.Lock()
	defer r.mu.Unlock()
	ids := make([]client.MessageID, len(numbers))
	for i, number := range numbers {
		ids[i], r.ids[number-r.passed-1] = r.ids[number-r.passed-1], nil
	}
	for len(r.ids) > 0 && r.ids[0] == nil {
		r.ids, r.passed = r.ids[1:], r.passed+1
	}
	return ids
}

func (r *topicReader) Close() { r.close(r.consumer.Close) }
