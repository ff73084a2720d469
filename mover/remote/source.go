package remote

import (
	"context"
	"io"
	"time"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mover"
)

const consumerTag = "lepus"

// Source is a consumer on another broker. A message's ID is its delivery tag.
type Source struct {
	*Connection
	// Waiting is how many messages were ready when it started.
	Waiting uint32

	// floor is the lowest tag that is not acknowledged, and above are the higher ones that are.
	floor  uint64
	above  map[uint64]struct{}
	frames []byte
	// cancelled is set once the broker has been asked to stop, and finished when it has.
	cancelled, finished bool
}

// Consume starts a source.
func Consume(ctx context.Context, uri URI, name string, tap mover.Tap) (*Source, error) {
	if err := provide(ctx, uri, name, tap.Queue); err != nil {
		return nil, err
	}
	c, err := dial(ctx, uri, name, events{deliveries: make(chan []mover.Message)})
	if err != nil {
		return nil, err
	}
	s := &Source{Connection: c, floor: 1, above: map[uint64]struct{}{}}
	if err := s.subscribe(ctx, tap); err != nil {
		c.Close()
		return nil, err
	}
	return s, nil
}

func (s *Source) subscribe(ctx context.Context, tap mover.Tap) error {
	temporary := tap.Queue.Name == ""
	queue, err := s.declare(ctx, &codec.QueueDeclare{Queue: tap.Queue.Name, Passive: !temporary, Exclusive: temporary})
	if err != nil {
		return err
	}
	s.Waiting = queue.Messages
	if temporary {
		if err := s.Call(ctx, &codec.QueueBind{Queue: queue.Queue, Exchange: tap.Exchange, RoutingKey: tap.Key}); err != nil {
			return err
		}
	}
	if err := s.Call(ctx, &codec.BasicQos{PrefetchCount: tap.Prefetch}); err != nil {
		return err
	}
	return s.Call(ctx, &codec.BasicConsume{Queue: queue.Queue, ConsumerTag: consumerTag, Exclusive: tap.Exclusive, Arguments: tap.ConsumerArguments})
}

// Receive implements mover.Source.
func (s *Source) Receive(ctx context.Context) ([]mover.Message, error) {
	return s.receive(ctx, nil)
}

// ReceiveWithin is Receive that returns no messages and no error if none come in time.
func (s *Source) ReceiveWithin(ctx context.Context, patience time.Duration) ([]mover.Message, error) {
	return s.receive(ctx, time.After(patience))
}

func (s *Source) receive(ctx context.Context, timeout <-chan time.Time) ([]mover.Message, error) {
	if s.finished {
		return nil, io.EOF
	}
	select {
	case batch := <-s.events.deliveries:
		return batch, nil
	case method := <-s.replies:
		if _, s.finished = method.(*codec.BasicCancelOK); !s.finished {
			return nil, unexpected(method)
		}
		return nil, io.EOF
	case <-timeout:
		return nil, nil
	case <-s.life.Done():
		return nil, context.Cause(s.life)
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// Finish makes Receive end after the messages that are on their way. It is called between receives.
func (s *Source) Finish() error {
	if s.cancelled {
		return nil
	}
	s.cancelled = true
	return s.write(s.life, codec.AppendMethod(nil, channelNumber, &codec.BasicCancel{ConsumerTag: consumerTag}))
}

// Ack implements mover.Source.
func (s *Source) Ack(ctx context.Context, tags []message.Range) error {
	s.frames = s.frames[:0]
	for _, span := range tags {
		if span.First == s.floor {
			s.frames = codec.AppendAck(s.frames, channelNumber, span.End-1, true)
			s.raiseFloor(span.End)
			continue
		}
		for tag := span.First; tag < span.End; tag++ {
			s.frames = codec.AppendAck(s.frames, channelNumber, tag, false)
			s.above[tag] = struct{}{}
		}
	}
	return s.write(ctx, s.frames)
}

func (s *Source) raiseFloor(to uint64) {
	for s.floor = to; ; s.floor++ {
		if _, acknowledged := s.above[s.floor]; !acknowledged {
			return
		}
		delete(s.above, s.floor)
	}
}
