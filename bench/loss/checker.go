// Package loss checks that an AMQP broker keeps its promises while it is being
// disturbed: it publishes numbered messages, records each answer, and compares
// them with what comes out.
package loss

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lepusmq/lepus/bench/payload"
)

const (
	pollInterval = 20 * time.Millisecond
	// quietTime is how long to listen for repeats once nothing is owed.
	quietTime = 500 * time.Millisecond
)

// Checker is a running check.
type Checker struct {
	config Config
	bodies *payload.Source
	start  time.Time
	queues []*ledger
	budget atomic.Int64
	// timedFrom is the time from which pauses count.
	timedFrom atomic.Int64

	// The phases, in order: publishers stop, consumers stop, connections are dropped.
	draining, drained, aborted context.Context
	drain, endDrain, abort     context.CancelFunc
	publishers                 atomic.Int64
	clients                    sync.WaitGroup

	mu     sync.Mutex
	report Report
}

// Start declares queues under fresh names and puts them under load until Finish.
func Start(config Config) (*Checker, error) {
	config = config.withDefaults()
	if err := config.validate(); err != nil {
		return nil, err
	}
	bodies, err := payload.NewSource(config.Size)
	if err != nil {
		return nil, err
	}
	c := &Checker{config: config, bodies: bodies, start: time.Now()}
	c.budget.Store(config.MaxBytes)
	if err := c.declare(); err != nil {
		return nil, errors.Join(err, c.removeQueues())
	}
	c.draining, c.drain = context.WithCancel(context.Background())
	c.drained, c.endDrain = context.WithCancel(context.Background())
	c.aborted, c.abort = context.WithCancel(context.Background())
	for i, queue := range c.queues {
		// Shifting by kind puts some consumers beside their queue, and others away from it.
		c.startClients(queue, i+i/config.Queues)
	}
	return c, nil
}

func (c *Checker) declare() error {
	prefix := fmt.Sprintf("lepus-loss-%08x", rand.Uint32())
	for _, kind := range c.config.Kinds {
		shape, _ := c.config.shape(kind)
		for range c.config.Queues {
			n := len(c.queues)
			queue := &ledger{name: fmt.Sprintf("%s.%s.%d", prefix, kind, n), shape: shape, firstStream: uint32(n) * maxStreams}
			l, err := dial(c.config.DeclareURLs[n%len(c.config.DeclareURLs)], c.config.TLS)
			if err != nil {
				return err
			}
			c.queues = append(c.queues, queue)
			if err := c.briefly(l, func() error { return queue.shape.declare(l.channel, queue.name) }); err != nil {
				return fmt.Errorf("declaring %s: %w", queue.name, err)
			}
		}
	}
	return nil
}

// briefly runs work and closes the link: afterwards, or when patience ends.
func (c *Checker) briefly(l *link, work func() error) error {
	defer l.close()
	defer time.AfterFunc(c.config.Patience, l.close).Stop()
	return work()
}

func (c *Checker) startClients(queue *ledger, consumerServer int) {
	publish := c.publish
	if queue.shape.transactional {
		publish = c.commit
	}
	if queue.shape.rejected {
		// The consumer waits whenever the rejecter does, so a fault must find both on one server.
		c.clients.Go(func() {
			c.keepConnected("rejecter of "+queue.name, consumerServer, func(l *link) error { return c.reject(l, queue) })
		})
	}
	for server := range c.config.URLs {
		c.publishers.Add(1)
		c.clients.Go(func() {
			defer c.publishers.Add(-1)
			name := fmt.Sprintf("publisher %d of %s", server, queue.name)
			c.keepConnected(name, server, func(l *link) error { return publish(l, queue) })
		})
	}
	c.clients.Go(func() {
		if queue.shape.consumedLast {
			<-c.draining.Done()
		}
		c.keepConnected("consumer of "+queue.name, consumerServer, newConsumer(c, queue).consume)
	})
}

func (c *Checker) now() time.Duration { return time.Since(c.start) }

func (c *Checker) note(change func(*Report)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change(&c.report)
}

// ForgetPauses leaves the pauses so far, such as those of the load's start, out of the report.
func (c *Checker) ForgetPauses() { c.timedFrom.Store(int64(c.now())) }

// AwaitProgress returns once every queue has confirmed, and delivered if it
// has a consumer, as many further messages as its publishers send in a period.
func (c *Checker) AwaitProgress(ctx context.Context, period time.Duration) error {
	more := max(1, int(period.Seconds()*float64(c.config.Rate*len(c.config.URLs))))
	before := make([]Counts, len(c.queues))
	for i, queue := range c.queues {
		before[i], _ = queue.progress()
	}
	for i := 0; i < len(c.queues); {
		queue := c.queues[i]
		now, _ := queue.progress()
		confirms, deliveries := now.Confirmed-before[i].Confirmed, now.Delivered-before[i].Delivered
		if confirms >= more && (deliveries >= more || queue.shape.consumedLast) {
			i++
			continue
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return fmt.Errorf("%s has had %d confirms and %d deliveries of %d: %w", queue.name, confirms, deliveries, more, ctx.Err())
		}
	}
	return nil
}

// Finish stops publishing, drains and deletes the queues, and reports. An
// error is about the deleting; the report's Err is the verdict.
func (c *Checker) Finish() (*Report, error) {
	c.drain()
	c.awaitDrained()
	c.endDrain()
	giveUp := time.AfterFunc(dialTimeout, c.abort)
	c.clients.Wait()
	giveUp.Stop()
	for _, queue := range c.queues {
		queue.close(&c.report, c.start)
	}
	return &c.report, c.removeQueues()
}

func (c *Checker) awaitDrained() {
	var last Counts
	var lastChange, lastNews time.Time
	for ; ; time.Sleep(pollInterval) {
		counts, owed := c.progress()
		if counts != last || lastChange.IsZero() {
			lastChange = time.Now()
		}
		// A server that only repeats itself must not keep the check alive.
		if news(counts) != news(last) || lastNews.IsZero() {
			lastNews = time.Now()
		}
		last = counts
		done := owed == 0 && c.publishers.Load() == 0 && time.Since(lastChange) > quietTime
		if done || time.Since(lastNews) > c.config.Patience {
			return
		}
	}
}

// news counts answers and first deliveries.
func news(c Counts) int {
	return c.Confirmed + c.Nacked + c.Delivered - c.Repeated - c.Unflagged - c.ForwardedTwice - c.Invented
}

func (c *Checker) progress() (total Counts, owed int) {
	for _, queue := range c.queues {
		counts, queueOwed := queue.progress()
		total.Add(counts)
		owed += queueOwed
	}
	return total, owed
}

func (c *Checker) removeQueues() error {
	for _, queue := range c.queues {
		var err error
		for _, url := range c.config.URLs {
			var l *link
			if l, err = dial(url, c.config.TLS); err == nil {
				err = c.briefly(l, func() error { return queue.shape.remove(l.channel, queue.name) })
				break
			}
		}
		if err != nil {
			return fmt.Errorf("deleting %s: %w", queue.name, err)
		}
	}
	return nil
}
