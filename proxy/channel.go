package proxy

import (
	"time"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping"
	"github.com/lepusmq/lepus/mapping/topology"
)

type channel struct {
	conn   *connection
	core   *mapping.Channel
	number uint16

	// These belong to the reader.
	incoming incoming
	unacked  unackTracker
	// tally is added to counters at each flush.
	tally Counters
	// tx is nil outside tx mode.
	tx *transaction
	// lastQueue is what an empty queue name stands for.
	lastQueue string
	// staged tells that the channel is in conn.staging.
	staged bool
	// closing tells that the channel has been released, and only awaits close-ok.
	closing  bool
	hadNoAck bool

	// These are guarded by conn.mu.
	settings  ChannelSettings
	counters  Counters
	consumers map[string]*consumer
	lastTag   uint64
	// fresh are the deliveries that the reader has yet to move to unacked.
	fresh    unackTracker
	confirms confirmTracker
	commit   commitState
	shown    readerState
	verdict  verdict
	// muted tells that nothing more from the broker may reach the client.
	muted bool
}

// readerState is what others may know of the reader's part of a channel, as of its last flush.
type readerState struct {
	at                                    time.Duration
	oldest                                run
	unacked, uncommitted, uncommittedAcks uint64
	halfSent                              bool
}

func (c *connection) openChannel(number uint16, method codec.MethodID) {
	if method != codec.ChannelOpenID {
		c.fail(codec.Errorf(codec.ChannelError, "expected 'channel.open'"), method)
		return
	}
	if err := c.takeChannel(); err != nil {
		c.fail(err, 0)
		return
	}
	ch := &channel{conn: c, number: number, core: c.session.OpenChannel(number)}
	c.locked(func() {
		c.channels[number] = ch
		c.channelsOpened++
	})
	ch.send(&codec.ChannelOpenOK{})
}

func (c *connection) removeChannel(ch *channel) {
	c.recent = nil
	c.server.usage.add(c.userGauge(topology.LimitChannels), -1)
	c.locked(func() {
		delete(c.channels, ch.number)
		c.past.Add(&ch.counters)
	})
}

func (ch *channel) send(m codec.Method) { ch.conn.sendOn(ch.number, m) }

// reply sends a method's answer, unless it failed or wants none.
func (ch *channel) reply(err error, noWait bool, m codec.Method) error {
	if err == nil && !noWait {
		ch.conn.corkAndSend(ch.number, m)
	}
	return err
}

func (ch *channel) handleFrame(f *codec.Frame) {
	if !ch.staged {
		ch.stage()
	}
	switch {
	case ch.incoming.expects == codec.FrameHeader:
		ch.takeHeader(f)
	case ch.incoming.expects == codec.FrameBody:
		ch.takeBody(f)
	case f.Type != codec.FrameMethod || len(f.Payload) < 4:
		ch.conn.refuseFrame(f, errExpectedMethod, 0)
	case codec.PeekMethodID(f.Payload) == codec.BasicPublishID && ch.takePublish(f.Payload):
	default:
		var s codec.Settlement
		if s.Scan(f.Payload) {
			ch.settle(&s)
		} else {
			ch.handleMethodFrame(f)
		}
	}
}

func (ch *channel) stage() {
	ch.staged = true
	ch.conn.staging = append(ch.conn.staging, ch)
}

// flush hands on what is staged, outside a transaction. The counts go first, so that they never lag behind a confirm.
func (ch *channel) flush() {
	ch.staged = false
	if ch.closing {
		return
	}
	ch.show()
	if ch.tx == nil {
		ch.core.Flush()
	}
}

// show lets other goroutines know the reader's state.
func (ch *channel) show() {
	c := ch.conn
	state := readerState{
		at: c.server.now(), oldest: ch.unacked.oldest(), unacked: ch.unacked.count, halfSent: ch.incoming.expects != 0,
	}
	if ch.tx != nil {
		state.uncommitted, state.uncommittedAcks = ch.tx.publishes, ch.tx.acks
	}
	c.mu.Lock()
	ch.shown = state
	ch.counters.Add(&ch.tally)
	c.live.watchChannels = c.live.watchChannels || state.halfSent || state.unacked > 0
	c.mu.Unlock()
	ch.tally = Counters{}
}

