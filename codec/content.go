package codec

import "encoding/binary"

// This file holds the frames that every message needs. Nothing in it allocates.

// BasicClass is the id of the only class that has content.
const BasicClass = 60

const (
	contentHeaderSize = 12
	deliverFixedSize  = 4 + 1 + 8 + 1 + 1 + 1
	ackSize           = 4 + 8 + 1

	// DeliveryOverhead is what the frames of a delivery take besides its consumer
	// tag, exchange, routing key, properties and body, if one frame holds the body.
	DeliveryOverhead = 3*FrameOverhead + deliverFixedSize + contentHeaderSize
	// AckFrameSize is the size of a whole basic.ack or basic.nack frame.
	AckFrameSize = FrameOverhead + ackSize
)

// PublishView is BasicPublish with names that point into the payload.
type PublishView struct {
	Exchange, RoutingKey []byte
	Mandatory, Immediate bool
}

// Scan reads the payload of a basic.publish frame, and tells whether it is well formed.
func (p *PublishView) Scan(payload []byte) bool {
	const exchangeAt = 4 + 2 + 1
	if len(payload) < exchangeAt {
		return false
	}
	keyAt := exchangeAt + int(payload[exchangeAt-1]) + 1
	if len(payload) < keyAt {
		return false
	}
	bitsAt := keyAt + int(payload[keyAt-1])
	if len(payload) != bitsAt+1 {
		return false
	}
	p.Exchange, p.RoutingKey = payload[exchangeAt:keyAt-1], payload[keyAt:bitsAt]
	p.Mandatory, p.Immediate = payload[bitsAt]&1 != 0, payload[bitsAt]&2 != 0
	return true
}

// Settlement is a basic.ack, basic.nack or basic.reject.
type Settlement struct {
	DeliveryTag       uint64
	Method            MethodID
	Multiple, Requeue bool
}

// Scan reads the payload of a method frame, and tells whether it is a well-formed settlement.
func (s *Settlement) Scan(payload []byte) bool {
	if len(payload) != ackSize {
		return false
	}
	s.Method, s.DeliveryTag = PeekMethodID(payload), binary.BigEndian.Uint64(payload[4:])
	first, second := payload[12]&1 != 0, payload[12]&2 != 0
	switch s.Method {
	case BasicAckID:
		s.Multiple, s.Requeue = first, false
	case BasicNackID:
		s.Multiple, s.Requeue = first, second
	case BasicRejectID:
		s.Multiple, s.Requeue = false, first
	default:
		return false
	}
	return true
}

// AppendAck encodes a basic.ack frame at the end of dst.
func AppendAck(dst []byte, channel uint16, tag uint64, multiple bool) []byte {
	dst = binary.BigEndian.AppendUint32(appendFrameHeader(dst, FrameMethod, channel, ackSize), uint32(BasicAckID))
	return append(binary.BigEndian.AppendUint64(dst, tag), bit(multiple), frameEnd)
}

// AppendDeliver encodes a basic.deliver frame at the end of dst. No name is longer than MaxShortString.
func AppendDeliver(dst []byte, channel uint16, consumerTag string, tag uint64, redelivered bool, exchange, routingKey []byte) []byte {
	dst = appendFrameHeader(dst, FrameMethod, channel, deliverFixedSize+len(consumerTag)+len(exchange)+len(routingKey))
	dst = append(dst, 0, BasicClass, 0, byte(BasicDeliverID&0xFF), byte(len(consumerTag)))
	dst = binary.BigEndian.AppendUint64(append(dst, consumerTag...), tag)
	dst = append(append(dst, bit(redelivered), byte(len(exchange))), exchange...)
	dst = append(append(dst, byte(len(routingKey))), routingKey...)
	return append(dst, frameEnd)
}

// ContentHeader is the payload of a header frame.
type ContentHeader struct {
	// Properties are not yet validated, and point into the payload.
	Properties    []byte
	BodySize      uint64
	Class, Weight uint16
}

// Scan reads the payload of a header frame, and tells whether it is long enough.
func (h *ContentHeader) Scan(payload []byte) bool {
	if len(payload) < contentHeaderSize {
		return false
	}
	h.Class, h.Weight = binary.BigEndian.Uint16(payload), binary.BigEndian.Uint16(payload[2:])
	h.BodySize, h.Properties = binary.BigEndian.Uint64(payload[4:]), payload[contentHeaderSize:]
	return true
}

// AppendContentHeader encodes a header frame at the end of dst.
func AppendContentHeader(dst []byte, channel uint16, bodySize uint64, properties []byte) []byte {
	dst = append(appendFrameHeader(dst, FrameHeader, channel, contentHeaderSize+len(properties)), 0, BasicClass, 0, 0)
	return append(append(binary.BigEndian.AppendUint64(dst, bodySize), properties...), frameEnd)
}

// AppendContent encodes a header frame, and the body in frames of at most frameMax bytes.
func AppendContent(dst []byte, channel uint16, properties, body []byte, frameMax int) []byte {
	dst = AppendContentHeader(dst, channel, uint64(len(body)), properties)
	for len(body) > 0 {
		n := min(len(body), frameMax-FrameOverhead)
		dst, body = AppendFrame(dst, FrameBody, channel, body[:n]), body[n:]
	}
	return dst
}
