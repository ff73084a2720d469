package mapping

import (
	"errors"
	"time"

	"github.com/lepusmq/lepus/mapping/journal"
	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mapping/queue"
	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/topology"
)

// openingTurn is how long the opening of one log may keep others waiting.
const openingTurn = 2 * time.Second

// effects is an owner as its core sees it. Its methods run within a round.
type effects owner

func (e *effects) Send(to queue.Origin, event *queue.Event) {
	b := e.broker
	if member := topology.MemberID(to); member != b.self {
		b.sendEvent(member, e.id, e.term, event)
	} else if p := b.ports.find(e.id); p != nil {
		p.Handle(e.term, event)
	}
}

func (e *effects) OpenLane(lane uint8) { go (*owner)(e).openLane(lane) }

// openLane tries until the log is open or the term is over.
func (o *owner) openLane(lane uint8) {
	for attempt := 0; ; attempt++ {
		var recovery queue.Recovery
		j, err := o.openJournal(lane, &recovery)
		if err == nil {
			o.mu.Lock()
			if o.journals == nil {
				o.journals = map[uint8]*journal.Journal{}
			}
			o.journals[lane] = j
			o.mu.Unlock()
			if !o.do(func() { o.core.Opened(lane, &recovery) }) {
				j.Close()
			}
			return
		}
		if errors.Is(err, journal.ErrDeposed) || !pause(o.ctx, journal.RetryPause) {
			return
		}
		if attempt&(attempt+1) == 0 {
			o.logger().Warn("cannot open a queue's log yet", "lane", lane, "cause", err)
		}
	}
}

func (o *owner) openJournal(lane uint8, recovery *queue.Recovery) (*journal.Journal, error) {
	b := o.broker
	// The topology names a log before it exists, so that every later owner opens it.
	result, err := b.plane.ProposeLocal(o.ctx, topology.OpenLane{Queue: o.id, Term: o.term, Lane: lane})
	if err != nil {
		return nil, err
	}
	if result.Err != nil {
		return nil, journal.ErrDeposed
	}
	o.do(func() { o.core.Registered(lane) })
	if _, err := await(o.ctx, b, b.openings); err != nil {
		return nil, err
	}
	// Topics on a Pulsar broker that is down must not keep the others from opening.
	overdue := time.AfterFunc(openingTurn, func() { b.openings <- struct{}{} })
	defer func() {
		if overdue.Stop() {
			b.openings <- struct{}{}
		}
	}()
	if err := b.plane.WaitServing(o.ctx); err != nil {
		return nil, err
	}
	o.opening.RLock()
	defer o.opening.RUnlock()
	if o.closed.Load() {
		return nil, journal.ErrDeposed
	}
	return journal.Open(o.ctx, journal.Config{
		Store: b.config.Store, Name: store.LogName{Label: o.name, Queue: uint64(o.id), Lane: lane}, Term: o.term,
		Entitled: func() bool { return !o.closed.Load() && b.plane.Serving() },
		Stored:   func(at store.Position) { o.do(func() { o.core.Stored(lane, at) }) },
		Readers:  b.readers, Logger: o.logger(),
	}, recovery.Apply)
}

// awaitOpenings lets the logs of a closed owner finish opening. Pulsar keeps
// the name of a topic for good if it is deleted while it is being made.
func (o *owner) awaitOpenings() {
	defer time.AfterFunc(deleteTimeout, o.cancel).Stop()
	o.opening.Lock()
	defer o.opening.Unlock()
	o.cancel()
}

func (e *effects) NewRecord(size int) []byte { return journal.NewRecord(size) }

func (e *effects) Append(lane uint8, record []byte, hasCheckpoint bool) {
	e.journals[lane].Append(record, hasCheckpoint)
}

func (e *effects) Trim(lane uint8, keep store.Position) { e.journals[lane].Trim(keep) }

func (e *effects) Read(request queue.ReadRequest) {
	o, j := (*owner)(e), e.journals[request.Lane]
	go func() {
		records, err := readRecords(j, request)
		if err != nil && pause(o.ctx, journal.RetryPause) && !errors.Is(err, store.ErrTrimmed) {
			o.logger().Warn("cannot read a queue's log", "lane", request.Lane, "cause", err)
		}
		claimed := o.claim()
		o.do(func() { o.core.Loaded(request, records) })
		o.runIf(claimed)
	}()
}

func readRecords(j *journal.Journal, request queue.ReadRequest) ([]queue.Record, error) {
	stored, err := j.Read(request.From, request.After)
	if err != nil {
		return nil, err
	}
	records := make([]queue.Record, len(stored))
	for i := range stored {
		if records[i], err = queue.ParseRecord(stored[i]); err != nil {
			return nil, err
		}
	}
	return records, nil
}

func (e *effects) DeadLetter(lane uint8, letters []queue.Letter) {
	o := (*owner)(e)
	go o.broker.passOn(o.id, letters, func(retry []uint64) {
		o.do(func() { o.core.DeadLettered(lane, retry) })
	})
}

func (e *effects) Suspended(summary queue.Summary) {
	journals := e.journals
	e.journals = nil
	go (*owner)(e).finishSuspension(journals, summary)
}

func (e *effects) MarkConsumed() {
	b, id := e.broker, e.id
	go func() { _, _ = b.plane.ProposeLocal(b.ctx, topology.MarkConsumed{Queue: id}) }()
}

func (e *effects) Delete() { go e.broker.deleteQueue(e.id, e.term) }

func (e *effects) Lost(ids message.Range) {
	e.broker.counters.lostMessages.Add(ids.Len())
	(*owner)(e).logger().Error("messages are missing from a queue's log; was its topic changed by hand?", "count", ids.Len())
}
