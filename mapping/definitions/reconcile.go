package definitions

import (
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/lepusmq/lepus/mapping/topology"
)

// Reconcile makes the topology follow managed definitions, in one command. It
// imports the document, removes what the last one held and this one does not,
// and carries out its deletions. It does not ask which version is newer: a Manager does.
func Reconcile(ctx context.Context, log Log, d *Document, version Version, components Components) (*Report, error) {
	view := log.View()
	last, err := readManifest(view)
	if err != nil {
		return nil, err
	}
	p, err := newPlan(log.Self(), view, d, Options{Components: components}, true)
	if err != nil {
		return nil, err
	}
	r := reconciliation{plan: p, last: last, wanted: map[object]bool{}, going: map[object]bool{}}
	next := manifest{Format: manifestFormat, Version: version}
	for _, command := range slices.Concat(p.present, p.commands) {
		if o := objectOf(command); !r.wanted[o] {
			r.wanted[o] = true
			next.Objects = append(next.Objects, o)
		}
	}
	if next.Deleted, err = r.chooseDeletions(d.Delete); err != nil {
		return nil, err
	}
	r.chooseRemovals()
	r.remove(slices.Concat(last.Objects, next.Deleted))
	p.add(place{"record", -1, manifestParameter}, topology.SetGlobalParameter{Name: manifestParameter, Value: encode(next)})
	return p.propose(ctx, log)
}

// reconciliation adds the removals to a plan.
type reconciliation struct {
	*plan
	last          manifest
	wanted, going map[object]bool
}

// chooseDeletions returns all listed deletions, and marks those that are new. One that
// stays listed is not repeated, since by now an application may have taken the name.
func (r *reconciliation) chooseDeletions(d Deletions) (listed []object, err error) {
	inUse := map[string]bool{}
	for o := range r.wanted {
		inUse[o.Vhost] = true
	}
	list := func(of kind) func(place, Reference) error {
		return func(_ place, reference Reference) error {
			o := object{Kind: of, Vhost: reference.Vhost, Name: reference.Name}
			switch {
			case (of == kindVhost) != (o.Vhost == ""):
				return errors.New("a queue or exchange needs vhost and name, and a vhost only name")
			case r.wanted[o] || of == kindVhost && inUse[o.Name] || r.boundByFile(o):
				return errors.New("the file also defines or uses it")
			}
			listed = append(listed, o)
			if !slices.Contains(r.last.Deleted, o) {
				r.going[o] = true
			}
			return nil
		}
	}
	err = firstError(
		each("delete.queues", d.Queues, list(kindQueue)),
		each("delete.exchanges", d.Exchanges, list(kindExchange)),
		each("delete.vhosts", d.Vhosts, list(kindVhost)))
	return listed, err
}

// boundByFile reports whether one of the file's bindings has a queue or exchange at an end.
func (r *reconciliation) boundByFile(end object) bool {
	for o := range r.wanted {
		toQueue, toExchange := o.Kind == kindQueueBinding, o.Kind == kindExchangeBinding
		if o.Vhost == end.Vhost && (end.Kind == kindQueue && toQueue && o.Part == end.Name ||
			end.Kind == kindExchange && (toExchange && o.Part == end.Name || (toQueue || toExchange) && o.Name == end.Name)) {
			return true
		}
	}
	return false
}

// removalOrder puts what is inside or between others before them.
var removalOrder = []kind{
	kindQueueBinding, kindExchangeBinding, kindQueue, kindExchange, kindPolicy, kindOperatorPolicy, kindParameter,
	kindGlobalParameter, kindTopicPermission, kindPermission, kindVhostLimit, kindUserLimit, kindUser, kindVhost,
}

// chooseRemovals marks what has left the file, unless messages or the work of applications would go with it.
func (r *reconciliation) chooseRemovals() {
	for o := range inRemovalOrder(r.last.Objects) {
		if r.wanted[o] || r.going[o] || r.going[object{Kind: kindVhost, Name: o.Vhost}] || o.removal(r.view) == nil {
			continue
		}
		if reason := r.reasonToKeep(o); reason != "" {
			r.warn(o.place(), "no longer managed, but kept because %s; list it under delete to remove it", reason)
		} else {
			r.going[o] = true
		}
	}
}

func (r *reconciliation) reasonToKeep(o object) string {
	switch {
	case o.Kind == kindQueue, o.Kind == kindExchange && r.view.Exchange(o.Vhost, o.Name).DelayQueue != 0:
		return "it may hold messages"
	case o.Kind == kindExchange && (r.boundByFile(o) || r.anyStays(r.view.BindingsFrom(o.Vhost, o.Name)) || r.anyStays(r.view.BindingsTo(o.Vhost, o.Name, true))):
		return "it has bindings"
	case o.Kind == kindVhost && (o.Name == "/" || r.occupied(o.Name)):
		return "it is in use"
	}
	return ""
}

func (r *reconciliation) anyStays(bindings iter.Seq[*topology.Binding]) bool {
	for b := range bindings {
		if !r.going[bindingObject(b)] && (b.ToExchange || !r.going[object{Kind: kindQueue, Vhost: b.Vhost, Name: b.Destination}]) {
			return true
		}
	}
	return false
}

// occupied reports whether anything will be left in a vhost.
func (r *reconciliation) occupied(vhost string) bool {
	for o := range r.wanted {
		if o.Vhost == vhost {
			return true
		}
	}
	var contents []object
	d := ExportVhost(r.view, vhost)
	for q := range r.view.QueuesIn(vhost) {
		contents = append(contents, object{Kind: kindQueue, Vhost: vhost, Name: q.Name})
	}
	for _, e := range d.Exchanges {
		contents = append(contents, object{Kind: kindExchange, Vhost: vhost, Name: e.Name})
	}
	for _, p := range d.Policies {
		contents = append(contents, object{Kind: kindPolicy, Vhost: vhost, Name: p.Name})
	}
	for p := range r.view.Parameters() {
		contents = append(contents, object{Kind: kindParameter, Vhost: p.Vhost, Name: p.Name, Part: p.Component})
	}
	for p := range r.view.Permissions() {
		contents = append(contents, object{Kind: kindPermission, Vhost: p.Vhost, Name: p.User})
	}
	return slices.ContainsFunc(contents, func(o object) bool { return o.Vhost == vhost && !r.going[o] })
}

// remove adds the commands for the candidates that are going. They follow the
// additions, so that an auto-delete exchange outlives a change of its last binding.
func (r *reconciliation) remove(candidates []object) {
	for o := range inRemovalOrder(candidates) {
		if !r.going[o] {
			continue
		}
		delete(r.going, o)
		if command := o.removal(r.view); command != nil {
			r.add(o.place(), command)
		}
	}
}

func inRemovalOrder(objects []object) iter.Seq[object] {
	return slices.Values(slices.SortedStableFunc(slices.Values(objects), func(a, b object) int {
		return slices.Index(removalOrder, a.Kind) - slices.Index(removalOrder, b.Kind)
	}))
}
