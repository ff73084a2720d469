package differential

import (
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lepusmq/lepus/codec"
)

const (
	connectionCount = 3
	probeChannel    = 3

	// A broker is at rest once this many rounds in a row have shown nothing new.
	quietRounds = 2
)

var places = []place{{0, 1}, {0, 2}, {1, 1}, {1, 2}, {2, 1}, {2, 2}}

// step is a few packets on one channel, and how to see what they did.
type step struct {
	at      place
	packets []packet
	probes  []probe
}

// probe asks for a queue's counts.
type probe struct {
	queue      string
	connection int
	quorum     bool
	doomed     bool // the step ends the queue, though perhaps after its reply
}

func (s step) String() string {
	var text strings.Builder
	for _, p := range s.packets {
		fmt.Fprintf(&text, "  %v > %v\n", s.at, p)
	}
	return text.String()
}

// channelState is what a client library would keep.
type channelState struct {
	confirming  bool
	published   uint64
	unconfirmed map[uint64]bool
	realTags    map[uint64]uint64
}

// player runs steps on one broker. Whatever a step closes, it opens again.
type player struct {
	urls        []string
	prefix      string
	connections [connectionCount]*connection
	channels    map[place]*channelState
	seen        *observation
	declared    map[string]bool
}

func newPlayer(urls []string) *player {
	return &player{urls: urls, prefix: rand.Text()[:len(mark)], channels: map[place]*channelState{}, declared: map[string]bool{}}
}

// close deletes the program's queues as far as it can. The target's removal takes care of the rest.
func (p *player) close() {
	p.seen = newObservation()
	for queue := range p.declared {
		if _, err := p.call(place{0, probeChannel}, packet{method: &codec.QueueDelete{Queue: queue}}); err != nil {
			break
		}
	}
	for _, c := range p.connections {
		if c != nil && !c.ended {
			_, _ = c.call(0, packet{method: &codec.ConnectionClose{Code: codec.ReplySuccess}})
			c.hangUp()
		}
	}
}

func (p *player) connection(index int) (c *connection, err error) {
	if c = p.connections[index]; c != nil && !c.ended {
		return c, nil
	}
	c, err = dial(p.urls[index%len(p.urls)], p.prefix, func(channel uint16, got packet) { p.note(place{index, channel}, got) })
	p.connections[index] = c
	return c, err
}

func (p *player) call(at place, request packet) (packet, error) {
	c, err := p.connection(at.connection)
	if err != nil {
		return packet{}, err
	}
	if request.method.ID() == codec.ConnectionCloseID {
		return c.call(0, request)
	}
	if !c.open[at.channel] {
		p.channels[at] = &channelState{unconfirmed: map[uint64]bool{}, realTags: map[uint64]uint64{}}
		if reply, err := c.call(at.channel, packet{method: &codec.ChannelOpen{}}); err != nil || !c.open[at.channel] {
			return reply, err
		}
	}
	return c.call(at.channel, request)
}

func (p *player) note(at place, got packet) {
	in := p.seen.inbox(at)
	switch m := got.method.(type) {
	case nil, *codec.ChannelFlowOK:
	case *codec.BasicDeliver:
		in.deliveries = append(in.deliveries, got)
	case *codec.BasicReturn:
		in.returns = append(in.returns, got)
	case *codec.BasicCancel:
		in.cancels = append(in.cancels, m.ConsumerTag)
	case *codec.BasicAck:
		p.noteConfirm(at, m.DeliveryTag, m.Multiple, "ack")
	case *codec.BasicNack:
		p.noteConfirm(at, m.DeliveryTag, m.Multiple, "nack")
	default:
		in.replies = append(in.replies, got)
	}
}

// noteConfirm spells out "multiple", whose use is the broker's choice. A repeated confirm shows as two.
func (p *player) noteConfirm(at place, last uint64, multiple bool, outcome string) {
	unconfirmed, confirms := p.channels[at].unconfirmed, p.seen.inbox(at).confirms
	for number := range unconfirmed {
		if multiple && number < last {
			confirms[number] += outcome
			delete(unconfirmed, number)
		}
	}
	confirms[last] += outcome
	delete(unconfirmed, last)
}

// play runs a step and returns what came of it once the broker is at rest.
// Given what to expect, it also waits for that, so that a slow broker is not a wrong one.
func (p *player) play(s step, expected *observation) (*observation, error) {
	p.seen = newObservation()
	if err := p.send(s); err != nil {
		return p.seen, err
	}
	if err := p.settle(s, expected); err != nil {
		return p.seen, err
	}
	for at, in := range p.seen.inboxes {
		if _, realTags := in.inTurn(); len(realTags) > 0 {
			maps.Copy(p.channels[at].realTags, realTags)
		}
	}
	return p.seen, nil
}

