package topology

import (
	"crypto/sha256"
	"iter"
	"slices"

	"github.com/lepusmq/lepus/codec"
)

// snapshot is the stored form of a view. It leaves out all that can be derived.
type snapshot struct {
	Counters         counters
	Departed         []MemberID
	Members          []Member
	Vhosts           []Vhost
	Users            []User
	Permissions      []SetPermission
	TopicPermissions []SetTopicPermission
	Policies         []SetPolicy
	Parameters       []SetParameter
	Globals          []SetGlobalParameter
	Queues           []storedQueue
	Exchanges        []storedExchange
	Bindings         []storedBinding
}

type storedQueue struct {
	_                                        struct{} `cbor:",toarray"`
	ID                                       QueueID
	Vhost, Name                              string
	Type                                     QueueType
	Durable, AutoDelete, Consumed, Exclusive bool
	Connection                               uint64
	Arguments                                codec.Table
	Owner                                    MemberID
	Term                                     uint64
	Lanes                                    []uint8
	Open                                     bool
	Ready, Bytes                             uint64
	Deadline                                 int64
	// The policies could be derived too, but only by matching every pattern.
	Policy, OperatorPolicy string
}

type storedExchange struct {
	_           struct{} `cbor:",toarray"`
	ID          uint64
	DelayQueue  QueueID
	Declaration DeclareExchange
}

type storedBinding struct {
	_       struct{} `cbor:",toarray"`
	Serial  uint64
	Binding Bind
}

// Snapshot encodes the whole view. Equal views give equal bytes.
func (v *View) Snapshot() []byte {
	// Encoding fails only for a type that CBOR cannot hold, and a snapshot has none.
	return must(marshal(&snapshot{
		Counters:         v.counters,
		Departed:         v.departed,
		Members:          convert(v.members.All(), v.members.Len(), dereference),
		Vhosts:           convert(v.Vhosts(), v.vhosts.Len(), dereference),
		Users:            convert(v.Users(), v.users.Len(), dereference),
		Permissions:      convert(v.Permissions(), v.permissions.Len(), (*Permission).command),
		TopicPermissions: convert(v.TopicPermissions(), 0, func(p *TopicPermission) SetTopicPermission { return SetTopicPermission(*p) }),
		Policies:         slices.Concat(convert(v.Policies(false), 0, storePolicy), convert(v.Policies(true), 0, storePolicy)),
		Parameters:       convert(v.Parameters(), 0, func(p *Parameter) SetParameter { return SetParameter(*p) }),
		Globals:          convert(v.GlobalParameters(), 0, func(p *Parameter) SetGlobalParameter { return SetGlobalParameter{p.Name, p.Value} }),
		Queues:           convert(v.QueuesByID(), v.queuesByID.Len(), storeQueue),
		Exchanges:        convert(v.Exchanges(), v.ExchangeCount(), storeExchange),
		Bindings:         convert(v.bySource.All(), v.BindingCount(), storeBinding),
	}))
}

// Hash is the SHA-256 of the snapshot, for members to compare. It costs as much as a snapshot.
func (v *View) Hash() [sha256.Size]byte { return sha256.Sum256(v.Snapshot()) }

func convert[A, B any](items iter.Seq[A], sizeHint int, to func(A) B) []B {
	converted := make([]B, 0, sizeHint)
	for item := range items {
		converted = append(converted, to(item))
	}
	return converted
}

func dereference[T any](p *T) T { return *p }

func storePolicy(p *Policy) SetPolicy {
	return SetPolicy{p.Vhost, p.Name, p.Operator, p.Pattern.source, p.ApplyTo, p.Priority, p.Definition}
}

func storeQueue(q *Queue) storedQueue {
	return storedQueue{
		ID: q.ID, Vhost: q.Vhost, Name: q.Name, Type: q.Type,
		Durable: q.Durable, AutoDelete: q.AutoDelete, Consumed: q.Consumed,
		Exclusive: q.IsExclusive(), Connection: q.Exclusive.Connection,
		Arguments: q.Arguments, Owner: q.Owner, Term: q.Term,
		Lanes: q.Log.Lanes, Open: q.Log.Open, Ready: q.Log.Ready, Bytes: q.Log.Bytes, Deadline: q.Log.Deadline,
		Policy: q.Policy, OperatorPolicy: q.OperatorPolicy,
	}
}

func storeExchange(x *Exchange) storedExchange {
	return storedExchange{ID: x.matching.ID, DelayQueue: x.DelayQueue, Declaration: DeclareExchange{
		Vhost: x.Vhost, Name: x.Name, Type: x.Type,
		Durable: x.Durable, AutoDelete: x.AutoDelete, Internal: x.Internal, Arguments: x.Arguments,
	}}
}

func storeBinding(b *binding) storedBinding {
	return storedBinding{Serial: b.serial, Binding: Bind{
		Vhost: b.Vhost, Source: b.Source, Destination: b.Destination, ToExchange: b.ToExchange, Key: b.Key, Arguments: b.Arguments,
	}}
}
