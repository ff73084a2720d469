package topology

import (
	"cmp"
	"fmt"

	"github.com/lepusmq/lepus/codec"
)

// Restore reads what Snapshot wrote. It refuses a snapshot whose parts do not
// fit together. The view shares nothing with data.
func Restore(data []byte) (*View, error) {
	s, err := unmarshal[snapshot](data)
	if err != nil {
		return nil, fmt.Errorf("decode topology snapshot: %w", err)
	}
	if s.Counters.Level > MaxLevel {
		return nil, fmt.Errorf("%w: cluster level %d, where this release supports %d", ErrFormat, s.Counters.Level, MaxLevel)
	}
	t := New().begin(Envelope{})
	t.counters, t.departed = s.Counters, s.Departed
	for _, m := range s.Members {
		t.members.Put(m.ID, &m)
	}
	for _, v := range s.Vhosts {
		t.vhosts.Put(v.Name, &v)
	}
	for _, u := range s.Users {
		t.users.Put(u.Name, &u)
	}
	if err := cmp.Or(
		applyEach(t, s.Permissions), applyEach(t, s.TopicPermissions), applyEach(t, s.Policies),
		applyEach(t, s.Parameters), applyEach(t, s.Globals),
		each(s.Queues, t.restoreQueue), each(s.Exchanges, t.restoreExchange), each(s.Bindings, t.restoreBinding),
	); err != nil {
		return nil, fmt.Errorf("the topology snapshot is damaged: %s", err.Explanation())
	}
	t.counters = s.Counters
	return t.View, nil
}

func each[T any](items []T, do func(*T) *codec.Error) *codec.Error {
	for i := range items {
		if err := do(&items[i]); err != nil {
			return err
		}
	}
	return nil
}

func applyEach[C Command](t *txn, commands []C) *codec.Error {
	return each(commands, func(c *C) *codec.Error { return (*c).apply(t).Err })
}

func (t *txn) restoreQueue(s *storedQueue) *codec.Error {
	vhost := t.Vhost(s.Vhost)
	idFits := s.ID != 0 && s.ID < t.NextQueueID() && t.QueueByID(s.ID) == nil
	ownerFits := t.Member(s.Owner) != nil || s.Owner == 0 && t.members.Len() == 0 && !s.Exclusive
	nameFits := s.Type == Delay || s.Type < Delay && t.Queue(s.Vhost, s.Name) == nil
	if vhost == nil || !idFits || !ownerFits || !nameFits {
		return invalid("%s has a wrong vhost, id, owner, type or name", QueueResource(s.Vhost, s.Name))
	}
	q := &Queue{
		ID: s.ID, Vhost: vhost.Name, Name: s.Name, Type: s.Type,
		Durable: s.Durable, AutoDelete: s.AutoDelete, Consumed: s.Consumed,
		Arguments: s.Arguments, Owner: s.Owner, Term: s.Term,
		Log:    LogState{s.Lanes, s.Open, s.Ready, s.Bytes, s.Deadline},
		Policy: s.Policy, OperatorPolicy: s.OperatorPolicy,
	}
	if s.Exclusive {
		q.Exclusive = Exclusive{s.Owner, s.Connection}
	}
	t.deriveSettings(q)
	t.replaceQueue(nil, q)
	return nil
}

func (t *txn) restoreExchange(s *storedExchange) *codec.Error {
	x := s.Declaration.describe()
	x.DelayQueue = s.DelayQueue
	q := t.QueueByID(s.DelayQueue)
	delayFits := x.Type != delayedType && s.DelayQueue == 0 || q != nil && q.Type == Delay
	isNew := t.Exchange(x.Vhost, x.Name) == nil && t.exchangesByID.Get(s.ID) == nil
	if t.Vhost(x.Vhost) == nil || !delayFits || !isNew || s.ID >= t.counters.NextSerial {
		return invalid("%s has a wrong vhost, id, name or delay queue", x)
	}
	return t.addExchange(x, s.ID)
}

func (t *txn) restoreBinding(s *storedBinding) *codec.Error {
	b := s.Binding.binding()
	b.serial = s.Serial
	source, _, err := t.resolve(b)
	if err == nil {
		t.addBinding(source, b)
	}
	return err
}
