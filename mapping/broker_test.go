package mapping

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/store/memory"
	"github.com/lepusmq/lepus/mapping/topology"
)

const (
	plenty = 1 << 30
	scarce = 8 << 20
)

func queueType(name string) codec.Field {
	return codec.Field{Name: "x-queue-type", Value: codec.String(name)}
}

func TestAnIdleQueueClosesItsLogAndWakesWhole(t *testing.T) {
	t.Parallel()
	r := startReplica(t, memory.New(), plenty)
	r.declare("q")
	r.publish("q", 0, 100, 10)
	eventually(t, "the queue has stopped", func() bool { return r.Stats().RunningQueues == 0 })
	if log := r.queue("q").Log; log.Open || log.Ready != 100 || log.Bytes != 1000 || r.Stats().CachedBytes != 0 {
		t.Fatalf("the topology says %+v, and %d bytes are cached", log, r.Stats().CachedBytes)
	}
	if r.count("q") != 100 || r.queue("q").Log.Open {
		t.Fatal("counting was wrong, or opened the log")
	}
	r.publish("q", 100, 110, 10)
	in := r.consume(Subscription{Queue: "q"})
	in.expect(0, 110)
	eventually(t, "the log is closed under an idle consumer", func() bool { return !r.queue("q").Log.Open })
	r.publish("q", 110, 120, 10)
	in.expect(110, 120)
}

func TestABacklogOfTenTimesTheBudgetStaysInsideIt(t *testing.T) {
	t.Parallel()
	const size, count = 16 << 10, 10 * scarce / (16 << 10)
	for name, d := range map[string]QueueDeclaration{
		"classic":   {Durable: true},
		"exclusive": {Exclusive: true},
		"quorum":    {Durable: true, Arguments: codec.Table{queueType("quorum")}},
		"stream":    {Durable: true, Arguments: codec.Table{queueType("stream")}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := startReplica(t, memory.New(), scarce)
			d.Name = "q"
			must(r.session.DeclareQueue(t.Context(), d))
			check := func() {
				if stats := r.Stats(); stats.CachedBytes+stats.WritingBytes > scarce*3/4 {
					t.Fatalf("over the budget: %+v", stats)
				}
			}
			for n := 0; n < count; n += 256 {
				r.publish("q", n, n+256, size)
				check()
			}
			sub := Subscription{Queue: "q", Prefetch: 1000}
			if name == "stream" {
				sub.Arguments = codec.Table{{Name: "x-stream-offset", Value: codec.String("first")}}
			}
			in := r.consume(sub)
			for n := 0; n < count; n += 256 {
				in.expect(n, n+256)
				check()
			}
		})
	}
}

// readerCounter is a store that counts the readers of its queue logs.
type readerCounter struct {
	store.Store
	opened atomic.Int64
}

type countedLog struct {
	store.Log
	opened *atomic.Int64
}

func (s *readerCounter) OpenQueueLog(ctx context.Context, name store.LogName, entitled func() bool) (store.Log, error) {
	log, err := s.Store.OpenQueueLog(ctx, name, entitled)
	return countedLog{log, &s.opened}, err
}

func (l countedLog) Read(ctx context.Context, from store.Position, prefetch int) (store.Reader, error) {
	l.opened.Add(1)
	return l.Log.Read(ctx, from, prefetch)
}

func TestADrainKeepsItsReader(t *testing.T) {
	t.Parallel()
	const size, count, few = 16 << 10, 4 * scarce / (16 << 10), 4
	logs := &readerCounter{Store: memory.New()}
	r := startReplicaOn(t, logs, scarce)
	r.declare("q")
	for n := 0; n < count; n += 256 {
		r.publish("q", n, n+256, size)
	}
	in := r.consume(Subscription{Queue: "q", Prefetch: 10})
	for n := range count {
		in.expect(n, n+1)
	}
	if opened := logs.opened.Load(); opened == 0 || opened > few {
		t.Fatalf("the drain took %d readers", opened)
	}
}

func TestAHandOverKeepsDeliveriesAndTheGlobalLimit(t *testing.T) {
	t.Parallel()
	owner, other := startPair(t, "q")
	must(0, other.channel.SetGlobalPrefetch(t.Context(), 2))
	in := other.consume(Subscription{Queue: "q"})
	owner.publish("q", 0, 50, 10)
	first, second := in.next(), in.next()

	must(0, errors.Join(owner.HandOver(t.Context()), owner.Stop(t.Context())))
	if count := other.count("q"); count != 48 {
		t.Fatalf("%d messages are ready", count)
	}
	in.settle(first, message.Ack)
	in.settle(second, message.Ack)
	in.expect(2, 50)
}

