package mapping

import (
	"encoding/binary"
	"errors"
	"sync"

	"github.com/lepusmq/lepus/mapping/queue"
	"github.com/lepusmq/lepus/mapping/topology"
)

// A frame between replicas is a kind, two numbers and a payload. For
// operations and events the numbers are the queue and the term.
const (
	frameOp = iota
	frameEvent
	frameReply

	frameHeaderSize = 1 + 8 + 8
	// maxPooledScratch is the largest scratch buffer that is used again.
	maxPooledScratch = 4 << 20
)

var errBadFrame = errors.New("malformed frame")

var scratchBuffers = sync.Pool{New: func() any { return new([]byte) }}

func getScratch() *[]byte { return scratchBuffers.Get().(*[]byte) }

func putScratch(scratch *[]byte) {
	if cap(*scratch) <= maxPooledScratch {
		*scratch = (*scratch)[:0]
		scratchBuffers.Put(scratch)
	}
}

func appendFrameHeader(dst []byte, kind byte, first, second uint64) []byte {
	return binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(append(dst, kind), first), second)
}

func (b *Broker) sendOp(to topology.MemberID, id topology.QueueID, term uint64, op *queue.Op) {
	scratch := getScratch()
	*scratch = queue.AppendOp(appendFrameHeader(*scratch, frameOp, uint64(id), term), op)
	b.plane.Send(to, *scratch, op.Batch)
	putScratch(scratch)
	if op.Kind == queue.OpPublish {
		b.counters.forwardedPublishes.Add(uint64(op.Count))
	}
}

func (b *Broker) sendEvent(to topology.MemberID, id topology.QueueID, term uint64, e *queue.Event) {
	scratch := getScratch()
	*scratch = queue.AppendEvent(appendFrameHeader(*scratch, frameEvent, uint64(id), term), e)
	b.plane.Send(to, *scratch)
	putScratch(scratch)
	if len(e.Deliveries) > 0 {
		b.counters.forwardedDeliveries.Add(uint64(len(e.Deliveries)))
	}
}

func (h *handler) Frame(from topology.MemberID, frame []byte) {
	b := (*Broker)(h)
	if err := b.receive(from, frame); err != nil {
		b.log.Error("dropped a frame from another replica", "member", from, "cause", err)
	}
}

// receive drops what belongs to an earlier term. Ports send it again in the next.
func (b *Broker) receive(from topology.MemberID, frame []byte) error {
	if len(frame) < frameHeaderSize {
		return errBadFrame
	}
	first, second := binary.LittleEndian.Uint64(frame[1:]), binary.LittleEndian.Uint64(frame[9:])
	id, term, payload := topology.QueueID(first), second, frame[frameHeaderSize:]
	switch frame[0] {
	case frameOp:
		op, err := queue.ParseOp(payload)
		if err != nil {
			return err
		}
		for o := b.ownerFor(id, term); o != nil; o = b.ownerFor(id, term) {
			claimed := o.claim()
			if o.submit(from, &op) {
				o.runIf(claimed)
				break
			}
		}
	case frameEvent:
		e, err := queue.ParseEvent(payload)
		if err != nil {
			return err
		}
		if p := b.ports.find(id); p != nil {
			p.Handle(term, &e)
		}
	case frameReply:
		return b.replies.deliver(replyToken{first, second}, payload)
	default:
		return errBadFrame
	}
	return nil
}
