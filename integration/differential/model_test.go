package differential

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/lepusmq/lepus/codec"
)

// model is as much of a broker's state as it takes to choose a sensible next step. It predicts nothing.
type model struct {
	queues    []*queueModel
	exchanges []*codec.ExchangeDeclare
	bindings  []codec.Method
	channels  map[place]*channelModel
}

type queueModel struct {
	declare *codec.QueueDeclare
	home    int // the connection that declared it
	quorum  bool
	dead    bool // only one other queue's dead letters go there, so they race with nothing
	// returned holds the bodies that were requeued and may not have been delivered again.
	returned map[string]bool
}

type channelModel struct {
	confirming, transactional bool
	shared                    bool // it has had a global prefetch
	consumers                 []*codec.BasicConsume
	unacked                   []unacked
}

type unacked struct {
	tag    uint64
	queue  string
	source string // RabbitMQ settles each source's deliveries apart from the others'
	body   string
	raced  bool // it came together with another consumer's, so its true tag may differ
}

func newModel() model {
	m := model{channels: map[place]*channelModel{}}
	for _, at := range places {
		m.channels[at] = &channelModel{}
	}
	return m
}

func (m *model) queue(name string) *queueModel {
	for _, q := range m.queues {
		if q.declare.Queue == name {
			return q
		}
	}
	return nil
}

func (m *model) isQuorum(queue string) bool {
	q := m.queue(queue)
	return q != nil && q.quorum
}

func (m *model) hasConsumer(queue string) bool {
	for _, c := range m.channels {
		if slices.ContainsFunc(c.consumers, func(k *codec.BasicConsume) bool { return k.Queue == queue }) {
			return true
		}
	}
	return false
}

func (c *channelModel) idle() bool { return len(c.consumers) == 0 && len(c.unacked) == 0 }

func (c *channelModel) forget(tag string) {
	c.consumers = slices.DeleteFunc(c.consumers, func(k *codec.BasicConsume) bool { return k.ConsumerTag == tag })
}

// oneSourceEach tells whether each queue would hear of these deliveries in one go.
func oneSourceEach(deliveries []unacked) bool {
	sources := map[string]string{}
	for _, d := range deliveries {
		if sources[d.queue] = cmp.Or(sources[d.queue], d.source); sources[d.queue] != d.source {
			return false
		}
	}
	return true
}

// requeuesInPlace tells whether RabbitMQ would put these deliveries back where they were, as Lepus
// always does. Its quorum queues keep requeued messages in the order of their return.
func (m *model) requeuesInPlace(deliveries []unacked) bool {
	previous := map[string]unacked{}
	for _, d := range deliveries {
		if !m.isQuorum(d.queue) {
			continue
		}
		before, ok := previous[d.queue]
		if len(m.queue(d.queue).returned) > 0 || ok && (before.source != d.source || before.body > d.body) {
			return false
		}
		previous[d.queue] = d
	}
	return true
}

func (m *model) noteRequeue(deliveries []unacked) {
	for _, d := range deliveries {
		if q := m.queue(d.queue); q != nil {
			q.returned[d.body] = true
		}
	}
}

// learn brings the model up to date with what a step did on RabbitMQ.
func (m *model) learn(s step, seen *observation) {
	for _, reply := range seen.inbox(s.at).replies {
		m.learnReply(s, reply)
	}
	for _, at := range places {
		m.learnDeliveries(m.channels[at], seen.inbox(at))
	}
	m.queues = slices.DeleteFunc(m.queues, func(q *queueModel) bool { return seen.queues[q.declare.Queue] == nil })
	for _, q := range m.queues {
		if seen.queues[q.declare.Queue].Messages == 0 {
			clear(q.returned)
		}
	}
}

func (m *model) learnReply(s step, reply packet) {
	c := m.channels[s.at]
	switch reply.method.(type) {
	case *codec.ChannelClose, *codec.ChannelCloseOK:
		m.reset(s.at)
		return
	case *codec.ConnectionClose, *codec.ConnectionCloseOK:
		m.reset(s.at)
		m.reset(s.at.sibling())
		return
	}
	switch request := s.packets[0].method.(type) {
	case *codec.BasicConsume:
		c.consumers = append(c.consumers, request)
	case *codec.BasicGet:
		if got, ok := reply.method.(*codec.BasicGetOK); ok {
			source := "get"
			if m.isQuorum(request.Queue) {
				source = fmt.Sprint("get ", got.DeliveryTag)
			}
			m.learnDelivery(c, unacked{tag: got.DeliveryTag, queue: request.Queue, source: source, body: reply.body}, request.NoAck)
		}
	}
}

func (p place) sibling() place { return place{p.connection, 3 - p.channel} }

func (m *model) reset(at place) {
	m.noteRequeue(m.channels[at].unacked)
	*m.channels[at] = channelModel{}
}

func (m *model) learnDeliveries(c *channelModel, in *inbox) {
	deliveries, _ := in.inTurn()
	for _, p := range deliveries {
		d := deliver(p)
		raced := deliver(deliveries[0]).ConsumerTag != deliver(deliveries[len(deliveries)-1]).ConsumerTag
		for _, k := range c.consumers {
			if k.ConsumerTag == d.ConsumerTag {
				m.learnDelivery(c, unacked{tag: d.DeliveryTag, queue: k.Queue, source: k.ConsumerTag, body: p.body, raced: raced}, k.NoAck)
			}
		}
	}
	for _, tag := range in.cancels {
		c.forget(tag)
	}
}

func (m *model) learnDelivery(c *channelModel, d unacked, noAck bool) {
	if q := m.queue(d.queue); q != nil {
		delete(q.returned, d.body)
	}
	if !noAck {
		c.unacked = append(c.unacked, d)
	}
}
