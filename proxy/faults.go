package proxy

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lepusmq/lepus/codec"
)

// snippetSize is how much of a bad frame an error quotes.
const snippetSize = 16

var (
	errInternal = &codec.Error{Code: codec.InternalError, Text: codec.InternalError.String()}
	errDropped  = errors.New("dropped by the server")
	errPeerGone = errors.New("the client has gone")
)

// verdict is an error for the reader to raise on a channel.
type verdict struct {
	err    *codec.Error
	method codec.MethodID
}

// explain turns any error into one for the client, and says which method it is to name.
func (c *connection) explain(err error, method codec.MethodID) (*codec.Error, codec.MethodID) {
	var refusal *codec.Error
	switch {
	case errors.As(err, &refusal):
		return refusal, method
	case errors.Is(err, codec.ErrTooDeep):
		return codec.Errorf(codec.FrameError, "tables and arrays nest deeper than %d", codec.MaxDepth), method
	case errors.Is(err, codec.ErrMalformed):
		return errInternal, 0 // That is RabbitMQ's answer to malformed properties.
	case errors.As(context.Cause(c.ctx), &refusal):
		return refusal, 0
	case c.ctx.Err() != nil:
		return codec.Errorf(codec.ConnectionForced, "%v", context.Cause(c.ctx)), 0
	}
	c.server.config.Logger.Error("cannot serve an AMQP method", "connection", c.name, "method", method.String(), "error", err)
	return errInternal, 0
}

func (c *connection) logRefusal(event string, refusal *codec.Error, method codec.MethodID) {
	text := refusal.ReplyText()
	if refusal.Code == codec.FrameError || refusal.Code == codec.UnexpectedFrame {
		text, _, _ = strings.Cut(text, "<<") // The quoted bytes could be a password.
	}
	c.server.config.Logger.Warn(event, "connection", c.name, "user", c.info.User, "vhost", c.info.Vhost, "method", method.String(), "error", text)
}

func frameError(f *codec.Frame, problem string) *codec.Error {
	return codec.Errorf(codec.FrameError, "%s: %s", describeFrame(f), problem)
}

func unexpectedFrame(f *codec.Frame) *codec.Error {
	return codec.Errorf(codec.UnexpectedFrame, "%s", describeFrame(f))
}

func describeFrame(f *codec.Frame) string {
	extent, shown := "all", f.Payload
	if len(shown) > snippetSize {
		extent, shown = "first 16", shown[:snippetSize]
	}
	octets := erlangBytes(shown)
	if len(shown) > 0 && !slices.ContainsFunc(shown, func(b byte) bool { return b < ' ' || b > '~' }) {
		octets = fmt.Sprintf("<<%q>>", shown)
	}
	return fmt.Sprintf("type %d, %s octets = %s", f.Type, extent, octets)
}

// erlangBytes prints bytes as RabbitMQ's reply texts do, or as many as a reply text can hold.
func erlangBytes(data []byte) string {
	numbers := make([]string, min(len(data), codec.MaxShortString))
	for i := range numbers {
		numbers[i] = strconv.Itoa(int(data[i]))
	}
	return "<<" + strings.Join(numbers, ",") + ">>"
}

// failToDecode closes the connection over a method frame that codec refused with err.
func (c *connection) failToDecode(f *codec.Frame, err error) {
	method := codec.PeekMethodID(f.Payload)
	switch {
	case errors.Is(err, codec.ErrNotUTF8):
		if f.Channel != 0 {
			method = 0
		}
		c.fail(codec.Errorf(codec.FrameError, "Malformed UTF-8 in shortstr"), method)
	case errors.Is(err, codec.ErrTooDeep):
		c.fail(err, method)
	case errors.Is(err, codec.ErrUnknownMethod):
		c.fail(codec.Errorf(codec.FrameError, "unknown method %v", method), 0)
	case f.Channel == 0:
		c.fail(errInternal, 0)
	default:
		c.fail(codec.Errorf(codec.FrameError, "cannot decode %s", erlangBytes(f.Payload[4:])), method)
	}
}
