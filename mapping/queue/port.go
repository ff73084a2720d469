package queue

import (
	"cmp"
	"maps"
	"slices"
	"sync"

	"github.com/lepusmq/lepus/mapping/message"
)

// generationOps is how many settles a port merges into one generation.
const generationOps = 256

// A Receipt learns what became of a batch, in order and possibly in parts.
type Receipt interface {
	// Answered covers the next count messages.
	Answered(count int, accepted bool)
}

// A Lender lends a channel's global prefetch limit to queues.
type Lender interface {
	Wanted(from *Port, count uint64)
	Returned(from *Port, count uint64)
	// Reset says that the queue has forgotten what it was lent.
	Reset(from *Port)
}

// PortHost connects a port with its surroundings.
type PortHost interface {
	// Send passes op towards the owner of that term. It is called with the
	// port locked, must not block, and must not keep op.
	Send(term uint64, op *Op)
	// Unanswered is told how the bytes of unanswered publishes change.
	Unanswered(change int)
	// Lender returns nil for a channel that has closed.
	Lender(limiter uint64) Lender
}

type publication struct {
	op       Op
	receipt  Receipt
	answered uint32
	term     uint64
}

// Reply is the answer to a call, and the term of the owner that gave it.
type Reply struct {
	Event
	Term uint64
}

type call struct {
	op     Op
	holder *Holder
	done   func(Reply)
}

// A generation is final outcomes that the owner may not have stored yet.
type generation struct {
	last            uint64
	ops             int
	acked, rejected rangeSet
}

// Port is a replica's end of its stream of operations on one queue. It keeps
// whatever a new owner will need to be told, so that its users never notice
// one. It is safe for concurrent use, and calls its users with only the lock
// that orders events held.
type Port struct {
	host PortHost

	// events keeps events in order while they are handed on.
	events sync.Mutex

	mu         sync.Mutex
	term, next uint64
	// gone says that the port is closed, and deleted that its queue is the reason.
	gone, deleted bool
	publications  []publication
	calls         []call
	holders       map[uint64]*Holder
	generations   []generation
	// scratch keeps operations off the heap.
	scratch Op
}

// NewPort returns a port whose operations are numbered from first, which must
// be above the numbers of every earlier port of this replica for the queue.
func NewPort(host PortHost, term, first uint64) *Port {
	return &Port{host: host, term: term, next: first}
}

func (p *Port) send(op Op) {
	p.scratch = op
	p.host.Send(p.term, &p.scratch)
	p.scratch = Op{}
}

// number reserves count operation numbers.
func (p *Port) number(count uint32) uint64 {
	p.next += uint64(count)
	return p.next - uint64(count)
}

// Publish sends a batch of count entries, which must not change afterwards.
func (p *Port) Publish(batch []byte, count int, confirm bool, receipt Receipt) {
	p.mu.Lock()
	if p.gone {
		p.mu.Unlock()
		if p.deleted {
			receipt.Answered(count, true)
		}
		return
	}
	op := Op{Kind: OpPublish, Number: p.number(uint32(count)), Batch: batch, Count: uint32(count), Confirm: confirm}
	p.publications = append(p.publications, publication{op: op, receipt: receipt, term: p.term})
	p.host.Unanswered(publicationCost(&op))
	p.send(op)
	p.mu.Unlock()
}

// publicationOverhead stands for what a batch takes at both ends beside its entries.
const publicationOverhead = 512

func publicationCost(op *Op) int { return len(op.Batch) + publicationOverhead }

// Call sends an operation that has a reply. Consuming, getting, cancelling and
// limiting need their holder. done runs once, in order with the deliveries.
func (p *Port) Call(op Op, holder *Holder, done func(Reply)) {
	p.mu.Lock()
	if p.gone {
		p.mu.Unlock()
		if p.deleted {
			done(Reply{Event: Event{Refusal: Gone}})
		}
		return
	}
	op.Number = p.number(1)
	if holder != nil {
		op.Consumer = holder.ID
		put(&p.holders, holder.ID, holder)
		if op.Kind == OpLimit {
			holder.Spec.Limiter = op.Limiter
		}
	}
	p.calls = append(p.calls, call{op, holder, done})
	p.send(op)
	p.mu.Unlock()
}

// Lend answers a Lender's Wanted, or follows up on it.
func (p *Port) Lend(limiter, count uint64, dry bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.gone {
		p.send(Op{Kind: OpLend, Limiter: limiter, Amount: count, Dry: dry})
	}
}

// Handle takes an event from the owner of that term.
func (p *Port) Handle(term uint64, e *Event) {
	p.events.Lock()
	defer p.events.Unlock()
	p.mu.Lock()
	if term != p.term || p.gone {
		p.mu.Unlock()
		return
	}
	// Each of these unlocks before it calls out.
	switch e.Kind {
	case EventConfirm:
		p.confirm(e)
	case EventDeliver:
		p.deliver(e)
	case EventReply:
		p.reply(e)
	case EventDurable:
		p.generations = slices.DeleteFunc(p.generations, func(g generation) bool { return g.last <= e.Number })
		p.mu.Unlock()
	default:
		p.mu.Unlock()
		p.passToLender(e)
	}
}

func (p *Port) passToLender(e *Event) {
	switch lender := p.host.Lender(e.Limiter); {
	case lender != nil && e.Kind == EventWant:
		lender.Wanted(p, e.Amount)
	case lender != nil:
		lender.Returned(p, e.Amount)
	case e.Kind == EventWant:
		p.Lend(e.Limiter, 0, true)
	}
}

