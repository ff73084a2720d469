package proxy

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/lepusmq/lepus/codec"
)

const (
	// quietAfter is how long without a read makes a connection idle, or its reader stuck.
	quietAfter = time.Second
	// crowdedSocket is how much unread input may be keeping a client from sending its heartbeats.
	crowdedSocket = 16 << 10
)

var (
	errDeadline   = errors.New("the opening or closing handshake took too long")
	errSilent     = errors.New("missed heartbeats from the client")
	errNotReading = errors.New("the client does not read")
	errHalfSent   = codec.Errorf(codec.UnexpectedFrame, "timed out waiting for the rest of a message")

	heartbeatFrame = codec.AppendFrame(nil, codec.FrameHeartbeat, 0, nil)
)

// liveness holds a connection's times, on the server's clock. The connection's mu guards all but the atomics.
type liveness struct {
	// deadline is when a handshake must be over, or zero.
	deadline time.Duration
	// readAt is the last read; heardAt is the last sign of life, read or not.
	readAt, heardAt time.Duration
	// stuckAt is when the reader was last seen waiting for something other than the client.
	stuckAt     time.Duration
	unread      int
	largeBuffer bool
	// watchChannels tells that a channel may have a half-sent message or an unacked delivery.
	watchChannels bool
	// expired belongs to the clock's goroutine.
	expired bool
	// wroteAt is when a write last began or made progress.
	wroteAt atomic.Int64
	// busy tells that the reader is not in a read.
	busy atomic.Bool
}

type socketState struct {
	unread int
	hungUp bool
}

func (s *Server) now() time.Duration { return time.Duration(s.clock.Load()) }

// after returns a time on the clock that is at least wait away.
func (s *Server) after(wait time.Duration) time.Duration { return s.now() + tickInterval + wait }

// keepTime counts ticks rather than reading the time, so that a pause of the whole process times nobody out.
func (s *Server) keepTime() {
	ticker := time.NewTicker(tickInterval)
	defer ticker.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-ticker.C:
		}
		now := time.Duration(s.clock.Add(int64(tickInterval)))
		for _, c := range s.snapshot() {
			if c.contain(func() { c.tick(now) }) {
				c.interrupt(errInternal)
			}
		}
	}
}

func (c *connection) tick(now time.Duration) {
	var oldest []oldestDelivery
	var err error
	c.locked(func() {
		err = c.checkTimesLocked(now)
		if now%quietAfter == 0 {
			oldest = c.checkChannelsLocked(now)
		}
	})
	if err != nil && !c.live.expired {
		c.live.expired = true
		if !errors.Is(err, errDeadline) { // Port scans and health checks end that way.
			c.server.config.Logger.Warn("dropping an AMQP connection", "connection", c.name, "error", err)
		}
		go c.abort(err) // Closing a socket waits for its reads and writes.
	}
	for _, delivery := range oldest {
		delivery.checkAckTimeout(now)
	}
}

// checkTimesLocked sends a heartbeat if one is due, and returns why the connection must be dropped, if it must.
func (c *connection) checkTimesLocked(now time.Duration) error {
	live, heartbeat := &c.live, c.info.Heartbeat
	if now-live.readAt > quietAfter {
		if live.busy.Load() {
			c.probeLocked(now)
		} else if live.largeBuffer && c.info.State != "" {
			live.largeBuffer = false
			c.wakeLocked()
		}
	}
	sinceWrite := now - time.Duration(live.wroteAt.Load())
	switch {
	case live.deadline != 0 && now >= live.deadline:
		return errDeadline
	case c.out.writing && sinceWrite > c.server.config.StallTimeout:
		return errNotReading
	case heartbeat > 0 && now-live.heardAt > 2*heartbeat+tickInterval:
		return errSilent
	case heartbeat > 0 && sinceWrite >= heartbeat/2 && !c.out.writing:
		c.out.reply(heartbeatFrame)
		c.out.corked = false
		c.kickLocked()
	}
	return nil
}

// probeLocked watches the client while the reader waits for the broker. If the
// client has hung up, the wait is ended, and the reader goes on to what it left in the socket.
func (c *connection) probeLocked(now time.Duration) {
	state, known := c.raw.probe()
	if state.hungUp {
		c.cancel(errPeerGone)
		c.out.changed.Broadcast()
	}
	if !known || state.hungUp || state.unread != c.live.unread || state.unread >= crowdedSocket {
		c.live.heardAt = now
	}
	c.live.unread, c.live.stuckAt = state.unread, now
}

// checkChannelsLocked times half-sent messages out, and returns each channel's oldest unacked delivery.
func (c *connection) checkChannelsLocked(now time.Duration) (oldest []oldestDelivery) {
	if !c.live.watchChannels {
		return nil
	}
	c.live.watchChannels = false
	for _, ch := range c.channels {
		if ch.shown.halfSent {
			c.live.watchChannels = true
			if now-max(ch.shown.at, c.live.stuckAt) > c.server.config.StallTimeout {
				ch.condemnLocked(errHalfSent, codec.BasicPublishID)
			}
		}
		first := ch.shown.oldest
		if first.from == nil {
			first = ch.fresh.oldest()
		}
		if first.from != nil {
			c.live.watchChannels = true
			oldest = append(oldest, oldestDelivery{ch, first})
		}
	}
	return oldest
}

type oldestDelivery struct {
	channel *channel
	run
}

func (d oldestDelivery) checkAckTimeout(now time.Duration) {
	timeout := d.from.AckTimeout()
	if timeout == 0 || now-d.deliveredAt-tickInterval < timeout {
		return
	}
	d.channel.conn.locked(func() {
		d.channel.condemnLocked(codec.Errorf(codec.PreconditionFailed,
			"delivery acknowledgement on channel %d timed out. Timeout value used: %d ms. "+
				"This timeout value can be configured, see consumers doc guide to learn more",
			d.channel.number, timeout.Milliseconds()), 0)
	})
}