func TestSettlementsShowEverywhereOnceTheirChannelHasClosed(t *testing.T) {
	t.Parallel()
	owner, other := startPair(t, "q")
	owner.publish("q", 0, 1, 10)
	for range 50 {
		channel := other.session.OpenChannel(2)
		got, found, err := channel.Get(t.Context(), "q", false)
		if err != nil || !found {
			t.Fatal(found, err)
		}
		channel.Settle(got.From, message.Requeue, message.Range{First: got.Delivery.ID, End: got.Delivery.ID + 1})
		channel.Flush()
		channel.Close(t.Context())
		if count := owner.count("q"); count != 1 {
			t.Fatalf("%d messages are ready", count)
		}
	}
}

func TestAfterACrashOnlyWhatNobodyHoldsComesAgain(t *testing.T) {
	t.Parallel()
	owner, other := startPair(t, "q")
	owner.publish("q", 0, 3, 10)
	dying := owner.consume(Subscription{Queue: "q", Prefetch: 1})
	dying.next()
	in := other.consume(Subscription{Queue: "q", Prefetch: 1})
	in.expect(1, 2)
	held := in.next()

	owner.Abort()
	if count := other.count("q"); count != 1 {
		t.Fatalf("%d messages are ready", count)
	}
	in.settle(held, message.Ack)
	if got := in.next(); got.number != 0 || !got.redelivered || other.count("q") != 0 {
		t.Fatalf("got %+v, and %d are left", got, other.count("q"))
	}
}

func TestQueuesSpreadToANewcomerAndThenStay(t *testing.T) {
	t.Parallel()
	logs := memory.New()
	first := startReplica(t, logs, plenty)
	for i := range 10 {
		first.declare(fmt.Sprint("q", i))
		first.publish(fmt.Sprint("q", i), 0, 5, 10)
	}
	second := startReplica(t, logs, plenty)
	eventually(t, "each has half", func() bool { return first.View().OwnedCount(second.self) == 5 })
	if a, b := first.surplus(first.View()), second.surplus(first.View()); a != 0 || b != 0 {
		t.Fatalf("they would go on to shed %d and %d", a, b)
	}
	for i := range 10 {
		second.consume(Subscription{Queue: fmt.Sprint("q", i)}).expect(0, 5)
	}
}

func TestTheSweeperRemovesOnlyTheLogsOfDeletedQueues(t *testing.T) {
	t.Parallel()
	logs := memory.New()
	r := startReplica(t, logs, plenty)
	r.declare("kept")
	r.publish("kept", 0, 1, 10)
	r.declare("deleted")
	leaked := store.LogName{Label: "deleted", Queue: uint64(r.queue("deleted").ID)}
	must(r.session.DeleteQueue(t.Context(), "deleted", false, false))
	unheardOf := store.LogName{Label: "new", Queue: uint64(r.View().NextQueueID())}
	for _, name := range []store.LogName{leaked, unheardOf} {
		must(logs.OpenQueueLog(t.Context(), name, func() bool { return true })).Close()
	}
	must(0, r.sweep())
	left := must(logs.ListQueueLogs(t.Context()))
	if len(left) != 2 || left[0].Queue == leaked.Queue || left[1].Queue == leaked.Queue {
		t.Fatalf("left: %+v", left)
	}
}

func TestDeadlinesSurviveAStopWithNobodyAsking(t *testing.T) {
	t.Parallel()
	logs := memory.New()
	r := startReplica(t, logs, plenty)
	r.declare("target")
	r.declare("waiting", codec.Field{Name: "x-message-ttl", Value: codec.Int32(2000)},
		codec.Field{Name: "x-dead-letter-exchange", Value: codec.String("")},
		codec.Field{Name: "x-dead-letter-routing-key", Value: codec.String("target")})
	must(r.session.DeclareExchange(t.Context(), ExchangeDeclaration{
		Name: "later", Type: "x-delayed-message", Arguments: codec.Table{{Name: "x-delayed-type", Value: codec.String("fanout")}},
	}))
	must(0, r.session.Bind(t.Context(), Binding{Source: "later", Destination: "target"}))
	start := time.Now()
	r.publish("waiting", 0, 1, 1)
	delayed := Publishing{Exchange: []byte("later"), Body: []byte("1"), Properties: codec.AppendWithHeader(nil, noProperties, "x-delay", codec.Int32(2000))}
	if _, accepted, err := r.channel.PublishAndWait(t.Context(), &delayed); !accepted {
		t.Fatal(err)
	}
	must(0, r.Stop(t.Context()))

	in := startReplica(t, logs, plenty).consume(Subscription{Queue: "target"})
	one := in.next()
	if early := 2*time.Second - time.Since(start); early > 0 {
		t.Fatalf("%+v came %v early", one, early)
	}
	if other := in.next(); one.number+other.number != 1 {
		t.Fatalf("got %+v and %+v", one, other)
	}
}

