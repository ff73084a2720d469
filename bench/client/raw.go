package client

import (
	"crypto/tls"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/lepusmq/lepus/codec"
)

const (
	channelNumber = 1
	frameMax      = 128 << 10
	// A connection has small buffers until it opens its channel, so that connecting is cheap.
	handshakeBuffer = 4 << 10
	readBuffer      = 2 * frameMax
	writeBatch      = 64 << 10
)

type raw struct {
	socket net.Conn
	// tcp is the socket beneath TLS, whose Close never waits.
	tcp        net.Conn
	maxPayload int
	consumers  int

	out    []byte
	in     []byte // the whole read buffer
	unread []byte // the part of it that is not parsed yet
	frame  codec.Frame
	event  Event
	body   []byte // assembles a body that spans frames

	// Methods that are sent for each message are kept here, or they would be allocated.
	get    codec.BasicGet
	reject codec.BasicReject
}

// DialRaw connects a Client that batches its writes and allocates nothing for a message.
func DialRaw(e Endpoint) (Client, error) {
	dialer := net.Dialer{Timeout: dialTimeout, KeepAlive: -1}
	tcp, err := dialer.Dial("tcp", net.JoinHostPort(e.URI.Host, strconv.Itoa(e.URI.Port)))
	if err != nil {
		return nil, err
	}
	r := &raw{socket: tcp, tcp: tcp, in: make([]byte, handshakeBuffer)}
	if e.URI.Scheme == "amqps" {
		r.socket = tls.Client(tcp, e.TLS)
	}
	defer time.AfterFunc(dialTimeout, r.Abort).Stop()
	if err := r.handshake(e); err != nil {
		r.Abort()
		return nil, err
	}
	return r, nil
}

func (r *raw) handshake(e Endpoint) error {
	r.out = append(r.out, codec.ProtocolHeader...)
	if _, err := await[*codec.ConnectionStart](r); err != nil {
		return err
	}
	capabilities := codec.Table{}.With("authentication_failure_close", codec.Bool(true)).With("consumer_cancel_notify", codec.Bool(true))
	tune, err := call[*codec.ConnectionTune](r, 0, &codec.ConnectionStartOK{
		ClientProperties: codec.Table{}.With("product", codec.String("lepus-bench")).With("capabilities", codec.TableValue(capabilities)),
		Mechanism:        "PLAIN",
		Response:         "\x00" + e.URI.Username + "\x00" + e.URI.Password,
		Locale:           "en_US",
	})
	if err != nil {
		return err
	}
	const protocolMinimum = 4096
	agreed := uint32(frameMax)
	if tune.FrameMax != 0 {
		agreed = max(protocolMinimum, min(agreed, tune.FrameMax))
	}
	r.maxPayload = int(agreed) - codec.FrameOverhead
	r.out = codec.AppendMethod(r.out, 0, &codec.ConnectionTuneOK{ChannelMax: channelNumber, FrameMax: agreed})
	_, err = call[*codec.ConnectionOpenOK](r, 0, &codec.ConnectionOpen{Vhost: e.URI.Vhost})
	return err
}

func call[Reply codec.Method](r *raw, channel uint16, request codec.Method) (Reply, error) {
	r.out = codec.AppendMethod(r.out, channel, request)
	return await[Reply](r)
}

func await[Reply codec.Method](r *raw) (reply Reply, err error) {
	if err := r.readFrame(codec.FrameMethod); err != nil {
		return reply, err
	}
	method, err := codec.ParseMethod(r.frame.Payload)
	if err != nil {
		return reply, err
	}
	reply, ok := method.(Reply)
	if !ok {
		return reply, unexpected(method)
	}
	return reply, nil
}

func unexpected(method codec.Method) error {
	switch m := method.(type) {
	case *codec.ConnectionClose:
		return &codec.Error{Code: m.Code, Text: m.Text}
	case *codec.ChannelClose:
		return &codec.Error{Code: m.Code, Text: m.Text}
	}
	return fmt.Errorf("the server sent an unexpected %v", method.ID())
}

func (r *raw) OpenChannel(mode Mode, prefetch int) error {
	r.growReadBuffer()
	if _, err := call[*codec.ChannelOpenOK](r, channelNumber, &codec.ChannelOpen{}); err != nil {
		return err
	}
	_, err := call[*codec.BasicQosOK](r, channelNumber, &codec.BasicQos{PrefetchCount: uint16(prefetch)})
	switch {
	case err == nil && mode == Confirms:
		_, err = call[*codec.ConfirmSelectOK](r, channelNumber, &codec.ConfirmSelect{})
	case err == nil && mode == Transactions:
		_, err = call[*codec.TxSelectOK](r, channelNumber, &codec.TxSelect{})
	}
	return err
}

func (r *raw) DeclareExclusiveQueue() (string, error) {
	declared, err := call[*codec.QueueDeclareOK](r, channelNumber, &codec.QueueDeclare{Exclusive: true})
	if err != nil {
		return "", err
	}
	return declared.Queue, nil
}

func (r *raw) Consume(queue string, noAck bool) error {
	tag := strconv.Itoa(r.consumers)
	r.consumers++
	_, err := call[*codec.BasicConsumeOK](r, channelNumber, &codec.BasicConsume{Queue: queue, ConsumerTag: tag, NoAck: noAck})
	return err
}

func (r *raw) Close() error {
	defer r.Abort()
	if err := r.tcp.SetDeadline(time.Now().Add(closeTimeout)); err != nil {
		return err
	}
	_, err := call[*codec.ConnectionCloseOK](r, 0, &codec.ConnectionClose{Code: codec.ReplySuccess})
	return err
}

func (r *raw) Abort() { _ = r.tcp.Close() }
