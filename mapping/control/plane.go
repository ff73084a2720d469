// Package control keeps this replica's copy of the topology in step with the
// command log, keeps it a member of the cluster, and connects it to the others.
package control

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lepusmq/lepus/mapping/cluster"
	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/topology"
)

var (
	// ErrEvicted answers calls once this replica has lost its place in the cluster.
	ErrEvicted = errors.New("this replica is no longer a member of the cluster")
	// ErrClosed answers calls after Leave or Close.
	ErrClosed = errors.New("this replica has left the cluster")
	// ErrMemberGone answers a Call to a replica that is not, or is no longer, a member.
	ErrMemberGone = errors.New("the replica is not a member of the cluster")
)

// Handler is the broker above a Plane. Its methods may call the Plane's
// methods that take no context, except Close; the others would wait for it.
type Handler interface {
	// Start is called once, when the replica's own join has been applied, and
	// before any other method.
	Start(*Plane)
	// Changed is called for each later command but heartbeats, in log order and
	// from one goroutine. View already returns current.
	Changed(old, current *topology.View, changes topology.Changes)
	// Frame is called in order for each sender, and never during or after the
	// Changed that removes the sender. The frame belongs to the handler.
	Frame(from topology.MemberID, frame []byte)
}

// Config sets up a Plane.
type Config struct {
	Store store.Store
	// Listen is the link's address, and Advertise the one that peers dial, if that differs.
	Listen, Advertise string
	// Name and Version describe the replica to operators.
	Name, Version string
	Logger        *slog.Logger
	Handler       Handler
}

// Plane is one replica's membership of the cluster. It is safe for concurrent use.
type Plane struct {
	config    Config
	self      topology.MemberID
	startedAt time.Time
	log       *commandLog
	link      *cluster.Link

	ctx     context.Context // Ends with the membership; its cause says why.
	stop    context.CancelCauseFunc
	stopped sync.Once
	evicted chan struct{}
	leaving atomic.Bool
	running sync.WaitGroup

	view      atomic.Pointer[topology.View]
	progress  progress
	lease     lease
	proposals proposals
	calls     calls
	counters  counters

	// shortcuts brings stored records from receipts and peers, ahead of the log's reader.
	shortcuts chan store.Record
	// snapshotting lasts from this member's cut until it has applied the seal or given up.
	snapshotting atomic.Bool
}

// Self is this replica's member id.
func (p *Plane) Self() topology.MemberID { return p.self }

// View is the topology as far as this replica has applied it.
func (p *Plane) View() *topology.View { return p.view.Load() }

// Evicted is closed when this replica is out of the cluster other than by
// Leave or Close. The Plane is then of no use, and should be closed.
func (p *Plane) Evicted() <-chan struct{} { return p.evicted }

// Err says why the membership has ended, or is nil while it lasts.
func (p *Plane) Err() error { return context.Cause(p.ctx) }

// Leave takes this replica out of the cluster, which gives its queues to the
// others. Frames that peers have not handled are dropped, so Flush first.
func (p *Plane) Leave(ctx context.Context) error {
	p.leaving.Store(true)
	p.lease.end()
	_, err := p.commit(ctx, topology.Leave{})
	if errors.Is(err, ErrClosed) || errors.Is(err, ErrEvicted) {
		return nil
	}
	return err
}

// Close stops the Plane, and waits until no Handler method runs. Without a
// Leave before it, it looks to the others like a crash. The store stays open.
func (p *Plane) Close() {
	p.end(ErrClosed)
	p.link.Close()
	p.running.Wait()
	p.log.close()
}

// end finishes the membership. Only the first cause counts.
func (p *Plane) end(cause error) {
	p.stopped.Do(func() {
		p.lease.end()
		p.stop(cause)
		if !errors.Is(cause, ErrClosed) {
			p.config.Logger.Error("this replica is out of the cluster", "cause", cause)
			close(p.evicted)
		}
	})
}

// now reads the monotonic clock. It is always above zero.
func (p *Plane) now() cluster.Instant { return time.Since(p.startedAt) + 1 }

// receive waits for a value for as long as ctx and the membership last.
func receive[T any](ctx context.Context, p *Plane, from <-chan T) (value T, err error) {
	select {
	case value = <-from:
		return value, nil
	case <-ctx.Done():
		return value, ctx.Err()
	case <-p.ctx.Done():
		return value, p.Err()
	}
}

// sleep waits for the duration, and reports whether ctx is still live.
func sleep(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}
