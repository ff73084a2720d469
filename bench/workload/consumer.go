package workload

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/lepusmq/lepus/bench/client"
)

// maxConsumerConnections is how many connections raw consumers are spread over.
const maxConsumerConnections = 100

// consumer is one connection, which verifies and acks the deliveries of its subscriptions.
type consumer struct {
	run       *run
	client    client.Client
	queues    []string
	tallies   []*tally
	verified  atomic.Int64
	latencies []time.Duration
	unacked   int
}

// openConsumers connects, and leaves the subscribing to startConsumers.
func (r *run) openConsumers() error {
	subscriptions := 0
	for queue, t := range r.newTallies() {
		if r.plan.queues[queue].unconsumed {
			continue
		}
		each := 1
		if r.Workload.consumers > 0 {
			each = r.options.scaled(r.Workload.consumers)
		}
		for range each {
			if subscriptions < maxConsumerConnections || r.library {
				c, err := r.open(r.server.Consume, client.Plain)
				if err != nil {
					return err
				}
				r.consumers = append(r.consumers, &consumer{run: r, client: c})
			}
			c := r.consumers[subscriptions%len(r.consumers)]
			c.queues, c.tallies = append(c.queues, r.plan.queues[queue].name), append(c.tallies, t)
			subscriptions++
		}
	}
	return nil
}

func (r *run) startConsumers() error {
	for _, c := range r.consumers {
		for i := 0; i < len(c.queues) && !r.get; i++ {
			if err := c.client.Consume(c.queues[i], false); err != nil {
				return err
			}
		}
		r.background(c.receive)
	}
	return nil
}

func (c *consumer) receive() error {
	for {
		if c.run.get {
			if err := c.client.Get(c.queues[0]); err != nil {
				return err
			}
		}
		event, err := c.client.Next()
		switch {
		case err != nil:
			return err
		case event.Kind == client.Empty:
			return nil // if that is too soon, the run waits in vain and says so
		case event.Kind != client.Delivered || event.Consumer >= len(c.tallies):
			return errors.New("a consumer got something other than its deliveries")
		case c.run.requeueOnce && !event.Redelivered:
			err = c.client.Requeue(event.Tag)
		default:
			err = c.take(event)
		}
		if err != nil {
			return err
		}
	}
}

func (c *consumer) take(delivery *client.Event) error {
	stamp, err := c.run.bodies.Verify(delivery.Body)
	if err != nil {
		return err
	}
	if err := c.tallies[delivery.Consumer].accept(stamp); err != nil {
		return err
	}
	if stamp.Time != 0 {
		c.latencies = append(c.latencies, time.Duration(c.run.now()-stamp.Time))
	}
	c.verified.Add(1)
	if c.unacked++; c.unacked < c.run.ackEvery {
		return nil
	}
	c.unacked = 0
	return c.client.Ack(delivery.Tag, c.run.ackEvery > 1)
}
