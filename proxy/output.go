package proxy

import (
	"slices"
	"sync"

	"github.com/lepusmq/lepus/codec"
)

// methodRoom is enough for every method but connection.start.
const methodRoom = 1024

// output is what waits to be written to a connection. The connection's mu guards it.
type output struct {
	// pending is being added to, while sending belongs to whoever set writing.
	pending, sending batch
	// confirming lists the channels with confirms that are not yet framed.
	confirming []*channel
	// sizeHint is the size of the last batch.
	sizeHint int
	// corked tells that the reader is about to write, so nobody else need.
	corked  bool
	writing bool
	// sealed tells that the last method has been added.
	sealed bool
	// broken tells that the socket takes no more.
	broken bool
	// changed is signalled when a batch has been written.
	changed sync.Cond
}

// chunk is frames in a pooled buffer, or else a large body of the broker's, which is framed as it is written.
type chunk struct {
	data []byte
	// bodyOn is the body's channel, or zero.
	bodyOn uint16
}

// batch is what one turn of the writer sends.
type batch struct {
	chunks   []chunk
	receipts []receipt
	// replyBytes is how much of chunks is not a consumer's deliveries.
	replyBytes int
	// next and offset are where writing goes on.
	next, offset int
}

// receipt counts Deliver calls that the broker wants to hear of once they are written.
type receipt struct {
	consumer *consumer
	batches  int
}

func (o *output) accepts() bool { return !o.sealed && !o.broken }

// room returns the buffer to append size bytes to.
func (o *output) room(size int) *[]byte {
	chunks := o.pending.chunks
	if len(chunks) == 0 || chunks[len(chunks)-1].bodyOn != 0 {
		size = max(size, min(o.sizeHint, chunkSize))
	} else if last := &chunks[len(chunks)-1].data; len(*last)+size <= cap(*last) {
		return last
	} else if len(*last)+size <= chunkSize {
		*last = moveBuffer(*last, max(len(*last)+size, min(4*cap(*last), chunkSize)))
		return last
	} else {
		size = max(size, chunkSize)
	}
	o.pending.chunks = append(o.pending.chunks, chunk{data: takeBuffer(size)})
	return &o.pending.chunks[len(chunks)].data
}

// reply adds frames that are already encoded.
func (o *output) reply(frames []byte) {
	if o.accepts() {
		buffer := o.room(len(frames))
		*buffer = append(*buffer, frames...)
		o.pending.replyBytes += len(frames)
	}
}

// method adds a method, after any confirms that came before it.
func (o *output) method(channel uint16, m codec.Method) {
	if o.frameConfirms(); o.accepts() {
		buffer := o.room(methodRoom)
		before := len(*buffer)
		*buffer = codec.AppendMethod(*buffer, channel, m)
		o.pending.replyBytes += len(*buffer) - before
	}
}

func (o *output) contentHeader(channel uint16, properties, body []byte) {
	buffer := o.room(codec.DeliveryOverhead + len(properties))
	*buffer = codec.AppendContentHeader(*buffer, channel, uint64(len(body)), properties)
}

// content adds a message's header and body, frame by frame, so that no buffer outgrows chunkSize.
func (o *output) content(channel uint16, properties, body []byte, frameMax int) {
	o.contentHeader(channel, properties, body)
	for part := range slices.Chunk(body, frameMax-codec.FrameOverhead) {
		buffer := o.room(len(part) + codec.FrameOverhead)
		*buffer = codec.AppendFrame(*buffer, codec.FrameBody, channel, part)
	}
}

// sharedContent is content for a body that never changes. Any number of consumers can wait for one copy of it.
func (o *output) sharedContent(channel uint16, properties, body []byte) {
	o.contentHeader(channel, properties, body)
	o.pending.chunks = append(o.pending.chunks, chunk{data: body, bodyOn: channel})
}

// message adds a method with content that answers the client.
func (o *output) message(channel uint16, m codec.Method, properties, body []byte, frameMax int) {
	if o.accepts() {
		o.method(channel, m)
		o.content(channel, properties, body, frameMax)
		o.pending.replyBytes += len(properties) + len(body)
	}
}

func (o *output) addReceipt(from *consumer) {
	if receipts := o.pending.receipts; len(receipts) > 0 && receipts[len(receipts)-1].consumer == from {
		receipts[len(receipts)-1].batches++
		return
	}
	o.pending.receipts = append(o.pending.receipts, receipt{from, 1})
}

// frameConfirms runs as late as it can, so that one ack covers as much as it can.
func (o *output) frameConfirms() {
	for _, ch := range o.confirming {
		ch.confirms.drain(func(tag uint64, multiple bool) {
			if o.accepts() {
				buffer := o.room(codec.AckFrameSize)
				*buffer = codec.AppendAck(*buffer, ch.number, tag, multiple)
			}
		})
	}
	clear(o.confirming)
	o.confirming = o.confirming[:0]
}

func (o *output) hasPending() bool { return !o.broken && len(o.pending.chunks)+len(o.confirming) > 0 }

// rotate makes the pending batch the one being sent.
func (o *output) rotate() {
	o.frameConfirms()
	o.pending, o.sending = o.sending, o.pending
}

// recycle empties the batch, and returns how many bytes it had.
func (b *batch) recycle() (size int) {
	for _, c := range b.chunks {
		if size += len(c.data); c.bodyOn == 0 {
			releaseBuffer(c.data)
		}
	}
	clear(b.chunks)
	clear(b.receipts)
	*b = batch{chunks: b.chunks[:0], receipts: b.receipts[:0]}
	return size
}

// send queues a method on channel 0.
func (c *connection) send(m codec.Method) { c.sendOn(0, m) }

func (c *connection) sendOn(channel uint16, m codec.Method) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out.method(channel, m)
	c.kickLocked()
}

// sealLocked queues the connection's last method.
func (c *connection) sealLocked(last codec.Method) {
	c.out.method(0, last)
	c.out.sealed = true
	c.kickLocked()
}

// corkAndSend is sendOn for the reader, which writes when its batch is done. That saves starting a goroutine.
func (c *connection) corkAndSend(channel uint16, m codec.Method) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.out.corked = true
	c.out.method(channel, m)
}
