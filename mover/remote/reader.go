package remote

import (
	"errors"
	"io"
	"time"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mover"
)

const (
	// MaxBodySize is the largest message that is taken from a broker. RabbitMQ allows no larger.
	MaxBodySize = 512 << 20
	// A read buffer is never reused, since messages point into it. It has room for two whole frames.
	readBufferSize = 2 * maxFrameSize
)

// reader is the one goroutine that reads a connection.
type reader struct {
	*Connection
	// unread is what has been received and not parsed. Its capacity is the room for more.
	unread []byte
	frame  codec.Frame
	// batch holds the deliveries of the latest read.
	batch []mover.Message
	// exchange and key are those of the latest delivery, which the next mostly shares.
	exchange, key []byte
}

func (r *reader) run() error {
	for {
		if err := r.next(codec.FrameMethod); err != nil {
			return err
		}
		var settlement codec.Settlement
		if r.events.settled != nil && settlement.Scan(r.frame.Payload) {
			r.events.settled(settlement)
			continue
		}
		method, err := codec.ParseMethod(r.frame.Payload)
		if err == nil {
			err = r.handle(method)
		}
		if err != nil {
			return err
		}
	}
}

func (r *reader) handle(method codec.Method) error {
	switch m := method.(type) {
	case *codec.BasicDeliver:
		if r.events.deliveries == nil {
			return unexpected(m)
		}
		delivery, err := r.content(m.Exchange, m.RoutingKey)
		if delivery.ID = m.DeliveryTag; err == nil {
			r.batch = append(r.batch, delivery)
		}
		return err
	case *codec.BasicReturn:
		if r.events.returned == nil {
			return unexpected(m)
		}
		returned, err := r.content(m.Exchange, m.RoutingKey)
		if err == nil {
			r.events.returned(&returned)
		}
		return err
	case *codec.ConnectionClose:
		return r.refused(&codec.Error{Code: m.Code, Text: m.Text}, &codec.ConnectionCloseOK{})
	case *codec.ChannelClose:
		return r.refused(&codec.Error{Code: m.Code, Text: m.Text}, &codec.ConnectionClose{Code: codec.ReplySuccess})
	case *codec.BasicCancel:
		return errors.New("the broker cancelled the consumer, as it does when a queue is deleted")
	case *codec.ConnectionBlocked, *codec.ConnectionUnblocked:
		return nil
	}
	r.deliver() // A cancel-ok must not overtake them.
	select {
	case r.replies <- method:
		return nil
	default:
		return unexpected(method)
	}
}

// refused takes leave of a broker, unless that would have to wait.
func (r *reader) refused(refusal error, farewell codec.Method) error {
	if r.writing.TryLock() {
		defer r.writing.Unlock()
		_ = r.socket.SetWriteDeadline(time.Now().Add(closeTimeout))
		_, _ = r.socket.Write(codec.AppendMethod(nil, 0, farewell))
	}
	return refusal
}

func (r *reader) content(exchange, key string) (mover.Message, error) {
	if exchange != string(r.exchange) || key != string(r.key) {
		r.exchange, r.key = []byte(exchange), []byte(key)
	}
	m := mover.Message{Exchange: r.exchange, RoutingKey: r.key}
	if err := r.next(codec.FrameHeader); err != nil {
		return m, err
	}
	var header codec.ContentHeader
	if !header.Scan(r.frame.Payload) || header.BodySize > MaxBodySize {
		return m, codec.ErrMalformed
	}
	m.Properties = header.Properties
	for size := int(header.BodySize); len(m.Body) < size; {
		if err := r.next(codec.FrameBody); err != nil {
			return m, err
		}
		switch part := r.frame.Payload; {
		case len(m.Body)+len(part) > size:
			return m, codec.ErrMalformed
		case len(part) == size:
			m.Body = part
		default:
			m.Body = append(m.Body, part...)
		}
	}
	return m, nil
}

// next sets r.frame to the next one that is no heartbeat.
func (r *reader) next(want codec.FrameType) error {
	return r.frame.Await(want, &r.unread, maxFrameSize, r.fill)
}

func (r *reader) fill() error {
	r.deliver()
	if len(r.unread) == cap(r.unread) {
		r.unread = append(make([]byte, 0, min(max(4*len(r.unread), r.bufferSize()), readBufferSize)), r.unread...)
	}
	_ = r.socket.SetReadDeadline(time.Now().Add(3 * r.heartbeat)) // A closed socket fails the read as well.
	n, err := r.socket.Read(r.unread[len(r.unread):cap(r.unread)])
	r.unread = r.unread[:len(r.unread)+n]
	switch {
	case n > 0:
		return nil
	case errors.Is(err, io.EOF): // To a mover, that would be the end of the messages.
		return errors.New("the broker closed the connection")
	default:
		return err
	}
}

func (r *reader) bufferSize() int {
	if r.events.deliveries != nil {
		return readBufferSize
	}
	return minFrameSize
}

// deliver waits until the batch is taken, which is what slows the broker down.
func (r *reader) deliver() {
	if len(r.batch) == 0 {
		return
	}
	select {
	case r.events.deliveries <- r.batch:
	case <-r.closing:
	case <-r.life.Done():
	}
	r.batch = nil
}
