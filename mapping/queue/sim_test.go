package queue

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/lepusmq/lepus/mapping/message"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first schedule of the simulation")
	schedules = flag.Uint64("schedules", 4000, "how many schedules the simulation runs")
)

// A pipe holds things that have yet to happen.
type pipe struct {
	ordered bool
	items   []func()
}

func (p *pipe) push(item func()) { p.items = append(p.items, item) }

// simulation is three replicas, their clients, and one queue that moves among
// them. Frames, appends and their answers are delayed at random; a crash or a
// change of term loses them, and the ports repeat them.
type simulation struct {
	t      *testing.T
	seed   uint64
	random *rand.Rand
	now    int64
	pipes  []*pipe

	config     Config
	cacheLimit int64
	priorities bool
	// calm turns the faults off; crashed says that a replica has died.
	calm, crashed bool

	// What the topology holds.
	members []*simMember
	term    uint64
	owner   *simMember
	lanes   []uint8
	parked  *Summary

	logs       map[uint8]*simLog
	fates      []*fate
	stream     []int
	lastInLine map[simLine]int
	lastID     uint64
}

type simMember struct {
	*simulation
	id Origin
	// term and owner are as far as it has applied the topology.
	term      uint64
	owner     *simMember
	port      *Port
	running   *simOwner
	links     map[Origin]*pipe
	applies   *pipe
	reported  map[Origin]uint64
	consumers []*simConsumer
}

func (s *simulation) failf(format string, args ...any) {
	s.t.Helper()
	s.t.Fatalf("%s\nto replay: go test -run Simulation -seed %d -schedules 1", fmt.Sprintf(format, args...), s.seed)
}

func (s *simulation) must(err error) {
	if err != nil {
		s.failf("%v", err)
	}
}

func (s *simulation) newPipe(ordered bool) *pipe {
	s.pipes = append(s.pipes, &pipe{ordered: ordered})
	return s.pipes[len(s.pipes)-1]
}

func (s *simulation) next(p *pipe) {
	i := 0
	if !p.ordered {
		i = s.random.IntN(len(p.items))
	}
	item := p.items[i]
	p.items = slices.Delete(p.items, i, i+1)
	item()
}

// happen lets one pending thing happen, and reports whether there was any.
func (s *simulation) happen() bool {
	start := s.random.IntN(len(s.pipes))
	for i := range s.pipes {
		if p := s.pipes[(start+i)%len(s.pipes)]; len(p.items) > 0 {
			s.next(p)
			return true
		}
	}
	return false
}

func (s *simulation) member(id Origin) *simMember {
	if i := slices.IndexFunc(s.members, func(m *simMember) bool { return m.id == id }); i >= 0 {
		return s.members[i]
	}
	return nil
}

func (s *simulation) anyMember() *simMember { return s.members[s.random.IntN(len(s.members))] }

func (s *simulation) join() {
	s.lastID++
	m := &simMember{
		simulation: s, id: Origin(s.lastID), term: s.term, owner: s.owner,
		links: map[Origin]*pipe{}, applies: s.newPipe(true), reported: map[Origin]uint64{},
	}
	m.port = NewPort(m, s.term, 1)
	s.members = append(s.members, m)
	m.announce()
}

// transmit is the link: in order, and only once the receiver knows what the sender knew.
func (s *simulation) transmit(from *simMember, to Origin, receive func(*simMember)) {
	if from.links[to] == nil {
		from.links[to] = s.newPipe(true)
	}
	known := from.term
	from.links[to].push(func() {
		if m := s.member(to); m != nil && s.member(from.id) != nil {
			for m.term < known {
				s.next(m.applies)
			}
			receive(m)
		}
	})
}

func (s *simulation) flushLinks(from *simMember) {
	for _, m := range s.members {
		for link := from.links[m.id]; link != nil && len(link.items) > 0; {
			s.next(link)
		}
	}
}

func (m *simMember) Send(term uint64, op *Op) {
	frame := append(AppendOp(nil, op), op.Batch...)
	m.transmit(m, m.owner.id, func(to *simMember) {
		parsed, err := ParseOp(frame)
		m.must(err)
		if o := to.running; o != nil && o.term == term {
			o.answer(func() { o.core.Submit(m.id, &parsed) })
		}
	})
}

func (m *simMember) Unanswered(int)       {}
func (m *simMember) Lender(uint64) Lender { return nil }

func (s *simulation) newTerm(owner *simMember) {
	s.term, s.owner = s.term+1, owner
	for _, m := range s.members {
		term := s.term
		m.applies.push(func() { m.apply(term, owner) })
	}
}

func (m *simMember) apply(term uint64, owner *simMember) {
	if m.member(m.id) == nil {
		return
	}
	if m.term, m.owner = term, owner; m.running != nil {
		m.running.stop()
		m.running = nil
	}
	if owner == m {
		m.running = m.startOwner(m)
	}
	m.port.Rebind(term)
	m.announce()
}

// announce follows a member's report, as its acknowledgement of the topology does.
func (m *simMember) announce() {
	if term := m.term; m.owner != nil {
		m.transmit(m, m.owner.id, func(to *simMember) {
			to.reported[m.id] = term
			to.checkSynced()
		})
	}
}

func (m *simMember) checkSynced() {
	o := m.running
	if o != nil && !o.synced && !slices.ContainsFunc(m.members, func(other *simMember) bool { return m.reported[other.id] < o.term }) {
		o.synced = true
		o.answer(o.core.Synced)
	}
}

