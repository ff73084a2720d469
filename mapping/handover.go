package mapping

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lepusmq/lepus/mapping/journal"
	"github.com/lepusmq/lepus/mapping/queue"
	"github.com/lepusmq/lepus/mapping/topology"
)

const (
	// maxHandOvers is how many running queues pause at once to move. Few, so that each pause is short.
	maxHandOvers = 8
	// arrivalPatience is how long a queue that is slow to open elsewhere may hold up the next.
	arrivalPatience = time.Second
	// maxMoves is how many idle queues one command moves.
	maxMoves = 10_000
	// maxClosings is how many queues close their logs at once when the replica stops.
	maxClosings = 256
	// settleTimeout is how long a stopping replica waits for other queues' answers, before it closes its own.
	settleTimeout = 5 * time.Second
)

// A suspension is an orderly close of a queue's logs.
type suspension struct {
	begun bool
	// done is set if the queue is not to go on here, and is closed when its logs are.
	done chan struct{}
	// keepOpen says that a new owner is about to open the logs, so that parking would be wasted.
	keepOpen bool
}

// beginSuspension reports whether the core has just begun to close its logs. A
// wish to park ends if the queue has been used since.
func (o *owner) beginSuspension(now int64) bool {
	s := o.suspension
	if s == nil || s.begun {
		return false
	}
	if s.done != nil {
		s.begun = o.core.Suspend()
	} else if s.begun = o.core.Park(now - int64(o.broker.config.IdleTime)); !s.begun {
		o.suspension = nil
	}
	return s.begun
}

// finishSuspension parks the queue, and lets it go on unless it is wanted closed.
func (o *owner) finishSuspension(journals map[uint8]*journal.Journal, summary queue.Summary) {
	o.mu.Lock()
	keepOpen := o.suspension.keepOpen
	o.mu.Unlock()
	for _, j := range journals {
		if !keepOpen {
			j.AwaitTrim()
		}
	}
	closeJournals(journals)
	if !keepOpen && !summary.InUse {
		park := topology.ParkQueue{Queue: o.id, Term: o.term, Ready: summary.Ready, Bytes: summary.Bytes}
		if summary.Deadline != queue.Never {
			park.Deadline = summary.Deadline
		}
		if _, err := o.broker.plane.ProposeLocal(o.ctx, park); err != nil {
			return
		}
	}
	o.do(func() {
		if o.suspension.done != nil {
			close(o.suspension.done)
			return
		}
		o.suspension = nil
		o.core.Resume()
	})
}

