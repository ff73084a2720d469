// Package client is the load generator's end of an AMQP connection, in two
// forms: raw frames, which cost less than the server does, and amqp091-go.
package client

import (
	"crypto/tls"
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	dialTimeout  = 30 * time.Second
	closeTimeout = 5 * time.Second
)

// Endpoint is a server to connect to.
type Endpoint struct {
	URI amqp.URI
	// TLS is used if the scheme is amqps.
	TLS *tls.Config
}

// ParseEndpoint reads an amqp:// or amqps:// URL. tlsConfig may be nil.
func ParseEndpoint(url string, tlsConfig *tls.Config) (Endpoint, error) {
	uri, err := amqp.ParseURI(url)
	if err != nil {
		// The library's error would repeat the password.
		return Endpoint{}, errors.New("not a valid amqp:// or amqps:// URL")
	}
	e := Endpoint{URI: uri, TLS: tlsConfig.Clone()}
	if e.TLS == nil {
		e.TLS = &tls.Config{MinVersion: tls.VersionTLS12}
	}
	e.TLS.ServerName = uri.Host
	return e, nil
}

// Connect opens an amqp091-go connection.
func (e Endpoint) Connect() (*amqp.Connection, error) {
	return amqp.DialConfig(e.URI.String(), amqp.Config{TLSClientConfig: e.TLS, Dial: amqp.DefaultDial(dialTimeout)})
}

// Destination is all of a persistent message but its body. Once used, it
// belongs to that Client and must not change.
type Destination struct {
	Exchange, Key string
	ReplyTo       string
	Priority      uint8
	Headers       map[string]int64

	frames []byte // the raw client's method and header frames
}

// EventKind says what an Event is.
type EventKind uint8

// The kinds of Event.
const (
	Delivered EventKind = iota + 1
	Confirmed
	Nacked
	Committed
	Empty // the answer to Get on an empty queue
)

// Event is something that the server sent.
type Event struct {
	Kind        EventKind
	Multiple    bool
	Redelivered bool
	Tag         uint64
	// Consumer counts the calls to Consume, from 0. It is 0 after Get.
	Consumer int
	ReplyTo  string
	// Body is valid until the next call to Next.
	Body []byte
}

// Mode is how a channel's publishes are answered.
type Mode uint8

// The modes of a channel.
const (
	Plain Mode = iota
	Confirms
	Transactions
)

// Client is a connection with at most one channel. Only Abort may be called
// concurrently. Publish, Ack, Requeue, Get and Commit may be held back until
// Flush, or until Next has to wait.
type Client interface {
	OpenChannel(mode Mode, prefetch int) error
	// DeclareExclusiveQueue returns the name that the server chose.
	DeclareExclusiveQueue() (string, error)
	Consume(queue string, noAck bool) error
	// Publish sends head and tail as one body, whose length is the same for each use of to.
	Publish(to *Destination, head, tail []byte) error
	Ack(tag uint64, multiple bool) error
	Requeue(tag uint64) error
	Get(queue string) error
	Commit() error
	Flush() error
	// Next waits for an event, which is valid until the next call.
	Next() (*Event, error)
	// Close ends the connection with the closing handshake.
	Close() error
	// Abort ends the connection and fails every call.
	Abort()
}

// Dialer opens a Client.
type Dialer func(Endpoint) (Client, error)
