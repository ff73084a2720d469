package topology

import (
	"bytes"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/route"
)

func TestRandomLogs(t *testing.T) {
	t.Parallel()
	applied := map[reflect.Type]bool{}
	for seed := range uint64(25) {
		g, view, replica := newGenerator(seed), New(), New()
		var router Router
		for step := range 400 {
			e := g.envelope(view)
			before := view.Snapshot()
			next, result, changes := view.Apply(e)
			decoded := must(DecodeEnvelope(must(e.Encode())))
			replica, _, _ = replica.Apply(decoded)
			if g.oneIn(25) {
				replica = must(Restore(replica.Snapshot()))
			}
			for _, fault := range []string{
				when(!bytes.Equal(before, view.Snapshot()), "the old view changed"),
				when(next.Hash() != replica.Hash() || derived(next) != derived(replica), "snapshot and replay differ from the full run"),
				tryFault(view, next, e, result), changesFault(view, next, changes), stateFault(next), routingFault(g, &router, next, replica),
			} {
				if fault != "" {
					t.Fatalf("seed %d, step %d, after %#v: %s", seed, step, e, fault)
				}
			}
			if result.Err == nil {
				applied[reflect.TypeOf(e.Command)] = true
			}
			view = next
		}
	}
	for kind := range kindOfType {
		if !applied[kind] {
			t.Errorf("no %s was applied", kind)
		}
	}
}

func when(wrong bool, format string, args ...any) string {
	if wrong {
		return fmt.Sprintf(format, args...)
	}
	return ""
}

// derived prints what a snapshot leaves out.
func derived(v *View) string {
	var b bytes.Buffer
	for q := range v.QueuesByID() {
		fmt.Fprintln(&b, q.Exclusive, string(q.Definition.AppendFields(nil)), q.Settings)
	}
	for x := range v.Exchanges() {
		fmt.Fprintln(&b, x.Policy, x.Alternate, x.HasAlternate, x.matching)
	}
	return b.String()
}

func tryFault(view, next *View, e Envelope, result Result) string {
	if result.Ignored {
		return when(next != view, "an ignored envelope made a new view")
	}
	tried, changes := view.Try(e.Sender, e.Command)
	if !reflect.DeepEqual(tried, result) {
		return fmt.Sprintf("Try gave %+v, Apply %+v", tried, result)
	}
	counted, _, _ := view.Apply(Envelope{e.Sender, e.Number, Batch{}})
	same := counted.Hash() == next.Hash()
	_, isBatch := e.Command.(Batch) // Its commands may undo each other.
	return when(changes == same && (!isBatch || !changes), "Try foretold a change: %t", changes)
}

func changesFault(old, next *View, changes Changes) string {
	queues := map[QueueID]*Queue{}
	for q := range old.QueuesByID() {
		queues[q.ID] = q
	}
	for _, c := range changes.Queues {
		if c.Old != nil {
			if queues[c.Old.ID] != c.Old || c.New != nil && c.New.Owner != c.Old.Owner && c.New.Term <= c.Old.Term {
				return fmt.Sprintf("wrong change %+v", c)
			}
			delete(queues, c.Old.ID)
		} else if c.New.ID < old.NextQueueID() {
			return "a queue id is used again"
		}
		if c.New != nil {
			queues[c.New.ID] = c.New
		}
	}
	maps.DeleteFunc(queues, func(id QueueID, q *Queue) bool { return next.QueueByID(id) == q })
	for q := range next.QueuesByID() {
		if old.QueueByID(q.ID) == nil && !slices.Contains(changes.Queues, QueueChange{nil, q}) {
			return "a new queue is not reported"
		}
	}
	for _, m := range old.Members() {
		if (next.Member(m.ID) == nil) != slices.Contains(changes.MembersGone, m.ID) {
			return "MembersGone is wrong"
		}
	}
	return when(len(queues) > 0, "changes to %v are not reported", queues)
}

