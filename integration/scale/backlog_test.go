//go:build linux

package scale

import (
	"fmt"
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/bench/client"
)

const (
	defaultBudget = 1024 * mib
	backlogBudget = 256 * mib
	// tightBudget is a tenth of tightBacklog messages of 1 KiB.
	tightBudget  = 64 * mib
	tightBacklog = 10 * tightBudget / kib
	// holdTime keeps a backlog from expiring or coming due while it is published.
	holdTime = 30 * time.Second
	// rateNoise is how much two measurements of the same rate may differ.
	rateNoise = 0.1
)

func (s *suite) limitedTo(t *testing.T, budget int) replica {
	return s.newCluster().add(t, "--memory-limit", fmt.Sprintf("%dMiB", budget/mib))
}

// fillAndDrain returns the rate of the drain, and the peak of memory.
func (s *suite) fillAndDrain(t *testing.T, messages int) (rate, peak float64) {
	r := s.limitedTo(t, backlogBudget)
	defer r.Kill()
	declare(t, openChannel(t, r.AMQPURL()), "deep", nil)
	fill(t, r.AMQPURL(), messages, smallBody, toQueues("deep")...)
	took := secondsOf(func() { drain(t, r.AMQPURL(), messages, "deep", nil) })
	return float64(messages) / took, r.peak(t)
}

func (s *suite) backlogMemory(t *testing.T, messages int) {
	_, peak := s.fillAndDrain(t, messages)
	s.under(t, number(messages)+" waiting", "peak memory", peak, backlogBudget, size)
}

func (s *suite) drainRates(t *testing.T) {
	const shallow, deep = 1_000_000, 20_000_000
	var deepRates, shallowRates, peaks [3]float64
	for i := range peaks {
		deepRates[i], peaks[i] = s.fillAndDrain(t, deep)
		shallowRates[i], _ = s.fillAndDrain(t, shallow)
	}
	slices.Sort(deepRates[:])
	slices.Sort(shallowRates[:])
	met := deepRates[1] >= (1-rateNoise)*shallowRates[1]
	s.note(t, number(shallow)+" waiting", "drain, median of 3", perSecond(shallowRates[1]))
	s.judge(t, number(deep)+" waiting", "drain, median of 3", perSecond(deepRates[1]), "no slower, within "+percent(rateNoise), met)
	s.under(t, number(deep)+" waiting", "peak memory at full speed", slices.Max(peaks[:]), backlogBudget, size)
}

// activeQueues stores a backlog in every queue, and then drains them while as much again is published.
func (s *suite) activeQueues(t *testing.T, queues int) {
	r, load, half := s.newCluster().add(t), number(queues)+" active queues", 200*queues
	names := declareMany(t, r.AMQPURL(), queues)
	publisher, to := newFilling(t, r.AMQPURL(), kib), toQueues(names...)
	check(t, publisher.add(half, to...))
	published := make(chan error, 1)
	go func() { published <- publisher.add(half, to...) }()
	consumeAll(t, r.AMQPURL(), 2*half, names)
	check(t, <-published)
	s.under(t, load, "peak memory, for "+size(float64(2*half*kib))+" of messages", r.peak(t), defaultBudget, size)
}

// consumeAll has a consumer on every queue.
func consumeAll(t *testing.T, url string, messages int, queues []string) {
	channel := openChannel(t, url)
	check(t, channel.Qos(20, 0, false))
	numbers := make(chan int, messages)
	for _, queue := range queues {
		deliveries, err := channel.Consume(queue, "", false, false, false, false, nil)
		check(t, err)
		go func() {
			for d := range deliveries {
				if d.Ack(false) == nil {
					numbers <- numberOf(d.Body)
				}
			}
		}()
	}
	seen, timeout := make([]bool, messages), time.After(loadTimeout)
	for got := range messages {
		select {
		case n := <-numbers:
			if seen[n] {
				t.Fatalf("message %d came twice", n)
			}
			seen[n] = true
		case <-timeout:
			t.Fatalf("only %d of %d messages came", got, messages)
		}
	}
}

func (s *suite) judgeTight(t *testing.T, r replica, kind string) {
	s.under(t, size(tightBacklog*kib)+" "+kind, "peak memory", r.peak(t), tightBudget, size)
}

func (s *suite) priorityBacklog(t *testing.T) {
	const priorities = 10
	r := s.limitedTo(t, tightBudget)
	declare(t, openChannel(t, r.AMQPURL()), "ranked", amqp.Table{"x-max-priority": priorities - 1})
	var to []*client.Destination
	for priority := range uint8(priorities) {
		to = append(to, &client.Destination{Key: "ranked", Priority: priority})
	}
	fill(t, r.AMQPURL(), tightBacklog, kib, to...)
	lowest := priorities
	drain(t, r.AMQPURL(), tightBacklog, "ranked", func(body []byte) {
		priority := numberOf(body) % priorities
		if priority > lowest {
			t.Fatalf("priority %d came after %d", priority, lowest)
		}
		lowest = priority
	})
	s.judgeTight(t, r, "in 10 priorities")
}

func (s *suite) expiringBacklog(t *testing.T) {
	r := s.limitedTo(t, tightBudget)
	channel := openChannel(t, r.AMQPURL())
	declare(t, channel, "dead", nil)
	declare(t, channel, "expiring", expiringInto("dead", holdTime))
	fill(t, r.AMQPURL(), tightBacklog, kib, toQueues("expiring")...)
	drainHeld(t, r, channel, "dead")
	s.judgeTight(t, r, "that expires and is dead-lettered")
}

func (s *suite) delayedBacklog(t *testing.T) {
	r := s.limitedTo(t, tightBudget)
	channel := openChannel(t, r.AMQPURL())
	declareDelayed(t, channel, "later")
	fill(t, r.AMQPURL(), tightBacklog, kib, toDelayed("later", holdTime))
	drainHeld(t, r, channel, "later")
	s.judgeTight(t, r, "that is delayed")
}

// drainHeld waits until the whole backlog has moved to a queue, and drains that.
func drainHeld(t *testing.T, r replica, channel *amqp.Channel, queue string) {
	var status amqp.Queue
	if !within(patience, func() bool {
		var err error
		status, err = channel.QueueDeclarePassive(queue, true, false, false, false, nil)
		check(t, err)
		return status.Messages >= tightBacklog
	}) {
		t.Fatalf("only %d of %d messages reached %s", status.Messages, tightBacklog, queue)
	}
	drain(t, r.AMQPURL(), tightBacklog, queue, nil)
}
