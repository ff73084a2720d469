// Package mover takes messages from a source to a destination, in order and at
// least once. Shovels, bridges and migration differ only in the ends that they give it.
//
// A message is acknowledged at the source once the destination has confirmed it.
// When the destination fails, the mover keeps what it holds and sends that again,
// so the source sees no requeue, which could count towards a delivery limit.
package mover

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/lepusmq/lepus/mapping/message"
)

const (
	// MaxHeld bounds the messages that await a confirm. One batch may exceed it.
	MaxHeld = 20_000
	// MaxHeldBytes bounds their size in the same way.
	MaxHeldBytes = 8 << 20
	// OpenTimeout bounds the opening of one end.
	OpenTimeout = 30 * time.Second
	// SettleTimeout is how long confirms are awaited before a destination is closed.
	SettleTimeout = 3 * time.Second
	// FirstRetryDelay doubles after each attempt that moves nothing, up to Config.MaxRetryDelay.
	FirstRetryDelay = 100 * time.Millisecond
)

// Message is a message in AMQP's form. The bytes that it points to never change.
type Message struct {
	// ID is what the source acknowledges it by.
	ID                   uint64
	Exchange, RoutingKey []byte
	// Properties are the property flags and list of the content header.
	Properties []byte
	Body       []byte
}

// Size is about the memory that the message takes.
func (m *Message) Size() int {
	return len(m.Exchange) + len(m.RoutingKey) + len(m.Properties) + len(m.Body)
}

// A Source yields messages. Receive runs beside Ack, and neither beside Close.
type Source interface {
	// Receive waits for messages, which then belong to the caller. io.EOF says that no more will come.
	Receive(ctx context.Context) ([]Message, error)
	// Ack must not keep ids.
	Ack(ctx context.Context, ids []message.Range) error
	// Close gives back what was not acknowledged.
	Close()
}

// A Destination numbers the messages that it is sent from 1, and answers for them to its Receipts.
type Destination interface {
	// Send returns how many of the messages it has passed on. It must not keep the slice.
	Send(ctx context.Context, messages []Message) (sent int, err error)
	Close()
}

// Config describes what a Mover does.
type Config struct {
	// OpenDestination runs first, so that nothing is taken that has nowhere to go.
	// The context of either function bounds only the opening.
	OpenDestination func(context.Context, *Receipts) (Destination, error)
	OpenSource      func(context.Context) (Source, error)
	// Rewrite, if set, may change each message. One for which it returns false is acknowledged and not sent.
	Rewrite func(*Message) bool
	// MaxRetryDelay is the longest pause between attempts. With zero there is only one.
	MaxRetryDelay time.Duration
	// Patience, if set, is how long attempts may fail before Run gives up.
	Patience time.Duration
	// Budget, if set, is shared with other movers.
	Budget *Budget
	// Changed, if set, is called when the state or its reason changes.
	Changed func(Status)
}

// Mover runs one Config.
type Mover struct {
	config Config
	board
	// intake is nil while no source is open.
	intake *intake
	share  share
}

// New returns a mover that is yet to run.
func New(config Config) *Mover {
	return &Mover{config: config, board: board{status: Status{State: Starting, Since: time.Now()}, changed: config.Changed}}
}

// Run moves messages until the source has no more, for which it returns nil, or until it gives up.
// When ctx ends it first settles what is under way, so that an orderly stop repeats nothing.
func (m *Mover) Run(ctx context.Context) error {
	m.share = m.config.Budget.join()
	defer m.share.leave()
	defer m.closeSource()
	delay, lastGood := FirstRetryDelay, time.Now()
	for {
		moved := m.Status().Moved
		ran, err := m.attempt(ctx)
		if err == nil {
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		m.setState(Failing, err.Error())
		if ran > m.config.MaxRetryDelay+SettleTimeout || m.Status().Moved > moved {
			delay, lastGood = FirstRetryDelay, time.Now()
		}
		if m.config.MaxRetryDelay == 0 || m.config.Patience > 0 && time.Since(lastGood) > m.config.Patience {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(min(delay, m.config.MaxRetryDelay)):
			delay = min(2*delay, m.config.MaxRetryDelay)
		}
	}
}

// attempt opens what is closed, and uses it until something fails. It also tells for how long that was.
func (m *Mover) attempt(ctx context.Context) (time.Duration, error) {
	opening, cancel := context.WithTimeout(ctx, OpenTimeout)
	defer cancel()
	receipts := newReceipts(&m.board)
	destination, err := m.config.OpenDestination(opening, receipts)
	if err != nil {
		return 0, &endError{"destination", err}
	}
	defer destination.Close()
	if m.intake == nil {
		source, err := m.config.OpenSource(opening)
		if err != nil {
			return 0, &endError{"source", err}
		}
		m.intake = startIntake(source)
	}
	started := time.Now()
	err = (&transfer{Mover: m, destination: destination, receipts: receipts}).run(ctx)
	if m.intake.failure != nil {
		m.closeSource()
	}
	return time.Since(started), err
}

func (m *Mover) closeSource() {
	if m.intake != nil {
		m.intake.close()
		m.intake = nil
		m.share.hold(0)
		m.update(func(s *Status) { s.Pending = 0 })
	}
}

// endError tells which end has failed.
type endError struct {
	end   string
	cause error
}

func (e *endError) Error() string { return e.end + ": " + e.cause.Error() }
func (e *endError) Unwrap() error { return e.cause }

// intake is an open source, and what has been taken from it and not yet acknowledged.
type intake struct {
	source  Source
	batches chan []Message
	// cause is why batches was closed.
	cause error
	stop  func()

	// held is in the order of the source.
	held []Message
	// exhausted says that no more will come, and failure that nothing held can be acknowledged.
	exhausted bool
	failure   error
}

func startIntake(source Source) *intake {
	ctx, stop := context.WithCancel(context.Background())
	in := &intake{source: source, batches: make(chan []Message), stop: stop}
	go func() {
		defer close(in.batches)
		for in.cause == nil {
			var batch []Message
			if batch, in.cause = source.Receive(ctx); len(batch) > 0 {
				select {
				case in.batches <- batch:
				case <-ctx.Done():
					return
				}
			}
		}
	}()
	return in
}

// ended records why the source yields no more, and returns that unless it is its natural end.
func (in *intake) ended() error {
	if in.exhausted = errors.Is(in.cause, io.EOF); in.exhausted {
		return nil
	}
	return in.fail(in.cause)
}

func (in *intake) fail(cause error) error {
	in.failure = &endError{"source", cause}
	return in.failure
}

func (in *intake) close() {
	in.stop()
	for range in.batches { // The source must be out of Receive.
	}
	in.source.Close()
}

// First returns a source that ends after count messages.
func First(count uint64, source Source) Source { return &limited{source, count} }

type limited struct {
	Source
	left uint64
}

func (l *limited) Receive(ctx context.Context) ([]Message, error) {
	if l.left == 0 {
		return nil, io.EOF
	}
	batch, err := l.Source.Receive(ctx)
	batch = batch[:min(uint64(len(batch)), l.left)]
	l.left -= uint64(len(batch))
	return batch, err
}
