package proxy

import (
	"bytes"
	"errors"
	"io"
	"net"
	"testing"
	"time"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/integration/protocol"
	"github.com/lepusmq/lepus/mapping/topology"
)

func TestLimitsHoldAcrossReplicas(t *testing.T) {
	t.Parallel()
	a := newRig(t, Config{})
	b := a.replica()
	first := a.connect()
	refused := func(explanation string) {
		c := protocol.Dial(t, b.address)
		c.Login()
		c.Want(closing(530, explanation, codec.ConnectionOpenID))
	}
	a.apply(topology.SetVhostLimit{Vhost: "/", Name: topology.LimitConnections, Value: 1})
	refused("access to vhost '/' refused for user 'app': connection limit (1) is reached")
	a.apply(topology.SetVhostLimit{Vhost: "/", Name: topology.LimitConnections, Value: 2},
		topology.SetUserLimit{User: "app", Name: topology.LimitConnections, Value: 1})
	refused("connection refused for user 'app': user connection limit (1) is reached")

	a.apply(topology.SetUserLimit{User: "app", Name: topology.LimitConnections, Clear: true},
		topology.SetUserLimit{User: "app", Name: topology.LimitChannels, Value: 2})
	b.connect()
	first.Send(2, &codec.ChannelOpen{})
	first.Want(closing(530, "number of channels opened for user 'app' has reached the maximum allowed user limit of (2)", 0))
	b.connect()
}

func TestConnectionLimit(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{MaxConnections: 1})
	first := r.connect()
	refused := protocol.Dial(t, r.address)
	refused.Login()
	refused.Want(closing(530, "connection refused: node connection limit (1) is reached", codec.ConnectionOpenID))

	// One that is being refused takes no place.
	check(t, first.Close())
	r.await("the place to be free", func() bool {
		r.mu.Lock()
		defer r.mu.Unlock()
		return len(r.connections) == r.surplus
	})
	r.connect()
}

func TestSocketsFarPastTheLimitAreClosed(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{MaxConnections: 1, HandshakeTimeout: time.Hour})
	var last net.Conn
	for range 1 + maxSurplus + 1 {
		ours, theirs := net.Pipe()
		t.Cleanup(func() { _ = ours.Close() })
		check(t, ours.SetReadDeadline(time.Now().Add(time.Minute)))
		r.adopt(theirs)
		last = ours
	}
	if _, err := last.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("got %v, want the socket closed", err)
	}
}

func TestConnectionLimitFollowsTheBudget(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{})
	if perGiB := int64(r.config.MaxConnections) << 30 / r.Server.broker.Stats().MemoryLimit; perGiB < 20_000 || perGiB > 22_000 {
		t.Errorf("%d connections are allowed for each GiB", perGiB)
	}
}

func TestServerClosesConnections(t *testing.T) {
	t.Parallel()
	for explanation, act := range map[string]func(*rig){
		"user 'app' is deleted": func(r *rig) { r.replica().apply(topology.DeleteUser{Name: "app"}) },
		"vhost '/' is deleted":  func(r *rig) { r.replica().apply(topology.DeleteVhost{Name: "/"}) },
		"asked to": func(r *rig) {
			if r.CloseConnection("absent", "") || !r.CloseConnection(r.Connections()[0].Name, "asked to") {
				t.Error("CloseConnection is wrong about which connections there are")
			}
		},
		"broker forced connection closure with reason 'shutdown'": func(r *rig) { r.Abort() },
	} {
		r := newRig(t, Config{})
		c := r.connect()
		act(r)
		c.Want(closing(320, explanation, 0))
	}
}

func TestShutdownTakesAcksThatCrossItsClose(t *testing.T) {
	t.Parallel()
	staying := newRig(t, Config{})
	leaving, observer := staying.replica(), staying.connect()
	observer.Declare(quorumQueue("q"))
	observer.Raw(bytes.Repeat(protocol.Message(1, "q", nil), 3))
	c := leaving.connect()
	c.Declare(&codec.QueueDeclare{Queue: "mine", Exclusive: true})
	c.Send(1, &codec.BasicConsume{Queue: "q", NoWait: true})
	for range 3 {
		protocol.Expect[*codec.BasicDeliver](c)
		c.Body()
	}
	done := make(chan error)
	go func() { done <- leaving.Shutdown(t.Context(), 0) }()
	c.Want(closing(320, "broker forced connection closure with reason 'shutdown'", 0))
	c.Raw(protocol.Frames(1, &codec.BasicAck{DeliveryTag: 2, Multiple: true}), protocol.Frames(0, &codec.ConnectionCloseOK{}))
	observer.Declare(&codec.QueueDeclare{Queue: "mine", Exclusive: true})
	check(t, <-done)
	observer.AwaitMessages("q", 1)
}