type answer struct {
	receipt  Receipt
	count    int
	accepted bool
}

func (p *Port) confirm(e *Event) {
	var buffer [8]answer
	answers, refused, done, freed := buffer[:0], e.Refused, 0, 0
	for ; done < len(p.publications); done++ {
		pub := &p.publications[done]
		open := idRange{First: pub.op.Number + uint64(pub.answered), End: min(pub.op.Number+uint64(pub.op.Count), e.Number)}
		for open.First < open.End {
			for len(refused) > 0 && refused[0].End <= open.First {
				refused = refused[1:]
			}
			end, accepted := open.End, len(refused) == 0 || refused[0].First > open.First
			if !accepted {
				end = min(end, refused[0].End)
			} else if len(refused) > 0 {
				end = min(end, refused[0].First)
			}
			answers = append(answers, answer{pub.receipt, int(end - open.First), accepted})
			pub.answered += uint32(end - open.First)
			open.First = end
		}
		if pub.answered < pub.op.Count {
			break
		}
		freed += publicationCost(&pub.op)
	}
	p.publications = dropFront(p.publications, done)
	p.host.Unanswered(-freed)
	p.mu.Unlock()
	for _, a := range answers {
		a.receipt.Answered(a.count, a.accepted)
	}
}

func (p *Port) reply(e *Event) {
	i := slices.IndexFunc(p.calls, func(c call) bool { return c.op.Number == e.Number })
	if i < 0 {
		p.mu.Unlock()
		return
	}
	c, reply := p.calls[i], Reply{Event: *e, Term: p.term}
	p.calls = deleteSpan(p.calls, i, i+1)
	reply.Deliveries = slices.Clone(e.Deliveries)
	if c.holder != nil {
		p.updateHolder(c.holder, c.op.Kind, e)
	}
	p.mu.Unlock()
	c.done(reply)
}

// Rebind turns to the owner of a newer term: it reports what this replica
// holds, and sends again all that is unanswered.
func (p *Port) Rebind(term uint64) {
	p.events.Lock()
	defer p.events.Unlock()
	p.mu.Lock()
	if term <= p.term || p.gone {
		p.mu.Unlock()
		return
	}
	holders := p.sortedHolders()
	p.mu.Unlock()
	// Lenders forget first, so that no old loan follows the report.
	p.resetLenders(holders)

	p.mu.Lock()
	defer p.mu.Unlock()
	p.term = term
	p.report()
	var ops []Op
	for _, pub := range p.publications {
		op := pub.op
		for range pub.answered {
			op.Batch = op.Batch[len(message.First(op.Batch)):]
		}
		op.Number, op.Count, op.FirstTerm = op.Number+uint64(pub.answered), op.Count-pub.answered, pub.term
		ops = append(ops, op)
	}
	for _, c := range p.calls {
		ops = append(ops, c.op)
	}
	slices.SortFunc(ops, func(a, b Op) int { return cmp.Compare(a.Number, b.Number) })
	for _, op := range ops {
		p.send(op)
	}
}

func (p *Port) sortedHolders() []*Holder {
	return slices.SortedFunc(maps.Values(p.holders), func(a, b *Holder) int { return cmp.Compare(a.ID, b.ID) })
}

func (p *Port) resetLenders(holders []*Holder) {
	for _, h := range holders {
		if lender := p.host.Lender(h.Channel); lender != nil {
			lender.Reset(p)
		}
	}
}

func (p *Port) report() {
	for _, h := range p.sortedHolders() {
		if h.consuming {
			spec := h.Spec
			p.send(Op{Kind: OpReportConsumer, Consumer: h.ID, Spec: &spec, Amount: h.held.size})
			h.forgetWindow()
		}
		if !h.held.empty() {
			p.send(Op{Kind: OpReportHeld, IDs: slices.Clone(h.held.ranges)})
		}
	}
	for _, g := range p.generations {
		p.send(Op{Kind: OpReportSettled, Outcome: message.Ack, IDs: slices.Clone(g.acked.ranges)})
		p.send(Op{Kind: OpReportSettled, Outcome: message.Reject, IDs: slices.Clone(g.rejected.ranges), Number: g.last})
	}
}

// Close ends a port. If its queue was deleted, consumers are cancelled and, as
// on RabbitMQ, publishes are confirmed. Otherwise nobody is told anything more.
func (p *Port) Close(deleted bool) {
	p.events.Lock()
	defer p.events.Unlock()
	p.mu.Lock()
	if p.gone {
		p.mu.Unlock()
		return
	}
	p.deleted = deleted
	publications, calls, holders := p.publications, p.calls, p.sortedHolders()
	p.gone, p.publications, p.calls, p.holders, p.generations = true, nil, nil, nil, nil
	for i := range publications {
		p.host.Unanswered(-publicationCost(&publications[i].op))
	}
	p.mu.Unlock()
	if !deleted {
		return
	}
	for _, pub := range publications {
		pub.receipt.Answered(int(pub.op.Count-pub.answered), true)
	}
	p.resetLenders(holders)
	for _, h := range holders {
		if h.consuming {
			h.Listener.Gone()
		}
	}
	for _, c := range calls {
		c.done(Reply{Event: Event{Refusal: Gone}})
	}
}

// Settled reports whether every publish is answered, and every outcome stored.
func (p *Port) Settled() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.publications)+len(p.generations) == 0
}

// Idle reports whether the port holds nothing, and the number that a successor must start from.
func (p *Port) Idle() (idle bool, next uint64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.publications)+len(p.calls)+len(p.holders)+len(p.generations) == 0, p.next
}
