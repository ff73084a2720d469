package proxy

import (
	"errors"
	"fmt"

	"github.com/lepusmq/lepus/codec"
)

// handleInput handles every whole frame in the read buffer.
func (c *connection) handleInput() {
	if c.phase == greeting && !c.greet() {
		return
	}
	var f codec.Frame
	for c.phase < deaf {
		// Like RabbitMQ, bear with clients that leave the frame's own bytes out of frame_max.
		size, err := f.Cut(c.in.unread(), uint32(c.frameMax))
		if err != nil {
			c.loseFraming(&f, size, err)
			break
		}
		if size == 0 {
			return
		}
		c.in.used += int(size)
		if ch := c.recent; ch != nil && ch.number == f.Channel {
			ch.handleFrame(&f)
		} else {
			c.handleFrame(&f)
		}
	}
	c.in.used = len(c.in.buffer)
}

// loseFraming closes a connection on which the next frame cannot be found.
func (c *connection) loseFraming(f *codec.Frame, size int64, err error) {
	problem := fmt.Sprintf("{frame_too_large,%d,%d}", size-codec.FrameOverhead, c.frameMax-codec.FrameOverhead)
	if errors.Is(err, codec.ErrFrameEnd) {
		problem = fmt.Sprintf("{invalid_frame_end_marker,%d}", c.in.unread()[size-1])
	}
	c.fail(frameError(f, problem), 0)
	c.enter(deaf, lingerTimeout)
}

func (c *connection) handleFrame(f *codec.Frame) {
	if ch := c.channels[f.Channel]; ch != nil {
		c.recent = ch
		ch.handleFrame(f)
		return
	}
	switch {
	case c.phase > running:
		c.awaitClose(f)
	case f.Channel != 0 && c.phase < running:
		c.fail(unexpectedFrame(f), 0)
	case f.Type == codec.FrameMethod && wellFormed(f):
		c.handleMethodFrame(f)
	case f.Channel == 0 && f.Type == codec.FrameHeartbeat && wellFormed(f):
	default:
		c.refuseFrame(f, errExpectedMethod, 0)
	}
}

var errExpectedMethod = codec.Errorf(codec.UnexpectedFrame, "expected method frame, got non method frame instead")

// wellFormed tells whether a frame has a known type, and a size that fits it.
func wellFormed(f *codec.Frame) bool {
	switch f.Type {
	case codec.FrameMethod:
		return len(f.Payload) >= 4
	case codec.FrameHeader:
		return new(codec.ContentHeader).Scan(f.Payload)
	case codec.FrameHeartbeat:
		return len(f.Payload) == 0
	default:
		return f.Type == codec.FrameBody
	}
}

// refuseFrame closes the connection over a frame that is not of the type which had to come next.
func (c *connection) refuseFrame(f *codec.Frame, expected *codec.Error, method codec.MethodID) {
	switch {
	case !wellFormed(f):
		c.fail(frameError(f, "unknown_frame"), 0)
	case f.Channel == 0 || f.Type == codec.FrameHeartbeat:
		c.fail(unexpectedFrame(f), 0)
	default:
		c.fail(expected, method)
	}
}

// handleMethodFrame handles a method for the connection, or for a channel that is not open.
func (c *connection) handleMethodFrame(f *codec.Frame) {
	m, err := codec.ParseMethod(f.Payload)
	if err != nil {
		c.failToDecode(f, err)
		return
	}
	if f.Channel != 0 {
		c.openChannel(f.Channel, m.ID())
	} else if err := c.handleMethod(m); err != nil {
		c.fail(err, m.ID())
	}
}

// awaitClose ignores all but the client's end of the close handshake.
func (c *connection) awaitClose(f *codec.Frame) {
	if f.Channel != 0 || f.Type != codec.FrameMethod {
		return
	}
	switch codec.PeekMethodID(f.Payload) {
	case codec.ConnectionCloseOKID:
		c.phase = ended
	case codec.ConnectionCloseID:
		c.release()
		c.locked(func() {
			c.out.sealed = false
			c.sealLocked(&codec.ConnectionCloseOK{})
		})
	default:
	}
}
