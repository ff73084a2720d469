//go:build linux

package scale

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/lepusmq/lepus/bench/client"
)

const (
	stuckBacklog = 100_000
	// maxFlood bounds the disk that a flood takes.
	maxFlood = 50_000_000
	// freedWithin allows for the minute after which a queue is idle, and the two between Pulsar's checks.
	freedWithin = 200 * time.Second

	stuckLoad = "A consumer that never acks and one that never reads"
	floodLoad = "Both, and a flooding publisher"
)

// startStuckConsumers gives each no prefetch limit, and a deep queue.
func startStuckConsumers(t *testing.T, r replica) {
	channel := openChannel(t, r.AMQPURL())
	declare(t, channel, "unacked", nil)
	declare(t, channel, "unread", nil)
	check(t, dial(t, r.AMQPURL(), client.Plain, 0).Consume("unread", true))
	hoarder := dial(t, r.AMQPURL(), client.Plain, 0)
	check(t, hoarder.Consume("unacked", false))
	go func() {
		for err := error(nil); err == nil; {
			_, err = hoarder.Next()
		}
	}()
	fill(t, r.AMQPURL(), 2*stuckBacklog, kib, toQueues("unacked", "unread")...)
}

// flood publishes without confirms to a queue that nobody reads. stop returns its rate.
func flood(t *testing.T, r replica) (stop func() float64) {
	declare(t, openChannel(t, r.AMQPURL()), "flooded", nil)
	flooder := inRole(t, "flood", r.AMQPURL())
	input, err := flooder.StdinPipe()
	check(t, err)
	output, err := flooder.StdoutPipe()
	check(t, err)
	check(t, flooder.Start())
	return func() (rate float64) {
		check(t, input.Close())
		_, err := fmt.Fscan(output, &rate)
		check(t, err)
		return rate
	}
}

// sendFlood publishes until its input ends, and prints its rate.
func sendFlood() error {
	endpoint, err := client.ParseEndpoint(os.Args[1], nil)
	if err != nil {
		return err
	}
	flooder := &sender{bodySize: smallBody}
	if flooder.Client, err = client.DialRaw(endpoint); err != nil {
		return err
	}
	var stopped atomic.Bool
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		stopped.Store(true)
		flooder.Abort()
	}()
	to := &client.Destination{Key: "flooded"}
	took := secondsOf(func() {
		for err = flooder.OpenChannel(client.Plain, 0); err == nil && flooder.sent < maxFlood; {
			err = flooder.send(to)
		}
	})
	if !stopped.Load() {
		return errors.Join(errors.New("the flood ended before the measurement"), err)
	}
	_, err = fmt.Println(float64(flooder.sent) / took)
	return err
}

func (s *suite) storageIsFreed(t *testing.T) {
	// kept is the largest ledger that an idle queue may leave open.
	const messages, kept = 100_000, 4 * mib
	c := s.newCluster()
	r := c.add(t)
	startStuckConsumers(t, r)
	declare(t, openChannel(t, r.AMQPURL()), "other", nil)
	others := c.topics(t, "queue.")
	fill(t, r.AMQPURL(), messages, kib, toQueues("other")...)
	topic := slices.DeleteFunc(c.topics(t, "queue."), func(topic string) bool { return slices.Contains(others, topic) })[0]
	full := c.stats(t, topic).StorageSize

	stop, left := flood(t, r), full
	drain(t, r.AMQPURL(), messages, "other", nil)
	stop() // its backlog stays
	took := secondsOf(func() {
		within(freedWithin, func() bool {
			left = c.stats(t, topic).StorageSize
			return left < kept
		})
	})
	const load = stuckLoad + ", and a flood's backlog"
	s.under(t, load, "another queue's "+size(full)+" in Pulsar, "+span(took)+" after it is drained", left, kept, size)
	s.under(t, load, "peak memory", r.peak(t), defaultBudget, size)
}

func (s *suite) bystanderLatency(t *testing.T) {
	r := s.newCluster().add(t)
	measure := func(load string) {
		t.Run(load, func(t *testing.T) {
			delivery, confirm := bystand(t, r)
			s.under(t, load, "others' p99, publish to delivery", delivery, 0.01, span)
			s.under(t, load, "others' p99, publish to confirm", confirm, 0.01, span)
		})
	}
	measure("No bad client")
	startStuckConsumers(t, r)
	measure(stuckLoad)
	stop := flood(t, r)
	measure(floodLoad)
	s.note(t, floodLoad, "the flood", perSecond(stop()))
}

// bystand publishes 500 messages a second to a consumer that acks them, without waiting for either.
func bystand(t *testing.T, r replica) (deliveryP99, confirmP99 float64) {
	const warmUp, messages = 250, 2750
	publisher, consumer := openChannel(t, r.AMQPURL()), openChannel(t, r.AMQPURL())
	declare(t, publisher, "bystander", nil)
	check(t, publisher.Confirm(false))
	confirms := publisher.NotifyPublish(make(chan amqp.Confirmation, messages))
	deliveries, err := consumer.Consume("bystander", "", false, false, false, false, nil)
	check(t, err)
	defer time.AfterFunc(patience, r.Kill).Stop()

	var sent, delivered, confirmed []time.Time
	var group errgroup.Group
	group.Go(func() error {
		for range messages {
			d := <-deliveries
			delivered = append(delivered, time.Now())
			if err := d.Ack(false); err != nil {
				return err
			}
		}
		return nil
	})
	group.Go(func() error {
		for range messages {
			if confirm := <-confirms; !confirm.Ack {
				return errNotConfirmed
			}
			confirmed = append(confirmed, time.Now())
		}
		return nil
	})
	for ticks := time.Tick(2 * time.Millisecond); len(sent) < messages; <-ticks {
		sent = append(sent, time.Now())
		check(t, publisher.Publish("", "bystander", false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: filler[:smallBody]}))
	}
	check(t, group.Wait())
	return p99(sent[warmUp:], delivered[warmUp:]), p99(sent[warmUp:], confirmed[warmUp:])
}

func p99(from, to []time.Time) float64 {
	waits := make([]float64, len(from))
	for i := range waits {
		waits[i] = to[i].Sub(from[i]).Seconds()
	}
	slices.Sort(waits)
	return waits[len(waits)*99/100]
}
