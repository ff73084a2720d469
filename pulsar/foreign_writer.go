package pulsar

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	client "github.com/apache/pulsar-client-go/pulsar"

	"github.com/lepusmq/lepus/mapping/store"
)

const (
	// batchDelay is only the upper bound: a batch is sent as soon as the last one is stored.
	batchDelay = 10 * time.Millisecond
	// silenceLimit is how long sends may go unanswered. Pulsar refuses some in a way that the client never reports.
	silenceLimit = 10 * time.Second
)

type topicWriter struct {
	*foreign
	producer client.Producer
	options  store.WriterOptions
	written  chan struct{}

	sent, stored atomic.Uint64
	// tooLarge is set by the send that it is about, before that returns.
	tooLarge atomic.Bool
}

// OpenTopicWriter implements store.Topics.
func (s *Store) OpenTopicWriter(ctx context.Context, name string, options store.WriterOptions) (store.TopicWriter, error) {
	f, err := s.reach(ctx, name)
	if err != nil {
		return nil, err
	}
	settings := client.ProducerOptions{
		Topic: f.url, SendTimeout: -1, DisableBlockIfQueueFull: true, MaxPendingMessages: options.MaxPending,
		BatchingMaxPublishDelay: batchDelay, BatcherBuilderType: client.KeyBasedBatchBuilder,
		// The caller opens a new writer, which learns why this one was cut off.
		MaxReconnectToBroker: new(uint), BackOffPolicyFunc: onDisconnect(func() { f.end(errCutOff) }),
	}
	if options.MixKeys {
		settings.BatcherBuilderType = client.DefaultBatchBuilder
	}
	producer, err := await(ctx, func() (client.Producer, error) { return f.client.CreateProducer(settings) }, discard)
	if err != nil {
		f.close()
		return nil, f.refusal("write to", err)
	}
	w := &topicWriter{foreign: f, producer: producer, options: options, written: make(chan struct{}, 1)}
	context.AfterFunc(f, func() { options.Failed(context.Cause(f)) })
	go w.flushWhenWritten()
	go w.watchForSilence()
	return w, nil
}

func (w *topicWriter) Write(messages []store.TopicMessage) (sent int, err error) {
	defer w.survive()
	defer func() {
		select {
		case w.written <- struct{}{}:
		default:
		}
	}()
	outgoing := make([]client.ProducerMessage, len(messages))
	for i, m := range messages {
		if w.Err() != nil {
			return i, context.Cause(w)
		}
		outgoing[i] = client.ProducerMessage{Key: m.Key, Properties: m.Properties, Payload: m.Payload, EventTime: m.EventTime}
		if m.Payload == nil { // To Pulsar that is a null value, which deletes its key from a compacted topic.
			outgoing[i].Payload = []byte{}
		}
		number := w.sent.Add(1)
		w.producer.SendAsync(w, &outgoing[i], func(_ client.MessageID, _ *client.ProducerMessage, err error) { w.answered(number, err) })
		if w.tooLarge.Load() {
			return i, w.refusal("write to", fmt.Errorf("a message of %d bytes is larger than Pulsar allows", len(m.Payload)))
		}
	}
	return len(messages), nil
}

func (w *topicWriter) answered(number uint64, err error) {
	switch {
	case err == nil:
		w.stored.Add(1)
		w.options.Stored(number)
	case errors.Is(err, client.ErrMessageTooLarge):
		w.tooLarge.Store(true)
	default:
		w.end(w.refusal("write to", err))
	}
}

// flushWhenWritten is the group commit: what is written while one batch is being stored forms the next.
func (w *topicWriter) flushWhenWritten() {
	defer w.survive()
	for {
		select {
		case <-w.written:
			_ = w.producer.FlushWithCtx(w) // Each send is told of the failure.
		case <-w.Done():
			return
		}
	}
}

func (w *topicWriter) watchForSilence() {
	var sentBefore, storedBefore uint64
	for ticks := time.Tick(silenceLimit); ; {
		select {
		case <-ticks:
		case <-w.Done():
			return
		}
		stored := w.stored.Load()
		if stored == storedBefore && stored < sentBefore {
			w.end(w.refusal("write to", errors.New("Pulsar does not answer, as when a topic is terminated"))) //nolint:staticcheck // It is a name.
		}
		sentBefore, storedBefore = w.sent.Load(), stored
	}
}

// survive is deferred around the client's calls, which panic if they meet the closing of the producer.
func (w *topicWriter) survive() {
	if recover() != nil {
		w.end(errCutOff)
	}
}

func (w *topicWriter) Close() { w.close(w.producer.Close) }
