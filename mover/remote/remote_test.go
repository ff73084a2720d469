package remote

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mover"
)

func TestURIs(t *testing.T) {
	for text, want := range map[string]string{
		"amqp://":                            "amqp://",
		"amqp:///%2F":                        "amqp://",
		"amqp://u:secret@/shop":              "amqp:///shop",
		"amqps://u:secret@[::1]:5/a%2Fb?x=1": "amqps://[::1]:5/a%2Fb",
		"amqp://u:secret@broker.invalid/":    "amqp://broker.invalid",
		"http://u:secret@broker.invalid":     "",
		"amqp://u:1/secret@broker.invalid":   "",
		"amqp://u:1?secret@broker.invalid":   "",
		"amqp://u:1#secret@broker.invalid":   "",
		"amqp://u:secret%@broker.invalid":    "",
		"amqp://broker.invalid:70000":        "",
		"amqp://broker.invalid?heartbeat=x":  "",
	} {
		uri, err := ParseURI(text)
		if err != nil && (want != "" || strings.Contains(err.Error(), "secret")) || err == nil && uri.String() != want {
			t.Errorf("%s gave %v, %v; want %q", text, uri, err, want)
		}
	}
}

// scripted is a socket that says what it has to in small pieces, and records what is written.
type scripted struct {
	net.Conn
	script  io.Reader
	written bytes.Buffer
}

func (s *scripted) Read(into []byte) (int, error)  { return s.script.Read(into[:min(len(into), 1000)]) }
func (s *scripted) Write(data []byte) (int, error) { return s.written.Write(data) }
func (*scripted) SetReadDeadline(time.Time) error  { return nil }
func (*scripted) SetWriteDeadline(time.Time) error { return nil }

func scriptedConnection(script []byte) (*Connection, *scripted) {
	socket := &scripted{script: bytes.NewReader(script)}
	c := &Connection{socket: socket, replies: make(chan codec.Method, 1), events: events{
		deliveries: make(chan []mover.Message, len(script)/20+1), settled: func(codec.Settlement) {}, returned: func(*mover.Message) {},
	}}
	c.life, c.end = context.WithCancelCause(context.Background())
	return c, socket
}

func delivery(tag uint64, body []byte) []byte {
	return codec.AppendContent(codec.AppendDeliver(nil, 1, "c", tag, false, []byte("x"), []byte("k")), 1, []byte{0, 0}, body, maxFrameSize)
}

func TestDeliveriesOutliveTheReadBuffer(t *testing.T) {
	var script []byte
	var bodies [][]byte
	for i, size := range []int{0, 1, 100_000, maxFrameSize - codec.FrameOverhead, maxFrameSize, 7, 600_000, 5} {
		bodies = append(bodies, bytes.Repeat([]byte{byte(i)}, size))
		script = codec.AppendFrame(append(script, delivery(uint64(i), bodies[i])...), codec.FrameHeartbeat, 0, nil)
	}
	c, _ := scriptedConnection(script)
	if err := (&reader{Connection: c}).run(); errors.Is(err, io.EOF) {
		t.Error("a closed connection would pass for the end of the messages")
	}
	close(c.events.deliveries)
	count := 0
	for batch := range c.events.deliveries {
		for _, m := range batch {
			if m.ID != uint64(count) || !bytes.Equal(m.Body, bodies[count]) || string(m.RoutingKey) != "k" {
				t.Errorf("message %d came as %d, with %d bytes", count, m.ID, len(m.Body))
			}
			count++
		}
	}
	if count != len(bodies) {
		t.Errorf("got %d messages", count)
	}
}

func TestMultipleAckNeverCoversAnUnconfirmedMessage(t *testing.T) {
	c, socket := scriptedConnection(nil)
	s := &Source{Connection: c, floor: 1, above: map[uint64]struct{}{}}
	if err := s.Ack(t.Context(), []message.Range{{First: 1, End: 3}, {First: 4, End: 6}, {First: 3, End: 4}, {First: 6, End: 9}}); err != nil {
		t.Fatal(err)
	}
	want := codec.AppendAck(codec.AppendAck(codec.AppendAck(nil, 1, 2, true), 1, 4, false), 1, 5, false)
	if want = codec.AppendAck(codec.AppendAck(want, 1, 3, true), 1, 8, true); !bytes.Equal(socket.written.Bytes(), want) || len(s.above) > 0 {
		t.Errorf("wrote %x", socket.written.Bytes())
	}
}

func FuzzReader(f *testing.F) {
	f.Add(delivery(1, []byte("body")))
	f.Add(codec.AppendMethod(codec.AppendAck(nil, 1, 5, true), 1, &codec.ChannelClose{Code: codec.NotFound}))
	f.Fuzz(func(t *testing.T, script []byte) {
		c, _ := scriptedConnection(script)
		if err := (&reader{Connection: c}).run(); err == nil || errors.Is(err, io.EOF) {
			t.Errorf("the reader ended with %v", err)
		}
	})
}
