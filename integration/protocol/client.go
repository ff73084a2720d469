// Package protocol tests servers frame by frame, with input that no client
// library would send. Its tests pass on RabbitMQ and on Lepus.
package protocol

import (
	"errors"
	"net"
	"net/url"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lepusmq/lepus/codec"
)

const (
	// Patience is the longest wait for a frame.
	Patience = 30 * time.Second
	// FrameMax is the frame size that a client asks for unless told otherwise.
	FrameMax = 128 << 10
)

// NoProperties is an empty property list.
var NoProperties = []byte{0, 0}

// Client is a bare AMQP socket. Its methods end the test when something unexpected happens.
type Client struct {
	net.Conn
	// Tune is what Login answers to connection.tune.
	Tune codec.ConnectionTuneOK
	// Heartbeats counts those that Next has passed over.
	Heartbeats int

	t      testing.TB
	url    *url.URL
	unread []byte
}

// Dial connects to the server of an amqp:// URL, and sends nothing.
func Dial(t testing.TB, address string) *Client {
	t.Helper()
	parsed, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	socket, err := net.DialTimeout("tcp", parsed.Host, Patience)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	return &Client{Conn: socket, Tune: codec.ConnectionTuneOK{ChannelMax: 100, FrameMax: FrameMax}, t: t, url: parsed}
}

// Connect is Dial and Open.
func Connect(t testing.TB, address string) *Client {
	t.Helper()
	return Dial(t, address).Open()
}

// Credentials are the URL's.
func (c *Client) Credentials() (user, password string) {
	password, _ = c.url.User.Password()
	return c.url.User.Username(), password
}

// Vhost is the URL's.
func (c *Client) Vhost() string {
	if len(c.url.Path) <= 1 {
		return "/"
	}
	return strings.TrimPrefix(c.url.Path, "/")
}

// Greet sends the protocol header.
func (c *Client) Greet() *codec.ConnectionStart {
	c.t.Helper()
	c.Raw([]byte(codec.ProtocolHeader))
	return Expect[*codec.ConnectionStart](c)
}

// StartOK sends credentials, with the capabilities of an ordinary client.
func (c *Client) StartOK(mechanism, response string) {
	c.t.Helper()
	capabilities := codec.Table{}.With("authentication_failure_close", codec.Bool(true)).
		With("consumer_cancel_notify", codec.Bool(true)).With("connection.blocked", codec.Bool(true))
	c.Send(0, &codec.ConnectionStartOK{
		ClientProperties: codec.Table{}.With("capabilities", codec.TableValue(capabilities)),
		Mechanism:        mechanism, Response: response, Locale: "en_US",
	})
}

// Login goes through the handshake up to connection.open, and does not wait for its answer.
func (c *Client) Login() {
	c.t.Helper()
	c.Greet()
	user, password := c.Credentials()
	c.StartOK("PLAIN", "\x00"+user+"\x00"+password)
	Expect[*codec.ConnectionTune](c)
	c.Send(0, &c.Tune, &codec.ConnectionOpen{Vhost: c.Vhost()})
}

// Open logs in and opens channel 1.
func (c *Client) Open() *Client {
	c.t.Helper()
	c.Login()
	Expect[*codec.ConnectionOpenOK](c)
	c.OpenChannel(1)
	return c
}

// OpenChannel opens a channel.
func (c *Client) OpenChannel(number uint16) {
	c.t.Helper()
	c.Send(number, &codec.ChannelOpen{})
	Expect[*codec.ChannelOpenOK](c)
}

// Raw writes all the parts at once.
func (c *Client) Raw(parts ...[]byte) {
	c.t.Helper()
	_ = c.SetWriteDeadline(time.Now().Add(Patience))
	if _, err := c.Write(slices.Concat(parts...)); err != nil {
		c.t.Fatal(err)
	}
}

// Send writes methods.
func (c *Client) Send(channel uint16, methods ...codec.Method) {
	c.t.Helper()
	c.Raw(Frames(channel, methods...))
}

