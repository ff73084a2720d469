package control

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/store/memory"
	"github.com/lepusmq/lepus/mapping/topology"
)

var errInjected = errors.New("injected fault")

func TestOneOfManyRacingDeclaresCreatesAndAllSeeItAtOnce(t *testing.T) {
	t.Parallel()
	_, a, b, c := trio(t)
	for round := range 100 {
		name := fmt.Sprint("q", round)
		var created atomic.Int32
		var declaring sync.WaitGroup
		for _, m := range []*member{a, b, c, a, b, c} {
			declaring.Go(func() {
				if m.propose(declare(name)).Created {
					created.Add(1)
				}
				if !a.has(name) || !b.has(name) || !c.has(name) {
					t.Errorf("%s is not known everywhere", name)
				}
			})
		}
		declaring.Wait()
		if created.Load() != 1 {
			t.Fatalf("%s was created %d times", name, created.Load())
		}
	}
	requireAgreement(t, a, b, c)
}

func TestWaitingProposalsShareARecord(t *testing.T) {
	t.Parallel()
	m := join(t, memory.New())
	m.store.writes.shut()
	before := m.Stats()
	var declaring sync.WaitGroup
	for i := range 500 {
		declaring.Go(func() { m.propose(declare(fmt.Sprint("q", i))) })
	}
	eventually(t, "all are queued", func() bool {
		m.proposals.mu.Lock()
		defer m.proposals.mu.Unlock()
		return len(m.proposals.sent)+len(m.proposals.queue) >= 500
	})
	m.store.writes.open()
	declaring.Wait()
	if after := m.Stats(); after.Proposals-before.Proposals != 500 || after.Records-before.Records > 10 {
		t.Errorf("before: %+v\nafter: %+v", before, after)
	}
}

func TestAnswerThatChangesNothingWritesNothingButWaitsForEveryMember(t *testing.T) {
	t.Parallel()
	_, a, b, _ := trio(t)
	var slow gate
	slow.shut()
	b.onChanged(func(*topology.View, topology.Changes) { slow.pass(t.Context()) })
	if _, err := a.ProposeLocal(t.Context(), declare("q")); err != nil {
		t.Fatal(err)
	}
	written := a.Stats().Proposals
	conflicting := declare("q")
	conflicting.AutoDelete = true
	for _, command := range []topology.Command{declare("q"), conflicting} {
		_, err := a.Propose(briefly(t), command)
		requireWaits(t, "a redeclare", err)
	}
	slow.open()
	a.store.cut()
	a.propose(declare("q"))
	if result, err := a.Propose(t.Context(), conflicting); err != nil || result.Err.Code != codec.PreconditionFailed {
		t.Errorf("got %v, %v", result, err)
	}
	if a.Stats().Proposals != written {
		t.Error("a redeclare was written")
	}
}

func TestReceiptsAndPeersBringRecordsWithoutTheReader(t *testing.T) {
	t.Parallel()
	_, a, b, _ := trio(t)
	// The reader is still needed where the store starts a new segment.
	for i := 0; a.log.applied.Load().Entry > 3 || *a.log.applied.Load() != *b.log.applied.Load(); i++ {
		a.propose(filler(i, 1))
	}
	a.store.reads.shut()
	b.store.reads.shut()
	a.propose(declare("q"))
	if !b.has("q") {
		t.Error("the peer has not applied the declare")
	}
}

func TestResentDeleteSparesWhatWasDeclaredSince(t *testing.T) {
	t.Parallel()
	_, a, b, c := trio(t)
	exchange := topology.DeclareExchange{Vhost: "/", Name: "orders", Type: "direct"}
	a.propose(exchange)
	var resend gate
	resend.shut()
	var failed atomic.Bool
	a.store.intercept(func(data []byte, keep func([]byte)) error {
		if !bytes.Contains(data, []byte(exchange.Name)) || failed.Swap(true) {
			return nil
		}
		keep(data)
		resend.pass(t.Context())
		return errInjected
	})
	a.propose(topology.DeleteExchange{Vhost: "/", Name: exchange.Name})
	b.propose(exchange)
	resend.open()
	a.propose(declare("after"))
	if a.Stats().LogReopens != 1 || c.View().Exchange("/", exchange.Name) == nil {
		t.Errorf("the exchange is %v after %d reopens", c.View().Exchange("/", exchange.Name), a.Stats().LogReopens)
	}
}

func TestFailedAndRepeatedAppendsTakeEffectOnce(t *testing.T) {
	t.Parallel()
	logs, a, b, c := trio(t)
	var applied atomic.Int32
	c.onChanged(func(_ *topology.View, changes topology.Changes) {
		if changes.ParametersChanged {
			applied.Add(1)
		}
	})
	const each = 12
	var proposing sync.WaitGroup
	for k, m := range []*member{a, b} {
		var earlier atomic.Pointer[[]byte]
		m.store.intercept(func(data []byte, keep func([]byte)) error {
			if stale := earlier.Swap(&data); stale != nil && rand.N(3) == 0 {
				keep(*stale)
			}
			if rand.N(2) == 0 {
				keep(data)
			}
			if rand.N(5) == 0 {
				return errInjected
			}
			return nil
		})
		proposing.Go(func() {
			for i := range each {
				m.propose(filler(k*each+i, []int{10, 1000, 2*maxPartSize + 5}[i%3]))
			}
		})
	}
	proposing.Wait()
	if applied.Load() != 2*each {
		t.Errorf("%d of %d commands were applied", applied.Load(), 2*each)
	}
	requireAgreement(t, a, b, c, join(t, logs))
}

func TestCommandOutlivesItsCallerAndAClosingConnectionFollowsIt(t *testing.T) {
	t.Parallel()
	m := join(t, memory.New())
	var made atomic.Bool
	m.onChanged(func(view *topology.View, _ topology.Changes) { made.Store(made.Load() || view.Queue("/", "q") != nil) })
	m.store.writes.shut()
	_, err := m.Propose(briefly(t), topology.DeclareQueue{Vhost: "/", Name: "q", Exclusive: true, Connection: 7})
	requireWaits(t, "the declare", err)
	_, err = m.Propose(briefly(t), topology.CloseConnection{Connection: 7})
	requireWaits(t, "the close", err)
	m.store.writes.open()
	m.propose(declare("after"))
	if !made.Load() || m.has("q") {
		t.Errorf("made: %v, left behind: %v", made.Load(), m.has("q"))
	}
}
