package topology

import (
	"cmp"
	"encoding/json"
	"iter"
	"slices"

	"github.com/lepusmq/lepus/mapping/route/cow"
)

// MaxLevel is the highest cluster level that this build can apply.
const MaxLevel = 1

const clusterNameParameter = "cluster_name"

// View is the topology after some number of commands. It never changes, and is
// safe for concurrent use. A lookup returns nil for what does not exist.
type View struct {
	counters counters
	tables
	// departed are the latest members to go, whose Join must not apply again.
	departed []MemberID
}

type counters struct {
	Level          uint32
	Bootstrapped   bool
	RoutingVersion uint64
	NextQueue      QueueID
	// NextSerial numbers exchanges, bindings and joins.
	NextSerial uint64
}

// New returns the view before the first command.
func New() *View {
	return &View{counters: counters{Level: 1, RoutingVersion: 1, NextQueue: 1, NextSerial: 1}, tables: newTables()}
}

// Level is the cluster level, which fixes the commands that exist and how they apply.
func (v *View) Level() uint32 { return v.counters.Level }

// Bootstrapped reports whether Bootstrap has applied.
func (v *View) Bootstrapped() bool { return v.counters.Bootstrapped }

// RoutingVersion changes with every exchange, binding and queue, but for a queue's Log and Consumed.
func (v *View) RoutingVersion() uint64 { return v.counters.RoutingVersion }

// NextQueueID is higher than the id of every queue there has been.
func (v *View) NextQueueID() QueueID { return v.counters.NextQueue }

// Member finds a member.
func (v *View) Member(id MemberID) *Member { return v.members.Get(id) }

// Members lists the members, oldest first.
func (v *View) Members() []*Member {
	return slices.SortedFunc(v.members.All(), func(a, b *Member) int { return cmp.Compare(a.Seniority, b.Seniority) })
}

// Vhost finds a vhost.
func (v *View) Vhost(name string) *Vhost { return v.vhosts.Get(name) }

// Vhosts yields the vhosts by name.
func (v *View) Vhosts() iter.Seq[*Vhost] { return v.vhosts.All() }

// User finds a user.
func (v *View) User(name string) *User { return v.users.Get(name) }

// Users yields the users by name.
func (v *View) Users() iter.Seq[*User] { return v.users.All() }

// Permission finds what a user may do in a vhost.
func (v *View) Permission(user, vhost string) *Permission {
	return v.permissions.Get(scoped{vhost, user})
}

// Permissions yields all permissions by vhost and user.
func (v *View) Permissions() iter.Seq[*Permission] { return v.permissions.All() }

// TopicPermission finds a user's topic permission for an exchange.
func (v *View) TopicPermission(user, vhost, exchange string) *TopicPermission {
	return v.topicPermissions.Get(grouped{vhost, user, exchange})
}

// TopicPermissions yields all topic permissions by vhost, user and exchange.
func (v *View) TopicPermissions() iter.Seq[*TopicPermission] { return v.topicPermissions.All() }

// Policy finds a policy or operator policy.
func (v *View) Policy(vhost, name string, operator bool) *Policy {
	return v.policyTable(operator).Get(scoped{vhost, name})
}

// Policies yields all policies, or all operator policies, by vhost and name.
func (v *View) Policies(operator bool) iter.Seq[*Policy] { return v.policyTable(operator).All() }

func (v *View) policyTable(operator bool) cow.Map[scoped, *Policy] {
	if operator {
		return v.operatorPolicies
	}
	return v.policies
}

// Parameter finds a runtime parameter.
func (v *View) Parameter(component, vhost, name string) *Parameter {
	return v.parameters.Get(grouped{vhost, component, name})
}

// Parameters yields all runtime parameters by vhost, component and name.
func (v *View) Parameters() iter.Seq[*Parameter] { return v.parameters.All() }

// GlobalParameter finds a global parameter.
func (v *View) GlobalParameter(name string) *Parameter { return v.globals.Get(name) }

// GlobalParameters yields the global parameters by name.
func (v *View) GlobalParameters() iter.Seq[*Parameter] { return v.globals.All() }

// ClusterName is the name that the cluster was given, or "lepus".
func (v *View) ClusterName() string {
	var name string
	if p := v.GlobalParameter(clusterNameParameter); p == nil || json.Unmarshal(p.Value, &name) != nil {
		return "lepus"
	}
	return name
}

