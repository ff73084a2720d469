package definitions

import (
	"encoding/base64"
	"iter"
	"maps"
	"slices"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/topology"
)

// Export returns the definitions of a cluster, with an empty header. Exclusive
// queues and what every vhost has are left out.
func Export(view *topology.View) *Document {
	d := exportContents(view, func(vhost string) (string, bool) { return vhost, true })
	d.Users = convert(view.Users(), UserOf)
	d.Vhosts = convert(view.Vhosts(), VhostOf)
	d.Permissions = convert(view.Permissions(), PermissionOf)
	d.TopicPermissions = convert(view.TopicPermissions(), TopicPermissionOf)
	d.GlobalParameters = GlobalParameters(view)
	d.Format, d.ClusterName = "cluster", view.ClusterName()
	return d
}

// ExportVhost returns the contents of one vhost, which do not name it and so can be imported into any.
func ExportVhost(view *topology.View, name string) *Document {
	d := exportContents(view, func(vhost string) (string, bool) { return "", vhost == name })
	d.Format, d.VhostName = "single_virtual_host", name
	return d
}

// exportContents asks choose whether a vhost is exported, and under which name.
func exportContents(view *topology.View, choose func(vhost string) (string, bool)) *Document {
	d := &Document{Parameters: []Parameter{}, Policies: []Policy{}, Queues: []Queue{}, Exchanges: []Exchange{}, Bindings: []Binding{}}
	var chosen bool
	for _, p := range Parameters(view) {
		if p.Vhost, chosen = choose(p.Vhost); chosen {
			d.Parameters = append(d.Parameters, p)
		}
	}
	for _, p := range convert(view.Policies(false), PolicyOf) {
		if p.Vhost, chosen = choose(p.Vhost); chosen {
			d.Policies = append(d.Policies, p)
		}
	}
	for q := range view.Queues() {
		if vhost, chosen := choose(q.Vhost); chosen && !q.IsExclusive() {
			d.Queues = append(d.Queues, Queue{Name: q.Name, Vhost: vhost, Durable: &q.Durable, AutoDelete: q.AutoDelete, Arguments: q.Arguments})
		}
	}
	for _, e := range convert(view.Exchanges(), ExchangeOf) {
		if e.Vhost, chosen = choose(e.Vhost); chosen && !everyVhostHas(e.Name) {
			d.Exchanges = append(d.Exchanges, e)
		}
	}
	for binding := range view.Bindings() {
		b := BindingOf(binding)
		if b.Vhost, chosen = choose(b.Vhost); chosen && (binding.ToExchange || !view.Queue(binding.Vhost, binding.Destination).IsExclusive()) {
			d.Bindings = append(d.Bindings, b)
		}
	}
	return d
}

func convert[From, To any](items iter.Seq[From], to func(From) To) []To {
	converted := []To{}
	for item := range items {
		converted = append(converted, to(item))
	}
	return converted
}

// UserOf returns the entry of a user.
func UserOf(u *topology.User) User {
	var limits codec.Table
	for _, name := range slices.Sorted(maps.Keys(u.Limits)) {
		limits = append(limits, codec.Field{Name: name, Value: codec.Int64(u.Limits[name])})
	}
	return User{
		Name: u.Name, PasswordHash: base64.StdEncoding.EncodeToString(u.PasswordHash), Algorithm: u.Algorithm,
		Tags: u.Tags, Limits: limits,
	}
}

// VhostOf returns the entry of a vhost, with its details in both places, so that every release finds them.
func VhostOf(v *topology.Vhost) Vhost {
	details := VhostDetails{Description: &v.Description, Tags: v.Tags, DefaultQueueType: v.DefaultQueueType}
	return Vhost{Name: v.Name, VhostDetails: details, Metadata: details}
}

// PermissionOf returns the entry of a permission.
func PermissionOf(p *topology.Permission) Permission {
	return Permission{
		User: p.User, Vhost: p.Vhost,
		Configure: new(p.Configure.String()), Write: new(p.Write.String()), Read: new(p.Read.String()),
	}
}

// TopicPermissionOf returns the entry of a topic permission.
func TopicPermissionOf(p *topology.TopicPermission) TopicPermission {
	return TopicPermission{User: p.User, Vhost: p.Vhost, Exchange: p.Exchange, Write: &p.Write, Read: &p.Read}
}

// PolicyOf returns the entry of a policy or operator policy.
func PolicyOf(p *topology.Policy) Policy {
	return Policy{p.Vhost, p.Name, Rule{Pattern: new(p.Pattern.String()), ApplyTo: p.ApplyTo, Definition: p.Definition, Priority: p.Priority}}
}

// ExchangeOf returns the entry of an exchange.
func ExchangeOf(e *topology.Exchange) Exchange {
	return Exchange{
		Name: e.Name, Vhost: e.Vhost, Type: e.Type, Durable: &e.Durable, AutoDelete: e.AutoDelete, Internal: e.Internal,
		Arguments: e.Arguments,
	}
}

// BindingOf returns the entry of a binding.
func BindingOf(b *topology.Binding) Binding {
	binding := Binding{
		Source: b.Source, Vhost: b.Vhost, Destination: b.Destination, DestinationType: ToQueue, RoutingKey: b.Key, Arguments: b.Arguments,
	}
	if b.ToExchange {
		binding.DestinationType = ToExchange
	}
	return binding
}
