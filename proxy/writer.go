package proxy

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/lepusmq/lepus/codec"
)

// kickLocked sees to it that pending output gets written.
func (c *connection) kickLocked() {
	if c.out.corked || !c.claimWriterLocked() {
		return
	}
	if c.socket != c.tcp || !c.server.errands.offer(c) {
		go c.writeAll(false)
	}
}

func (c *connection) claimWriterLocked() bool {
	if c.out.writing || !c.out.hasPending() {
		return false
	}
	c.out.writing = true
	c.live.wroteAt.Store(int64(c.server.now()))
	return true
}

// uncork writes what is pending, and holds the reader back if the client does not read its replies.
// The reader never waits in a write: a client may well be unable to read until it has finished writing.
func (c *connection) uncork() {
	c.mu.Lock()
	c.out.corked = false
	claimed := c.claimWriterLocked()
	if claimed {
		c.out.rotate()
	}
	backlog := c.replyBacklogLocked()
	c.mu.Unlock()

	if claimed {
		c.writeAtOnce()
	}
	if backlog > maxReplyBacklog {
		c.locked(c.awaitBacklogLocked)
	}
}

func (c *connection) awaitBacklogLocked() {
	for c.replyBacklogLocked() > maxReplyBacklog && c.out.writing {
		if cause := context.Cause(c.ctx); cause != nil {
			// A client that has hung up is read to the end, but is owed no more replies.
			c.out.sealed = c.out.sealed || errors.Is(cause, errPeerGone)
			return
		}
		c.out.changed.Wait()
	}
}

func (c *connection) replyBacklogLocked() int {
	return c.out.pending.replyBytes + c.out.sending.replyBytes
}

// writeAtOnce writes as much of the rotated batch as the socket takes without waiting. A goroutine does the rest.
func (c *connection) writeAtOnce() {
	b := &c.out.sending
	for c.socket == c.tcp && b.next < len(b.chunks) && b.chunks[b.next].bodyOn == 0 {
		if b.offset = c.raw.tryWrite(b.chunks[b.next].data); b.offset < len(b.chunks[b.next].data) {
			break
		}
		b.next, b.offset = b.next+1, 0
	}
	if b.next < len(b.chunks) || c.completeBatch(nil) {
		go c.writeAll(true)
	}
}

// writeAll is the writer. It ends when there is nothing left to write.
func (c *connection) writeAll(rotated bool) {
	if !rotated {
		c.locked(c.out.rotate)
	}
	for more := true; more; {
		var err error
		for b := &c.out.sending; err == nil && b.next < len(b.chunks); b.next, b.offset = b.next+1, 0 {
			if next := b.chunks[b.next]; next.bodyOn == 0 {
				err = c.write(next.data[b.offset:])
			} else {
				err = c.writeBody(next.bodyOn, next.data)
			}
		}
		more = c.completeBatch(err)
	}
}

func (c *connection) write(frames []byte) error {
	_, err := c.socket.Write(frames)
	c.live.wroteAt.Store(int64(c.server.now()))
	return err
}

// writeBody frames through one buffer, which stays in the processor's cache.
func (c *connection) writeBody(channel uint16, body []byte) error {
	frames := takeBuffer(chunkSize)
	defer releaseBuffer(frames)
	payload := c.frameMax - codec.FrameOverhead
	c.locked(func() { c.info.BytesSent += uint64((len(body) + payload - 1) / payload * codec.FrameOverhead) })
	for part := range slices.Chunk(body, payload) {
		if len(frames)+len(part)+codec.FrameOverhead > cap(frames) {
			if err := c.write(frames); err != nil {
				return err
			}
			frames = frames[:0]
		}
		frames = codec.AppendFrame(frames, codec.FrameBody, channel, part)
	}
	return c.write(frames)
}

// completeBatch ends the write of a batch. It rotates the next one in, if there is one, or else gives up the writer's role.
// After an error the reader goes on, for the socket may hold publishes and acks yet.
func (c *connection) completeBatch(err error) (more bool) {
	if err != nil {
		c.cancel(errPeerGone)
	} else if len(c.out.sending.receipts) > 0 && c.contain(c.reportWritten) {
		c.interrupt(errInternal)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	o := &c.out
	o.sizeHint = o.sending.recycle()
	if err != nil {
		o.broken = true
		o.pending.recycle()
	} else {
		c.info.BytesSent += uint64(o.sizeHint)
	}
	if o.writing = o.hasPending(); o.writing {
		o.rotate()
		c.live.wroteAt.Store(int64(c.server.now()))
	}
	o.changed.Broadcast()
	return o.writing
}

func (c *connection) reportWritten() {
	c.reporting.Lock()
	defer c.reporting.Unlock()
	for i := range c.out.sending.receipts {
		r := &c.out.sending.receipts[i]
		if batches := r.batches; batches > 0 {
			r.batches = 0
			r.consumer.core.Written(batches)
		}
	}
}

// reportEarly counts a closing channel's queued deliveries as written. They will
// be, ahead of its close, so the broker must not requeue those that need no ack.
func (c *connection) reportEarly(ch *channel) {
	c.reporting.Lock()
	defer c.reporting.Unlock()
	var owed []receipt
	c.locked(func() {
		for _, receipts := range [][]receipt{c.out.sending.receipts, c.out.pending.receipts} {
			for i, r := range receipts {
				if r.consumer.channel == ch && r.consumer.noAck && r.batches > 0 {
					owed, receipts[i].batches = append(owed, r), 0
				}
			}
		}
	})
	for _, r := range owed {
		r.consumer.core.Written(r.batches)
	}
}

// endOutput gives what is queued a moment to leave, and waits for the writer to end.
func (c *connection) endOutput() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out.frameConfirms()
	c.out.sealed, c.out.corked = true, false
	c.kickLocked()
	if c.out.writing {
		_ = c.socket.SetWriteDeadline(time.Now().Add(lingerTimeout))
	}
	for c.out.writing {
		c.out.changed.Wait()
	}
}
