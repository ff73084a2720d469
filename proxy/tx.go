package proxy

import (
	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/message"
)

// smallTransaction is the size up to which a transaction goes on when others have used up the replica's share.
const smallTransaction = 64 << 10

var (
	errNotTransactional = codec.Errorf(codec.PreconditionFailed, "channel is not transactional")
	errPartialCommit    = codec.Errorf(codec.PreconditionFailed, "partial tx completion")
)

// transaction is what waits for tx.commit, besides the publishes that are staged in the broker.
type transaction struct {
	publishes, acks uint64
	// settled and outcomes go in pairs.
	settled  []run
	outcomes []message.Outcome
	// returns are the frames of basic.return.
	returns []byte
	// held is the transaction's share of connection.held.
	held int
	// follows tells that the commit before it may be unanswered.
	follows bool
}

// commitState follows a commit until the broker has answered for all its publishes.
type commitState struct {
	awaited uint64
	failed  bool
}

func (tx *transaction) postpone(part run, outcome message.Outcome) {
	tx.settled, tx.outcomes = append(tx.settled, part), append(tx.outcomes, outcome)
	tx.acks += part.count()
}

func (ch *channel) selectTransactions() error {
	if ch.settings.Confirm {
		return codec.Errorf(codec.PreconditionFailed, "cannot switch from confirm to tx mode")
	}
	if ch.tx == nil {
		ch.tx = &transaction{}
		ch.conn.locked(func() { ch.settings.Transactional = true })
		ch.core.Confirm(ch)
	}
	return nil
}

// readyInTransaction closes the connection over a method that did not wait for tx.commit-ok.
func (ch *channel) readyInTransaction(method codec.MethodID) bool {
	if !ch.tx.follows {
		return true
	}
	var commit commitState
	ch.conn.locked(func() { commit = ch.commit })
	switch {
	case commit.awaited > 0:
		ch.raise(codec.Errorf(codec.ChannelError, "unexpected command while processing 'tx.commit'"), method)
	case commit.failed:
		ch.raise(errPartialCommit, codec.TxCommitID)
	default:
		ch.tx.follows = false
	}
	return !ch.closing
}

func (ch *channel) publishedInTransaction() error {
	tx := ch.tx
	tx.publishes++
	grown := ch.core.Staged() + len(tx.returns) - tx.held
	tx.held += grown
	server := ch.conn.server
	crowded := server.uncommitted.Add(int64(grown)) > server.maxUncommitted && tx.held > smallTransaction
	if err := ch.conn.hold(grown); err != nil || !crowded {
		return err
	}
	return codec.Errorf(codec.ResourceError, "open transactions on this replica exceed %d bytes", server.maxUncommitted)
}

// commitTransaction does not wait: tx.commit-ok is sent when the last publish is stored.
func (ch *channel) commitTransaction() error {
	c, tx := ch.conn, ch.tx
	if tx == nil {
		return errNotTransactional
	}
	for i, part := range tx.settled {
		ch.stageOutcome(part, tx.outcomes[i])
	}
	c.locked(func() {
		c.out.corked = true
		if len(tx.returns) > 0 {
			c.out.reply(tx.returns)
		}
		ch.commit.awaited = tx.publishes
	})
	publishes := tx.publishes
	ch.nextTransaction()
	tx.follows, c.published = publishes > 0, c.published || publishes > 0
	return ch.reply(nil, publishes > 0, &codec.TxCommitOK{})
}

func (ch *channel) storedLocked(publishes uint64, ok bool) {
	ch.commit.failed = ch.commit.failed || !ok
	switch ch.commit.awaited -= publishes; {
	case ch.commit.awaited > 0:
	case ch.commit.failed:
		ch.condemnLocked(errPartialCommit, codec.TxCommitID)
	default:
		ch.conn.out.method(ch.number, &codec.TxCommitOK{})
	}
}

func (ch *channel) rollBack() error {
	if ch.tx == nil {
		return errNotTransactional
	}
	ch.core.Discard()
	if len(ch.tx.settled) > 0 {
		ch.unacked.restore(ch.tx.settled)
	}
	ch.nextTransaction()
	return nil
}

// nextTransaction hands on what is staged, and begins anew.
func (ch *channel) nextTransaction() {
	ch.endTransaction()
	ch.show()
	ch.core.Flush()
}

func (ch *channel) endTransaction() {
	if ch.tx != nil {
		ch.conn.held -= ch.tx.held
		ch.conn.server.uncommitted.Add(-int64(ch.tx.held))
		*ch.tx = transaction{}
	}
}