func TestAStreamDropsItsOldestMessagesAndKeepsItsOffsets(t *testing.T) {
	t.Parallel()
	logs := memory.New()
	r := startReplica(t, logs, plenty)
	r.declare("s", queueType("stream"), codec.Field{Name: "x-max-length-bytes", Value: codec.Int32(1000)})
	for n := 0; n < 100; n += 5 {
		r.publish("s", n, n+5, 100)
	}
	r.Abort()
	r = startReplica(t, logs, plenty)
	in := r.consume(Subscription{Queue: "s", Prefetch: 5, Arguments: codec.Table{{Name: "x-stream-offset", Value: codec.String("first")}}})
	if got := in.next(); got.number != 90 || got.id != 90 {
		t.Fatalf("the stream starts with %+v", got)
	}
}

func TestAPolicyShortensAParkedQueue(t *testing.T) {
	t.Parallel()
	logs := memory.New()
	r := startReplica(t, logs, plenty)
	r.declare("q")
	r.publish("q", 0, 10, 10)
	must(0, r.Stop(t.Context()))
	r = startReplica(t, logs, plenty)
	must(r.session.propose(t.Context(), topology.SetPolicy{
		Vhost: "/", Name: "short", Pattern: "q", Definition: codec.Table{{Name: "max-length", Value: codec.Int64(3)}},
	}))
	if count := r.count("q"); count != 3 {
		t.Fatalf("%d messages are ready", count)
	}
	r.consume(Subscription{Queue: "q"}).expect(7, 10)
}

func TestAnAbortedReplicaConfirmsNothing(t *testing.T) {
	t.Parallel()
	r := startReplica(t, memory.New(), plenty)
	r.declare("q")
	r.publish("q", 0, 1, 10)
	r.Abort()
	if _, accepted, err := r.channel.PublishAndWait(t.Context(), &Publishing{RoutingKey: []byte("q"), Properties: noProperties}); accepted || err == nil {
		t.Fatalf("accepted: %v, error: %v", accepted, err)
	}
}

func TestAMoveThatFindsNoSuccessorLeavesTheQueueServing(t *testing.T) {
	t.Parallel()
	r := startReplica(t, memory.New(), plenty)
	r.declare("q")
	r.publish("q", 0, 3, 10)
	must(0, r.HandOver(t.Context()))
	must(0, r.handOver(t.Context(), []topology.Move{{Queue: r.queue("q").ID, Term: r.queue("q").Term}}))
	r.publish("q", 3, 5, 10)
	r.consume(Subscription{Queue: "q"}).expect(0, 5)
}

func TestRejectedMessagesAreDeadLetteredBeforeTheirQueueGoes(t *testing.T) {
	t.Parallel()
	r := startReplica(t, memory.New(), plenty)
	r.declare("dead", queueType("quorum"))
	r.declare("q", codec.Field{Name: "x-dead-letter-exchange", Value: codec.String("")},
		codec.Field{Name: "x-dead-letter-routing-key", Value: codec.String("dead")})
	r.publish("q", 0, 20, 10)
	in := r.consume(Subscription{Queue: "q"})
	for range 20 {
		in.settle(in.next(), message.Reject)
	}
	must(r.session.DeleteQueue(t.Context(), "q", false, false))
	r.consume(Subscription{Queue: "dead"}).expect(0, 20)
}

func TestRetentionReachesAParkedStream(t *testing.T) {
	t.Parallel()
	logs := memory.New()
	r := startReplica(t, logs, plenty)
	r.declare("s", queueType("stream"))
	for n := range 10 {
		r.publish("s", n, n+1, 100)
	}
	must(0, r.Stop(t.Context()))
	r = startReplica(t, logs, plenty)
	must(r.session.propose(t.Context(), topology.SetPolicy{
		Vhost: "/", Name: "short", Pattern: "s", Definition: codec.Table{{Name: "max-length-bytes", Value: codec.Int64(300)}},
	}))
	eventually(t, "the stream is short", func() bool { return r.LocalQueueStats()[r.queue("s").ID].Ready == 3 })
}
