package differential

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/codec"
)

const (
	frameMax     = 131072
	replyTimeout = time.Minute

	// mark starts every name in a program. On the wire it is swapped for a prefix
	// of the same length, so that runs of one program do not meet.
	mark = "~~~~~~~~"
)

// packet is a method and its content, if it has any.
type packet struct {
	method     codec.Method
	properties codec.Properties
	body       string
}

// connection speaks AMQP from one goroutine, so when a reply has been read, so has all that came before it.
type connection struct {
	socket  net.Conn
	prefix  string
	vhost   string
	unread  []byte
	open    map[uint16]bool
	ended   bool
	arrived func(channel uint16, p packet)
}

func dial(url, prefix string, arrived func(uint16, packet)) (*connection, error) {
	uri, err := amqp.ParseURI(url)
	if err != nil {
		return nil, err
	}
	socket, err := net.DialTimeout("tcp", net.JoinHostPort(uri.Host, fmt.Sprint(uri.Port)), replyTimeout)
	if err != nil {
		return nil, err
	}
	c := &connection{socket: socket, prefix: prefix, vhost: uri.Vhost, open: map[uint16]bool{}, arrived: arrived}
	if err := c.handshake(uri); err != nil {
		c.hangUp()
		return nil, fmt.Errorf("logging in: %w", err)
	}
	return c, nil
}

func (c *connection) handshake(uri amqp.URI) error {
	if _, err := c.socket.Write([]byte(codec.ProtocolHeader)); err != nil {
		return err
	}
	if _, _, err := c.read(); err != nil {
		return err
	}
	capabilities := table("consumer_cancel_notify", codec.Bool(true))
	for _, method := range []codec.Method{
		&codec.ConnectionStartOK{
			ClientProperties: table("capabilities", codec.TableValue(capabilities)),
			Mechanism:        "PLAIN", Response: "\x00" + uri.Username + "\x00" + uri.Password, Locale: "en_US",
		},
		&codec.ConnectionTuneOK{ChannelMax: probeChannel, FrameMax: frameMax},
		&codec.ConnectionOpen{Vhost: uri.Vhost},
	} {
		if _, err := c.call(0, packet{method: method}); err != nil {
			return err
		}
	}
	if c.ended {
		return errors.New("refused")
	}
	return nil
}

func (c *connection) hangUp() {
	c.ended = true
	_ = c.socket.Close()
}

// oneWay lists the methods that neither are nor have a reply.
var oneWay = []codec.MethodID{
	codec.ConnectionTuneOKID, codec.BasicPublishID, codec.BasicDeliverID, codec.BasicReturnID,
	codec.BasicAckID, codec.BasicNackID, codec.BasicRejectID,
}

// call sends a packet, and returns the reply or close that answers it, if it calls for one.
func (c *connection) call(channel uint16, p packet) (packet, error) {
	if err := c.write(channel, p); err != nil || slices.Contains(oneWay, p.method.ID()) {
		return packet{}, err
	}
	for {
		from, got, err := c.read()
		if err == nil {
			err = c.track(from, got.method)
		}
		if err != nil {
			return packet{}, fmt.Errorf("waiting for the reply to %v: %w", p.method.ID(), err)
		}
		id := got.method.ID()
		if c.ended || from == channel && id != codec.BasicCancelID && !slices.Contains(oneWay, id) {
			return got, nil
		}
		c.arrived(from, got)
	}
}

// track notes what opens and closes, and answers the broker's closes.
func (c *connection) track(channel uint16, method codec.Method) error {
	switch m := method.(type) {
	case *codec.ChannelOpenOK:
		c.open[channel] = true
	case *codec.ChannelCloseOK:
		delete(c.open, channel)
	case *codec.ChannelClose:
		m.Text = c.withoutVhost(m.Text)
		delete(c.open, channel)
		return c.write(channel, packet{method: &codec.ChannelCloseOK{}})
	case *codec.ConnectionCloseOK:
		c.hangUp()
	case *codec.ConnectionClose:
		m.Text = c.withoutVhost(m.Text)
		defer c.hangUp()
		return c.write(0, packet{method: &codec.ConnectionCloseOK{}})
	}
	return nil
}

func (c *connection) withoutVhost(text string) string {
	return strings.ReplaceAll(text, "vhost '"+c.vhost+"'", "vhost '/'")
}

func (c *connection) write(channel uint16, p packet) error {
	frames := codec.AppendMethod(nil, channel, p.method)
	if p.method.ID().HasContent() {
		frames = codec.AppendContent(frames, channel, p.properties.Append(nil), []byte(p.body), frameMax)
	}
	if err := c.socket.SetDeadline(time.Now().Add(replyTimeout)); err != nil {
		return err
	}
	_, err := c.socket.Write(bytes.ReplaceAll(frames, []byte(mark), []byte(c.prefix)))
	return err
}

func (c *connection) read() (channel uint16, p packet, err error) {
	frame, err := c.frame(codec.FrameMethod)
	if err != nil {
		return 0, p, err
	}
	if p.method, err = codec.ParseMethod(frame.Payload); err == nil && p.method.ID().HasContent() {
		p.properties, p.body, err = c.content()
	}
	return frame.Channel, p, err
}

func (c *connection) content() (properties codec.Properties, body string, err error) {
	frame, err := c.frame(codec.FrameHeader)
	if err != nil {
		return properties, "", err
	}
	var header codec.ContentHeader
	if !header.Scan(frame.Payload) {
		return properties, "", errors.New("short content header")
	}
	properties, err = codec.ParseProperties(header.Properties)
	for err == nil && uint64(len(body)) < header.BodySize {
		frame, err = c.frame(codec.FrameBody)
		body += string(frame.Payload)
	}
	return properties, body, err
}

func (c *connection) frame(want codec.FrameType) (codec.Frame, error) {
	for {
		var frame codec.Frame
		size, err := frame.Cut(c.unread, frameMax)
		if err != nil {
			return frame, err
		}
		if size > 0 {
			c.unread = c.unread[size:]
			frame.Payload = bytes.ReplaceAll(frame.Payload, []byte(c.prefix), []byte(mark))
			if frame.Type != want {
				return frame, fmt.Errorf("got a frame of type %d in place of %d", frame.Type, want)
			}
			return frame, nil
		}
		var chunk [4096]byte
		count, err := c.socket.Read(chunk[:])
		if err != nil {
			return frame, err
		}
		c.unread = append(c.unread, chunk[:count]...)
	}
}
