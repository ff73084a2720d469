package proxy

import (
	"bytes"
	"runtime"
	"testing"
	"time"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/integration/protocol"
)

func TestUnfinishedHandshakesTimeOut(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{HandshakeTimeout: time.Second})
	open, silent, greeted := r.connect(), protocol.Dial(t, r.address), protocol.Dial(t, r.address)
	greeted.Greet()
	silent.WantEnd()
	greeted.WantEnd()
	open.OpenChannel(2)
}

func TestHalfSentMessageTimesOut(t *testing.T) {
	t.Parallel()
	c := newRig(t, Config{StallTimeout: time.Second}).connect()
	c.Raw(protocol.Message(1, "q", make([]byte, 1<<20))[:200_000])
	c.Want(closing(505, "timed out waiting for the rest of a message", codec.BasicPublishID))
}

func TestHeldBytesAreBounded(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{MaxMessageSize: 200_000, MaxHeldBytes: 700_000})
	want := closing(506, "half-sent messages and open transactions of this connection exceed 700000 bytes", codec.BasicPublishID)
	c := r.connect()
	for n := uint16(2); n <= 5; n++ {
		c.OpenChannel(n)
		c.Raw(protocol.Frames(n, &codec.BasicPublish{}), codec.AppendContentHeader(nil, n, 200_000, protocol.NoProperties),
			codec.AppendFrame(nil, codec.FrameBody, n, make([]byte, 100_000)))
	}
	c.Want(want)

	c = r.connect()
	queue := c.Declare(&codec.QueueDeclare{}).Queue
	c.Send(1, &codec.TxSelect{})
	c.Want(&codec.TxSelectOK{})
	for range 3 {
		c.Raw(bytes.Repeat(protocol.Message(1, queue, make([]byte, 100_000)), 6), protocol.Frames(1, &codec.TxRollback{}))
		c.Want(&codec.TxRollbackOK{})
	}
	c.Raw(bytes.Repeat(protocol.Message(1, queue, make([]byte, 100_000)), 7))
	c.Want(want)
}

func TestTransactionsShareOneBudget(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{})
	r.maxUncommitted = 500_000
	hog, modest, late := r.connect(), r.connect(), r.connect()
	for _, c := range []*protocol.Client{hog, modest, late} {
		c.Send(1, &codec.TxSelect{})
		c.Want(&codec.TxSelectOK{})
	}
	queue := hog.Declare(&codec.QueueDeclare{}).Queue
	hog.Raw(bytes.Repeat(protocol.Message(1, queue, make([]byte, 99_000)), 5), protocol.Frames(1, &codec.BasicQos{}))
	hog.Want(&codec.BasicQosOK{})
	modest.Raw(protocol.Message(1, queue, make([]byte, 10_000)), protocol.Frames(1, &codec.TxCommit{}))
	modest.Want(&codec.TxCommitOK{})
	late.Raw(protocol.Message(1, queue, make([]byte, 100_000)))
	late.Want(closing(506, "open transactions on this replica exceed 500000 bytes", codec.BasicPublishID))
}

func TestClientThatNeverReadsIsBoundedAndDropped(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{StallTimeout: 2 * time.Second})
	c := r.connect()
	server := r.snapshot()[0]
	returned := codec.AppendContent(protocol.Frames(1, &codec.BasicPublish{Mandatory: true}), 1, protocol.NoProperties, make([]byte, 100_000), frameMax)
	check(t, c.SetWriteDeadline(time.Now().Add(protocol.Patience)))
	for err := error(nil); err == nil; {
		_, err = c.Write(returned)
		server.locked(func() {
			if backlog := server.replyBacklogLocked(); backlog > maxReplyBacklog+2*chunkSize {
				t.Fatalf("%d bytes of replies wait", backlog)
			}
		})
	}
	r.awaitConnections(0)
}

// blockedPublisher returns a client that has been told that it is blocked.
func blockedPublisher(r *rig, heartbeat uint16) *protocol.Client {
	c := protocol.Dial(r.t, r.address)
	c.Tune.Heartbeat = heartbeat
	c.Open().Declare(quorumQueue("q"))
	r.store.Pause()
	r.await("the publisher to be blocked", func() bool {
		c.Raw(protocol.Message(1, "q", nil))
		time.Sleep(100 * time.Millisecond)
		return r.Connections()[0].State == stateBlocked
	})
	protocol.Expect[*codec.ConnectionBlocked](c)
	return c
}

func TestBlockedConnectionLivesOnHeartbeats(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{})
	c := blockedPublisher(r, 1)
	c.Heartbeats = 0
	for range 30 {
		c.Raw(heartbeatFrame)
		time.Sleep(100 * time.Millisecond)
	}
	r.store.Resume()
	if c.Want(&codec.ConnectionUnblocked{}); c.Heartbeats < 2 {
		t.Errorf("%d heartbeats came", c.Heartbeats)
	}
}

func TestDeadPeerIsNoticedWhileBlocked(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("sockets are probed on Linux only")
	}
	t.Run("silent", func(t *testing.T) {
		t.Parallel()
		blockedPublisher(newRig(t, Config{}), 1).WantEnd()
	})
	t.Run("hung up", func(t *testing.T) {
		t.Parallel()
		r := newRig(t, Config{})
		c := blockedPublisher(r, 0)
		c.Raw(protocol.Message(1, "q", nil))
		check(t, c.Close())
		r.awaitConnections(0)
		r.store.Resume()
		r.connect().AwaitMessages("q", uint32(r.Stats().Received))
	})
}

func TestIdleConnectionsAreSmall(t *testing.T) {
	const connections = 300
	r := newRig(t, Config{})
	memory := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc + stats.StackInuse)
	}
	before, goroutines := memory(), runtime.NumGoroutine()
	for range connections {
		c := r.connect()
		c.Raw(bytes.Repeat(protocol.Message(1, "nowhere", make([]byte, 1000)), 100))
		c.OpenChannel(2)
	}
	// The clients' own memory is counted in.
	r.await("buffers to be given back", func() bool {
		time.Sleep(tickInterval)
		return (memory()-before)/connections < 30<<10 && runtime.NumGoroutine() < goroutines+connections+10
	})
	t.Logf("%d bytes each", (memory()-before)/connections)
}
