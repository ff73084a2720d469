package cluster

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const patience = 20 * time.Second

type endpoint struct {
	*Link
	id       ID
	receive  func(context.Context, Label, []byte)
	vanished chan ID
}

func (e *endpoint) Receive(ctx context.Context, _ ID, label Label, frame []byte) {
	e.receive(ctx, label, frame)
}

func (e *endpoint) Vanished(peer ID) {
	select {
	case e.vanished <- peer:
	default:
	}
}

func (e *endpoint) peer() Peer {
	return Peer{ID: e.id, Address: e.Address(), Fingerprint: e.Fingerprint()}
}

func listen(t testing.TB, id ID, address string, receive func(context.Context, Label, []byte)) *endpoint {
	t.Helper()
	e := &endpoint{id: id, receive: receive, vanished: make(chan ID, 1)}
	link, err := Listen(Config{Listen: address, Receiver: e, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(link.Close)
	e.Link = link
	return e
}

// pair returns a link that sends to member 2, and that member's link.
func pair(t testing.TB, receive func(context.Context, Label, []byte)) (from, to *endpoint) {
	from, to = listen(t, 1, "127.0.0.1:0", nil), listen(t, 2, "127.0.0.1:0", receive)
	from.Add(to.peer())
	to.Add(from.peer())
	return from, to
}

func await[T any](t testing.TB, from <-chan T) T {
	t.Helper()
	select {
	case value := <-from:
		return value
	case <-time.After(patience):
		t.Fatal("timed out")
		panic("unreachable")
	}
}

func eventually(t testing.TB, met func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !met(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("timed out")
		}
	}
}

// relay passes connections on to target. carry moves the dialler's bytes, and ends the connection by returning.
func relay(t *testing.T, target string, carry func(to, from net.Conn)) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			from, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer from.Close()
				if to, err := net.Dial("tcp", target); err == nil {
					defer to.Close()
					go func() { _, _ = io.Copy(from, to) }()
					carry(to, from)
				}
			}()
		}
	}()
	return listener.Addr().String()
}

func TestFramesArriveOnceAndInOrderAcrossReconnects(t *testing.T) {
	t.Parallel()
	const count = 3000
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	frame := func(i uint64) []byte {
		return noise[i:][:[]uint64{0, 1, 100, chunkSize - frameHeaderSize, chunkSize + 1, i * 7}[i%6]]
	}
	var next uint64
	done := make(chan struct{})
	from := listen(t, 1, "127.0.0.1:0", nil)
	to := listen(t, 2, "127.0.0.1:0", func(_ context.Context, label Label, got []byte) {
		if label != (Label{Kind: 7, Number: next}) || !bytes.Equal(got, frame(next)) {
			t.Errorf("frame %d came as %+v with %d bytes", next, label, len(got))
		}
		if next++; next == count {
			close(done)
		}
	})
	flaky := to.peer()
	flaky.Address = relay(t, to.Address(), func(to, from net.Conn) { _, _ = io.CopyN(to, from, rand.Int64N(3<<20)) })
	from.Add(flaky)
	to.Add(from.peer())
	for i := range uint64(count) {
		whole := frame(i)
		from.Send(2, Bulk, Label{Kind: 7, Number: i}, whole[:len(whole)/3], whole[len(whole)/3:])
	}
	await(t, done)
	eventually(t, func() bool { return from.Stats().QueuedBytes == 0 })
	sent, received := from.Stats(), to.Stats()
	if sent.Reconnects == 0 || sent.FramesSent != count || received.FramesReceived != count || sent.BytesSent != received.BytesReceived {
		t.Errorf("sent %+v, received %+v", sent, received)
	}
	if len(from.vanished) > 0 {
		t.Error("a broken connection was taken for a dead peer")
	}
}

func TestSilentConnectionIsReplaced(t *testing.T) {
	t.Parallel()
	got := make(chan []byte, 1)
	from := listen(t, 1, "127.0.0.1:0", nil)
	to := listen(t, 2, "127.0.0.1:0", func(_ context.Context, _ Label, frame []byte) { got <- frame })
	var generation atomic.Int32
	holed := to.peer()
	holed.Address = relay(t, to.Address(), func(to, from net.Conn) {
		buffer := make([]byte, 4096)
		for born := generation.Load(); ; {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			if generation.Load() == born {
				_, _ = to.Write(buffer[:n])
			} else {
				to.Close() // The dialler is not told.
			}
		}
	})
	from.Add(holed)
	to.Add(from.peer())
	eventually(t, func() bool { return from.Connected(2, Bulk) })
	generation.Add(1)
	from.Send(2, Bulk, Label{}, []byte("again"))
	if frame := await(t, got); string(frame) != "again" {
		t.Errorf("got %q", frame)
	}
}

