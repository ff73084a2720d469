package links

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/lepusmq/lepus/mapping/topology"
	"github.com/lepusmq/lepus/mover"
)

const (
	// handOverTimeout is how long a link waits for the replica that ran it before to finish.
	handOverTimeout = 5 * time.Second
	releasedService = "links.released"
	// memoryShare divides the memory limit to give what all links may hold.
	memoryShare = 16
)

// Runner runs this replica's share of the shovels and bridges.
type Runner struct {
	config Config
	budget *mover.Budget
	wake   chan struct{}
	life   context.Context
	stop   func()
	// running counts the workers, and the loop that starts them.
	running sync.WaitGroup

	mu sync.Mutex
	// workers has the latest of each link, until it is done after being stopped.
	workers map[Key]*worker
}

// worker runs one value of a parameter.
type worker struct {
	parameter *topology.Parameter
	// mover is nil if the parameter cannot be run.
	mover *mover.Mover
	life  context.Context
	stop  func()
	done  chan struct{}
	// fault is why it has given up, and failedAt when. The runner's lock guards both.
	fault    error
	failedAt time.Time
}

// Start follows the topology until Stop.
func Start(config Config) *Runner {
	r := &Runner{config: config, wake: make(chan struct{}, 1), workers: map[Key]*worker{}}
	r.budget = mover.NewBudget(config.Broker.Stats().MemoryLimit / memoryShare)
	r.life, r.stop = context.WithCancel(context.Background())
	config.Broker.Plane().Handle(releasedService, r.awaitRelease)
	unwatch := config.Broker.Watch(func(_, _ *topology.View, changes topology.Changes) {
		if changes.ParametersChanged || changes.MembersChanged || len(changes.VhostsGone) > 0 {
			r.review()
		}
	})
	r.running.Go(func() {
		defer unwatch()
		for r.life.Err() == nil {
			r.reconcile()
			select {
			case <-r.wake:
			case <-r.life.Done():
			}
		}
	})
	return r
}

// Stop ends the links, and waits for them until ctx ends. Each first settles the messages that it has under way.
func (r *Runner) Stop(ctx context.Context) error {
	r.Abort()
	stopped := make(chan struct{})
	go func() {
		r.running.Wait()
		close(stopped)
	}()
	select {
	case <-stopped:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Abort is Stop without the waiting.
func (r *Runner) Abort() { r.stop() }

// Restart starts a link anew, and reports whether it runs on this replica.
func (r *Runner) Restart(key Key) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	w := r.workers[key]
	if w == nil || w.life.Err() != nil {
		return false
	}
	w.stop()
	r.review()
	return true
}

func (r *Runner) review() {
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

// Holder returns the replica that runs a link: by rendezvous hashing, so
// that a change of members moves few. One that is draining comes last.
func Holder(view *topology.View, key Key) topology.MemberID {
	var holder topology.MemberID
	var best string
	for _, member := range view.Members() {
		score := strconv.FormatBool(!member.Draining) + markOf(key.Component, key.Vhost, key.Name, strconv.FormatUint(uint64(member.ID), 10))
		if score > best {
			holder, best = member.ID, score
		}
	}
	return holder
}

func (r *Runner) reconcile() {
	view, self := r.config.Broker.View(), r.config.Broker.Plane().Self()
	r.mu.Lock()
	defer r.mu.Unlock()
	wanted := map[Key]bool{}
	for p := range view.Parameters() {
		key := keyOf(p)
		if key.Component != ShovelComponent && key.Component != BridgeComponent || Holder(view, key) != self {
			continue
		}
		wanted[key] = true
		if old := r.workers[key]; old == nil || old.life.Err() != nil || !bytes.Equal(old.parameter.Value, p.Value) {
			r.workers[key] = r.launch(p, old, len(wanted) > MaxLinks)
		}
	}
	for key, w := range r.workers {
		if !wanted[key] {
			w.stop()
		}
	}
}

func (r *Runner) launch(p *topology.Parameter, old *worker, tooMany bool) *worker {
	w := &worker{parameter: p, done: make(chan struct{})}
	w.life, w.stop = context.WithCancel(r.life)
	logger := r.config.Logger.With("component", p.Component, "vhost", p.Vhost, "name", p.Name)
	parsed, err := r.config.parse(p)
	if tooMany {
		err = fmt.Errorf("a replica runs at most %d shovels and bridges", MaxLinks)
	}
	if err == nil {
		config := parsed.mover(func() uint64 { return w.mover.Status().Moved })
		config.Budget = r.budget
		config.Changed = func(status mover.Status) {
			if status.State == mover.Failing {
				logger.Warn("link failing", "reason", status.Reason)
			} else {
				logger.Info("link running")
			}
		}
		w.mover = mover.New(config)
	}
	if old != nil {
		old.stop()
	}
	r.running.Go(func() {
		defer r.retire(w)
		if old != nil {
			<-old.done
		}
		if err == nil {
			err = r.work(w)
		}
		if err != nil && w.life.Err() == nil {
			logger.Error("link terminated", "reason", err)
			r.mu.Lock()
			w.fault, w.failedAt = err, time.Now()
			r.mu.Unlock()
		}
		<-w.life.Done()
	})
	return w
}

func (r *Runner) retire(w *worker) {
	close(w.done)
	r.mu.Lock()
	defer r.mu.Unlock()
	if key := keyOf(w.parameter); r.workers[key] == w {
		delete(r.workers, key)
	}
}

// work runs the mover, and removes the parameter of one that has moved all that it was to.
func (r *Runner) work(w *worker) error {
	plane, key := r.config.Broker.Plane(), keyOf(w.parameter)
	request, err := json.Marshal(key)
	if err != nil {
		return err
	}
	waiting, cancel := context.WithTimeout(w.life, handOverTimeout)
	defer cancel()
	_, _ = plane.CallAll(waiting, releasedService, request) // A replica that does not answer is about to be evicted.
	if err := errors.Join(plane.WaitServing(w.life), w.life.Err()); err != nil {
		return err
	}
	if err := w.mover.Run(w.life); err != nil {
		return err
	}
	if current := plane.View().Parameter(key.Component, key.Vhost, key.Name); current == nil || !bytes.Equal(current.Value, w.parameter.Value) {
		return nil
	}
	_, err = plane.Propose(context.WithoutCancel(w.life), topology.ClearParameter(key))
	return err
}

// awaitRelease answers once this replica no longer runs a link that is now another's. Running both at once could mix the order.
func (r *Runner) awaitRelease(ctx context.Context, request []byte) ([]byte, error) {
	var key Key
	if err := json.Unmarshal(request, &key); err != nil {
		return nil, err
	}
	r.mu.Lock()
	w := r.workers[key]
	r.mu.Unlock()
	if w == nil || Holder(r.config.Broker.View(), key) == r.config.Broker.Plane().Self() {
		return nil, nil
	}
	select {
	case <-w.done:
		return nil, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}
