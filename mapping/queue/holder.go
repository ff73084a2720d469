package queue

import (
	"cmp"
	"slices"

	"github.com/lepusmq/lepus/mapping/message"
)

// creditStep is how many written bytes a port gathers before it tells the owner.
const creditStep = minWindow / 2

// A Listener receives a consumer's deliveries.
type Listener interface {
	// Deliver may change the slice, and must not keep it.
	Deliver(deliveries []message.Delivery)
	// Gone says that the queue has been deleted.
	Gone()
}

// Holder is a consumer, or a channel that gets from the queue, as its port knows it.
type Holder struct {
	// ID is unique on the replica. Channel is the id under which it may be limited.
	ID, Channel uint64
	Spec        ConsumerSpec
	Listener    Listener

	consuming bool
	held      rangeSet
	// unwritten lists the batches that have not reached the socket.
	unwritten []transit
	written   int64
}

type transit struct {
	bytes int64
	// ids is set for a no-ack consumer.
	ids []idRange
}

// forgetWindow matches a new owner, which starts the window afresh.
func (h *Holder) forgetWindow() {
	for i := range h.unwritten {
		h.unwritten[i].bytes = 0
	}
	h.written = 0
}

func (p *Port) updateHolder(h *Holder, kind OpKind, reply *Event) {
	switch kind {
	case OpConsume:
		h.consuming = reply.Refusal == Accepted
		h.Spec.Since, h.Spec.Start, h.Spec.Offset = reply.Since, StartOffset, reply.Amount
	case OpCancel:
		h.consuming = false
	case OpGet:
		put(&p.holders, h.ID, h)
		for _, d := range reply.Deliveries {
			h.held.add(single(d.ID))
		}
	default:
	}
	p.dropIfDone(h)
}

func (p *Port) dropIfDone(h *Holder) {
	if !h.consuming && h.held.empty() {
		delete(p.holders, h.ID)
	}
}

func (p *Port) deliver(e *Event) {
	h := p.holders[e.Consumer]
	if h == nil || len(e.Deliveries) == 0 {
		p.mu.Unlock()
		return
	}
	var batch transit
	run := idRange{First: e.Deliveries[0].ID, End: e.Deliveries[0].ID}
	endRun := func() {
		if h.held.add(run); h.Spec.NoAck {
			batch.ids = append(batch.ids, run)
		}
	}
	for i := range e.Deliveries {
		d := &e.Deliveries[i]
		batch.bytes += windowCost(d.Entry)
		if d.ID != run.End {
			endRun()
			run.First = d.ID
		}
		run.End = d.ID + 1
	}
	endRun()
	h.unwritten, h.Spec.Offset, h.Spec.Served = append(h.unwritten, batch), run.End, true
	p.mu.Unlock()
	h.Listener.Deliver(e.Deliveries)
}

// Written says that the oldest batches of a consumer have reached its socket.
func (p *Port) Written(h *Holder, batches int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	batches = min(batches, len(h.unwritten))
	var sent []idRange
	for _, batch := range h.unwritten[:batches] {
		h.written += batch.bytes
		for _, r := range batch.ids {
			sent = message.Extend(sent, r)
		}
	}
	h.unwritten = dropFront(h.unwritten, batches)
	if h.written >= creditStep && h.consuming && !p.gone {
		p.send(Op{Kind: OpCredit, Consumer: h.ID, Amount: uint64(h.written)})
		h.written = 0
	}
	if len(sent) > 0 {
		p.settle(h, message.Sent, sent)
	}
}

// Settle ends deliveries of a holder. It keeps ids.
func (p *Port) Settle(h *Holder, outcome message.Outcome, ids []message.Range) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.settle(h, outcome, ids)
}

func (p *Port) settle(h *Holder, outcome message.Outcome, ids []idRange) {
	if p.gone || h.held.empty() {
		return
	}
	for _, r := range ids {
		h.held.remove(r)
	}
	p.dropIfDone(h)
	number := p.number(1)
	p.send(Op{Kind: OpSettle, Number: number, Consumer: h.ID, Outcome: outcome, IDs: ids})
	// A requeue needs no memory: a new owner requeues what nobody holds.
	if outcome == message.Requeue {
		return
	}
	if n := len(p.generations); n == 0 || p.generations[n-1].ops == generationOps {
		p.generations = append(p.generations, generation{})
	}
	g := &p.generations[len(p.generations)-1]
	g.last, g.ops = number, g.ops+1
	if outcome == message.Reject {
		g.rejected.addAll(ids)
	} else {
		g.acked.addAll(ids)
	}
}

// Release requeues, in one step, all that halted or cancelled holders still hold.
func (p *Port) Release(holders []*Holder) {
	p.mu.Lock()
	defer p.mu.Unlock()
	var ids []idRange
	for _, h := range holders {
		ids = append(ids, h.held.ranges...)
		h.held, h.unwritten = rangeSet{}, nil
		p.dropIfDone(h)
	}
	slices.SortFunc(ids, func(a, b idRange) int { return cmp.Compare(a.First, b.First) })
	if len(ids) > 0 && !p.gone {
		p.send(Op{Kind: OpSettle, Number: p.number(1), Outcome: message.Requeue, IDs: ids})
	}
}

// Holds reports whether a holder is consuming or has deliveries to settle.
func (p *Port) Holds(h *Holder) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.holders[h.ID] == h
}
