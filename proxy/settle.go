package proxy

import (
	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/message"
)

// settle handles basic.ack, basic.nack and basic.reject.
func (ch *channel) settle(s *codec.Settlement) {
	if !ch.ready(s.Method) {
		return
	}
	outcome := message.Reject
	if s.Method == codec.BasicAckID {
		outcome = message.Ack
	} else if s.Requeue {
		outcome = message.Requeue
	}
	taken := func(part run) {
		if ch.tx != nil {
			ch.tx.postpone(part, outcome)
		} else {
			ch.stageOutcome(part, outcome)
		}
	}
	if s.Multiple && s.DeliveryTag == 0 {
		ch.adoptFresh()
		ch.unacked.takeAll(taken)
		return
	}
	// The lock is taken only when the client gets to a delivery that is news to the reader.
	if ch.unacked.take(s.DeliveryTag, s.Multiple, taken) {
		return
	}
	if ch.adoptFresh(); !ch.unacked.take(s.DeliveryTag, s.Multiple, taken) {
		ch.raise(codec.Errorf(codec.PreconditionFailed, "unknown delivery tag %d", s.DeliveryTag), s.Method)
	}
}

func (ch *channel) adoptFresh() { ch.conn.locked(func() { ch.unacked.adopt(&ch.fresh) }) }

func (ch *channel) stageOutcome(part run, outcome message.Outcome) {
	if outcome == message.Ack {
		ch.tally.ByQueueType[part.queueType].Acknowledged += part.count()
	}
	for part.open != 0 {
		ch.core.Settle(part.from, outcome, part.nextRange())
	}
}

// recover requeues all that is unacked. It is no part of a transaction, but a flush would
// commit one's publishes, so while there are any, the messages go back when it ends.
func (ch *channel) recover(requeue bool) error {
	if !requeue {
		return codec.Errorf(codec.NotImplemented, "requeue=false")
	}
	ch.adoptFresh()
	ch.unacked.takeAll(func(part run) { ch.stageOutcome(part, message.Requeue) })
	ch.core.FlushSettlements()
	ch.show()
	return nil
}