func (s *simulation) crash(dead *simMember) {
	s.crashed = true
	s.members = slices.DeleteFunc(s.members, func(m *simMember) bool { return m == dead })
	if o := dead.running; o != nil {
		o.stop()
		o.appends.items = o.appends.items[:s.random.IntN(len(o.appends.items)+1)]
	}
	for _, m := range s.members {
		m.applies.push(func() {
			if o := m.running; o != nil {
				o.answer(func() { o.core.MemberGone(dead.id) })
				m.checkSynced()
			}
		})
	}
	if s.owner == dead {
		s.newTerm(s.anyMember())
	}
	s.join()
}

func (s *simulation) pass(d time.Duration) {
	s.now += int64(d)
	for _, m := range s.members {
		if o := m.running; o != nil && o.wake <= s.now {
			o.step()
		}
	}
}

func newSimulation(t *testing.T, seed uint64) *simulation {
	s := &simulation{
		t: t, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), now: int64(time.Hour),
		logs: map[uint8]*simLog{}, lastInLine: map[simLine]int{}, parked: &Summary{Deadline: Never},
	}
	s.config = Config{Kind: Kind(s.random.IntN(5) / 2), Limits: NoLimits, SingleActive: s.random.IntN(8) == 0}
	s.config.Limits.DeadLetters = true
	if s.priorities = s.random.IntN(3) == 0; s.priorities {
		s.config.MaxPriority = 5
	}
	s.cacheLimit = []int64{1, 1500, 1 << 20}[s.random.IntN(3)]
	switch limits := &s.config.Limits; s.random.IntN(8) + 8*int(s.config.Kind/Stream) {
	case 0:
		limits.TTL = 700 * time.Millisecond
	case 1:
		limits.MaxLength = 8
	case 2:
		limits.MaxBytes, limits.Overflow = 10*simBodySize, RejectPublish
	case 3:
		limits.DeliveryLimit = 1
	}
	for range 3 {
		s.join()
	}
	s.newTerm(s.members[0])
	for s.happen() {
	}
	return s
}

func (s *simulation) clientActs(m *simMember) {
	open := slices.DeleteFunc(slices.Clone(m.consumers), func(c *simConsumer) bool { return c.closed })
	roll := s.random.IntN(20)
	if roll < 6 {
		s.publish(m)
		return
	}
	if len(open) == 0 || roll == 6 {
		s.consume(m, uint32(s.random.IntN(6)), s.config.Kind != Stream && s.random.IntN(6) == 0)
		return
	}
	switch c := open[s.random.IntN(len(open))]; {
	case roll == 7:
		c.close()
	case roll == 8:
		m.port.Call(Op{Kind: []OpKind{OpStatus, OpBrowse}[s.random.IntN(2)], Count: 5}, nil, func(Reply) {})
	case roll < 11 || c.holder.Spec.NoAck || len(c.held) == 0:
		c.flushSocket()
	default:
		outcome := []message.Outcome{message.Ack, message.Ack, message.Ack, message.Requeue, message.Reject}[s.random.IntN(5)]
		c.settle(s.random.IntN(len(c.held)), s.random.IntN(2) == 0, outcome)
	}
}

func (s *simulation) play() {
	crashes := s.random.IntN(3) > 0
	for range 400 {
		o := s.owner.running
		switch roll := s.random.IntN(200); {
		case roll < 40:
			s.clientActs(s.anyMember())
		case roll < 46:
			s.pass(time.Duration(s.random.IntN(300_000)) * time.Microsecond >> (6 * s.random.IntN(2)))
		case roll == 46 && crashes:
			s.crash([]*simMember{s.owner, s.anyMember()}[s.random.IntN(2)])
		case o != nil && o.term == s.term && roll == 47:
			o.answer(func() {
				o.leaving = true
				o.core.Quiesce()
			})
		case o != nil && roll < 52:
			o.parking = true
			o.step()
		default:
			s.happen()
		}
	}
}

// drain lets everything settle, and one consumer take what is left.
func (s *simulation) drain() {
	s.calm = true
	for _, m := range s.members {
		for _, c := range slices.Clone(m.consumers) {
			if !c.closed {
				c.close()
			}
		}
	}
	last := s.consume(s.anyMember(), 50, false)
	for quiet := 0; quiet < 8; quiet++ {
		for steps := 0; s.happen(); steps++ {
			if steps > 100_000 {
				s.failf("the queue does not come to rest")
			}
		}
		if last.flushSocket(); len(last.held) > 0 {
			last.settle(0, true, message.Ack)
			quiet = 0
		}
		s.pass(time.Second)
	}
}

func (s *simulation) checkEnd() {
	for number, f := range s.fates {
		if f.confirmed && !f.done {
			s.failf("message %d was confirmed and is lost", number)
		}
		if !f.confirmed && !f.refused && s.member(f.publisher.id) != nil {
			s.failf("message %d was never answered", number)
		}
	}
	if stats := s.owner.running.core.Stats(); s.config.Kind != Stream && stats.Ready+stats.Unacked+stats.ReadyBytes+stats.UnackedBytes != 0 {
		s.failf("the drained queue holds %+v", stats)
	}
	for _, m := range s.members {
		if p := m.port; len(p.publications)+len(p.calls)+len(p.generations) > 0 {
			s.failf("a port still keeps %d publishes, %d calls and %d generations", len(p.publications), len(p.calls), len(p.generations))
		}
	}
}

func simulate(t *testing.T, seed uint64) {
	s := newSimulation(t, seed)
	s.play()
	s.drain()
	s.checkEnd()
}

func TestSimulation(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*schedules; seed++ {
		simulate(t, seed)
	}
}

// In this schedule a replica dies after resending to an owner that is still opening its log.
func TestResendsOfAReplicaThatHasJustLeft(t *testing.T) { simulate(t, 16022) }