func (p *player) send(s step) error {
	if err := p.flush(s.at); err != nil {
		return err
	}
	c, state := p.connections[s.at.connection], p.channels[s.at]
	for _, request := range s.packets {
		switch m := request.method.(type) {
		case *codec.QueueDeclare:
			p.declared[m.Queue] = true
		case *codec.ConfirmSelect:
			state.confirming = true
		case *codec.BasicPublish:
			if state.confirming {
				state.published++
				state.unconfirmed[state.published] = true
			}
		}
		request.method = state.withRealTag(request.method)
		reply, err := p.call(s.at, request)
		p.note(s.at, reply)
		if err != nil || c.ended || !c.open[s.at.channel] {
			return err
		}
	}
	return p.flush(s.at)
}

func (c *channelState) withRealTag(method codec.Method) codec.Method {
	actual := func(tag uint64) uint64 {
		if renumbered, ok := c.realTags[tag]; ok {
			return renumbered
		}
		return tag
	}
	switch m := method.(type) {
	case *codec.BasicAck:
		return &codec.BasicAck{DeliveryTag: actual(m.DeliveryTag), Multiple: m.Multiple}
	case *codec.BasicNack:
		return &codec.BasicNack{DeliveryTag: actual(m.DeliveryTag), Multiple: m.Multiple, Requeue: m.Requeue}
	case *codec.BasicReject:
		return &codec.BasicReject{DeliveryTag: actual(m.DeliveryTag), Requeue: m.Requeue}
	}
	return method
}

// flush makes a round trip that changes nothing, and so collects what the broker has sent.
func (p *player) flush(at place) error {
	reply, err := p.call(at, packet{method: &codec.ChannelFlow{Active: true}})
	p.note(at, reply)
	return err
}

func (p *player) settle(s step, expected *observation) error {
	deadline := time.Now().Add(*patience)
	for previous, quiet := "", 0; ; {
		if err := p.round(s); err != nil {
			return err
		}
		current := p.seen.String()
		if quiet++; current != previous || p.busy(s) {
			previous, quiet = current, 0
		}
		switch {
		case expected != nil && expected.replies(s.at) != p.seen.replies(s.at):
			return nil
		case quiet >= quietRounds && (expected == nil || expected.String() == current):
			return nil
		case time.Now().After(deadline):
			return fmt.Errorf("still so after %v", *patience)
		case quiet >= quietRounds || p.busy(s):
			time.Sleep(time.Duration(1+min(quiet, 50)) * time.Millisecond)
		}
	}
}

// busy tells whether something is known to be still to come.
func (p *player) busy(s step) bool {
	return len(p.channels[s.at].unconfirmed) > 0 ||
		slices.ContainsFunc(s.probes, func(q probe) bool { return q.doomed && p.seen.queues[q.queue] != nil })
}

// round visits every queue and then every channel, as a message would.
func (p *player) round(s step) error {
	if slices.ContainsFunc(s.probes, func(q probe) bool { return q.quorum }) {
		if err := p.awaitLog(s.at.connection); err != nil {
			return err
		}
	}
	for _, q := range s.probes {
		if err := p.probe(q); err != nil {
			return err
		}
	}
	for _, at := range places {
		if err := p.flush(at); err != nil {
			return err
		}
	}
	return nil
}

func (p *player) probe(q probe) error {
	reply, err := p.call(place{q.connection, probeChannel}, packet{method: &codec.QueueDeclare{Queue: q.queue, Passive: true}})
	if err != nil {
		return err
	}
	status, _ := reply.method.(*codec.QueueDeclareOK)
	refusal, _ := reply.method.(*codec.ChannelClose)
	switch {
	case status != nil && q.quorum:
		// RabbitMQ's figure includes cancelled consumers, and each unacked basic.get.
		status.Consumers = 0
	case refusal != nil && refusal.Code == codec.ResourceLocked && q.doomed:
		status = &codec.QueueDeclareOK{}
	case status == nil && (refusal == nil || refusal.Code != codec.NotFound):
		return fmt.Errorf("asking for counts: %v", reply)
	}
	p.seen.queues[q.queue] = status
	return nil
}

// awaitLog waits for the quorum queues' pending commands, which RabbitMQ's counts
// overtake. Its quorum queues share one log, so a purge of any of them comes after those.
func (p *player) awaitLog(connection int) error {
	const fence = mark + "fence"
	at := place{connection, probeChannel}
	if !p.declared[fence] {
		p.declared[fence] = true
		declare := &codec.QueueDeclare{Queue: fence, Durable: true, Arguments: table("x-queue-type", codec.String("quorum"))}
		if _, err := p.call(at, packet{method: declare}); err != nil {
			return err
		}
	}
	reply, err := p.call(at, packet{method: &codec.QueuePurge{Queue: fence}})
	if err == nil && reply.method.ID() != codec.QueuePurgeOKID {
		return fmt.Errorf("purging an idle queue: %v", reply)
	}
	return err
}