// Frames encodes methods.
func Frames(channel uint16, methods ...codec.Method) (frames []byte) {
	for _, m := range methods {
		frames = codec.AppendMethod(frames, channel, m)
	}
	return frames
}

// Message encodes a publish to a queue.
func Message(channel uint16, queue string, body []byte) []byte {
	return codec.AppendContent(Frames(channel, &codec.BasicPublish{RoutingKey: queue}), channel, NoProperties, body, FrameMax)
}

// Next returns the next frame that is no heartbeat, or the error that ended the connection.
func (c *Client) Next() (codec.Frame, error) {
	c.t.Helper()
	_ = c.SetReadDeadline(time.Now().Add(Patience))
	for {
		var f codec.Frame
		size, err := f.Cut(c.unread, c.Tune.FrameMax-codec.FrameOverhead)
		if err != nil {
			c.t.Fatal(err)
		}
		if c.unread = c.unread[size:]; size > 0 && f.Type != codec.FrameHeartbeat {
			return f, nil
		} else if size > 0 {
			c.Heartbeats++
			continue
		}
		c.unread = slices.Grow(c.unread, 4096)
		n, err := c.Read(c.unread[len(c.unread):cap(c.unread)])
		if errors.Is(err, os.ErrDeadlineExceeded) {
			c.t.Fatal("the server neither sends nor closes")
		}
		if c.unread = c.unread[:len(c.unread)+n]; n == 0 && err != nil {
			return f, err
		}
	}
}

func (c *Client) frame(want codec.FrameType) []byte {
	c.t.Helper()
	f, err := c.Next()
	if err != nil || f.Type != want {
		c.t.Fatalf("got a frame of type %d and error %v, want type %d", f.Type, err, want)
	}
	return f.Payload
}

// Method reads a method.
func (c *Client) Method() codec.Method {
	c.t.Helper()
	m, err := codec.ParseMethod(c.frame(codec.FrameMethod))
	if err != nil {
		c.t.Fatal(err)
	}
	return m
}

// Expect reads a method of type M.
func Expect[M codec.Method](c *Client) M {
	c.t.Helper()
	got := c.Method()
	m, ok := got.(M)
	if !ok {
		c.t.Fatalf("got %v %+v, want %v", got.ID(), got, m.ID())
	}
	return m
}

// Want reads a method which must equal want.
func (c *Client) Want(want codec.Method) {
	c.t.Helper()
	if got := c.Method(); !reflect.DeepEqual(got, want) {
		c.t.Fatalf("\n got %v %+v\nwant %v %+v", got.ID(), got, want.ID(), want)
	}
}

// Body reads the content that follows a method.
func (c *Client) Body() (body []byte) {
	c.t.Helper()
	var header codec.ContentHeader
	if !header.Scan(c.frame(codec.FrameHeader)) {
		c.t.Fatal("short content header")
	}
	for uint64(len(body)) < header.BodySize {
		body = append(body, c.frame(codec.FrameBody)...)
	}
	return body
}

// WantEnd waits for the server to close the socket without another frame.
func (c *Client) WantEnd() {
	c.t.Helper()
	if f, err := c.Next(); err == nil {
		c.t.Fatalf("got frame %+v, want the end of the connection", f)
	}
}

// Declare declares a queue on channel 1.
func (c *Client) Declare(m *codec.QueueDeclare) *codec.QueueDeclareOK {
	c.t.Helper()
	c.Send(1, m)
	return Expect[*codec.QueueDeclareOK](c)
}

// AwaitMessages waits until a queue has that many messages ready.
func (c *Client) AwaitMessages(queue string, want uint32) {
	c.t.Helper()
	for deadline := time.Now().Add(Patience); ; time.Sleep(10 * time.Millisecond) {
		got := c.Declare(&codec.QueueDeclare{Queue: queue, Passive: true}).Messages
		if got == want {
			return
		}
		if time.Now().After(deadline) {
			c.t.Fatalf("%s has %d messages, want %d", queue, got, want)
		}
	}
}
