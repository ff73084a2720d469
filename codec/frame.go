package codec

import (
	"encoding/binary"
	"fmt"
)

// ProtocolHeader is what a client sends first.
const ProtocolHeader = "AMQP\x00\x00\x09\x01"

// FrameType is the first octet of a frame.
type FrameType uint8

// The frame types.
const (
	FrameMethod    FrameType = 1
	FrameHeader    FrameType = 2
	FrameBody      FrameType = 3
	FrameHeartbeat FrameType = 8
)

const (
	// FrameOverhead is what a frame takes besides its payload.
	FrameOverhead   = frameHeaderSize + 1
	frameHeaderSize = 7
	frameEnd        = 0xCE
)

// Frame is one frame. Its payload points into the bytes that it was cut from.
type Frame struct {
	Payload []byte
	Channel uint16
	Type    FrameType
}

// Cut points f at the frame with which data starts, and returns its size, or
// zero if it is not all there. With ErrFrameTooLarge, which it reports before the payload
// has arrived, and with ErrFrameEnd, the size is still the one that the frame claims.
func (f *Frame) Cut(data []byte, maxPayload uint32) (size int64, err error) {
	if len(data) < frameHeaderSize {
		return 0, nil
	}
	f.Type, f.Channel = FrameType(data[0]), binary.BigEndian.Uint16(data[1:])
	length := binary.BigEndian.Uint32(data[3:])
	size = int64(length) + FrameOverhead
	if length > maxPayload {
		f.Payload = nil
		return size, ErrFrameTooLarge
	}
	if size > int64(len(data)) {
		return 0, nil
	}
	f.Payload = data[frameHeaderSize : size-1 : size-1]
	if data[size-1] != frameEnd {
		return size, ErrFrameEnd
	}
	return size, nil
}

// Await cuts the next frame that is no heartbeat from *unread, and refuses one
// of another type than want. It calls fill whenever *unread needs more bytes.
func (f *Frame) Await(want FrameType, unread *[]byte, frameMax uint32, fill func() error) error {
	for {
		size, err := f.Cut(*unread, frameMax)
		if err == nil && size == 0 {
			err = fill()
		}
		if err != nil {
			return err
		}
		*unread = (*unread)[size:]
		switch {
		case size == 0 || f.Type == FrameHeartbeat:
		case f.Type == want:
			return nil
		default:
			return fmt.Errorf("%w: a frame of type %d in place of %d", ErrMalformed, f.Type, want)
		}
	}
}

// AppendFrame encodes a frame with any payload at the end of dst.
func AppendFrame(dst []byte, frameType FrameType, channel uint16, payload []byte) []byte {
	return append(append(appendFrameHeader(dst, frameType, channel, len(payload)), payload...), frameEnd)
}

func appendFrameHeader(dst []byte, frameType FrameType, channel uint16, length int) []byte {
	return append(dst, byte(frameType), byte(channel>>8), byte(channel),
		byte(length>>24), byte(length>>16), byte(length>>8), byte(length))
}
