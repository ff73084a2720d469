package mapping

import (
	"math/bits"
	"slices"
	"time"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mapping/route"
	"github.com/lepusmq/lepus/mapping/topology"
)

// A delay queue is a ladder of lanes. A lane expires only its head, so all of its
// messages wait equally long: lane n holds them for rung<<(n-1), and then they go
// to the lane for what remains. They reach lane 0 at least a rung before they are
// due, and that lane alone sorts them, and releases each on time.
const rung = int64(512 * time.Millisecond)

func isDelayQueue(q *topology.Queue) bool { return q.Type == topology.Delay }

// onRung returns a message as it waits in a delay queue.
func onRung(fields message.Fields, due, now int64) message.Fields {
	fields.Priority = uint8(bits.Len64(uint64(max(due-now-rung, 0) / rung)))
	fields.TTL, fields.HasTTL = uint64(due), true
	if fields.Priority > 0 {
		fields.TTL = uint64(now + rung<<(fields.Priority-1))
	}
	return fields
}

// addDelayed stages a message some of whose queues are delay queues.
func (s *stage) addDelayed(fields *message.Fields, queues []*topology.Queue, now int64) {
	if direct := slices.DeleteFunc(slices.Clone(queues), isDelayQueue); len(direct) > 0 {
		s.startRun(direct, fields)
	}
	var properties codec.PropertyView
	_ = properties.Scan(fields.Properties) // They have been routed by, so they are well-formed.
	delay, _ := route.Delay(properties.Headers)
	extra := parseHidden(fields.Hidden)
	extra.due = now + delay*int64(time.Millisecond)
	waiting := onRung(*fields, extra.due, now)
	waiting.Hidden = extra.encode()
	s.startRun(slices.DeleteFunc(slices.Clone(queues), func(q *topology.Queue) bool { return !isDelayQueue(q) }), &waiting)
}

// passOnDelayed stages a message that has waited out a rung: for the next, or for its exchange.
func (f *forwarder) passOnDelayed(fields *message.Fields) {
	extra := parseHidden(fields.Hidden)
	// One that is overdue goes through lane 0 too, so that the order is kept.
	if now := f.broker.now(); fields.Priority > 0 || now < extra.due {
		waiting := onRung(*fields, extra.due, now)
		f.stage.startRun([]*topology.Queue{f.source}, &waiting)
		f.stage.numbers.End++
		return
	}
	var properties codec.PropertyView
	if f.exchange == nil || properties.Scan(fields.Properties) != nil {
		f.stage.skip()
		return
	}
	// RabbitMQ's plugin negates the header, to show that the delay is over.
	delay, _ := route.Delay(properties.Headers)
	fields.Properties = codec.AppendWithHeader(nil, fields.Properties, "x-delay", codec.Int64(-delay))
	extra.due = 0
	fields.Hidden = extra.encode()
	f.stage.add(fields, f.router.RouteDelayed(f.view, f.exchange, f.describe(fields, extra.all())), f.broker.now)
}