func TestLargestFrameArrivesAndALargerOneIsRefused(t *testing.T) {
	t.Parallel()
	got := make(chan []byte, 1)
	from, _ := pair(t, func(_ context.Context, _ Label, frame []byte) { got <- frame })
	frame := make([]byte, MaxFrameSize)
	frame[MaxFrameSize-1] = 1
	from.Send(2, Bulk, Label{}, frame)
	if !bytes.Equal(await(t, got), frame) {
		t.Error("the frame was changed")
	}
	header := frameHeader(MaxFrameSize+1, Label{})
	if _, _, err := (&frameReader{from: bytes.NewReader(header[:])}).next(); err == nil || !strings.Contains(err.Error(), "limit") {
		t.Errorf("got %v", err)
	}
}

func TestUrgentFramesPassStuckBulkAndRemoveEndsBoth(t *testing.T) {
	t.Parallel()
	stuck, urgent := make(chan struct{}, 64), make(chan struct{})
	var returned atomic.Bool
	from, to := pair(t, func(ctx context.Context, label Label, _ []byte) {
		if label.Kind == 1 {
			close(urgent)
			return
		}
		stuck <- struct{}{}
		<-ctx.Done()
		returned.Store(true)
	})
	for range cap(stuck) {
		from.Send(2, Bulk, Label{}, make([]byte, 256<<10))
	}
	await(t, stuck)
	from.Send(2, Urgent, Label{Kind: 1})
	await(t, urgent)
	to.Remove(1)
	if !returned.Load() || len(stuck) > 0 {
		t.Error("frames were handled after Remove")
	}
}

func TestStrangerIsHeardOnlyOnceItIsAdded(t *testing.T) {
	t.Parallel()
	got := make(chan []byte, 1)
	stranger := listen(t, 1, "127.0.0.1:0", nil)
	to := listen(t, 2, "127.0.0.1:0", func(_ context.Context, _ Label, frame []byte) { got <- frame })
	to.Add(listen(t, 3, "127.0.0.1:0", nil).peer())
	stranger.Add(to.peer())
	stranger.Send(2, Bulk, Label{}, []byte("hello"))
	time.Sleep(handshakeTimeout + 200*time.Millisecond)
	if len(got) > 0 || stranger.Connected(2, Bulk) || len(stranger.vanished) > 0 {
		t.Fatal("a stranger was let in, or took its refusal for a death")
	}
	to.Add(stranger.peer())
	await(t, got)
}

func TestPeerVanishesWhenItsAddressRefusesOrHasAnotherKey(t *testing.T) {
	t.Parallel()
	from, to := pair(t, nil)
	eventually(t, func() bool { return from.Connected(2, Bulk) })
	impostor := Peer{ID: 3, Address: to.Address(), Fingerprint: from.Fingerprint()}
	if err := from.Probe(t.Context(), impostor); !Vanished(err) {
		t.Errorf("with another key: %v", err)
	}
	if err := from.Probe(t.Context(), to.peer()); err != nil || len(from.vanished) > 0 {
		t.Errorf("with the right key: %v", err)
	}
	to.Close()
	if id := await(t, from.vanished); id != 2 {
		t.Errorf("member %d vanished", id)
	}
}

func TestAdvertisedAddress(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ bound, advertise, want, wantError string }{
		{bound: "127.0.0.1", want: "127.0.0.1:7"},
		{bound: "0.0.0.0", wantError: "set the peer advertise address"},
		{bound: "::", wantError: "set the peer advertise address"},
		{bound: "::", advertise: "pod.example:9", want: "pod.example:9"},
		{bound: "::", advertise: "pod.example", want: "pod.example:7"},
		{bound: "::", advertise: "2001:db8::1", want: "[2001:db8::1]:7"},
		{bound: "::", advertise: "0.0.0.0:9", wantError: "must name a host and a port"},
		{bound: "::", advertise: ":9", wantError: "must name a host and a port"},
		{bound: "::", advertise: "pod.example:0", wantError: "must name a host and a port"},
		{bound: "::", advertise: "a:b:c", wantError: "not host:port"},
	} {
		got, err := advertisedAddress(Config{Advertise: c.advertise}, &net.TCPAddr{IP: net.ParseIP(c.bound), Port: 7})
		if got != c.want || err != nil && !strings.Contains(err.Error(), c.wantError) {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func BenchmarkStream(b *testing.B) {
	for _, size := range []int{100, 8 << 10, 1 << 20} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			perBatch := uint64(max(1, (256<<10)/size))
			window := make(chan struct{}, 8)
			var batches sync.WaitGroup
			from, _ := pair(b, func(_ context.Context, label Label, _ []byte) {
				if label.Number%perBatch == 0 {
					<-window
					batches.Done()
				}
			})
			frame := make([]byte, size)
			b.SetBytes(int64(size))
			for i := uint64(1); b.Loop(); i++ {
				if i%perBatch == 0 {
					window <- struct{}{}
					batches.Add(1)
				}
				from.Send(2, Bulk, Label{Number: i}, frame)
			}
			batches.Wait()
		})
	}
}

func BenchmarkSingleFrame(b *testing.B) {
	arrived := make(chan struct{})
	from, _ := pair(b, func(context.Context, Label, []byte) { arrived <- struct{}{} })
	frame := make([]byte, 100)
	for b.Loop() {
		from.Send(2, Bulk, Label{}, frame)
		<-arrived
	}
}
