//go:build linux

package faults

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/bench/client"
	"github.com/lepusmq/lepus/bench/workload"
	"github.com/lepusmq/lepus/integration/testenv"
)

func TestLoneReplicaSurvivesSIGKILL(t *testing.T) {
	t.Run("embedded", func(t *testing.T) { startRig(t, nil, 1, "").try(t, allKilled) })
	t.Run("pulsar", func(t *testing.T) { startOnSharedPulsar(t, 1).try(t, allKilled) })
}

func TestBacklogOfTenTimesTheMemoryLimit(t *testing.T) {
	const limit = 64 << 20
	limitFlags := []string{"--memory-limit", fmt.Sprintf("%dMiB", limit>>20)}
	fillAndDrain := func(t *testing.T, replica *testenv.Replica) {
		const bodySize = 1 << 10
		backlog, err := workload.Select([]string{"backlog"})
		check(t, err)
		server, peak := endpoint(t, replica), watchMemory(t, replica.Pid())
		sample, err := workload.Run(t.Context(), backlog[0], workload.Server{Publish: server, Consume: server},
			workload.Options{QueueType: "classic", Duration: 3 * patience, Patience: patience, MaxBytes: 10 * limit, Scale: 1})
		check(t, err)
		used := peak()
		t.Logf("%d MiB of messages took at most %d MiB of memory", sample.Messages*bodySize>>20, used>>20)
		if sample.Messages*bodySize < 10*limit || used == 0 || used > limit {
			t.Errorf("want %d MiB of messages in %d MiB", 10*limit>>20, limit>>20)
		}
	}
	t.Run("embedded", func(t *testing.T) { fillAndDrain(t, testenv.StartEmbedded(t, limitFlags...)) })
	t.Run("pulsar", func(t *testing.T) { fillAndDrain(t, testenv.StartCluster(t, 1, limitFlags...).Replicas[0]) })
}

func endpoint(t *testing.T, replica *testenv.Replica) client.Endpoint {
	t.Helper()
	server, err := client.ParseEndpoint(replica.AMQPURL(), nil)
	check(t, err)
	return server
}

// watchMemory follows what a container's limit would enforce: resident pages that no file backs.
func watchMemory(t *testing.T, pid int) (stop func() (peak uint64)) {
	process, err := procfs.NewProc(pid)
	check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	result := make(chan uint64, 1)
	go func() {
		var peak uint64
		for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
			if status, err := process.NewStatus(); err == nil {
				peak = max(peak, status.RssAnon)
			}
		}
		result <- peak
	}()
	return func() uint64 { cancel(); return <-result }
}

func TestPublishersAreBlockedWhilePulsarIsAway(t *testing.T) {
	t.Parallel()
	n := startOnSharedPulsar(t, 1).nodes[0]
	connection := connect(t, n.AMQPURL())
	notices := connection.NotifyBlocked(make(chan amqp.Blocking, 16))
	channel := channelOf(t, connection)
	declareQuorum(t, channel, "held")
	requireConfirmed(t, publish(t, channel, "held"))

	n.broker.Shut()
	n.admin.Shut()
	var confirms []*amqp.DeferredConfirmation
	eventually(t, "the connection is blocked", func() bool {
		confirms = append(confirms, publish(t, channel, "held"))
		return len(notices) > 0
	})
	if notice := <-notices; !notice.Active || slices.ContainsFunc(confirms, (*amqp.DeferredConfirmation).Acked) {
		t.Fatalf("got %+v; want connection.blocked, and no confirm without Pulsar", notice)
	}

	n.broker.Open()
	n.admin.Open()
	for _, confirm := range confirms {
		requireConfirmed(t, confirm)
	}
	if notice, open := <-notices; !open || notice.Active {
		t.Fatal("no connection.unblocked came")
	}
	queue, err := channel.QueueDeclarePassive("held", true, false, false, false, nil)
	if err != nil || queue.Messages != 1+len(confirms) {
		t.Fatalf("%d messages of %d are in the queue: %v", queue.Messages, 1+len(confirms), err)
	}
}

func TestTopicsOfDeletedQueuesVanish(t *testing.T) {
	t.Parallel()
	r, pulsar := startOnSharedPulsar(t, 2), testenv.Pulsar(t)
	deleter, survivor := r.nodes[0], r.nodes[1]
	topics := func() int {
		names, err := pulsar.Topics(r.namespace)
		check(t, err)
		return len(names)
	}
	withoutQueues := topics()
	channel := openChannel(t, deleter.AMQPURL())
	remove := func(queue string) {
		_, err := channel.QueueDelete(queue, false, false, true)
		check(t, err)
		awaitQueueGone(t, survivor.AMQPURL(), queue)
	}
	for _, queue := range []string{"whole", "halfway"} {
		declareQuorum(t, channel, queue)
		requireConfirmed(t, publish(t, channel, queue))
	}
	if got := topics(); got != withoutQueues+2 {
		t.Fatalf("two queues made %d topics", got-withoutQueues)
	}
	remove("whole")
	eventually(t, "the first topic is gone", func() bool { return topics() == withoutQueues+1 })

	deleter.admin.Shut() // it can delete the queue, but not the topic
	remove("halfway")
	deleter.kill()
	eventually(t, "the second topic is gone", func() bool { return topics() == withoutQueues })
}