func (ch *channel) handleMethodFrame(f *codec.Frame) {
	c := ch.conn
	m, err := codec.ParseMethod(f.Payload)
	if err != nil {
		c.failToDecode(f, err)
		return
	}
	if c.flushStaged(); c.ctx.Err() != nil {
		c.obeyInterrupt()
	}
	switch id := m.ID(); {
	case c.phase != running:
	case id == codec.ChannelOpenID:
		c.fail(codec.Errorf(codec.ChannelError, "second 'channel.open' seen"), id)
	case id == codec.ChannelCloseID:
		ch.answerClose()
	case id == codec.ChannelCloseOKID && ch.closing:
		c.removeChannel(ch)
	case ch.ready(id):
		c.uncork()
		if err := ch.handleMethod(m); err != nil {
			ch.raise(err, id)
		}
	}
}

// ready tells whether the channel is in a state to take a method.
func (ch *channel) ready(method codec.MethodID) bool {
	return !ch.closing && (ch.tx == nil || ch.readyInTransaction(method))
}

func (ch *channel) handleMethod(m codec.Method) error {
	switch m := m.(type) {
	case *codec.BasicGet:
		return ch.get(m)
	case *codec.BasicConsume:
		return ch.consume(m)
	case *codec.BasicCancel:
		return ch.cancel(m)
	case *codec.BasicQos:
		return ch.reply(ch.qos(m), false, &codec.BasicQosOK{})
	case *codec.BasicRecover:
		return ch.reply(ch.recover(m.Requeue), false, &codec.BasicRecoverOK{})
	case *codec.BasicRecoverAsync:
		return ch.recover(m.Requeue)
	case *codec.ConfirmSelect:
		return ch.reply(ch.selectConfirms(), m.NoWait, &codec.ConfirmSelectOK{})
	case *codec.TxSelect:
		return ch.reply(ch.selectTransactions(), false, &codec.TxSelectOK{})
	case *codec.TxCommit:
		return ch.commitTransaction()
	case *codec.TxRollback:
		return ch.reply(ch.rollBack(), false, &codec.TxRollbackOK{})
	case *codec.AccessRequest:
		return ch.reply(nil, false, &codec.AccessRequestOK{Ticket: 1})
	case *codec.ChannelFlow:
		if !m.Active {
			return codec.Errorf(codec.NotImplemented, "active=false")
		}
		return ch.reply(nil, false, &codec.ChannelFlowOK{Active: true})
	default:
		return ch.handleTopologyMethod(m)
	}
}

// answerClose keeps a channel that the server has closed too, until the client's close-ok.
func (ch *channel) answerClose() {
	if !ch.closing {
		ch.conn.uncork()
		ch.release()
		ch.conn.removeChannel(ch)
	}
	ch.conn.corkAndSend(ch.number, &codec.ChannelCloseOK{})
}

// raise closes the channel with an error, or the connection if the error calls for that.
func (ch *channel) raise(err error, method codec.MethodID) {
	c := ch.conn
	refusal, method := c.explain(err, method)
	switch {
	case refusal == errShutdown:
		c.obeyInterrupt()
	case refusal.Code.ClosesConnection():
		c.fail(refusal, method)
	default:
		c.logRefusal("closing an AMQP channel", refusal, method)
		c.prepareToWait()
		ch.release()
		ch.send(&codec.ChannelClose{Code: refusal.Code, Text: refusal.ReplyText(), Cause: method})
	}
}

// condemnLocked has the reader raise an error on the channel.
func (ch *channel) condemnLocked(err *codec.Error, method codec.MethodID) {
	if ch.verdict.err == nil && !ch.muted {
		ch.verdict = verdict{err, method}
		ch.conn.wakeLocked()
	}
}

// release ends the channel's dealings with the broker, which requeues what is unacked.
func (ch *channel) release() {
	if ch.closing {
		return
	}
	c := ch.conn
	ch.show()
	ch.closing = true
	ch.discardContent()
	ch.endTransaction()
	ch.unacked = unackTracker{}
	defer c.locked(func() {
		ch.muted, ch.consumers, ch.fresh, ch.shown = true, nil, unackTracker{}, readerState{}
	})

	ctx, cancel := c.cleanupContext()
	defer cancel()
	if ch.hadNoAck {
		ch.cancelConsumers(ctx, func(each *consumer) bool { return each.noAck })
		c.reportEarly(ch)
	}
	ch.core.Close(ctx)
}
