package differential

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lepusmq/lepus/codec"
)

// place is a channel of a program.
type place struct {
	connection int
	channel    uint16
}

func (p place) String() string { return fmt.Sprintf("%c%d", 'A'+p.connection, p.channel) }

// inbox is what one channel has received during a step.
type inbox struct {
	replies    []packet
	returns    []packet
	deliveries []packet
	cancels    []string
	confirms   map[uint64]string
}

// observation is all that came of one step.
type observation struct {
	inboxes map[place]*inbox
	queues  map[string]*codec.QueueDeclareOK // nil for a queue that is gone
}

func newObservation() *observation {
	return &observation{inboxes: map[place]*inbox{}, queues: map[string]*codec.QueueDeclareOK{}}
}

func (o *observation) inbox(at place) *inbox {
	if o.inboxes[at] == nil {
		o.inboxes[at] = &inbox{confirms: map[uint64]string{}}
	}
	return o.inboxes[at]
}

func deliver(p packet) *codec.BasicDeliver {
	method, _ := p.method.(*codec.BasicDeliver)
	return method
}

// inTurn orders deliveries by consumer, since consumers that share a channel race
// each other. It hands out the tags that came, in the order that they came, and
// returns for each of them the tag that the delivery really has.
func (in *inbox) inTurn() (ordered []packet, realTags map[uint64]uint64) {
	ordered, realTags = slices.Clone(in.deliveries), map[uint64]uint64{}
	slices.SortStableFunc(ordered, func(a, b packet) int { return cmp.Compare(deliver(a).ConsumerTag, deliver(b).ConsumerTag) })
	for i := range ordered {
		renumbered := *deliver(ordered[i])
		renumbered.DeliveryTag = deliver(in.deliveries[i]).DeliveryTag
		realTags[renumbered.DeliveryTag] = deliver(ordered[i]).DeliveryTag
		ordered[i].method = &renumbered
	}
	return ordered, realTags
}

func (in *inbox) lines() []string {
	var lines []string
	deliveries, _ := in.inTurn()
	for _, p := range slices.Concat(in.replies, in.returns, deliveries) {
		lines = append(lines, p.String())
	}
	for _, tag := range slices.Sorted(slices.Values(in.cancels)) {
		lines = append(lines, "basic.cancel "+tag)
	}
	for _, number := range slices.Sorted(maps.Keys(in.confirms)) {
		lines = append(lines, fmt.Sprintf("publish %d: %s", number, in.confirms[number]))
	}
	return lines
}

// String is what two brokers must agree on.
func (o *observation) String() string {
	var text strings.Builder
	for _, at := range places {
		for _, line := range o.inbox(at).lines() {
			fmt.Fprintf(&text, "      %v < %s\n", at, line)
		}
	}
	text.WriteString("      ready/consumers:")
	for _, name := range slices.Sorted(maps.Keys(o.queues)) {
		state := "gone"
		if status := o.queues[name]; status != nil {
			state = fmt.Sprintf("%d/%d", status.Messages, status.Consumers)
		}
		fmt.Fprintf(&text, " %s=%s", strings.TrimPrefix(name, mark), state)
	}
	return text.String() + "\n"
}

// replies is the part of an observation that no amount of waiting changes.
func (o *observation) replies(at place) string { return fmt.Sprint(o.inbox(at).replies) }
