package pulsar

import (
	"context"
	"sync"
	"sync/atomic"

	client "github.com/apache/pulsar-client-go/pulsar"

	"github.com/lepusmq/lepus/mapping/store"
)

const subscriptionName = "lepus"

// cursor is the subscription that keeps a topic's records. It is a Failover
// one: that takes cumulative acks, and from any of its consumers, so the
// consumer of a frozen replica is in nobody's way.
type cursor struct {
	topic    topic
	lifetime lifetime

	mu      sync.Mutex
	current *consumer
}

// consumer never reconnects. A new one is made when it is next needed.
type consumer struct {
	client.Consumer
	broken atomic.Bool
	// falseAlarms counts calls of GetLastMessageIDs, each of which gives the same sign as a disconnect.
	falseAlarms atomic.Int64
}

func (c *consumer) disconnected() {
	if c.falseAlarms.Add(-1) < 0 {
		c.broken.Store(true)
	}
}

func (c *consumer) lastIDs() ([]client.TopicMessageID, error) {
	c.falseAlarms.Add(1)
	return c.GetLastMessageIDs()
}

func (c *cursor) subscribe() (made *consumer, err error) {
	made = &consumer{}
	made.Consumer, err = c.topic.client.Subscribe(client.ConsumerOptions{
		Topic:                       c.topic.url(),
		SubscriptionName:            subscriptionName,
		Type:                        client.Failover,
		SubscriptionInitialPosition: client.SubscriptionPositionEarliest,
		EnableZeroQueueConsumer:     true,
		AckWithResponse:             true,
		AckGroupingOptions:          &client.AckGroupingOptions{MaxSize: 1},
		AutoDiscoveryPeriod:         never,
		NackRedeliveryDelay:         never,
		MaxReconnectToBroker:        new(uint(0)),
		BackOffPolicyFunc:           onDisconnect(made.disconnected),
	})
	return made, err
}

func (c *cursor) consumer(ctx context.Context) (*consumer, error) {
	c.mu.Lock()
	current := c.current
	c.mu.Unlock()
	if current != nil && !current.broken.Load() {
		return current, nil
	}
	made, err := await(ctx, c.subscribe, discard)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.lifetime.Err() != nil || c.current != current {
		discard(made)
		if c.lifetime.Err() != nil {
			return nil, finalError{store.ErrClosed}
		}
		return c.current, nil
	}
	if current != nil {
		discard(current)
	}
	c.current = made
	return made, nil
}

// ask makes one call on the consumer, and gives the consumer up if that fails.
func ask[T any](ctx context.Context, c *cursor, call func(*consumer) (T, error)) (answer T, err error) {
	current, err := c.consumer(ctx)
	if err != nil {
		return answer, err
	}
	return await(ctx, func() (T, error) {
		answer, err := call(current)
		if err != nil {
			current.broken.Store(true)
		}
		return answer, err
	}, nil)
}

// moveBefore acknowledges everything before keep, repeated records included.
// Before a ledger's first record lies its entry -1, which Pulsar accepts.
func (c *cursor) moveBefore(ctx context.Context, keep store.Position) error {
	keep.Entry--
	_, err := ask(ctx, c, func(current *consumer) (struct{}, error) {
		return struct{}{}, current.AckIDCumulative(idOf(keep))
	})
	return err
}

// last returns the position of the topic's newest record.
func (c *cursor) last(ctx context.Context) (position store.Position, found bool, err error) {
	ids, err := ask(ctx, c, (*consumer).lastIDs)
	if err != nil || ids[0].EntryID() < 0 {
		return store.Position{}, false, err
	}
	return positionOf(ids[0]), true, nil
}

// close must follow the end of the lifetime.
func (c *cursor) close() {
	c.mu.Lock()
	current := c.current
	c.mu.Unlock()
	if current != nil {
		current.Close()
	}
}
