package client

import (
	"encoding/binary"
	"errors"

	"github.com/lepusmq/lepus/bench/payload"
	"github.com/lepusmq/lepus/codec"
)

const methodIDSize = 4

func (r *raw) growReadBuffer() {
	if len(r.in) < readBuffer {
		r.in = make([]byte, readBuffer)
	}
}

// readFrame sets r.frame, and ends the life of earlier frames' payloads.
func (r *raw) readFrame(want codec.FrameType) error {
	return r.frame.Await(want, &r.unread, frameMax, r.fill)
}

// fill sends what is held back, and waits for more to read.
func (r *raw) fill() error {
	if err := r.Flush(); err != nil {
		return err
	}
	if len(r.unread) == len(r.in) {
		r.growReadBuffer()
	}
	kept := copy(r.in, r.unread)
	n, err := r.socket.Read(r.in[kept:])
	r.unread = r.in[:kept+n]
	if n > 0 {
		return nil
	}
	return err
}

func (r *raw) Next() (*Event, error) {
	if err := r.readFrame(codec.FrameMethod); err != nil {
		return nil, err
	}
	e, method := &r.event, r.frame.Payload
	var settlement codec.Settlement
	switch id := codec.PeekMethodID(method); {
	case id == codec.BasicDeliverID:
		return e, r.readDeliver(method[methodIDSize:])
	case id == codec.BasicGetOKID:
		e.Consumer = 0
		return e, r.readDelivery(method[methodIDSize:])
	case id == codec.BasicGetEmptyID:
		e.Kind = Empty
	case id == codec.TxCommitOKID:
		e.Kind = Committed
	case settlement.Scan(method):
		e.Kind, e.Tag, e.Multiple = Nacked, settlement.DeliveryTag, settlement.Multiple
		if id == codec.BasicAckID {
			e.Kind = Confirmed
		}
	default:
		parsed, err := codec.ParseMethod(method)
		if err != nil {
			return nil, err
		}
		return nil, unexpected(parsed)
	}
	return e, nil
}

func (r *raw) readDeliver(fields []byte) error {
	if len(fields) == 0 || len(fields) <= int(fields[0]) {
		return codec.ErrMalformed
	}
	tagEnd, consumer := 1+int(fields[0]), 0
	for _, digit := range fields[1:tagEnd] {
		if consumer = consumer*10 + int(digit-'0'); consumer >= r.consumers {
			return errors.New("the server delivered to an unknown consumer")
		}
	}
	r.event.Consumer = consumer
	return r.readDelivery(fields[tagEnd:])
}

// readDelivery starts at the delivery tag, from where basic.deliver and basic.get-ok are alike.
func (r *raw) readDelivery(fields []byte) error {
	if len(fields) < 8+1 {
		return codec.ErrMalformed
	}
	e := &r.event
	e.Kind, e.Tag, e.Redelivered = Delivered, binary.BigEndian.Uint64(fields), fields[8]&1 != 0
	if err := r.readFrame(codec.FrameHeader); err != nil {
		return err
	}
	var header codec.ContentHeader
	if !header.Scan(r.frame.Payload) || len(header.Properties) < 2 || header.BodySize > payload.MaxSize {
		return codec.ErrMalformed
	}
	if err := r.readReplyTo(header.Properties); err != nil {
		return err
	}
	return r.readBody(int(header.BodySize))
}

func (r *raw) readReplyTo(properties []byte) error {
	if !codec.PropertyFlags(binary.BigEndian.Uint16(properties)).Has(codec.HasReplyTo) {
		r.event.ReplyTo = ""
		return nil
	}
	var view codec.PropertyView
	err := view.Scan(properties)
	if r.event.ReplyTo != string(view.ReplyTo) {
		r.event.ReplyTo = string(view.ReplyTo)
	}
	return err
}

func (r *raw) readBody(size int) error {
	for r.body = r.body[:0]; len(r.body) < size; r.body = append(r.body, r.frame.Payload...) {
		if err := r.readFrame(codec.FrameBody); err != nil {
			return err
		}
		if len(r.body) == 0 && len(r.frame.Payload) == size {
			r.event.Body = r.frame.Payload
			return nil
		}
	}
	r.event.Body = r.body
	return nil
}
