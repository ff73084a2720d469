//go:build linux

package scale

import (
	"slices"
	"testing"
	"time"

	"github.com/lepusmq/lepus/bench/client"
)

// withPending returns a replica whose exchange "later" holds messages that are an hour from due.
func (s *suite) withPending(t *testing.T, pending int) (r replica, load string) {
	r = s.limitedTo(t, backlogBudget)
	declareDelayed(t, openChannel(t, r.AMQPURL()), "later")
	fill(t, r.AMQPURL(), pending, smallBody, toDelayed("later", time.Hour))
	if shown := r.metric(t, "lepus_delayed_messages"); int(shown) != pending {
		t.Errorf("%v of %d messages are shown as pending", shown, pending)
	}
	return r, number(pending) + " delayed messages pending"
}

// pendingMemory also lets as many again come due at once.
func (s *suite) pendingMemory(t *testing.T, pending int) {
	const delay = 5 * time.Second
	r, load := s.withPending(t, pending)
	s.note(t, load, "private memory", size(r.settled(t)))
	consumer, publisher := dial(t, r.AMQPURL(), client.Plain, prefetch), newFilling(t, r.AMQPURL(), smallBody)
	check(t, consumer.Consume("later", false))
	published, early := make(chan error, 1), 0
	go func() { published <- publisher.add(pending, toDelayed("later", delay)) }()
	check(t, receive(consumer, pending, func(body []byte) {
		if time.Since(sentAt(body)) < delay {
			early++
		}
	}))
	check(t, <-published)
	s.judge(t, load, "early, of as many again that come due", number(early), "0", early == 0)
	s.under(t, load, "peak memory", r.peak(t), backlogBudget, size)
}

// lateness sends a trickle of messages with delays from 1 ms to 5 s.
func (s *suite) lateness(t *testing.T, pending int) {
	const probes = 100
	delayOf := func(n int) time.Duration { return time.Duration(1+n*37%probes*50) * time.Millisecond }
	r, load := s.withPending(t, pending)
	consumer, publisher := dial(t, r.AMQPURL(), client.Plain, prefetch), newFilling(t, r.AMQPURL(), smallBody)
	check(t, consumer.Consume("later", false))
	time.Sleep(time.Second)
	published := make(chan error, 1)
	go func() {
		var err error
		for n := 0; n < probes && err == nil; n++ {
			err = publisher.add(1, toDelayed("later", delayOf(n)))
			time.Sleep(20 * time.Millisecond)
		}
		published <- err
	}()
	var late []float64
	check(t, receive(consumer, probes, func(body []byte) {
		late = append(late, (time.Since(sentAt(body)) - delayOf(numberOf(body))).Seconds())
	}))
	check(t, <-published)
	slices.Sort(late)
	s.judge(t, load, "least lateness", span(late[0]), "never early", late[0] >= 0)
	s.note(t, load, "median lateness", span(late[probes/2]))
	s.under(t, load, "most lateness", late[probes-1], 0.1, span)
}
