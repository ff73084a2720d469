package store

import (
	"context"
	"time"
)

// Topics reaches the topics of other applications. A store that has none does not implement it.
type Topics interface {
	// Home names the place of the store's own logs, which tells this cluster from others.
	Home() string
	// CheckTopic returns the full name of a topic, or says why it cannot be used. It does no I/O.
	CheckTopic(name string) (string, error)
	// OpenTopicWriter and OpenTopicReader try once, and never make the topic.
	OpenTopicWriter(ctx context.Context, topic string, options WriterOptions) (TopicWriter, error)
	OpenTopicReader(ctx context.Context, topic string, options ReaderOptions) (TopicReader, error)
}

// TopicMessage is a message as the other applications see it. Nothing in it is changed once it is passed on.
type TopicMessage struct {
	Key        string
	Properties map[string]string
	Payload    []byte
	// EventTime is zero if there is none.
	EventTime time.Time
	// ID is the topic's name for a message that was read.
	ID string
}

// WriterOptions set up a TopicWriter. The functions must not block.
type WriterOptions struct {
	// MaxPending is the most messages that will be unanswered at once.
	MaxPending int
	// MixKeys lets messages with different keys share a batch.
	MixKeys bool
	// Stored is told the number of each message that is safe. Messages are numbered from 1.
	Stored func(number uint64)
	// Failed says that the writer is of no more use. It may be called more than once.
	Failed func(error)
}

// TopicWriter writes to a topic, in order for each key.
type TopicWriter interface {
	// Write never waits for the topic. It stops at a message that cannot be sent, and returns how many were.
	Write(messages []TopicMessage) (int, error)
	Close()
}

// ReaderOptions set up a TopicReader.
type ReaderOptions struct {
	Subscription string
	// Latest starts a new subscription at the end of the topic, not at its oldest message.
	Latest bool
	// Prefetch is how many messages are fetched ahead from each partition.
	Prefetch int
}

// TopicReader is the only consumer of a subscription. Read may run beside Ack.
type TopicReader interface {
	// Read waits for messages. They are numbered from 1, in order for each key.
	Read(ctx context.Context) ([]TopicMessage, error)
	// Ack removes the messages with these numbers from the subscription.
	Ack(ctx context.Context, numbers []uint64) error
	Close()
}
