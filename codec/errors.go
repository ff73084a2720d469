// Package codec turns AMQP 0-9-1 bytes into values and back, with RabbitMQ's
// field types and extensions. It does no I/O.
package codec

import (
	"errors"
	"fmt"
	"strings"
)

// Code is an AMQP reply code.
type Code uint16

// The reply codes.
const (
	ReplySuccess       Code = 200
	ContentTooLarge    Code = 311
	NoRoute            Code = 312
	NoConsumers        Code = 313
	ConnectionForced   Code = 320
	InvalidPath        Code = 402
	AccessRefused      Code = 403
	NotFound           Code = 404
	ResourceLocked     Code = 405
	PreconditionFailed Code = 406
	FrameError         Code = 501
	SyntaxError        Code = 502
	CommandInvalid     Code = 503
	ChannelError       Code = 504
	UnexpectedFrame    Code = 505
	ResourceError      Code = 506
	NotAllowed         Code = 530
	NotImplemented     Code = 540
	InternalError      Code = 541
)

var codeNames = map[Code]string{
	ReplySuccess:       "OK",
	ContentTooLarge:    "CONTENT_TOO_LARGE",
	NoRoute:            "NO_ROUTE",
	NoConsumers:        "NO_CONSUMERS",
	ConnectionForced:   "CONNECTION_FORCED",
	InvalidPath:        "INVALID_PATH",
	AccessRefused:      "ACCESS_REFUSED",
	NotFound:           "NOT_FOUND",
	ResourceLocked:     "RESOURCE_LOCKED",
	PreconditionFailed: "PRECONDITION_FAILED",
	FrameError:         "FRAME_ERROR",
	SyntaxError:        "SYNTAX_ERROR",
	CommandInvalid:     "COMMAND_INVALID",
	ChannelError:       "CHANNEL_ERROR",
	UnexpectedFrame:    "UNEXPECTED_FRAME",
	ResourceError:      "RESOURCE_ERROR",
	NotAllowed:         "NOT_ALLOWED",
	NotImplemented:     "NOT_IMPLEMENTED",
	InternalError:      "INTERNAL_ERROR",
}

// String returns the name with which reply texts start, such as NOT_FOUND.
func (c Code) String() string {
	if name, ok := codeNames[c]; ok {
		return name
	}
	return fmt.Sprintf("CODE_%d", uint16(c))
}

// ClosesConnection tells whether the code ends the connection, not just one channel.
func (c Code) ClosesConnection() bool {
	return c == ConnectionForced || c == InvalidPath || c >= FrameError
}

// Error is a refusal that a client sees.
type Error struct {
	Code Code
	// Text is the whole reply text, starting with the code's name.
	Text string
}

// Errorf returns an error whose text is the code's name, " - " and the explanation.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Text: code.String() + " - " + fmt.Sprintf(format, args...)}
}

// Error returns the reply text.
func (e *Error) Error() string { return e.Text }

// Explanation returns the text without the code's name, as the HTTP API reports it.
func (e *Error) Explanation() string {
	if prefix := len(e.Code.String() + " - "); len(e.Text) >= prefix {
		return e.Text[prefix:]
	}
	return e.Text
}

// ReplyText returns the text cut to fit a short string, as RabbitMQ cuts it.
func (e *Error) ReplyText() string {
	if len(e.Text) <= MaxShortString {
		return e.Text
	}
	return strings.ToValidUTF8(e.Text[:MaxShortString-len("...")], "") + "..."
}

// The errors of bytes that cannot be decoded.
var (
	ErrMalformed     = errors.New("malformed AMQP data")
	ErrTooDeep       = fmt.Errorf("%w: tables and arrays nest deeper than %d", ErrMalformed, MaxDepth)
	ErrNotUTF8       = fmt.Errorf("%w: a short string is not UTF-8", ErrMalformed)
	ErrUnknownMethod = fmt.Errorf("%w: unknown method", ErrMalformed)
	ErrFrameTooLarge = fmt.Errorf("%w: frame too large", ErrMalformed)
	ErrFrameEnd      = fmt.Errorf("%w: wrong frame end marker", ErrMalformed)
)
