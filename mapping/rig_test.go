package mapping

import (
	"context"
	"log/slog"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/access"
	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/store/memory"
	"github.com/lepusmq/lepus/mapping/topology"
)

const patience = time.Minute

// replica is a broker on a store in memory, with one session and channel.
type replica struct {
	*Broker
	t       *testing.T
	session *Session
	channel *Channel
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func startReplica(t *testing.T, logs *memory.Store, memoryLimit int64) *replica {
	t.Helper()
	return startReplicaOn(t, logs.Connect(), memoryLimit)
}

func startReplicaOn(t *testing.T, logs store.Store, memoryLimit int64) *replica {
	t.Helper()
	b := must(Start(t.Context(), Config{
		Store: logs, PeerListen: "127.0.0.1:0", MemoryLimit: memoryLimit, MaxMessageSize: 1 << 20,
		IdleTime: time.Second, Logger: slog.New(slog.DiscardHandler),
	}))
	t.Cleanup(b.Abort)
	must(b.plane.Propose(t.Context(), topology.Bootstrap{}))
	session := b.OpenSession(access.Internal(), "/", "test")
	return &replica{b, t, session, session.OpenChannel(1)}
}

// startPair starts two replicas, of which the first owns a new queue.
func startPair(t *testing.T, queue string) (owner, other *replica) {
	t.Helper()
	logs := memory.New()
	owner, other = startReplica(t, logs, plenty), startReplica(t, logs, plenty)
	owner.declare(queue)
	return owner, other
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (r *replica) declare(name string, arguments ...codec.Field) QueueStatus {
	return must(r.session.DeclareQueue(r.t.Context(), QueueDeclaration{Name: name, Durable: true, Arguments: arguments}))
}

func (r *replica) count(name string) uint32 {
	return must(r.session.DeclareQueue(r.t.Context(), QueueDeclaration{Name: name, Passive: true})).Messages
}

func (r *replica) queue(name string) *topology.Queue { return r.View().Queue("/", name) }

var noProperties = []byte{0, 0}

// publish sends the numbers from first up to end, padded to size, and waits for their confirms.
func (r *replica) publish(name string, first, end, size int) {
	r.t.Helper()
	answered := make(chan int, 1)
	r.channel.Confirm(&tally{waiting: uint64(end - first), done: func(refused []message.Range) { answered <- len(refused) }})
	for n := first; n < end; n++ {
		body := strconv.AppendInt(nil, int64(n), 10)
		body = append(body, make([]byte, max(size-len(body), 0))...)
		must(r.channel.Publish(&Publishing{RoutingKey: []byte(name), Properties: noProperties, Body: body}))
		if n%16 == 15 || n == end-1 {
			r.channel.Flush()
			must(0, r.session.Admit(r.t.Context(), func(string) {}))
		}
	}
	ctx, cancel := context.WithTimeout(r.t.Context(), patience)
	defer cancel()
	if refused := must(await(ctx, r.Broker, answered)); refused > 0 {
		r.t.Fatal("some publishes were refused")
	}
}

type received struct {
	number      int
	id          uint64
	redelivered bool
}

func receivedOf(d message.Delivery) received {
	_, _, _, body := d.Entry.Parts()
	got := received{id: d.ID, redelivered: d.Redelivered}
	for _, digit := range body {
		if digit == 0 {
			break
		}
		got.number = 10*got.number + int(digit-'0')
	}
	return got
}

// inbox is a Sink that keeps what it gets.
type inbox struct {
	*replica
	consumer *Consumer

	mu        sync.Mutex
	waiting   []received
	unwritten int
}

func (r *replica) consume(sub Subscription) *inbox {
	in := &inbox{replica: r}
	in.consumer = must(r.channel.Consume(r.t.Context(), sub, in))
	return in
}

func (*inbox) Started(*Consumer)   {}
func (*inbox) Cancelled(*Consumer) {}

func (in *inbox) Deliver(_ *Consumer, deliveries []message.Delivery) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for _, d := range deliveries {
		in.waiting = append(in.waiting, receivedOf(d))
	}
	in.unwritten++
}

func (in *inbox) next() (got received) {
	in.t.Helper()
	eventually(in.t, "a delivery comes", func() bool {
		in.mu.Lock()
		written, found := in.unwritten, len(in.waiting) > 0
		if in.unwritten = 0; found {
			got, in.waiting = in.waiting[0], in.waiting[1:]
		}
		in.mu.Unlock()
		in.consumer.Written(written)
		return found
	})
	return got
}

func (in *inbox) settle(got received, outcome message.Outcome) {
	in.channel.Settle(in.consumer, outcome, message.Range{First: got.id, End: got.id + 1})
	in.channel.Flush()
}

// expect acks the numbers from first up to end, which must come in order and unflagged.
func (in *inbox) expect(first, end int) {
	in.t.Helper()
	for n := first; n < end; n++ {
		got := in.next()
		if got.number != n || got.redelivered {
			in.t.Fatalf("got %+v, want %d", got, n)
		}
		in.settle(got, message.Ack)
	}
}
