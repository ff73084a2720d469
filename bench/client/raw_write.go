package client

import (
	"maps"
	"slices"

	"github.com/lepusmq/lepus/codec"
)

const (
	persistent = 2
	frameEnd   = 0xCE
)

// encode returns all that comes before the first byte of a body.
func (to *Destination) encode(bodySize, firstFrame int) []byte {
	properties := codec.Properties{Flags: codec.HasDeliveryMode, DeliveryMode: persistent, Priority: to.Priority, ReplyTo: to.ReplyTo}
	if to.Priority != 0 {
		properties.Flags |= codec.HasPriority
	}
	if to.ReplyTo != "" {
		properties.Flags |= codec.HasReplyTo
	}
	for _, name := range slices.Sorted(maps.Keys(to.Headers)) {
		properties.Flags |= codec.HasHeaders
		properties.Headers = properties.Headers.With(name, codec.Int64(to.Headers[name]))
	}
	frames := codec.AppendMethod(nil, channelNumber, &codec.BasicPublish{Exchange: to.Exchange, RoutingKey: to.Key})
	frames = codec.AppendContentHeader(frames, channelNumber, uint64(bodySize), properties.Append(nil))
	frames = codec.AppendFrame(frames, codec.FrameBody, channelNumber, make([]byte, firstFrame))
	return slices.Clone(frames[:len(frames)-firstFrame-1])
}

func (r *raw) Publish(to *Destination, head, tail []byte) error {
	n := min(len(tail), r.maxPayload-len(head))
	if to.frames == nil {
		to.frames = to.encode(len(head)+len(tail), len(head)+n)
	}
	r.out = append(append(append(append(r.out, to.frames...), head...), tail[:n]...), frameEnd)
	for {
		if len(r.out) >= writeBatch {
			if err := r.Flush(); err != nil {
				return err
			}
		}
		if tail = tail[n:]; len(tail) == 0 {
			return nil
		}
		n = min(len(tail), r.maxPayload)
		r.out = codec.AppendFrame(r.out, codec.FrameBody, channelNumber, tail[:n])
	}
}

func (r *raw) Ack(tag uint64, multiple bool) error {
	r.out = codec.AppendAck(r.out, channelNumber, tag, multiple)
	return nil
}

func (r *raw) Requeue(tag uint64) error {
	r.reject = codec.BasicReject{DeliveryTag: tag, Requeue: true}
	r.out = codec.AppendMethod(r.out, channelNumber, &r.reject)
	return nil
}

func (r *raw) Get(queue string) error {
	r.get.Queue = queue
	r.out = codec.AppendMethod(r.out, channelNumber, &r.get)
	return nil
}

func (r *raw) Commit() error {
	r.out = codec.AppendMethod(r.out, channelNumber, &codec.TxCommit{})
	return nil
}

func (r *raw) Flush() error {
	if len(r.out) == 0 {
		return nil
	}
	_, err := r.socket.Write(r.out)
	r.out = r.out[:0]
	return err
}
