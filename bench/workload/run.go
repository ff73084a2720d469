package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lepusmq/lepus/bench/client"
	"github.com/lepusmq/lepus/bench/payload"
)

const (
	maxScale     = 100
	pollInterval = time.Millisecond
)

// Server is a broker under test.
type Server struct {
	// Publish is where queues are declared and messages published.
	Publish, Consume client.Endpoint
	// Processes names the process ids whose CPU time is reported.
	Processes map[string]int
}

// Options bound and adjust a run.
type Options struct {
	// QueueType is classic or quorum.
	QueueType string
	// Duration is how long publishers send.
	Duration time.Duration
	// MaxBytes stops them sooner; it counts a body once for each queue that takes it.
	MaxBytes int64
	// Patience is how long after Duration the server may take to answer and deliver everything.
	Patience time.Duration
	// Scale multiplies a workload's number of bindings, queues or consumers.
	Scale float64
	// Window, if set, replaces a workload's limits on unanswered publishes and on unacked deliveries.
	Window uint16
	// Library uses amqp091-go in place of raw frames.
	Library bool
}

// Validate reports the first option that cannot be run.
func (o Options) Validate() error {
	switch {
	case o.QueueType != "classic" && o.QueueType != "quorum":
		return fmt.Errorf("the queue type must be classic or quorum, not %q", o.QueueType)
	case o.Duration <= 0 || o.Patience <= 0 || o.MaxBytes <= 0:
		return errors.New("the duration, the patience and the byte limit must be positive")
	case !(o.Scale > 0 && o.Scale <= maxScale):
		return fmt.Errorf("the scale must be above 0 and at most %d", maxScale)
	}
	return nil
}

func (o Options) scaled(n int) int { return max(1, int(float64(n)*o.Scale)) }

// run is one run of a workload. The first failure ends its context and aborts its clients.
type run struct {
	Workload
	options Options
	server  Server
	plan    plan
	bodies  *payload.Source
	dial    client.Dialer
	epoch   time.Time

	ctx     context.Context
	fail    context.CancelCauseFunc
	workers sync.WaitGroup
	// timeUp tells the hot loops to stop without their reading a clock.
	timeUp atomic.Bool

	consumers []*consumer
	sample    Sample
}

// Run declares the workload's queues under fresh names, measures it, and
// deletes them. It fails if any message is missing, damaged, repeated or out of order.
func Run(ctx context.Context, w Workload, server Server, options Options) (Sample, error) {
	if err := options.Validate(); err != nil {
		return Sample{}, err
	}
	bodies, err := payload.NewSource(w.size)
	if err != nil {
		return Sample{}, err
	}
	if options.Window > 0 {
		w.window, w.prefetch = int(options.Window), int(options.Window)
		w.ackEvery = min(w.ackEvery, w.prefetch)
	}
	r := &run{Workload: w, options: options, server: server, bodies: bodies, dial: client.DialRaw, epoch: time.Now()}
	if r.library = w.library || options.Library; r.library {
		r.dial = client.DialLibrary
	}
	r.plan = plan{name: fmt.Sprintf("lepus-bench-%08x", rand.Uint32()), queueType: options.QueueType, count: options.scaled(w.count)}
	w.layout(&r.plan)
	if err = r.plan.declare(ctx, server.Publish); err == nil {
		err = r.execute(ctx)
	}
	if removal := r.plan.remove(ctx, server.Publish); err == nil && removal != nil {
		err = fmt.Errorf("deleting the queues: %w", removal)
	}
	return r.sample, err
}

var errFinished = errors.New("the run is over")

func (r *run) execute(ctx context.Context) error {
	// Some workloads have two timed phases.
	limit := 2*r.options.Duration + r.options.Patience
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("messages or answers were still missing after %v", limit))
	defer cancel()
	r.ctx, r.fail = context.WithCancelCause(ctx)
	r.fail(cmp.Or(r.drive(r), errFinished))
	r.workers.Wait()
	if err := context.Cause(r.ctx); !errors.Is(err, errFinished) {
		return err
	}
	r.sample.setLatency(r.consumers)
	return nil
}

// open returns a client that lasts until the run ends.
func (r *run) open(server client.Endpoint, mode client.Mode) (client.Client, error) {
	c, err := r.dial(server)
	if err != nil {
		return nil, err
	}
	r.workers.Go(func() {
		<-r.ctx.Done()
		c.Abort()
	})
	return c, c.OpenChannel(mode, r.prefetch)
}

// background runs work, whose error fails the run unless that is over.
func (r *run) background(work func() error) {
	r.workers.Go(func() {
		if err := work(); err != nil {
			r.fail(err)
		}
	})
}

// startClock sets timeUp when the run's duration has passed, unless stopped.
func (r *run) startClock() (stop func() bool) {
	r.timeUp.Store(false)
	return time.AfterFunc(r.options.Duration, func() { r.timeUp.Store(true) }).Stop
}

// now is never zero, which in a stamp means that the message is not timed.
func (r *run) now() uint64 { return uint64(time.Since(r.epoch)) + 1 }

// awaitDeliveries returns how many were verified, once that is all or enough says so.
func (r *run) awaitDeliveries(all int64, enough func() bool) (int64, error) {
	for ; r.ctx.Err() == nil; time.Sleep(pollInterval) {
		var verified int64
		for _, c := range r.consumers {
			verified += c.verified.Load()
		}
		if verified >= all || enough() {
			return verified, nil
		}
	}
	return 0, r.ctx.Err()
}

func never() bool { return false }
