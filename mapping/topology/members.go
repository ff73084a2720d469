package topology

import (
	"slices"

	"github.com/lepusmq/lepus/codec"
)

// maxDeparted is how many former members are remembered, so that a resent Join does not bring one back.
const maxDeparted = 1024

func (c Join) apply(t *txn) Result {
	if c.MaxLevel < t.Level() {
		return refuse(invalid("the cluster is at level %d, and this replica supports only %d", t.Level(), c.MaxLevel))
	}
	t.members.Put(t.sender, &Member{
		ID: t.sender, Name: c.Name, Address: c.Address, Fingerprint: c.Fingerprint, Version: c.Version,
		MaxLevel: c.MaxLevel, StartedAt: c.StartedAt, Seniority: t.serial(), LastHeartbeat: t.number,
	})
	t.membersChanged()
	for _, q := range slices.Collect(t.QueuesOwnedBy(0)) {
		t.reassign(q, t.sender)
	}
	return Result{Created: true}
}

func (Heartbeat) apply(t *txn) Result {
	m := *t.Member(t.sender)
	m.LastHeartbeat = t.number
	t.members.Put(m.ID, &m)
	t.changed = true
	return Result{}
}

func (Drain) apply(t *txn) Result {
	if m := *t.Member(t.sender); !m.Draining {
		m.Draining = true
		t.members.Put(m.ID, &m)
		t.membersChanged()
	}
	return Result{}
}

func (Leave) apply(t *txn) Result {
	t.removeMember(t.sender)
	return Result{}
}

func (c Evict) apply(t *txn) Result {
	switch m := t.Member(c.Member); {
	case m == nil:
		return refuse(codec.Errorf(codec.NotFound, "no member %d", c.Member))
	case m.LastHeartbeat > c.LastHeartbeat && !c.Certain:
		return refuse(invalid("member '%s' has sent a newer heartbeat", m.Name))
	}
	t.removeMember(c.Member)
	return Result{}
}

func (t *txn) removeMember(id MemberID) {
	t.members.Delete(id)
	t.departed = append(slices.Clone(t.departed[max(0, len(t.departed)+1-maxDeparted):]), id)
	t.changes.MembersGone = append(t.changes.MembersGone, id)
	t.membersChanged()
	for _, q := range slices.Collect(t.QueuesOwnedBy(id)) {
		if q.IsExclusive() {
			t.deleteQueue(q)
		}
	}
	// Listed anew: an auto-delete exchange may have gone with those, and its Delay queue with it.
	for _, q := range slices.Collect(t.QueuesOwnedBy(id)) {
		heir := t.leastLoaded(false)
		if heir == 0 {
			heir = t.leastLoaded(true)
		}
		t.reassign(q, heir)
	}
}

func (c RaiseLevel) apply(t *txn) Result {
	for m := range t.members.All() {
		if m.MaxLevel < c.Level {
			return refuse(invalid("member '%s' supports only level %d", m.Name, m.MaxLevel))
		}
	}
	if c.Level > t.Level() {
		t.counters.Level, t.changed = c.Level, true
	}
	return Result{}
}
