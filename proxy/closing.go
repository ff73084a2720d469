package proxy

import (
	"context"
	"errors"
	"time"

	"github.com/lepusmq/lepus/codec"
)

// confirmPoll is how often a retiring connection looks whether its publishes are confirmed.
const confirmPoll = 2 * time.Millisecond

// interrupt makes the reader close the connection, whatever it is waiting for.
func (c *connection) interrupt(cause *codec.Error) {
	c.cancel(cause)
	c.locked(c.wakeLocked)
}

// drop sends a last word and ends the connection without waiting for an answer.
func (c *connection) drop(cause *codec.Error) {
	c.locked(func() {
		if c.info.State != "" {
			c.sealLocked(&codec.ConnectionClose{Code: cause.Code, Text: cause.ReplyText()})
		}
	})
	c.cancel(errDropped)
	time.AfterFunc(lingerTimeout, func() { c.abort(errDropped) })
	c.locked(c.wakeLocked)
}

// abort closes the socket at once.
func (c *connection) abort(cause error) {
	c.cancel(cause)
	_ = c.tcp.Close()
	c.locked(c.out.changed.Broadcast)
}

// obeyInterrupt acts on interrupt or drop, if either was called.
func (c *connection) obeyInterrupt() {
	var refusal *codec.Error
	switch cause := context.Cause(c.ctx); {
	case errors.Is(cause, errDropped):
		c.phase = ended
	case !errors.As(cause, &refusal) || c.phase > running:
	case c.phase < opening:
		c.phase = ended
	case refusal == errShutdown && c.phase == running:
		c.retire()
	default:
		c.fail(refusal, 0)
	}
}

// fail closes the connection with an error. Before tuning has ended, RabbitMQ does that in silence.
func (c *connection) fail(err error, method codec.MethodID) {
	refusal, method := c.explain(err, method)
	if c.phase >= closed {
		return
	}
	c.logRefusal("closing an AMQP connection", refusal, method)
	if c.phase < opening {
		c.enter(deaf, lingerTimeout)
		return
	}
	c.closeWith(&codec.ConnectionClose{Code: refusal.Code, Text: refusal.ReplyText(), Cause: method})
}

// closeWith frees all that the connection holds, and only then sends its last
// method, so that a client which reconnects at once finds its exclusive queues gone.
func (c *connection) closeWith(last codec.Method) {
	if c.contain(c.release) {
		last = &codec.ConnectionClose{Code: errInternal.Code, Text: errInternal.Text}
	}
	c.locked(func() { c.sealLocked(last) })
	timeout := closeTimeout
	if c.ctx.Err() != nil {
		timeout = lingerTimeout
	} else if c.info.Heartbeat > 0 {
		timeout = min(timeout, c.info.Heartbeat)
	}
	c.enter(closed, timeout)
}

// enter begins a phase which ends with the socket being closed if it lasts longer than timeout.
func (c *connection) enter(next phase, timeout time.Duration) {
	c.phase = next
	c.locked(func() { c.live.deadline = c.server.after(timeout) })
}

// retire closes the connection for a shutdown. To spare the client repeats, it first
// stops deliveries and lets confirms go out, and then takes acks until close-ok.
func (c *connection) retire() {
	c.prepareToWait()
	ctx, cancel := context.WithTimeout(c.server.ctx, lingerTimeout)
	defer cancel()
	for _, ch := range c.channels {
		ch.cancelConsumers(ctx, func(*consumer) bool { return true })
	}
	for c.awaitsConfirms() && ctx.Err() == nil {
		time.Sleep(confirmPoll)
	}
	c.closeSession()
	c.locked(func() { c.sealLocked(&codec.ConnectionClose{Code: errShutdown.Code, Text: errShutdown.Text}) })
	c.enter(retiring, lingerTimeout)
}

func (c *connection) awaitsConfirms() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, ch := range c.channels {
		if !ch.closing && (ch.commit.awaited > 0 || ch.settings.Confirm && ch.confirms.answered < ch.counters.ReceivedConfirm) {
			return true
		}
	}
	return false
}

// cleanupContext bounds work that must be done even though the connection was interrupted.
func (c *connection) cleanupContext() (context.Context, context.CancelFunc) {
	return context.WithTimeout(c.server.ctx, closeTimeout)
}

// release hands on what is complete, and frees channels and session. It may be called again.
func (c *connection) release() {
	defer c.leave()
	defer c.closeSession()
	c.contain(c.flushStaged)
	c.staging = nil
	for _, ch := range c.channels {
		c.contain(ch.release)
		c.removeChannel(ch)
	}
}

func (c *connection) closeSession() {
	if session := c.session; session != nil {
		c.session = nil
		ctx, cancel := c.cleanupContext()
		defer cancel()
		session.Close(ctx)
	}
}

// finish runs when nothing more will be read. The writer ends first, so that
// no-ack deliveries which never reached the socket go back to their queues.
func (c *connection) finish() {
	defer c.release()
	c.endOutput()
	_ = c.socket.Close()
	releaseBuffer(c.in.buffer)
	c.in = input{}
	c.server.config.Logger.Debug("AMQP connection ended", "connection", c.name, "cause", context.Cause(c.ctx))
}