// close ends the queue's service here, and waits until its logs say so.
func (o *owner) close(ctx context.Context, keepOpen bool) error {
	answer := make(chan chan struct{}, 1)
	o.do(func() {
		if o.core.Quiesce(); o.suspension == nil {
			o.suspension = &suspension{}
		}
		if o.suspension.done == nil {
			o.suspension.done, o.suspension.keepOpen = make(chan struct{}), keepOpen
		}
		answer <- o.suspension.done
	})
	for done := chan struct{}(nil); ; {
		select {
		case done = <-answer:
		case <-done:
			return nil
		case <-o.ctx.Done():
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// reserveMove keeps an idle queue idle until it has moved, or returns the running one.
func (b *Broker) reserveMove(move topology.Move) *owner {
	s := &b.owners
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.leaving == nil {
		s.leaving = map[topology.QueueID]uint64{}
	}
	s.leaving[move.Queue] = move.Term
	if o := s.byID[move.Queue]; o != nil && o.term == move.Term {
		return o
	}
	return nil
}

// handOver moves queues to other replicas, in a way that no client notices. Once
// ctx has ended it starts no more moves. Those begun go on, since their queues wait for them.
func (b *Broker) handOver(ctx context.Context, moves []topology.Move) error {
	finished := make(chan error, 1)
	go func() {
		var group errgroup.Group
		group.SetLimit(maxHandOvers)
		for batch := range slices.Chunk(moves, maxMoves) {
			var idle, running []topology.Move
			for _, move := range batch {
				if ctx.Err() == nil && b.owners.find(move.Queue) == nil && b.reserveMove(move) == nil {
					idle = append(idle, move)
				} else {
					running = append(running, move)
				}
			}
			group.Go(func() error { return b.move(b.ctx, idle...) })
			for _, move := range running {
				group.Go(func() error { return b.moveRunning(ctx, move) })
			}
		}
		finished <- group.Wait()
	}()
	failure, err := await(ctx, b, finished)
	return errors.Join(failure, err)
}

func (b *Broker) moveRunning(ctx context.Context, move topology.Move) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if o := b.reserveMove(move); o != nil {
		if err := o.close(b.ctx, true); err != nil {
			return err
		}
	}
	// Deliveries still on the link would be dropped in the new term, and come again flagged.
	if err := b.plane.Flush(b.ctx); err != nil {
		return err
	}
	b.counters.handOvers.Add(1)
	if err := b.move(b.ctx, move); err != nil {
		return err
	}
	b.awaitArrival(ctx, move.Queue)
	return nil
}

// awaitArrival waits until a queue serves again. Closing logs is much quicker than
// opening them, so the paused queues would otherwise pile up at their new owners.
func (b *Broker) awaitArrival(ctx context.Context, id topology.QueueID) {
	if p := b.acquirePort(id); p != nil {
		defer p.release()
		ctx, cancel := context.WithTimeout(ctx, arrivalPatience)
		defer cancel()
		_, _ = p.call(ctx, queue.Op{Kind: queue.OpStatus}, nil, nil)
	}
}

// move ignores a refusal, which means that the queues have moved or gone already.
func (b *Broker) move(ctx context.Context, moves ...topology.Move) error {
	if len(moves) == 0 {
		return nil
	}
	_, err := b.plane.ProposeLocal(ctx, topology.MoveQueues{Moves: moves})
	return err
}

// HandOver is the first step of an orderly stop: the replica takes no more
// queues, and gives away those that it has. Its clients go on working.
func (b *Broker) HandOver(ctx context.Context) error {
	if _, err := b.plane.Propose(ctx, topology.Drain{}); err != nil {
		return err
	}
	view := b.View()
	if len(successors(view, b.self)) == 0 {
		return nil
	}
	var moves []topology.Move
	for q := range view.QueuesOwnedBy(b.self) {
		if !q.IsExclusive() {
			moves = append(moves, topology.Move{Queue: q.ID, Term: q.Term})
		}
	}
	return b.handOver(ctx, moves)
}

// successors lists the other members that take queues.
func successors(view *topology.View, self topology.MemberID) []*topology.Member {
	return slices.DeleteFunc(slices.Clone(view.Members()), func(m *topology.Member) bool { return m.ID == self || m.Draining })
}

// Stop closes the logs of the queues that are still here, and leaves the
// cluster. The replica's clients must have been closed.
func (b *Broker) Stop(ctx context.Context) error {
	defer b.Abort()
	var group errgroup.Group
	group.SetLimit(maxClosings)
	for _, o := range b.owners.all() {
		o.do(o.core.Quiesce)
	}
	// The last publishes and acks of clients may be waiting for a queue that is on the move.
	settling, cancel := context.WithTimeout(ctx, settleTimeout)
	defer cancel()
	if b.awaitPorts(settling) != nil {
		b.log.Warn("stopping with publishes unanswered or acknowledgements not yet stored")
	}
	err := b.plane.Flush(ctx)
	for _, o := range b.owners.all() {
		if q := b.View().QueueByID(o.id); q != nil && !q.IsExclusive() {
			group.Go(func() error { return o.close(ctx, false) })
		}
	}
	return errors.Join(err, group.Wait(), b.plane.Flush(ctx), b.plane.Leave(ctx))
}