// Exchange finds an exchange.
func (v *View) Exchange(vhost, name string) *Exchange { return v.exchanges.Get(scoped{vhost, name}) }

// Exchanges yields all exchanges by vhost and name.
func (v *View) Exchanges() iter.Seq[*Exchange] { return v.exchanges.All() }

// ExchangesIn yields the exchanges of a vhost by name.
func (v *View) ExchangesIn(vhost string) iter.Seq[*Exchange] { return inVhost(v.exchanges, vhost) }

// ExchangeCount counts all exchanges.
func (v *View) ExchangeCount() int { return v.exchanges.Len() }

// Queue finds a queue by name. It never finds a Delay queue.
func (v *View) Queue(vhost, name string) *Queue { return v.queues.Get(scoped{vhost, name}) }

// QueueByID finds any queue.
func (v *View) QueueByID(id QueueID) *Queue { return v.queuesByID.Get(id) }

// Queues yields all but the Delay queues, by vhost and name.
func (v *View) Queues() iter.Seq[*Queue] { return v.queues.All() }

// QueuesIn yields what Queues does, for one vhost.
func (v *View) QueuesIn(vhost string) iter.Seq[*Queue] { return inVhost(v.queues, vhost) }

// QueuesByID yields every queue, Delay queues too, oldest first.
func (v *View) QueuesByID() iter.Seq[*Queue] { return v.queuesByID.All() }

// QueueCount counts what Queues yields.
func (v *View) QueueCount() int { return v.queues.Len() }

// QueueCountIn counts what QueuesIn yields.
func (v *View) QueueCountIn(vhost string) int { return v.queueCounts.Get(vhost) }

// OwnedCount counts what QueuesOwnedBy yields.
func (v *View) OwnedCount(member MemberID) int { return v.ownedCounts.Get(member) }

// QueuesOwnedBy yields a member's queues, Delay queues too.
func (v *View) QueuesOwnedBy(member MemberID) iter.Seq[*Queue] {
	return v.queuesByOwner.While(ownerKey{member: member}, func(k ownerKey) bool { return k.member == member })
}

// ExclusiveQueues yields the exclusive queues of a connection.
func (v *View) ExclusiveQueues(of Exclusive) iter.Seq[*Queue] {
	return v.queuesByOwner.While(ownerKey{of.Member, true, of.Connection, 0}, func(k ownerKey) bool {
		return k.member == of.Member && k.connection == of.Connection
	})
}

// Bindings yields all bindings by vhost and source. Those of the default exchange are implied, and left out.
func (v *View) Bindings() iter.Seq[*Binding] { return exported(v.bySource.All()) }

// BindingsIn yields the bindings of a vhost.
func (v *View) BindingsIn(vhost string) iter.Seq[*Binding] {
	first := &binding{Binding: Binding{Vhost: vhost}}
	return exported(v.bySource.While(first, func(b *binding) bool { return b.Vhost == vhost }))
}

// BindingsFrom yields the bindings whose source is an exchange.
func (v *View) BindingsFrom(vhost, exchange string) iter.Seq[*Binding] {
	return exported(v.bindingsFrom(vhost, exchange))
}

// BindingsTo yields the bindings that lead to a queue or exchange.
func (v *View) BindingsTo(vhost, destination string, toExchange bool) iter.Seq[*Binding] {
	return exported(v.bindingsTo(vhost, destination, toExchange))
}

// BindingCount counts what Bindings yields.
func (v *View) BindingCount() int { return v.bySource.Len() }

func (v *View) bindingsFrom(vhost, exchange string) iter.Seq[*binding] {
	first := &binding{Binding: Binding{Vhost: vhost, Source: exchange}}
	return v.bySource.While(first, func(b *binding) bool { return b.Vhost == vhost && b.Source == exchange })
}

func (v *View) bindingsTo(vhost, destination string, toExchange bool) iter.Seq[*binding] {
	first := &binding{Binding: Binding{Vhost: vhost, Destination: destination, ToExchange: toExchange}}
	return v.byDestination.While(first, func(b *binding) bool { return compareDestinations(b, first) == 0 })
}

func exported(bindings iter.Seq[*binding]) iter.Seq[*Binding] {
	return func(yield func(*Binding) bool) {
		bindings(func(b *binding) bool { return yield(&b.Binding) })
	}
}
