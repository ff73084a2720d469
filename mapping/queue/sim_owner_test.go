package queue

import (
	"slices"

	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mapping/store"
)

// simLog is one lane's log as its journal shows it. A record's position is its index plus one.
type simLog struct {
	records [][]byte
	// writer is the only owner whose appends are stored.
	writer *simOwner
	// base is the newest checkpoint; records before trimmed are gone.
	base, trimmed int
}

func positionOf(index int) store.Position { return store.Position{Segment: 1, Entry: uint64(index)} }

// simOwner runs a core, and answers its effects whenever the schedule says so.
type simOwner struct {
	*simulation
	member *simMember
	term   uint64
	core   *Queue
	budget *Budget
	wake   int64
	// appends and receipts keep their order; chores come in any.
	appends, receipts, chores *pipe
	synced, stopped           bool
	// leaving says what to do once the queue has suspended.
	leaving, parking, suspending bool
}

func (s *simulation) startOwner(m *simMember) *simOwner {
	o := &simOwner{simulation: s, member: m, term: m.term, budget: NewBudget(s.cacheLimit, 1<<20, 1<<20)}
	o.appends, o.receipts, o.chores = s.newPipe(true), s.newPipe(true), s.newPipe(false)
	config := s.config
	config.Term, config.Budget, config.Lanes, config.Parked = o.term, o.budget, slices.Clone(s.lanes), s.parked
	config.IsMember = func(origin Origin) bool { return s.member(origin) != nil }
	o.core = New(config, o, s.now)
	return o
}

func (o *simOwner) step() {
	if o.stopped {
		return
	}
	o.wake = o.core.Step(o.now)
	if !o.suspending && (o.leaving && o.core.Suspend() || o.parking && o.core.Park(o.now+1)) {
		o.suspending = true
		o.wake = o.core.Step(o.now)
	}
	o.parking = false
	o.checkBooks()
}

// answer gives the core something, and steps it now or with the next input.
func (o *simOwner) answer(give func()) {
	if o.stopped {
		return
	}
	if give(); o.random.IntN(4) > 0 {
		o.step()
	} else {
		o.chores.push(o.step)
	}
}

func (o *simOwner) stop() {
	o.stopped = true
	o.core.Discard()
	if cached, writing, lanes := o.budget.Cached(), o.budget.Writing(), o.budget.lanes.Load(); cached != 0 || writing != 0 || lanes != 0 {
		o.failf("a stopped queue still has %d bytes cached, %d in flight and %d lanes", cached, writing, lanes)
	}
}

func (o *simOwner) checkBooks() {
	for _, l := range o.core.lanes {
		var cached int64
		unwritten := 0
		for _, c := range l.chunks {
			if cached += c.memory(); c.first >= l.cut {
				unwritten += len(c.data)
			}
			if c.live != l.live.countIn(c.ids()) {
				o.failf("a chunk counts %d live messages of %d", c.live, l.live.countIn(c.ids()))
			}
		}
		if cached != l.cached || unwritten != l.unwrittenBytes {
			o.failf("a lane counts %d cached and %d unwritten bytes, not %d and %d", l.cached, l.unwrittenBytes, cached, unwritten)
		}
		if o.config.Kind != Stream && (l.readyBytes != l.ready.size*simBodySize || l.liveBytes != l.live.size*simBodySize) {
			o.failf("%d ready messages count %d bytes, and %d live ones %d", l.ready.size, l.readyBytes, l.live.size, l.liveBytes)
		}
	}
}

func (o *simOwner) Send(to Origin, e *Event) {
	frame, term := AppendEvent(nil, e), o.term
	o.transmit(o.member, to, func(m *simMember) {
		event, err := ParseEvent(frame)
		o.must(err)
		m.port.Handle(term, &event)
	})
}

func (o *simOwner) OpenLane(lane uint8) {
	o.chores.push(func() {
		if o.stopped || o.term != o.simulation.term {
			return
		}
		if o.logs[lane] == nil {
			o.logs[lane], o.lanes = &simLog{}, append(o.lanes, lane)
		}
		o.parked = nil
		o.answer(func() { o.core.Registered(lane) })
		o.chores.push(func() { o.attach(lane) })
	})
}

func (o *simOwner) attach(lane uint8) {
	if o.stopped || o.term != o.simulation.term {
		return
	}
	log := o.logs[lane]
	log.writer = o
	var recovery Recovery
	for i := log.base; i < len(log.records); i++ {
		o.must(recovery.Apply(store.Record{Position: positionOf(i), Data: log.records[i]}))
	}
	o.chores.push(func() { o.answer(func() { o.core.Opened(lane, &recovery) }) })
}

func (o *simOwner) NewRecord(int) []byte { return nil }

// Append may take effect after the owner has died, until the next one attaches.
func (o *simOwner) Append(lane uint8, record []byte, hasCheckpoint bool) {
	o.appends.push(func() {
		log := o.logs[lane]
		if log.writer != o {
			return
		}
		at := len(log.records)
		if log.records = append(log.records, record); hasCheckpoint {
			log.base = at
		}
		o.receipts.push(func() { o.answer(func() { o.core.Stored(lane, positionOf(at)) }) })
	})
}

func (o *simOwner) Read(request ReadRequest) {
	o.chores.push(func() {
		log, from := o.logs[request.Lane], int(request.From.Entry)
		var records []Record
		if failed := from < log.trimmed || !o.calm && o.random.IntN(20) == 0; !failed {
			if stillOpen := o.random.IntN(2) == 0; request.After != (store.Position{}) && (stillOpen || request.After == request.From) {
				from = int(request.After.Entry) + 1
			}
			for i := from; i < min(from+1+o.random.IntN(3), len(log.records)); i++ {
				record, err := ParseRecord(store.Record{Position: positionOf(i), Data: log.records[i]})
				o.must(err)
				records = append(records, record)
			}
			if len(records) == 0 && !o.stopped {
				o.failf("a read went past the end of the log")
			}
		}
		o.answer(func() { o.core.Loaded(request, records) })
	})
}

func (o *simOwner) Trim(lane uint8, keep store.Position) {
	log := o.logs[lane]
	log.trimmed = max(log.trimmed, min(int(keep.Entry), log.base))
}

func (o *simOwner) DeadLetter(lane uint8, letters []Letter) {
	o.chores.push(func() {
		if o.stopped {
			return
		}
		var retry []uint64
		for _, letter := range letters {
			if !o.calm && o.random.IntN(10) == 0 {
				retry = append(retry, letter.ID)
			} else {
				o.deadLettered(letter)
			}
		}
		o.chores.push(func() { o.answer(func() { o.core.DeadLettered(lane, retry) }) })
	})
}

func (o *simOwner) Suspended(summary Summary) {
	o.chores.push(func() {
		switch {
		case o.stopped:
		case o.leaving:
			o.flushLinks(o.member)
			o.newTerm(o.anyMember())
		default:
			o.parked = &summary
			o.answer(func() {
				o.suspending = false
				o.core.Resume()
			})
		}
	})
}

func (o *simOwner) MarkConsumed()          {}
func (o *simOwner) Delete()                { o.failf("the queue asked to be deleted") }
func (o *simOwner) Lost(ids message.Range) { o.failf("messages %v are missing from the log", ids) }
