//go:build linux

package faults

import (
	"testing"
	"time"

	"github.com/lepusmq/lepus/bench/client"
	"github.com/lepusmq/lepus/bench/loss"
	"github.com/lepusmq/lepus/bench/payload"
)

func TestTakeOverDoesNotReadTheBacklog(t *testing.T) {
	skipUnless(t, *atScale, "faults.scale")
	bodies, err := payload.NewSource(100)
	check(t, err)
	for _, waiting := range []int{1, 5_000_000} {
		r := startOnSharedPulsar(t, 2)
		owner, survivor := r.nodes[0], r.nodes[1]
		declareQuorum(t, openChannel(t, owner.AMQPURL()), "deep")
		fillQueue(t, endpoint(t, owner.Replica), "deep", bodies, waiting)
		channel := openChannel(t, survivor.AMQPURL())

		killed := time.Now()
		owner.kill()
		head, found, err := channel.Get("deep", false)
		took := time.Since(killed)
		check(t, err)
		if stamp, err := bodies.Verify(head.Body); !found || err != nil || stamp.Sequence != 0 || int(head.MessageCount) != waiting-1 {
			t.Fatalf("of %d, got message %d with %d behind it: %v", waiting, stamp.Sequence, head.MessageCount, err)
		}
		t.Logf("%d waiting", waiting)
		checkLimit(t, "take-over", took, killPause)
	}
}

// fillQueue returns when count messages are stored.
func fillQueue(t *testing.T, server client.Endpoint, queue string, bodies *payload.Source, count int) {
	const batch = 10_000
	publisher, err := client.DialRaw(server)
	check(t, err)
	defer publisher.Abort()
	defer time.AfterFunc(5*patience, publisher.Abort).Stop()
	check(t, publisher.OpenChannel(client.Transactions, 0))
	to := &client.Destination{Key: queue}
	var head [payload.StampSize]byte
	for n := 1; n <= count; n++ {
		filler := bodies.Parts(payload.Stamp{Sequence: uint32(n - 1)}, &head)
		err := publisher.Publish(to, head[:], filler)
		if err == nil && (n%batch == 0 || n == count) {
			check(t, publisher.Commit())
			_, err = publisher.Next()
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestTakeOverOfAThousandBusyQueues(t *testing.T) {
	skipUnless(t, *atScale, "faults.scale")
	const limit = 10 * time.Second
	r := startOnSharedPulsar(t, 2)
	victim, survivor := r.nodes[0], r.nodes[1]
	// With as many queues on the survivor, none has a reason to move beforehand.
	load, finish := startLoad(t, loss.Config{
		URLs: []string{survivor.AMQPURL()}, DeclareURLs: r.urls(),
		Kinds: []loss.Kind{loss.Quorum}, Queues: 2000, Rate: 1, Patience: patience,
	})
	awaitProgress(t, load, 3*time.Second)
	killed := time.Now()
	victim.kill()
	// Of two further answers, one may have been on its way.
	awaitProgress(t, load, 2*time.Second)
	checkLimit(t, "until every queue serves again", time.Since(killed), limit)
	t.Log(checkSafety(t, finish, false))
}
