package mapping

import (
	"context"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lepusmq/lepus/mapping/journal"
	"github.com/lepusmq/lepus/mapping/queue"
	"github.com/lepusmq/lepus/mapping/topology"
)

// maxKeptInbox is the largest inbox that an owner keeps for its next round.
const maxKeptInbox = 64

// An input is an operation from a replica, or else an answer for the core.
type input struct {
	from   topology.MemberID
	op     queue.Op
	answer func()
}

// owner is the loop around one queue's core. It has no goroutine at rest:
// whoever gives it work runs it, or starts a goroutine that does.
type owner struct {
	broker *Broker
	id     topology.QueueID
	term   uint64
	name   string
	vhost  string
	ctx    context.Context
	cancel context.CancelFunc
	closed atomic.Bool

	// opening is read-locked while the store opens one of the queue's logs.
	opening sync.RWMutex

	inboxMu sync.Mutex
	inbox   []input
	running bool

	// mu is held for a round, and guards the rest.
	mu       sync.Mutex
	core     *queue.Queue
	spare    []input
	journals map[uint8]*journal.Journal
	timer    *time.Timer
	wake     int64
	// suspension is set from the wish to close the logs until the queue resumes.
	suspension *suspension
	rates      rateSampler
	discarded  bool
}

func (b *Broker) newOwner(q *topology.Queue) *owner {
	o := &owner{broker: b, id: q.ID, term: q.Term, name: q.Name, vhost: q.Vhost, wake: queue.Never}
	o.ctx, o.cancel = context.WithCancel(b.ctx)
	o.core = queue.New(b.queueConfig(q), (*effects)(o), b.now())
	o.rates.start(b.now())
	if q.Log.Open {
		b.counters.takeOvers.Add(1)
	}
	if q.Term == 1 {
		// There was no earlier owner, so no replica has anything to report.
		o.do(o.core.Synced)
		return o
	}
	// The logs open meanwhile.
	o.do(func() {})
	go func() {
		if b.plane.Barrier(o.ctx) == nil {
			if current := b.View().QueueByID(q.ID); current != nil {
				b.rebindPort(current)
			}
			o.do(o.core.Synced)
		}
	}()
	return o
}

func (o *owner) logger() *slog.Logger {
	return o.broker.log.With("vhost", o.vhost, "queue", o.name)
}

// submit reports false if the owner has stopped.
func (o *owner) submit(from topology.MemberID, op *queue.Op) bool {
	return o.post(input{from: from, op: *op})
}

// do runs answer in the owner's next round.
func (o *owner) do(answer func()) bool { return o.post(input{answer: answer}) }

func (o *owner) post(in input) bool {
	o.inboxMu.Lock()
	defer o.inboxMu.Unlock()
	if o.closed.Load() {
		return false
	}
	o.inbox = append(o.inbox, in)
	if !o.running {
		o.running = true
		go o.loop()
	}
	return true
}

// claim makes the caller responsible for running the owner, if nobody is.
func (o *owner) claim() bool {
	o.inboxMu.Lock()
	defer o.inboxMu.Unlock()
	claimed := !o.running
	o.running = true
	return claimed
}

// runIf runs one round for a caller that has claimed the owner, and leaves the rest to a goroutine.
func (o *owner) runIf(claimed bool) {
	if claimed && (!o.broker.plane.Serving() || o.round()) {
		go o.loop()
	}
}

func (o *owner) loop() {
	// Without its lease a replica may have been replaced, so it must deliver and confirm nothing.
	for (o.broker.plane.Serving() || o.broker.plane.WaitServing(o.ctx) == nil) && o.round() {
	}
}

// round steps the core with all that has arrived, and reports whether more has since.
func (o *owner) round() (more bool) {
	o.mu.Lock()
	o.inboxMu.Lock()
	inputs := o.inbox
	o.inbox, o.spare = o.spare, nil
	o.inboxMu.Unlock()
	if len(inputs) > 0 && !o.closed.Load() {
		o.step(inputs)
	}
	if clear(inputs); cap(inputs) <= maxKeptInbox {
		o.spare = inputs[:0]
	}
	o.mu.Unlock()

	o.inboxMu.Lock()
	defer o.inboxMu.Unlock()
	o.running = len(o.inbox) > 0
	return o.running
}

func (o *owner) step(inputs []input) {
	defer o.restartAfterPanic()
	for i := range inputs {
		if in := &inputs[i]; in.answer != nil {
			in.answer()
		} else {
			o.core.Submit(queue.Origin(in.from), &in.op)
		}
	}
	now := o.broker.now()
	wake := o.core.Step(now)
	if o.beginSuspension(now) {
		wake = o.core.Step(now)
	}
	// A timer that fires too early costs one empty step, which is cheaper than moving it each time.
	if wake < o.wake {
		o.wake = wake
		if o.timer == nil {
			o.timer = time.AfterFunc(time.Duration(wake-now), o.ring)
		} else {
			o.timer.Reset(time.Duration(wake - now))
		}
	}
}

func (o *owner) ring() {
	claimed := o.claim()
	o.do(func() { o.wake = queue.Never })
	o.runIf(claimed)
}

// restartAfterPanic keeps a fault in one queue from ending the process. A new
// term starts from the log and the replicas' reports, as after a crash.
func (o *owner) restartAfterPanic() {
	cause := recover()
	if cause == nil {
		return
	}
	o.logger().Error("restarting a queue after an internal error", "cause", cause, "stack", string(debug.Stack()))
	o.closed.Store(true)
	go func() {
		b := o.broker
		if o.stop(); !pause(b.ctx, time.Second) {
			return
		}
		if q := b.View().QueueByID(o.id); q != nil && q.IsExclusive() {
			b.deleteQueue(o.id, o.term)
		} else {
			_ = b.move(b.ctx, topology.Move{Queue: o.id, Term: o.term, To: b.self})
		}
	}()
}

// stop ends the owner without a word to its logs or consumers. It may be called more than once.
func (o *owner) stop() {
	o.closed.Store(true)
	o.mu.Lock()
	if !o.discarded {
		o.discarded = true
		o.core.Discard()
	}
	if o.timer != nil {
		o.timer.Stop()
	}
	journals := o.journals
	o.journals = nil
	o.mu.Unlock()
	o.cancel()
	closeJournals(journals)
}

func closeJournals(journals map[uint8]*journal.Journal) {
	var closing sync.WaitGroup
	for _, j := range journals {
		closing.Go(j.Close)
	}
	closing.Wait()
}