func TestShutdownSpreadsItsCloses(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{})
	clients := []*protocol.Client{r.connect(), r.connect(), r.connect(), r.connect()}
	start, done := time.Now(), make(chan error)
	go func() { done <- r.Shutdown(t.Context(), 400*time.Millisecond) }()
	for _, c := range clients {
		protocol.Expect[*codec.ConnectionClose](c)
	}
	if took := time.Since(start); took < 300*time.Millisecond {
		t.Errorf("all were closed within %v", took)
	}
	check(t, <-done)
}

type faultyListener struct{ net.Listener }

func (l faultyListener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	return faultySocket{socket}, err
}

type faultySocket struct{ net.Conn }

func (s faultySocket) Read(into []byte) (int, error) {
	n, err := s.Conn.Read(into)
	if string(into[:n]) == "panic" {
		panic("a bug")
	}
	return n, err
}

func TestPanicClosesOnlyItsConnection(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{})
	other, c := r.connect(), protocol.Connect(t, r.listen(func(l net.Listener) net.Listener { return faultyListener{l} }))
	c.Declare(&codec.QueueDeclare{Queue: "mine", Exclusive: true})
	c.Raw([]byte("panic"))
	c.Want(&codec.ConnectionClose{Code: 541, Text: "INTERNAL_ERROR"})
	other.Declare(&codec.QueueDeclare{Queue: "mine", Exclusive: true})
}

func TestCounters(t *testing.T) {
	t.Parallel()
	r := newRig(t, Config{})
	c := r.connect()
	c.Declare(quorumQueue("q"))
	c.Send(1, &codec.ConfirmSelect{NoWait: true}, &codec.BasicGet{Queue: "q"})
	c.Want(&codec.BasicGetEmpty{})
	for i, message := range [][]byte{
		protocol.Message(1, "q", make([]byte, 100)), protocol.Message(1, "q", make([]byte, 101)), protocol.Message(1, "nowhere", nil),
	} {
		c.Raw(message)
		c.Want(&codec.BasicAck{DeliveryTag: uint64(i + 1)})
	}
	c.Send(1, &codec.BasicConsume{Queue: "q", NoWait: true})
	for range 2 {
		protocol.Expect[*codec.BasicDeliver](c)
		c.Body()
	}
	c.Send(1, &codec.BasicAck{DeliveryTag: 2}, &codec.BasicQos{PrefetchCount: 7})
	c.Want(&codec.BasicQosOK{})

	want := Counters{Received: 3, ReceivedConfirm: 3, Confirmed: 3, Routed: 2, UnroutableDropped: 1, SizeSum: 201}
	want.Sizes[0], want.Sizes[1] = 2, 1
	want.ByQueueType[topology.Quorum] = DeliveryCounters{ConsumeManualAck: 2, GetEmpty: 1, Acknowledged: 1}
	info := r.Connections()[0]
	wantChannel := ChannelInfo{ChannelSettings: ChannelSettings{Confirm: true, Prefetch: 7}, Counters: want, Number: 1, Consumers: 1, Unacked: 1}
	if info.User != "app" || info.Vhost != "/" || info.PeerPort != c.LocalAddr().(*net.TCPAddr).Port || info.Channels[0] != wantChannel {
		t.Errorf("got %+v", info)
	}
	if s := r.Stats(); s.Counters != want || s.Connections != 1 || s.Channels != 1 || s.Publishers != 1 || s.Consumers != 1 {
		t.Errorf("got %+v", s)
	}
	check(t, c.Close())
	r.awaitConnections(0)
	if s := r.Stats(); s.Counters != want || s.Connections+s.Channels+s.Consumers != 0 || s.ConnectionsClosed != 1 || s.ChannelsClosed != 1 {
		t.Errorf("after the close, got %+v", s)
	}
}
