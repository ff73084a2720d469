package topology

import (
	"cmp"
	"iter"
	"strings"

	"github.com/lepusmq/lepus/mapping/route"
	"github.com/lepusmq/lepus/mapping/route/cow"
)

// tables are the collections of a view, with their indexes.
type tables struct {
	members          cow.Map[MemberID, *Member]
	vhosts           cow.Map[string, *Vhost]
	users            cow.Map[string, *User]
	permissions      cow.Map[scoped, *Permission]
	topicPermissions cow.Map[grouped, *TopicPermission]
	policies         cow.Map[scoped, *Policy]
	operatorPolicies cow.Map[scoped, *Policy]
	parameters       cow.Map[grouped, *Parameter]
	globals          cow.Map[string, *Parameter]
	exchanges        cow.Map[scoped, *Exchange]
	exchangesByID    cow.Map[uint64, *Exchange]
	queues           cow.Map[scoped, *Queue]
	queuesByID       cow.Map[QueueID, *Queue]
	queuesByOwner    cow.Map[ownerKey, *Queue]
	queueCounts      cow.Map[string, int]
	ownedCounts      cow.Map[MemberID, int]
	bySource         cow.Set[*binding]
	byDestination    cow.Set[*binding]
	routes           route.Index
}

func newTables() tables {
	return tables{
		members:          cow.NewMap[MemberID, *Member](cmp.Less),
		vhosts:           cow.NewMap[string, *Vhost](cmp.Less),
		users:            cow.NewMap[string, *User](cmp.Less),
		permissions:      cow.NewMap[scoped, *Permission](scoped.less),
		topicPermissions: cow.NewMap[grouped, *TopicPermission](grouped.less),
		policies:         cow.NewMap[scoped, *Policy](scoped.less),
		operatorPolicies: cow.NewMap[scoped, *Policy](scoped.less),
		parameters:       cow.NewMap[grouped, *Parameter](grouped.less),
		globals:          cow.NewMap[string, *Parameter](cmp.Less),
		exchanges:        cow.NewMap[scoped, *Exchange](scoped.less),
		exchangesByID:    cow.NewMap[uint64, *Exchange](cmp.Less),
		queues:           cow.NewMap[scoped, *Queue](scoped.less),
		queuesByID:       cow.NewMap[QueueID, *Queue](cmp.Less),
		queuesByOwner:    cow.NewMap[ownerKey, *Queue](ownerKey.less),
		queueCounts:      cow.NewMap[string, int](cmp.Less),
		ownedCounts:      cow.NewMap[MemberID, int](cmp.Less),
		bySource:         cow.NewSet(lessBySource),
		byDestination:    cow.NewSet(lessByDestination),
		routes:           route.NewIndex(),
	}
}

func (t *tables) fork() tables {
	return tables{
		members:          t.members.Fork(),
		vhosts:           t.vhosts.Fork(),
		users:            t.users.Fork(),
		permissions:      t.permissions.Fork(),
		topicPermissions: t.topicPermissions.Fork(),
		policies:         t.policies.Fork(),
		operatorPolicies: t.operatorPolicies.Fork(),
		parameters:       t.parameters.Fork(),
		globals:          t.globals.Fork(),
		exchanges:        t.exchanges.Fork(),
		exchangesByID:    t.exchangesByID.Fork(),
		queues:           t.queues.Fork(),
		queuesByID:       t.queuesByID.Fork(),
		queuesByOwner:    t.queuesByOwner.Fork(),
		queueCounts:      t.queueCounts.Fork(),
		ownedCounts:      t.ownedCounts.Fork(),
		bySource:         t.bySource.Fork(),
		byDestination:    t.byDestination.Fork(),
		routes:           t.routes.Fork(),
	}
}

// scoped is a name in a vhost.
type scoped struct{ vhost, name string }

func (a scoped) less(b scoped) bool {
	if a.vhost != b.vhost {
		return a.vhost < b.vhost
	}
	return a.name < b.name
}

func inVhost[V any](m cow.Map[scoped, V], vhost string) iter.Seq[V] {
	return m.While(scoped{vhost: vhost}, func(k scoped) bool { return k.vhost == vhost })
}

// grouped is a name under a user or component in a vhost.
type grouped struct{ vhost, group, name string }

func (a grouped) less(b grouped) bool {
	if a.vhost != b.vhost {
		return a.vhost < b.vhost
	}
	return scoped{a.group, a.name}.less(scoped{b.group, b.name})
}

// ownerKey keeps a member's queues together, and among them those of one connection.
type ownerKey struct {
	member     MemberID
	exclusive  bool
	connection uint64
	queue      QueueID
}

func ownerKeyOf(q *Queue) ownerKey {
	return ownerKey{q.Owner, q.IsExclusive(), q.Exclusive.Connection, q.ID}
}

func (a ownerKey) less(b ownerKey) bool {
	switch {
	case a.member != b.member:
		return a.member < b.member
	case a.exclusive != b.exclusive:
		return b.exclusive
	case a.connection != b.connection:
		return a.connection < b.connection
	}
	return a.queue < b.queue
}

// binding is a Binding as a view keeps it.
type binding struct {
	Binding
	// identity is equal for equal arguments.
	identity string
	serial   uint64
	target   route.Target
}

func lessBySource(a, b *binding) bool {
	if a.Vhost != b.Vhost || a.Source != b.Source {
		return scoped{a.Vhost, a.Source}.less(scoped{b.Vhost, b.Source})
	}
	return lessByDestination(a, b)
}

func lessByDestination(a, b *binding) bool {
	if order := compareDestinations(a, b); order != 0 {
		return order < 0
	}
	return grouped{a.Source, a.Key, a.identity}.less(grouped{b.Source, b.Key, b.identity})
}

func compareDestinations(a, b *binding) int {
	switch {
	case a.Vhost != b.Vhost:
		return strings.Compare(a.Vhost, b.Vhost)
	case a.ToExchange == b.ToExchange:
		return strings.Compare(a.Destination, b.Destination)
	case a.ToExchange:
		return 1
	}
	return -1
}
