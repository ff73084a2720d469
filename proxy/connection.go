package proxy

import (
	"context"
	"errors"
	"net"
	"os"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lepusmq/lepus/mapping"
	"github.com/lepusmq/lepus/mapping/access"
)

// phase is how far a connection has come.
type phase uint8

const (
	greeting phase = iota
	starting
	tuning
	opening
	running
	// retiring follows the close sent at shutdown: acks that were on their way still count.
	retiring
	// closed waits for the client's end of the close handshake.
	closed
	// deaf discards input for a moment, since closing on unread input would destroy our last words.
	deaf
	ended
)

type connection struct {
	// surplus says that it came when the server was full, and is to be refused.
	surplus bool

	server *Server
	socket net.Conn
	// tcp is socket without its TLS.
	tcp  net.Conn
	raw  *rawSocket
	name string
	// ctx ends, with the reason as its cause, when the reader must stop waiting.
	ctx    context.Context
	cancel context.CancelCauseFunc

	// These belong to the reader.
	in        input
	phase     phase
	principal *access.Principal
	// hasToken tells that the client is no user of the topology, whatever its name.
	hasToken atomic.Bool
	session  *mapping.Session
	// recent is the channel of the last frame, or nil.
	recent *channel
	// staging lists the channels that have something to flush.
	staging   []*channel
	published bool
	onBlocked func(reason string)
	// held is the size of half-sent messages and open transactions.
	held int

	// These are set in the handshake.
	frameMax                  int
	wantsBlocked, wantsCancel bool

	// reporting is held while the broker is told what was written. It is taken before mu.
	reporting sync.Mutex

	// mu guards what follows, and the shared part of each channel. It is never held
	// across a call into mapping. The reader reads without it what only the reader changes.
	mu             sync.Mutex
	info           ConnectionInfo
	channels       map[uint16]*channel
	channelsOpened uint64
	// past is what closed channels did.
	past Counters
	out  output
	live liveness
}

func newConnection(s *Server, socket net.Conn) *connection {
	c := &connection{
		server: s, socket: socket, tcp: socket, frameMax: frameMax, channels: map[uint16]*channel{},
		name: socket.RemoteAddr().String() + " -> " + socket.LocalAddr().String(),
	}
	if secure, ok := socket.(*secureSocket); ok {
		c.tcp, c.raw = secure.under.Conn, secure.under.raw
	} else {
		c.raw = newRawSocket(socket)
	}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	c.onBlocked = c.announceBlocked
	c.info.ConnectedAt = time.Now()
	c.out.changed.L = &c.mu
	c.live.deadline = s.after(s.config.HandshakeTimeout)
	return c
}

// locked runs change under mu.
func (c *connection) locked(change func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	change()
}

// run is the reader.
func (c *connection) run() {
	for c.phase != ended {
		if panicked := c.contain(c.readAll); panicked && c.contain(c.failAfterPanic) {
			break
		}
	}
	c.contain(c.finish)
	c.abort(net.ErrClosed)
	c.server.forget(c)
}

// contain keeps a panic in work from ending the process.
func (c *connection) contain(work func()) (panicked bool) {
	defer func() {
		if cause := recover(); cause != nil {
			c.server.config.Logger.Error("panic in an AMQP connection", "connection", c.name, "panic", cause, "stack", string(debug.Stack()))
			panicked = true
		}
	}()
	work()
	return false
}

func (c *connection) failAfterPanic() {
	if c.phase >= closed {
		c.phase = ended
		return
	}
	c.fail(errInternal, 0)
	c.uncork()
}

func (c *connection) readAll() {
	for c.phase != ended {
		c.live.busy.Store(false)
		n, err := c.in.fill(c.socket)
		c.beginBatch(n)
		c.handleInput()
		if n < smallBatch && len(c.staging) > 0 {
			c.server.errands.runAfter(c.flushStaged)
		} else {
			c.flushStaged()
		}
		switch {
		case err == nil:
		case errors.Is(err, os.ErrDeadlineExceeded):
			c.answerWake()
		default:
			c.phase = ended
		}
		c.uncork()
		if c.published {
			c.admit()
		}
	}
}

// beginBatch holds output back until the frames that were just read are handled.
func (c *connection) beginBatch(read int) {
	c.live.busy.Store(true)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out.corked = true
	if read > 0 {
		c.info.BytesReceived += uint64(read)
		c.live.readAt = c.server.now()
		c.live.heardAt = c.live.readAt
		c.live.largeBuffer = cap(c.in.buffer) > smallestBuffer
	}
}

// wakeLocked makes the reader's present or next read return at once.
func (c *connection) wakeLocked() {
	_ = c.socket.SetReadDeadline(time.Unix(1, 0))
	c.out.changed.Broadcast()
}

// answerWake does what other goroutines have left for the reader.
func (c *connection) answerWake() {
	var condemned []*channel
	c.locked(func() {
		_ = c.socket.SetReadDeadline(time.Time{})
		for _, ch := range c.channels {
			if ch.verdict.err != nil {
				condemned = append(condemned, ch)
			}
		}
	})
	c.in.shrink()
	c.obeyInterrupt()
	for _, ch := range condemned {
		if !ch.closing {
			ch.raise(ch.verdict.err, ch.verdict.method)
		}
	}
}

// prepareToWait hands on all that is staged or written, so that none of it waits with the reader.
func (c *connection) prepareToWait() {
	c.flushStaged()
	c.uncork()
}

func (c *connection) flushStaged() {
	for _, ch := range c.staging {
		ch.flush()
	}
	clear(c.staging)
	c.staging = c.staging[:0]
}
