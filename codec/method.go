package codec

import (
	"encoding/binary"
	"fmt"
	"unicode/utf8"
)

//go:generate go run ./internal/generate

// MethodID is a class id in the upper half and a method id in the lower. Zero names no method.
type MethodID uint32

// Method is a pointer to one of the method structs, such as *QueueDeclare.
type Method interface {
	ID() MethodID
	appendFields(dst []byte) []byte
	decodeFields(d *decoder)
}

type methodInfo struct {
	name  string
	empty func() Method
}

// Class returns the class id.
func (id MethodID) Class() uint16 { return uint16(id >> 16) }

// Number returns the method id within the class.
func (id MethodID) Number() uint16 { return uint16(id) }

// HasContent tells whether a content header and body follow the method.
func (id MethodID) HasContent() bool {
	return id == BasicPublishID || id == BasicDeliverID || id == BasicGetOKID || id == BasicReturnID
}

// String returns the method's name, such as queue.declare-ok, or else its numbers.
func (id MethodID) String() string {
	if info, ok := methods[id]; ok {
		return info.name
	}
	return fmt.Sprintf("%d/%d", id.Class(), id.Number())
}

// PeekMethodID returns the id with which a method frame's payload starts, or zero if it is too short.
func PeekMethodID(payload []byte) MethodID {
	if len(payload) < 4 {
		return 0
	}
	return MethodID(binary.BigEndian.Uint32(payload))
}

// ParseMethod decodes the payload of a method frame. The result shares nothing with it.
func ParseMethod(payload []byte) (Method, error) {
	info, ok := methods[PeekMethodID(payload)]
	if !ok {
		return nil, ErrUnknownMethod
	}
	m, d := info.empty(), decoder{rest: payload[4:]}
	m.decodeFields(&d)
	if err := d.finish(); err != nil {
		return nil, err
	}
	return m, nil
}

// AppendMethod encodes a whole method frame at the end of dst.
func AppendMethod(dst []byte, channel uint16, m Method) []byte {
	start := len(dst)
	dst = binary.BigEndian.AppendUint32(appendFrameHeader(dst, FrameMethod, channel, 0), uint32(m.ID()))
	return append(patchLength(m.appendFields(dst), start+3), frameEnd)
}

func appendBits(dst []byte, bits ...bool) []byte {
	var packed byte
	for i, b := range bits {
		packed |= bit(b) << i
	}
	return append(dst, packed)
}

func (d *decoder) bits(into ...*bool) {
	packed := d.octet()
	for i, b := range into {
		*b = packed>>i&1 != 0
	}
}

func (d *decoder) shortText() string {
	b := d.shortBytes()
	if !utf8.Valid(b) {
		d.fail(ErrNotUTF8)
	}
	return string(b)
}
