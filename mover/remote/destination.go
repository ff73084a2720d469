package remote

import (
	"context"
	"fmt"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mover"
)

// writeSize is how many bytes of frames are gathered for one write.
const writeSize = 256 << 10

// Destination publishes to another broker, with confirms.
type Destination struct {
	*Connection
	publish codec.BasicPublish
	frames  []byte
}

// Publish opens a destination.
func Publish(ctx context.Context, uri URI, name string, outlet mover.Outlet, receipts *mover.Receipts) (*Destination, error) {
	if err := provide(ctx, uri, name, outlet.Queue); err != nil {
		return nil, err
	}
	c, err := dial(ctx, uri, name, events{
		settled: func(s codec.Settlement) {
			numbers := message.Range{First: s.DeliveryTag, End: s.DeliveryTag + 1}
			if s.Multiple {
				numbers.First = 0
			}
			receipts.Confirmed([]message.Range{numbers}, s.Method == codec.BasicAckID)
		},
		// A return comes before the confirm of its message, which therefore does not count.
		returned: func(m *mover.Message) { receipts.Fail(mover.Unroutable(m)) },
	})
	if err != nil {
		return nil, err
	}
	if outlet.Queue.Name != "" {
		_, _, err = c.Count(ctx, outlet.Queue.Name)
	}
	if err == nil {
		err = c.Call(ctx, &codec.ConfirmSelect{})
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	context.AfterFunc(c.life, func() { receipts.Fail(context.Cause(c.life)) })
	return &Destination{Connection: c, publish: codec.BasicPublish{Mandatory: outlet.Mandatory}}, nil
}

// Send implements mover.Destination.
func (d *Destination) Send(ctx context.Context, messages []mover.Message) (sent int, err error) {
	for sent < len(messages) && err == nil {
		d.frames = d.frames[:0]
		for ; sent < len(messages) && len(d.frames) < writeSize; sent++ {
			if err = d.encode(&messages[sent]); err != nil {
				break
			}
		}
		if failure := d.write(ctx, d.frames); failure != nil {
			return sent, failure
		}
	}
	if cap(d.frames) > 4*writeSize {
		d.frames = nil
	}
	return sent, err
}

func (d *Destination) encode(m *mover.Message) error {
	const headerFields = 12 // class, weight and body size
	if codec.FrameOverhead+headerFields+len(m.Properties) > d.frameSize {
		return fmt.Errorf("properties of %d bytes do not fit the broker's frames of %d", len(m.Properties), d.frameSize)
	}
	if d.publish.Exchange != string(m.Exchange) || d.publish.RoutingKey != string(m.RoutingKey) {
		d.publish.Exchange, d.publish.RoutingKey = string(m.Exchange), string(m.RoutingKey)
	}
	d.frames = codec.AppendMethod(d.frames, channelNumber, &d.publish)
	d.frames = codec.AppendContent(d.frames, channelNumber, m.Properties, m.Body, d.frameSize)
	return nil
}
