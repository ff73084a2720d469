// Package mapping is the AMQP model on top of logs. It knows neither client
// sockets nor Pulsar. A Broker is one replica: it runs the queues that the
// topology gives it, and reaches all others through ports. Clients use it
// through a Session and its Channels.
package mapping

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lepusmq/lepus/mapping/control"
	"github.com/lepusmq/lepus/mapping/journal"
	"github.com/lepusmq/lepus/mapping/queue"
	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/topology"
)

// maxOpenings is how many queue logs a replica opens at once.
const maxOpenings = 48

// Config sets up a Broker.
type Config struct {
	Store                     store.Store
	PeerListen, PeerAdvertise string
	// Name and Version describe the replica to operators.
	Name, Version string
	// MemoryLimit is the budget of the whole process, in bytes.
	MemoryLimit    int64
	MaxMessageSize int
	// IdleTime is how long a queue goes unused before its logs are closed. Zero means a minute.
	IdleTime time.Duration
	Logger   *slog.Logger
}

// A Watcher is told of each change of the topology, in order. It must not block.
type Watcher = func(old, current *topology.View, changes topology.Changes)

// Broker is one replica during one membership of the cluster.
type Broker struct {
	config Config
	log    *slog.Logger
	plane  *control.Plane
	self   topology.MemberID
	// ctx ends with the membership.
	ctx     context.Context
	cancel  context.CancelFunc
	started time.Time

	budget  *queue.Budget
	readers *journal.Readers
	// openings and deletions hold a token for each that may start.
	openings, deletions chan struct{}
	inflow              inflow
	ports               ports
	owners              owners
	replies             replies
	counters            counters

	// lastID numbers sessions, channels and consumers.
	lastID atomic.Uint64
	// limiters holds a *limiter for each open channel that has consumed.
	limiters sync.Map

	watchersMu sync.Mutex
	watchers   map[*Watcher]struct{}

	membersChangedAt atomic.Int64
	sweepWanted      chan struct{}
}

// Start joins the cluster in the store. ctx bounds only the joining.
func Start(ctx context.Context, config Config) (*Broker, error) {
	if config.Logger == nil {
		config.Logger = slog.Default()
	}
	if config.IdleTime == 0 {
		config.IdleTime = time.Minute
	}
	// What is not given out here is for connections, and for garbage between collections.
	const programSize = 32 << 20
	memory := max(config.MemoryLimit-programSize, config.MemoryLimit/2)
	b := &Broker{
		config: config, log: config.Logger, started: time.Now(),
		budget:      queue.NewBudget(memory/5, memory/24, memory/16),
		readers:     journal.NewReaders(int(max(memory/32/journal.ReaderMemory, 2))),
		openings:    tokens(maxOpenings),
		deletions:   tokens(maxDeletions),
		watchers:    map[*Watcher]struct{}{},
		sweepWanted: make(chan struct{}, 1),
	}
	b.inflow.init(memory/8, int64(config.MaxMessageSize))
	b.ctx, b.cancel = context.WithCancel(context.WithoutCancel(ctx))
	_, err := control.Join(ctx, control.Config{
		Store: config.Store, Listen: config.PeerListen, Advertise: config.PeerAdvertise,
		Name: config.Name, Version: config.Version, Logger: config.Logger, Handler: (*handler)(b),
	})
	if err != nil {
		b.cancel()
		return nil, err
	}
	go b.keepHouse()
	go b.sweepLogs()
	return b, nil
}

func tokens(count int) chan struct{} {
	pool := make(chan struct{}, count)
	for range count {
		pool <- struct{}{}
	}
	return pool
}

// Plane returns the replica's membership, through which the topology is changed.
func (b *Broker) Plane() *control.Plane { return b.plane }

// View returns the topology as this replica knows it.
func (b *Broker) View() *topology.View { return b.plane.View() }

// Watch tells watcher of every change until stop is called.
func (b *Broker) Watch(watcher Watcher) (stop func()) {
	b.watchersMu.Lock()
	defer b.watchersMu.Unlock()
	b.watchers[&watcher] = struct{}{}
	return func() {
		b.watchersMu.Lock()
		defer b.watchersMu.Unlock()
		delete(b.watchers, &watcher)
	}
}

// now is in Unix nanoseconds, and does not jump when the clock is set.
func (b *Broker) now() int64 { return b.started.UnixNano() + int64(time.Since(b.started)) }

// pause waits for d, and reports whether ctx is still live.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// handler is the broker as its plane sees it.
type handler Broker

func (h *handler) Start(plane *control.Plane) {
	b := (*Broker)(h)
	b.plane, b.self = plane, plane.Self()
	plane.Handle(queueStatsService, b.serveQueueStats)
	plane.Handle(replyExistsService, b.serveReplyExists)
	b.membersChanged(plane.View())
	for q := range plane.View().QueuesOwnedBy(b.self) {
		b.adopt(q)
	}
}

func (h *handler) Changed(old, current *topology.View, changes topology.Changes) {
	b := (*Broker)(h)
	for _, change := range changes.Queues {
		b.queueChanged(change)
	}
	for _, gone := range changes.MembersGone {
		for _, o := range b.owners.all() {
			o.do(func() { o.core.MemberGone(queue.Origin(gone)) })
		}
	}
	if changes.MembersChanged {
		b.membersChanged(current)
	}
	b.watchersMu.Lock()
	watchers := slices.Collect(maps.Keys(b.watchers))
	b.watchersMu.Unlock()
	for _, watcher := range watchers {
		(*watcher)(old, current, changes)
	}
}

func (b *Broker) membersChanged(view *topology.View) {
	b.membersChangedAt.Store(b.now())
	b.inflow.share(len(view.Members()))
	b.wantSweep()
}

func (b *Broker) queueChanged(change topology.QueueChange) {
	old, current := change.Old, change.New
	if current == nil {
		b.closePort(old.ID)
		b.retire(old.ID, ^uint64(0), func() { b.deleteLogs(old) })
		return
	}
	moved := old == nil || old.Term != current.Term
	if moved {
		b.retire(current.ID, current.Term, nil)
	}
	b.rebindPort(current)
	if current.Owner == b.self && (moved || old.Settings != current.Settings) {
		o := b.owners.find(current.ID)
		if !moved && current.Type == topology.Stream {
			// New retention must reach a stream that is parked.
			o = b.ownerFor(current.ID, current.Term)
		}
		if o != nil && !moved {
			o.do(func() { o.core.SetLimits(limitsOf(current)) })
		} else {
			b.adopt(current)
		}
	}
}

// Abort stops at once, as a crash would. It is what follows an eviction.
func (b *Broker) Abort() {
	b.cancel()
	b.plane.Close()
	var closing sync.WaitGroup
	for _, o := range b.owners.all() {
		closing.Go(o.stop)
	}
	closing.Wait()
	b.closeAllPorts()
}
