package client

import (
	"bytes"
	"net"
	"strings"
	"testing"

	"github.com/lepusmq/lepus/codec"
)

// loopedSocket repeats what it has to say, in pieces that split frames.
type loopedSocket struct {
	net.Conn
	script  []byte
	at      int
	written []byte
}

func (s *loopedSocket) Read(into []byte) (int, error) {
	n := copy(into[:min(len(into), 77)], s.script[s.at:])
	s.at = (s.at + n) % len(s.script)
	return n, nil
}

func (s *loopedSocket) Write(data []byte) (int, error) {
	s.written = append(s.written, data...)
	return len(data), nil
}

const testFrameMax = 4096

func scripted(script []byte) (*raw, *loopedSocket) {
	socket := &loopedSocket{script: script}
	return &raw{socket: socket, in: make([]byte, handshakeBuffer), maxPayload: testFrameMax - codec.FrameOverhead, consumers: 13}, socket
}

func delivery(body []byte) []byte {
	properties := codec.Properties{Flags: codec.HasReplyTo, ReplyTo: "back"}
	script := codec.AppendDeliver(nil, channelNumber, "12", 7, true, nil, []byte("key"))
	script = codec.AppendFrame(script, codec.FrameHeartbeat, 0, nil)
	return codec.AppendContent(script, channelNumber, properties.Append(nil), body, testFrameMax)
}

func TestMessagesPassExactlyAndAllocateNothing(t *testing.T) {
	for _, size := range []int{100, testFrameMax - codec.FrameOverhead, testFrameMax - codec.FrameOverhead + 1, 100_000} {
		body := bytes.Repeat([]byte("0123456"), size)[:size]
		r, socket := scripted(delivery(body))
		properties := codec.Properties{Flags: codec.HasDeliveryMode, DeliveryMode: persistent}
		want := codec.AppendMethod(nil, channelNumber, &codec.BasicPublish{RoutingKey: "key"})
		want = codec.AppendContent(want, channelNumber, properties.Append(nil), body, testFrameMax)
		want = codec.AppendAck(want, channelNumber, 7, false)
		to := &Destination{Key: "key"}
		allocations := testing.AllocsPerRun(20, func() {
			socket.written = socket.written[:0]
			e, err := r.Next()
			if err != nil || e.Kind != Delivered || e.Consumer != 12 || !e.Redelivered || e.ReplyTo != "back" || !bytes.Equal(e.Body, body) {
				t.Fatalf("size %d: got %+v, %v", size, e, err)
			}
			if r.Publish(to, body[:16], body[16:]) != nil || r.Ack(e.Tag, false) != nil || r.Flush() != nil || !bytes.Equal(socket.written, want) {
				t.Fatalf("size %d: the frames differ from the codec's", size)
			}
		})
		if allocations != 0 {
			t.Errorf("size %d: %v allocations for a message", size, allocations)
		}
	}
}

func TestServersRefusalIsTheError(t *testing.T) {
	r, _ := scripted(codec.AppendMethod(nil, channelNumber, &codec.ChannelClose{Code: codec.NotFound, Text: "NOT_FOUND - no exchange"}))
	if _, err := r.Next(); err == nil || err.Error() != "NOT_FOUND - no exchange" {
		t.Fatal(err)
	}
}

func TestBadURLDoesNotShowItsPassword(t *testing.T) {
	if _, err := ParseEndpoint("amqp://user:secret@host:port/", nil); err == nil || strings.Contains(err.Error(), "secret") {
		t.Fatal(err)
	}
}

func FuzzNext(f *testing.F) {
	f.Add(delivery([]byte("body")))
	f.Add(codec.AppendAck(nil, channelNumber, 1, true))
	f.Fuzz(func(t *testing.T, script []byte) {
		near, far := net.Pipe()
		_ = far.Close()
		r := &raw{socket: near, in: make([]byte, len(script)+1), unread: script, consumers: 13}
		for e, err := r.Next(); err == nil; e, err = r.Next() {
			if e.Consumer < 0 || e.Consumer >= r.consumers {
				t.Fatalf("consumer %d", e.Consumer)
			}
		}
	})
}
