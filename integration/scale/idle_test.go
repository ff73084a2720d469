//go:build linux

package scale

import (
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"
)

// settleTime is longer than a replica takes to see that it is idle, and to give memory back.
const settleTime = 5 * time.Second

func (r replica) settled(t *testing.T) float64 {
	time.Sleep(settleTime)
	defer r.keepProfile(t)
	return r.private(t)
}

func (s *suite) idleMemory(t *testing.T) {
	r := s.newCluster().add(t)
	s.note(t, "Idle", "private memory", size(r.settled(t)))
	s.under(t, "Idle", "resident memory", r.resident(t), 40*mib, size)
}

func (s *suite) idleTimes(t *testing.T) {
	const watched = 10 * time.Second
	var r replica
	s.under(t, "Idle", "ready, in a new namespace", secondsOf(func() { r = s.newCluster().add(t) }), 1, span)
	before := r.cpuSeconds(t)
	time.Sleep(watched)
	s.under(t, "Idle", "share of a core", (r.cpuSeconds(t)-before)/watched.Seconds(), 0.01, percent)
}

func (s *suite) idleConnections(t *testing.T, connections int) {
	r := s.newCluster().add(t)
	openChannel(t, r.AMQPURL()) // what only the first one costs is left out
	before := r.settled(t)
	var group errgroup.Group
	group.SetLimit(50)
	for range connections {
		group.Go(func() error {
			connection, err := amqp.DialConfig(r.AMQPURL(), amqp.Config{})
			if err == nil {
				t.Cleanup(func() { _ = connection.CloseDeadline(time.Now().Add(time.Second)) })
				_, err = connection.Channel()
			}
			return err
		})
	}
	check(t, group.Wait())
	defer r.Kill() // quicker than closing each
	each := (r.settled(t) - before) / float64(connections)
	if open := r.metric(t, "rabbitmq_connections"); int(open) != connections+1 {
		t.Fatalf("%v connections are open", open)
	}
	s.under(t, number(connections)+" idle connections, each with a channel", "private memory each", each, 30*kib, size)
}

func (s *suite) declaredQueues(t *testing.T, queues int) {
	c, load := s.newCluster(), number(queues)+" declared queues"
	r := c.add(t)
	openChannel(t, r.AMQPURL()) // what only the first one costs is left out
	before := r.settled(t)
	t.Run("declare", func(t *testing.T) { declareMany(t, r.AMQPURL(), queues) }) // which ends its connections
	s.under(t, load, "private memory each", (r.settled(t)-before)/float64(queues), 2*kib, size)
	topics := len(c.topics(t, "queue."))
	s.judge(t, load, "queue topics", number(topics), "0", topics == 0)
}

func (s *suite) joinTime(t *testing.T, queues int) {
	c, load := s.newCluster(), number(queues)+" declared queues"
	r := c.add(t)
	var names []string
	s.note(t, load, "time to declare", span(secondsOf(func() { names = declareMany(t, r.AMQPURL(), queues) })))
	s.under(t, load, "a new replica is ready", secondsOf(func() { r = c.add(t) }), 3, span)
	_, err := openChannel(t, r.AMQPURL()).QueueDeclarePassive(names[queues-1], true, false, false, false, nil)
	check(t, err)
}
