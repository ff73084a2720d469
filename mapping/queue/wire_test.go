package queue

import (
	"reflect"
	"testing"

	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mapping/store"
)

var sampleEntry = message.Append(nil, &message.Fields{
	Exchange: []byte("x"), RoutingKey: []byte("key"), Properties: []byte{0, 0}, Body: []byte("body"),
	Hidden: []byte("hidden"), TTL: 7, HasTTL: true,
})

var sampleOps = []Op{
	{Kind: OpPublish, Number: 9, Count: 1, Batch: sampleEntry, Confirm: true, FirstTerm: 3},
	{Kind: OpSettle, Consumer: 4, Outcome: message.Reject, IDs: []idRange{{First: 9, End: 12}, {First: 2, End: 3}}},
	{Kind: OpConsume, Spec: &ConsumerSpec{Label: []byte("l"), Priority: -5, Prefetch: 2, NoAck: true, Filter: []string{"a", ""}}},
	{Kind: OpLend, Limiter: 6, Amount: 8, Dry: true},
}

var sampleEvents = []Event{
	{Kind: EventConfirm, Number: 30, Refused: []idRange{{First: 4, End: 6}}},
	{Kind: EventDeliver, Consumer: 2, Deliveries: []message.Delivery{{Entry: sampleEntry, ID: 9}, {Entry: sampleEntry, ID: 3, Count: 2, Redelivered: true}}},
	{Kind: EventReply, Amount: 5, Consumers: 1, Since: 77, Refusal: InUse, Sealed: true},
}

func encodeOp(op *Op) []byte { return append(AppendOp(nil, op), op.Batch...) }

func TestOperationsAndEventsSurviveTheLink(t *testing.T) {
	for _, op := range sampleOps {
		if got, err := ParseOp(encodeOp(&op)); err != nil || !reflect.DeepEqual(got, op) {
			t.Errorf("got %+v, %v; want %+v", got, err, op)
		}
	}
	for _, event := range sampleEvents {
		if got, err := ParseEvent(AppendEvent(nil, &event)); err != nil || !reflect.DeepEqual(got, event) {
			t.Errorf("got %+v, %v; want %+v", got, err, event)
		}
	}
}

func FuzzLink(f *testing.F) {
	for _, op := range sampleOps {
		f.Add(encodeOp(&op))
	}
	for _, event := range sampleEvents {
		f.Add(AppendEvent(nil, &event))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if op, err := ParseOp(data); err == nil {
			if again, err := ParseOp(encodeOp(&op)); err != nil || !reflect.DeepEqual(again, op) {
				t.Fatalf("%+v became %+v, %v", op, again, err)
			}
		}
		if event, err := ParseEvent(data); err == nil {
			for _, d := range event.Deliveries {
				if fields := d.Entry.Fields(); len(fields.Body) != d.Entry.BodySize() {
					t.Fatalf("a body of %d bytes counts as %d", len(fields.Body), d.Entry.BodySize())
				}
			}
		}
	})
}

func FuzzRecord(f *testing.F) {
	run := &chunk{first: 5, data: sampleEntry, ttl: Unlimited}
	run.measure(1)
	var state checkpoint
	state.admit(run)
	state.index.stored(landmark{id: 5}, 1, true)
	f.Add(appendCheckpoint(appendRun(nil, run, run.ids()), &state))
	f.Add(appendRun(nil, run, run.ids()))
	f.Fuzz(func(t *testing.T, data []byte) {
		var recovery Recovery
		if recovery.Apply(store.Record{Data: data}) != nil {
			return
		}
		var again Recovery
		err := again.Apply(store.Record{Data: appendCheckpoint(nil, &recovery.state)})
		if err != nil || again.state.live.size != recovery.state.live.size {
			t.Fatalf("a checkpoint of %d messages came back with %d, %v", recovery.state.live.size, again.state.live.size, err)
		}
	})
}
