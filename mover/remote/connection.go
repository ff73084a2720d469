package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mover"
)

const (
	channelNumber = 1
	maxFrameSize  = 128 << 10
	minFrameSize  = 4096
	dialTimeout   = 10 * time.Second
	closeTimeout  = 2 * time.Second
)

var errClosed = errors.New("the connection is closed")

// Connection is a connection with one channel. Its calls are made one at a time.
type Connection struct {
	socket net.Conn
	// life ends with the connection, and its cause says why.
	life context.Context
	end  context.CancelCauseFunc
	// closing is closed when deliveries are no longer wanted.
	closing chan struct{}

	frameSize int
	heartbeat time.Duration
	replies   chan codec.Method
	events    events
	writing   sync.Mutex
}

// events are what a broker sends unasked. A connection without a handler for one takes it for a fault.
type events struct {
	deliveries chan []mover.Message
	settled    func(codec.Settlement)
	returned   func(*mover.Message)
}

// Dial connects and opens the channel. The name is shown to the broker's operators.
func Dial(ctx context.Context, uri URI, name string) (*Connection, error) {
	return dial(ctx, uri, name, events{})
}

func dial(ctx context.Context, uri URI, name string, events events) (*Connection, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	tcp, err := new(net.Dialer).DialContext(ctx, "tcp", uri.address())
	if err != nil {
		return nil, err
	}
	c := &Connection{socket: tcp, heartbeat: uri.Heartbeat, replies: make(chan codec.Method, 1), events: events, closing: make(chan struct{})}
	c.life, c.end = context.WithCancelCause(context.Background())
	context.AfterFunc(c.life, func() { _ = tcp.Close() }) // Beneath TLS, closing never waits.
	if uri.Secure {
		security, err := uri.security()
		if err != nil {
			c.end(err)
			return nil, err
		}
		c.socket = tls.Client(tcp, security)
	}
	go func() { c.end((&reader{Connection: c}).run()) }()
	if err := c.handshake(ctx, uri, name); err != nil {
		c.end(err)
		return nil, fmt.Errorf("cannot log in to %s: %w", uri, err)
	}
	go c.beat()
	return c, nil
}

func (c *Connection) handshake(ctx context.Context, uri URI, name string) error {
	if _, err := exchange[*codec.ConnectionStart](ctx, c, []byte(codec.ProtocolHeader)); err != nil {
		return err
	}
	capabilities := codec.Table{}
	for _, capability := range []string{"authentication_failure_close", "consumer_cancel_notify", "basic.nack", "publisher_confirms"} {
		capabilities = capabilities.With(capability, codec.Bool(true))
	}
	response, err := uri.plainResponse()
	if err != nil {
		return err
	}
	login := &codec.ConnectionStartOK{
		ClientProperties: codec.Table{}.With("product", codec.String("Lepus")).With("connection_name", codec.String(name)).
			With("capabilities", codec.TableValue(capabilities)),
		Mechanism: "PLAIN", Response: response, Locale: "en_US",
	}
	if uri.External {
		login.Mechanism, login.Response = "EXTERNAL", ""
	}
	tune, err := exchange[*codec.ConnectionTune](ctx, c, codec.AppendMethod(nil, 0, login))
	if err != nil {
		return err
	}
	c.frameSize = int(max(min(cmp.Or(tune.FrameMax, maxFrameSize), maxFrameSize), minFrameSize))
	frames := codec.AppendMethod(nil, 0, &codec.ConnectionTuneOK{
		ChannelMax: channelNumber, FrameMax: uint32(c.frameSize), Heartbeat: uint16(c.heartbeat / time.Second),
	})
	if _, err := exchange[*codec.ConnectionOpenOK](ctx, c, codec.AppendMethod(frames, 0, &codec.ConnectionOpen{Vhost: uri.Vhost})); err != nil {
		return err
	}
	return c.Call(ctx, &codec.ChannelOpen{})
}

func (c *Connection) beat() {
	frame := codec.AppendFrame(nil, codec.FrameHeartbeat, 0, nil)
	for ticks := time.Tick(c.heartbeat / 2); ; {
		select {
		case <-ticks:
			_ = c.write(c.life, frame) // A failure ends the connection.
		case <-c.life.Done():
			return
		}
	}
}

// write ends the connection if ctx ends first, since half a frame cannot be taken back.
func (c *Connection) write(ctx context.Context, frames []byte) error {
	defer context.AfterFunc(ctx, func() { c.end(ctx.Err()) })()
	c.writing.Lock()
	defer c.writing.Unlock()
	if _, err := c.socket.Write(frames); err != nil {
		c.end(err)
		return context.Cause(c.life)
	}
	return nil
}

func exchange[Reply codec.Method](ctx context.Context, c *Connection, frames []byte) (reply Reply, err error) {
	if err := c.write(ctx, frames); err != nil {
		return reply, err
	}
	select {
	case method := <-c.replies:
		if reply, ok := method.(Reply); ok {
			return reply, nil
		}
		c.end(unexpected(method))
	case <-ctx.Done():
		c.end(ctx.Err())
	case <-c.life.Done():
	}
	return reply, context.Cause(c.life)
}

func unexpected(method codec.Method) error {
	return fmt.Errorf("the broker sent an unexpected %v", method.ID())
}

// Call sends a method on the channel and waits for its answer. A refusal is a *codec.Error, and ends the connection.
func (c *Connection) Call(ctx context.Context, request codec.Method) error {
	_, err := exchange[codec.Method](ctx, c, codec.AppendMethod(nil, channelNumber, request))
	return err
}

func (c *Connection) declare(ctx context.Context, request *codec.QueueDeclare) (*codec.QueueDeclareOK, error) {
	return exchange[*codec.QueueDeclareOK](ctx, c, codec.AppendMethod(nil, channelNumber, request))
}

// Count tells how many messages are ready in a queue, and how many consumers it has.
func (c *Connection) Count(ctx context.Context, queue string) (messages, consumers uint32, err error) {
	found, err := c.declare(ctx, &codec.QueueDeclare{Queue: queue, Passive: true})
	if err != nil {
		return 0, 0, err
	}
	return found.Messages, found.Consumers, nil
}

// Close returns once the broker has handled all that was sent, or has had time to.
func (c *Connection) Close() {
	close(c.closing)
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	// Only the channel's close is sure to be handled after its acknowledgements.
	if c.Call(ctx, &codec.ChannelClose{Code: codec.ReplySuccess}) == nil {
		_, _ = exchange[*codec.ConnectionCloseOK](ctx, c, codec.AppendMethod(nil, 0, &codec.ConnectionClose{Code: codec.ReplySuccess}))
	}
	c.end(errClosed)
}

// provide makes sure of a queue. One that exists is taken as it is, whatever its arguments.
func provide(ctx context.Context, uri URI, name string, queue mover.Queue) error {
	if !queue.Declare {
		return nil
	}
	try := func(request *codec.QueueDeclare) error {
		c, err := Dial(ctx, uri, name)
		if err != nil {
			return err
		}
		defer c.Close()
		return c.Call(ctx, request)
	}
	err := try(&codec.QueueDeclare{Queue: queue.Name, Passive: true})
	if mover.IsNotFound(err) {
		return try(&codec.QueueDeclare{Queue: queue.Name, Durable: true, Arguments: queue.Arguments})
	}
	return err
}
