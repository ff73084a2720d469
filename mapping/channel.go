package mapping

import (
	"context"
	"math"
	"sync/atomic"

	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mapping/queue"
	"github.com/lepusmq/lepus/mapping/topology"
)

// maxTrackedPorts bounds what a session remembers for an Admit that may never come.
const maxTrackedPorts = 1 << 16

// Channel stages a client's publishes and settlements, so that they reach the
// queues in batches, and holds its consumers. Calls that hand work on may run
// a queue, and with it any Sink or Confirmer, so their caller must hold no
// lock that those take.
type Channel struct {
	session *Session
	id      uint64
	number  uint16

	publisher
	// stage is nil while nothing is staged.
	stage      *stage
	confirmer  Confirmer
	nextNumber uint64
	settles    []stagedSettle

	// consumers lists those that may still hold something; getters finds the ones behind basic.get.
	consumers []*Consumer
	getters   map[topology.QueueID]*Consumer
	pruneAt   int
	limiter   *limiter
	reply     *Consumer
}

type stagedSettle struct {
	from    *Consumer
	outcome message.Outcome
	ids     []message.Range
	// after is how many batches must go first.
	after int
}

// OpenChannel starts a channel.
func (s *Session) OpenChannel(number uint16) *Channel {
	return &Channel{session: s, id: s.broker.lastID.Add(1), number: number, nextNumber: 1}
}

// Confirm numbers the publishes from now on from 1, and reports them to confirmer.
// Nothing may be staged.
func (c *Channel) Confirm(confirmer Confirmer) { c.confirmer, c.nextNumber = confirmer, 1 }

// Settle stages the outcome of deliveries.
func (c *Channel) Settle(from *Consumer, outcome message.Outcome, ids message.Range) {
	if from.port == nil {
		return
	}
	// Publishes and settlements for one queue keep their order.
	cut := c.stage != nil && c.stage.cutBefore(from.queueID)
	if i := from.staged - 1; !cut && i >= 0 && c.settles[i].outcome == outcome {
		c.settles[i].ids = message.Extend(c.settles[i].ids, ids)
		return
	}
	staged := stagedSettle{from: from, outcome: outcome, ids: []message.Range{ids}}
	if c.stage != nil {
		staged.after = len(c.stage.targets)
	}
	c.settles = append(c.settles, staged)
	from.staged = len(c.settles)
}

// Staged is how many bytes of messages wait for Flush.
func (c *Channel) Staged() int {
	if c.stage == nil {
		return 0
	}
	return len(c.stage.data) + c.stage.replyBytes
}

// Flush hands on all that is staged.
func (c *Channel) Flush() { c.flush(c.confirmer) }

// FlushSettlements hands on the staged settlements, and leaves a transaction's publishes staged.
func (c *Channel) FlushSettlements() {
	publishes := c.stage
	c.stage = nil
	c.Flush()
	c.stage = publishes
}

func (c *Channel) flush(confirmer Confirmer) {
	settles := c.settles
	settleUpTo := func(batches int) {
		for ; len(settles) > 0 && settles[0].after <= batches; settles = settles[1:] {
			settles[0].from.settle(settles[0].outcome, settles[0].ids)
		}
	}
	if s := c.stage; s != nil {
		c.nextNumber = s.numbers.End
		c.session.sendReplies(s.replies)
		s.send(c.session.broker, confirmer, settleUpTo, func(p *port) {
			if len(c.session.published) < maxTrackedPorts {
				c.session.published = append(c.session.published, p)
			}
		})
	}
	settleUpTo(math.MaxInt)
	c.Discard()
}

// Discard drops all that is staged. The numbers of dropped publishes are used again.
func (c *Channel) Discard() {
	if c.stage != nil {
		c.stage.recycle()
		c.stage = nil
	}
	for i := range c.settles {
		c.settles[i].from.staged = 0
	}
	clear(c.settles)
	c.settles = c.settles[:0]
}

// PublishAndWait publishes one message on a channel that has nothing staged, and waits for its confirm.
func (c *Channel) PublishAndWait(ctx context.Context, p *Publishing) (routed, accepted bool, err error) {
	if routed, err = c.Publish(p); err != nil {
		return false, false, err
	}
	answer := make(chan bool, 1)
	c.flush(&tally{waiting: 1, done: func(refused []message.Range) { answer <- len(refused) == 0 }})
	c.session.forgetPublished()
	accepted, err = await(ctx, c.session.broker, answer)
	return routed, accepted, err
}

// Close cancels the consumers and requeues what they hold, even if ctx ends first.
func (c *Channel) Close(ctx context.Context) {
	c.Discard()
	b := c.session.broker
	if c.reply != nil {
		c.cancelReplyConsumer()
	}
	byPort := map[*port][]*Consumer{}
	for _, consumer := range c.consumers {
		byPort[consumer.port] = append(byPort[consumer.port], consumer)
	}
	c.consumers, c.getters = nil, nil
	if c.limiter != nil {
		b.limiters.Delete(c.id)
	}
	finished := make(chan struct{}, len(byPort))
	for p, consumers := range byPort {
		p.inline(func() { p.closeConsumers(consumers, func() { finished <- struct{}{} }) })
	}
	for range len(byPort) {
		if _, err := await(ctx, b, finished); err != nil {
			return
		}
	}
}

// closeConsumers halts consumers, requeues all that they hold in one step, and
// only then cancels them, so that whoever comes next gets the messages in order.
func (p *port) closeConsumers(consumers []*Consumer, done func()) {
	var holders []*queue.Holder
	for _, consumer := range consumers {
		if p.Holds(&consumer.holder) {
			holders = append(holders, &consumer.holder)
		}
	}
	if len(holders) == 0 {
		// The replies also show that the last settlements have taken effect, for clients of any replica.
		holders = append(holders, &consumers[0].holder)
	}
	p.callEach(queue.OpHalt, holders, func() {
		p.Release(holders)
		p.callEach(queue.OpCancel, holders, func() {
			// A new owner does not know that they were halted.
			p.Release(holders)
			for range consumers {
				p.release()
			}
			done()
		})
	})
}

// callEach sends one call for each holder, and runs done after the last reply.
func (p *port) callEach(kind queue.OpKind, holders []*queue.Holder, done func()) {
	var waiting atomic.Int64
	waiting.Store(int64(len(holders)) + 1)
	answered := func(outcome) {
		if waiting.Add(-1) == 0 {
			done()
		}
	}
	for _, h := range holders {
		p.start(queue.Op{Kind: kind}, h, nil, answered)
	}
	answered(outcome{})
}
