package control

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lepusmq/lepus/mapping/cluster"
	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/topology"
)

const (
	// MaxCommandSize is the size of the largest encoded command.
	MaxCommandSize = 128 << 20
	// maxQueuedProposals is how many commands may wait for the log before their callers wait for room.
	maxQueuedProposals = 4096
	// maxGroupSize is the size at which a record takes no more commands. It
	// keeps most groups within maxShortcutSize.
	maxGroupSize = 192 << 10
	// maxShortcutSize is the largest record that is passed to peers over the link.
	maxShortcutSize = 256 << 10
	// storeAwayTime is how long an append may take before the store counts as away.
	storeAwayTime = 2 * time.Second
)

type outcome struct {
	result   topology.Result
	revision uint64
	err      error
}

type proposal struct {
	command topology.Command
	done    chan outcome
}

// proposals are this member's commands on their way through the log.
type proposals struct {
	queue chan *proposal
	// founder says that the log was empty. It and number belong to the writer.
	founder bool
	number  uint64
	// waitingSince is when the unanswered append of commands was made, or zero.
	waitingSince atomic.Int64
	// orphans counts the commands on their way that nobody waits for any more.
	orphans atomic.Int64

	mu   sync.Mutex
	sent map[uint64]*proposal
}

// Propose applies a command everywhere. It returns when Changed has run here
// and every other member has applied it or is out. A command that would change
// nothing is answered without a write, after the same wait. A refusal is in
// Result.Err. If ctx ends first, a command that was queued still takes effect.
func (p *Plane) Propose(ctx context.Context, command topology.Command) (topology.Result, error) {
	done, err := p.decide(ctx, command)
	if err == nil {
		err = p.awaitAll(ctx, done.revision)
	}
	return done.result, err
}

// ProposeLocal is Propose, but waits only for this member.
func (p *Plane) ProposeLocal(ctx context.Context, command topology.Command) (topology.Result, error) {
	done, err := p.decide(ctx, command)
	if err == nil {
		err = p.awaitHandled(ctx, done.revision)
	}
	return done.result, err
}

func (p *Plane) decide(ctx context.Context, command topology.Command) (outcome, error) {
	for {
		// Only under the lease is the view sure to hold all that any client has been told.
		serving := p.Serving()
		// A declare whose caller has given up may yet make a queue for a connection that closes.
		_, closes := command.(topology.CloseConnection)
		mustFollow := closes && p.proposals.orphans.Load() > 0
		result, changes := p.View().Try(p.self, command)
		if changes || mustFollow {
			began := time.Now()
			done, err := p.commit(ctx, command)
			if err == nil {
				p.counters.proposed(time.Since(began))
			}
			return done, err
		}
		if serving {
			return outcome{result: result, revision: p.progress.shown.Load()}, nil
		}
		if err := p.WaitServing(ctx); err != nil {
			return outcome{}, err
		}
	}
}

// commit appends a command and waits until it has been applied here. Once it
// is queued, it is stored whatever becomes of ctx.
func (p *Plane) commit(ctx context.Context, command topology.Command) (outcome, error) {
	next := &proposal{command: command, done: make(chan outcome, 1)}
	select {
	case p.proposals.queue <- next:
	default:
		select {
		case p.proposals.queue <- next:
		case <-ctx.Done():
			return outcome{}, ctx.Err()
		case <-p.ctx.Done():
			return outcome{}, p.Err()
		}
	}
	done, err := receive(ctx, p, next.done)
	if err != nil {
		p.proposals.orphans.Add(1)
		go func() {
			defer p.proposals.orphans.Add(-1)
			_, _ = receive(p.ctx, p, next.done)
		}()
		return outcome{}, err
	}
	return done, done.err
}

// StoreAway reports whether an append of this member has been unanswered for two seconds.
func (p *Plane) StoreAway() bool {
	since := cluster.Instant(p.proposals.waitingSince.Load())
	return since != 0 && p.now()-since >= storeAwayTime
}

// writeProposals has one record in flight; what is proposed meanwhile forms the next.
func (p *Plane) writeProposals() {
	q := &p.proposals
	for {
		first, err := receive(p.ctx, p, q.queue)
		if err != nil {
			return
		}
		body := q.encode(nil, p.self, first)
		for len(body) < maxGroupSize && len(q.queue) > 0 {
			body = q.encode(body, p.self, <-q.queue)
		}
		if len(body) == 0 {
			continue
		}
		q.waitingSince.Store(int64(p.now()))
		err = p.write(header{Kind: kindCommands, Founding: q.founder, Serial: q.number, Base: *p.log.base.Load()}, body)
		q.waitingSince.Store(0)
		q.founder = false
		if err != nil {
			return
		}
	}
}

// encode numbers a proposal and adds it to body, or answers it with an error.
func (q *proposals) encode(body []byte, self topology.MemberID, next *proposal) []byte {
	encoded, err := topology.Envelope{Sender: self, Number: q.number + 1, Command: next.command}.Encode()
	if err == nil && len(encoded) > MaxCommandSize {
		err = fmt.Errorf("a topology change of %d bytes is over the limit of %d", len(encoded), MaxCommandSize)
	}
	if err != nil {
		next.done <- outcome{err: err}
		return body
	}
	q.number++
	q.mu.Lock()
	defer q.mu.Unlock()
	q.sent[q.number] = next
	return appendEnvelope(body, encoded)
}

func (q *proposals) finish(number uint64, done outcome) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if waiting := q.sent[number]; waiting != nil {
		delete(q.sent, number)
		waiting.done <- done
	}
}

// write stores a body in as many records as it needs. It fails only when the membership has ended.
func (p *Plane) write(h header, body []byte) error {
	h.Writer = p.self
	for h.Part = 0; h.Part < partCount(body); h.Part++ {
		data := encodeRecord(h, body)
		position, err := p.log.append(p.ctx, data)
		if err != nil {
			return err
		}
		if len(data) <= maxShortcutSize {
			p.link.Broadcast(cluster.Urgent, cluster.Label{Kind: frameRecord}, appendFixed(nil, position), data)
			p.offer(store.Record{Position: position, Data: data})
		}
	}
	return nil
}
