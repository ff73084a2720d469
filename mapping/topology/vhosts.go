package topology

import (
	"cmp"
	"maps"
	"slices"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/route/cow"
)

const defaultVhost = "/"

func (c Bootstrap) apply(t *txn) Result {
	if t.Bootstrapped() {
		return Result{}
	}
	t.counters.Bootstrapped, t.changed = true, true
	var steps Batch
	if t.Vhost(defaultVhost) == nil {
		steps.Commands = append(steps.Commands, PutVhost{Name: defaultVhost, Description: "Default virtual host"})
	}
	for _, user := range c.Users {
		if t.User(user.Name) == nil {
			steps.Commands = append(steps.Commands, user, SetPermission{user.Name, defaultVhost, ".*", ".*", ".*"})
		}
	}
	err := steps.apply(t).Err
	return Result{Err: err, Created: err == nil}
}

func (c PutVhost) apply(t *txn) Result {
	if err := cmp.Or(checkName("vhost", c.Name), checkTags(c.Tags)); err != nil {
		return refuse(err)
	}
	if len(c.Description) > maxDescriptionSize {
		return refuse(invalid("a description must not be longer than %d bytes", maxDescriptionSize))
	}
	queueType, known := ParseQueueType(c.DefaultQueueType)
	if !known && c.DefaultQueueType != "" && c.DefaultQueueType != "undefined" {
		return refuse(invalid("unsupported default queue type '%s'", c.DefaultQueueType))
	}
	next := &Vhost{Name: c.Name, Description: c.Description, Tags: c.Tags, DefaultQueueType: queueType.String()}
	old := t.Vhost(c.Name)
	if old == nil {
		for _, x := range standardExchanges {
			x.Vhost, x.Durable = c.Name, true
			if err := t.createExchange(&x); err != nil {
				return refuse(err)
			}
		}
	} else {
		if old.Description == next.Description && slices.Equal(old.Tags, next.Tags) && old.DefaultQueueType == next.DefaultQueueType {
			return Result{}
		}
		next.Limits = old.Limits
	}
	t.vhosts.Put(c.Name, next)
	t.accessChanged()
	return Result{Created: old == nil}
}

const (
	maxDescriptionSize = 8 << 10
	maxTags            = 32
)

func checkTags(tags []string) *codec.Error {
	if len(tags) > maxTags || slices.ContainsFunc(tags, func(tag string) bool { return len(tag) > MaxNameSize }) {
		return invalid("at most %d tags of %d bytes each are allowed", maxTags, MaxNameSize)
	}
	return nil
}

func (c DeleteVhost) apply(t *txn) Result {
	if !t.vhosts.Delete(c.Name) {
		return refuse(missing("vhost", c.Name))
	}
	for _, q := range slices.Collect(t.QueuesIn(c.Name)) {
		t.deleteQueue(q)
	}
	for _, x := range slices.Collect(t.ExchangesIn(c.Name)) {
		if t.Exchange(x.Vhost, x.Name) != nil { // An auto-delete exchange goes with its last destination.
			t.deleteExchange(x)
		}
	}
	scopedHere := func(k scoped) bool { return k.vhost == c.Name }
	groupedHere := func(k grouped) bool { return k.vhost == c.Name }
	deleteWhere(t.permissions, scopedHere)
	deleteWhere(t.topicPermissions, groupedHere)
	deleteWhere(t.policies, scopedHere)
	deleteWhere(t.operatorPolicies, scopedHere)
	if deleteWhere(t.parameters, groupedHere) {
		t.parametersChanged()
	}
	t.changes.VhostsGone = append(t.changes.VhostsGone, c.Name)
	t.accessChanged()
	return Result{}
}

// deleteWhere reports whether it deleted anything.
func deleteWhere[K, V any](m cow.Map[K, V], doomed func(K) bool) bool {
	keys := slices.DeleteFunc(slices.Collect(m.Keys()), func(k K) bool { return !doomed(k) })
	for _, key := range keys {
		m.Delete(key)
	}
	return len(keys) > 0
}

func (c SetVhostLimit) apply(t *txn) Result {
	if err := cmp.Or(t.checkVhost(c.Vhost), checkLimitName(c.Name, LimitQueues)); err != nil {
		return refuse(err)
	}
	next := *t.Vhost(c.Vhost)
	next.Limits = t.setLimit(next.Limits, c.Name, c.Value, c.Clear)
	t.vhosts.Put(c.Vhost, &next)
	return Result{}
}

func checkLimitName(name, besideConnections string) *codec.Error {
	if name != LimitConnections && name != besideConnections {
		return invalid("unknown limit '%s': expected %s or %s", name, LimitConnections, besideConnections)
	}
	return nil
}

func (t *txn) setLimit(old Limits, name string, value int64, remove bool) Limits {
	next := Limits{}
	maps.Copy(next, old)
	next[name] = value
	if remove {
		delete(next, name)
	}
	if !maps.Equal(old, next) {
		t.accessChanged()
	}
	return next
}