func stateFault(v *View) string {
	owned, named, delays := map[MemberID]int{}, map[string]int{}, 0
	for q := range v.QueuesByID() {
		fresh := *q
		v.governQueue(&fresh)
		switch {
		case v.Vhost(q.Vhost) == nil, v.Member(q.Owner) == nil && (q.Owner != 0 || len(v.Members()) > 0),
			q.IsExclusive() && q.Exclusive.Member != q.Owner, !slices.Contains(slices.Collect(v.QueuesOwnedBy(q.Owner)), q):
			return fmt.Sprintf("%s has a wrong vhost or owner", q)
		case fresh.Policy != q.Policy || fresh.OperatorPolicy != q.OperatorPolicy || fresh.Settings != q.Settings:
			return fmt.Sprintf("%s follows old policies", q)
		case q.Type == Delay && v.Exchange(q.Vhost, q.Name).DelayQueue == q.ID:
			delays++
		case v.Queue(q.Vhost, q.Name) == q:
			named[q.Vhost]++
		default:
			return fmt.Sprintf("%s is not found by name", q)
		}
		owned[q.Owner]++
	}
	for b := range v.bySource.All() {
		resolved := *b
		if _, _, err := v.resolve(&resolved); err != nil || resolved.target != b.target {
			return fmt.Sprintf("binding %v dangles", b)
		}
	}
	for p := range v.Permissions() {
		if v.User(p.User) == nil || v.Vhost(p.Vhost) == nil {
			return "a permission dangles"
		}
	}
	for member, count := range owned {
		if v.OwnedCount(member) != count {
			return "OwnedCount is wrong"
		}
	}
	return when(v.QueueCountIn("/") != named["/"] || v.QueueCount()+delays != v.queuesByID.Len() || v.queuesByOwner.Len() != v.queuesByID.Len() ||
		v.byDestination.Len() != v.BindingCount() || v.exchangesByID.Len() != v.ExchangeCount(), "the indexes differ in size")
}

// routingFault compares a long-lived router, with its cache, to a model that reads the replica's list of bindings.
func routingFault(g generator, router *Router, v, replica *View) string {
	for range 4 {
		x := v.Exchange(g.vhost(), pick(g, g.exchange(), g.exchange(), ""))
		if x == nil {
			continue
		}
		message := &route.Message{RoutingKey: []byte(g.key()), Headers: g.headers().AppendFields(nil)}
		model := routingModel{replica, message, map[string]bool{}, map[QueueID]bool{}, false}
		if q := v.Queue(x.Vhost, string(message.RoutingKey)); x.Name == "" && q != nil {
			model.reached[q.ID] = true
		}
		model.visit(replica.Exchange(x.Vhost, x.Name))
		var got []QueueID
		for _, q := range router.Route(v, x, message) {
			if now := v.QueueByID(q.ID); now == nil || now.Owner != q.Owner || now.Term != q.Term || now.Settings != q.Settings {
				return fmt.Sprintf("routed to an old %s", q)
			}
			got = append(got, q.ID)
		}
		if want := slices.Sorted(maps.Keys(model.reached)); !model.random && !slices.Equal(got, want) {
			return fmt.Sprintf("%s routed %q to %v, want %v", x, message.RoutingKey, got, want)
		}
	}
	return ""
}

type routingModel struct {
	view    *View
	message *route.Message
	seen    map[string]bool
	reached map[QueueID]bool
	random  bool
}

func (m *routingModel) visit(x *Exchange) {
	if x == nil || x.Name == "" || m.seen[x.Name] {
		return
	}
	m.seen[x.Name], m.random = true, m.random || x.Type == "x-random"
	if _, delayed := m.message.Headers.Lookup("x-delay"); delayed && x.Type == delayedType {
		m.reached[x.DelayQueue] = true
		return
	}
	index := route.NewIndex()
	for b := range m.view.bindingsFrom(x.Vhost, x.Name) {
		index.Add(&x.matching, b.routed())
	}
	targets := new(route.Matcher).Match(&index, &x.matching, m.message)
	for _, target := range targets {
		if target.Exchange {
			m.visit(m.view.exchangesByID.Get(target.ID))
		} else {
			m.reached[QueueID(target.ID)] = true
		}
	}
	var policy codec.Table
	if name := m.view.bestPolicy(x.Vhost, false, func(p *Policy) bool { return p.fitsExchange(x) }); name != "" {
		policy = m.view.Policy(x.Vhost, name, false).Definition
	}
	if alternate, has := word(slices.Concat(x.Arguments, policy), argAlternate); has && len(targets) == 0 {
		m.visit(m.view.Exchange(x.Vhost, alternate))
	}
}

func TestOneViewServesManyGoroutines(t *testing.T) {
	t.Parallel()
	g, view := newGenerator(1), New()
	for range 300 {
		view, _, _ = view.Apply(g.envelope(view))
	}
	want := view.Hash()
	var group sync.WaitGroup
	for seed := range uint64(4) {
		group.Go(func() {
			g := newGenerator(seed)
			var router Router
			for range 200 {
				e := g.envelope(view)
				view.Try(e.Sender, e.Command)
				view.Apply(e)
				if fault := routingFault(g, &router, view, view); fault != "" {
					t.Error(fault)
				}
			}
		})
	}
	group.Wait()
	if view.Hash() != want {
		t.Error("the view changed")
	}
}
