package proxy

import (
	"context"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/integration/protocol"
)

// faultRecorder keeps what is logged as the server's own fault.
type faultRecorder struct {
	slog.Handler
	last *atomic.Pointer[slog.Record]
}

func (faultRecorder) Enabled(_ context.Context, level slog.Level) bool {
	return level >= slog.LevelError
}

func (h faultRecorder) Handle(_ context.Context, record slog.Record) error {
	h.last.Store(&record)
	return nil
}

// FuzzConnection sends any bytes on an open channel. Nothing may panic, and the connection must give back all that it took.
func FuzzConnection(f *testing.F) {
	message := protocol.Message(1, "q", []byte("body"))
	declare := protocol.Frames(1, &codec.QueueDeclare{Queue: "q", Exclusive: true}, &codec.QueueBind{Exchange: "amq.topic"})
	f.Add(slices.Concat(declare, protocol.Frames(1, &codec.ConfirmSelect{}), message, message, protocol.Frames(1,
		&codec.BasicGet{}, &codec.BasicConsume{ConsumerTag: "c", NoAck: true}, &codec.BasicNack{DeliveryTag: 1, Requeue: true},
		&codec.BasicCancel{ConsumerTag: "c"}, &codec.ChannelClose{}, &codec.ChannelOpen{})))
	f.Add(slices.Concat(declare, message, protocol.Frames(1, &codec.TxSelect{}, &codec.BasicQos{PrefetchCount: 1, Global: true}, &codec.BasicConsume{}),
		message, protocol.Frames(1, &codec.BasicAck{Multiple: true}, &codec.BasicRecover{Requeue: true}, &codec.TxRollback{}),
		message, protocol.Frames(1, &codec.TxCommit{}, &codec.QueueDelete{}), protocol.Frames(0, &codec.ConnectionClose{})))
	f.Add(protocol.Message(1, "q", make([]byte, frameMax+1))[:frameMax+40])

	var fault atomic.Pointer[slog.Record]
	r := newRig(f, Config{Logger: slog.New(faultRecorder{slog.DiscardHandler, &fault})})
	f.Fuzz(func(t *testing.T, input []byte) {
		c := protocol.Connect(t, r.address)
		server := r.snapshot()[0]
		_, _ = c.Write(input)
		_ = c.Conn.(*net.TCPConn).CloseWrite()
		check(t, c.SetReadDeadline(time.Now().Add(protocol.Patience)))
		_, _ = io.Copy(io.Discard, c)
		(&rig{Server: r.Server, t: t}).awaitConnections(0)
		if record := fault.Swap(nil); record != nil {
			record.Attrs(func(a slog.Attr) bool { t.Log(a); return true })
			t.Fatal(record.Message)
		}
		if server.held != 0 || len(r.usage.counts) != 0 {
			t.Fatalf("left behind: %d bytes held, usage %v", server.held, r.usage.counts)
		}
	})
}
