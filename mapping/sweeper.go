package mapping

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/topology"
)

const (
	sweepInterval = time.Minute
	// sweepDelay gives a take-over the store to itself, and is the pause after a failure.
	sweepDelay = 2 * time.Second
	// maxDeletions is how many logs are deleted at once.
	maxDeletions  = 8
	deleteTimeout = 30 * time.Second
)

// deleteLogs starts to remove the logs of a deleted queue, if it was this replica's.
func (b *Broker) deleteLogs(q *topology.Queue) {
	if q.Owner != b.self {
		return
	}
	for _, lane := range q.Log.Lanes {
		go func() {
			if _, err := await(b.ctx, b, b.deletions); err != nil {
				return
			}
			defer func() { b.deletions <- struct{}{} }()
			if b.deleteLog(store.LogName{Label: q.Name, Queue: uint64(q.ID), Lane: lane}) != nil {
				b.wantSweep()
			}
		}()
	}
}

func (b *Broker) deleteLog(name store.LogName) error {
	ctx, cancel := context.WithTimeout(b.ctx, deleteTimeout)
	defer cancel()
	return b.config.Store.DeleteQueueLog(ctx, name)
}

func (b *Broker) wantSweep() {
	select {
	case b.sweepWanted <- struct{}{}:
	default:
	}
}

// sweepLogs has the oldest member remove the logs that a crash has left behind.
func (b *Broker) sweepLogs() {
	for {
		select {
		case <-b.sweepWanted:
		case <-time.After(sweepInterval):
		case <-b.ctx.Done():
		}
		if !pause(b.ctx, sweepDelay) {
			return
		}
		if members := b.View().Members(); len(members) == 0 || members[0].ID != b.self {
			continue
		}
		if err := b.sweep(); err != nil {
			b.log.Debug("removing the logs of deleted queues failed", "cause", err)
			b.wantSweep()
		}
	}
}

func (b *Broker) sweep() error {
	names, err := b.config.Store.ListQueueLogs(b.ctx)
	if err != nil {
		return err
	}
	view := b.View()
	var group errgroup.Group
	group.SetLimit(maxDeletions)
	for _, name := range names {
		// A higher id belongs to a queue of which this replica has not heard yet.
		if id := topology.QueueID(name.Queue); id < view.NextQueueID() && view.QueueByID(id) == nil {
			group.Go(func() error { return b.deleteLog(name) })
		}
	}
	return group.Wait()
}
