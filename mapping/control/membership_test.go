package control

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/lepusmq/lepus/integration/testenv"
	"github.com/lepusmq/lepus/mapping/cluster"
	"github.com/lepusmq/lepus/mapping/store/memory"
	"github.com/lepusmq/lepus/mapping/topology"
)

// The exact times are checked by the simulation in package cluster.
func TestFaults(t *testing.T) {
	together(t, map[string]func(*testing.T){
		"cut off from the store":   cutOffFromTheStore,
		"oldest cut off by a hole": oldestCutOffFromItsPeers,
		"silent":                   silentMember,
		"store outage":             storeOutage,
		"store outage when alone":  storeOutageWhenAlone,
		"newcomer cut off":         newcomerThatCannotReachALiveMember,
		"starved":                  starvedMember,
	})
}

func (m *member) awaitRemoval(of *member) {
	m.t.Helper()
	began := time.Now()
	eventually(m.t, "the member is out", func() bool { return m.View().Member(of.Self()) == nil })
	m.t.Logf("out after %v", time.Since(began).Round(time.Millisecond))
	if of.Serving() {
		m.t.Error("a member serves after its removal")
	}
}

func (m *member) requireEvicted(reason string) {
	m.t.Helper()
	await(m.t, m.Evicted())
	_, err := m.Propose(m.t.Context(), topology.Bootstrap{})
	if !errors.Is(err, ErrEvicted) || !strings.Contains(err.Error(), reason) {
		m.t.Errorf("want %q, got %v", reason, err)
	}
}

func cutOffFromTheStore(t *testing.T) {
	_, a, b, c := trio(t)
	a.store.cut()
	b.awaitRemoval(a)
	a.requireEvicted(string(cluster.Stranded))
	requireAgreement(t, b, c)
}

func oldestCutOffFromItsPeers(t *testing.T) {
	logs, front := memory.New(), newRelay(t, testenv.FreeAddress(t))
	a, b, c := joinWith(t, logs, front.config), join(t, logs), join(t, logs)
	front.shut()
	b.awaitRemoval(a)
	a.requireEvicted(string(cluster.Minority))
	a.Close()
	if _, err := tryJoin(bounded(t, 3*heartbeatWait), t, logs, front.config); err == nil || !strings.Contains(err.Error(), "does not lead to this replica") {
		t.Errorf("a replica that is still cut off: %v", err)
	}
	front.open()
	requireAgreement(t, b, c, joinWith(t, logs, front.config))
}

func silentMember(t *testing.T) {
	logs, front := memory.New(), newRelay(t, testenv.FreeAddress(t))
	a, b := joinWith(t, logs, front.config), join(t, logs)
	a.propose(declare("q"))
	front.shut()
	a.store.cut()
	a.link.Remove(cluster.ID(b.Self()))
	go b.propose(declare("meanwhile"))
	b.awaitRemoval(a)
	if queue := b.View().Queue("/", "q"); queue.Owner != b.Self() || queue.Term != 2 || b.Stats().Evictions != 1 {
		t.Errorf("%+v after %d evictions", queue, b.Stats().Evictions)
	}
	_, err := a.Propose(briefly(t), declare("q"))
	requireWaits(t, "an answer from a stale view", err)

	b.propose(filler(0, minSnapshotBacklog))
	awaitTrim(t, logs)
	a.store.heal()
	a.requireEvicted("")
}

func storeOutage(t *testing.T) {
	_, a, b, c := trio(t)
	members := []*member{a, b, c}
	for _, m := range members {
		m.store.cut()
	}
	time.Sleep(cluster.EvictionTime + 2*time.Second)
	for _, m := range members {
		if !m.Serving() || !m.StoreAway() {
			t.Errorf("serving: %v, store away: %v", m.Serving(), m.StoreAway())
		}
	}
	for _, m := range members {
		m.store.heal()
		time.Sleep(500 * time.Millisecond)
	}
	c.propose(declare("q"))
	requireAgreement(t, members...)
	if c.StoreAway() {
		t.Error("the store is still away")
	}
}

func storeOutageWhenAlone(t *testing.T) {
	m := join(t, memory.New())
	m.store.cut()
	eventually(t, "the lease ends", func() bool { return !m.Serving() })
	time.Sleep(3 * time.Second)
	m.store.heal()
	if err := m.WaitServing(bounded(t, patience)); err != nil {
		t.Fatal(err)
	}
}

func starvedMember(t *testing.T) {
	_, a, b, c := trio(t)
	for range 3 {
		a.lease.mu.Lock()
		time.Sleep(2 * time.Second)
		a.lease.mu.Unlock()
		time.Sleep(time.Second)
	}
	requireAgreement(t, a, b, c)
}

func TestLeaverHandsOverItsQueuesAndIsNotEvicted(t *testing.T) {
	t.Parallel()
	_, a, b, _ := trio(t)
	a.propose(declare("q"))
	if err := a.Leave(t.Context()); err != nil {
		t.Fatal(err)
	}
	a.Close()
	b.awaitRemoval(a)
	select {
	case <-a.Evicted():
		t.Error("leaving looked like an eviction")
	default:
	}
	if owner := b.View().Queue("/", "q").Owner; b.View().Member(owner) == nil || b.Stats().Evictions != 0 {
		t.Errorf("owner %d after %d evictions", owner, b.Stats().Evictions)
	}
}

func TestUselessAddressIsAClearError(t *testing.T) {
	t.Parallel()
	taken := join(t, memory.New()).link.Address()
	for want, config := range map[string]Config{
		"set the peer advertise address": {Listen: "0.0.0.0:0"},
		"must name a host and a port":    {Advertise: "0.0.0.0:1"},
		"listen for peers":               {Listen: taken},
	} {
		if _, err := tryJoin(t.Context(), t, memory.New(), config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func newcomerThatCannotReachALiveMember(t *testing.T) {
	logs, front := memory.New(), newRelay(t, testenv.FreeAddress(t))
	a := joinWith(t, logs, front.config)
	front.shut()
	if _, err := tryJoin(bounded(t, 3*heartbeatWait), t, logs, Config{}); err == nil || !strings.Contains(err.Error(), "cannot be reached") {
		t.Errorf("got %v", err)
	}
	if count := len(a.View().Members()); count != 1 {
		t.Errorf("there are %d members", count)
	}
}
