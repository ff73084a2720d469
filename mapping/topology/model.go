// Package topology is the state that every replica holds a copy of: vhosts,
// users, exchanges, queues, bindings, policies, members and owners.
//
// It is a pure state machine. [View.Apply] takes the next [Envelope] of the
// log and returns a new view; [View.Try] foretells what a command would do.
// [Envelope.Encode], [DecodeEnvelope], [View.Snapshot] and [Restore] give the
// stored forms. A [Router] finds the queues for a message. Nothing that a view
// returns, or that a command was given, may be modified.
package topology

import (
	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/route"
)

// MemberID names one run of a replica. The replica picks it at random; it is never zero.
type MemberID uint64

// QueueID names one declaration of a queue. It is never zero, and never reused.
type QueueID uint64

// QueueType tells how a queue stores and delivers.
type QueueType uint8

// The queue types. Delay is the hidden queue of an x-delayed-message exchange.
const (
	Classic QueueType = iota
	Quorum
	Stream
	Delay
)

// String returns the type as x-queue-type spells it.
func (t QueueType) String() string {
	return [...]string{"classic", "quorum", "stream", "delay"}[t]
}

// Exclusive names a client connection in the whole cluster.
type Exclusive struct {
	Member     MemberID
	Connection uint64
}

// Queue is a declared queue.
type Queue struct {
	ID    QueueID
	Vhost string
	// Name is, for a Delay queue, the name of its exchange.
	Name       string
	Type       QueueType
	Durable    bool
	AutoDelete bool
	// Consumed tells that the queue has had a consumer.
	Consumed bool
	// Exclusive is the connection that the queue belongs to, or zero.
	Exclusive Exclusive
	// Arguments are sorted, and include x-queue-type.
	Arguments codec.Table
	// Owner is zero only while the cluster has no member.
	Owner MemberID
	Term  uint64
	Log   LogState

	// Policy and OperatorPolicy name the policies in force, or are empty.
	Policy, OperatorPolicy string
	// Definition is the two policies merged.
	Definition codec.Table
	Settings   Settings
}

// IsExclusive reports whether the queue belongs to one connection.
func (q *Queue) IsExclusive() bool { return q.Exclusive != Exclusive{} }

// LogState is what an idle queue looks like without waking it.
type LogState struct {
	// Lanes are the logs that may exist, in ascending order.
	Lanes []uint8
	// Open tells that an owner may have written since the other fields were set.
	Open         bool
	Ready, Bytes uint64
	// Deadline is when the queue must next be woken, or zero.
	Deadline int64
}

// Unlimited is the value of a number in Settings that is not set.
const Unlimited = -1

// Overflow is what a full queue does with one more message.
type Overflow uint8

// The overflow modes.
const (
	DropHead Overflow = iota
	RejectPublish
	RejectPublishDLX
)

// Settings are a queue's arguments merged with its policies. They can be
// compared with ==. Times are in milliseconds; an int64 that is not set is Unlimited.
type Settings struct {
	MessageTTL, Expires       int64
	MaxLength, MaxLengthBytes int64
	DeliveryLimit             int64
	ConsumerTimeout           int64
	MaxAge                    int64

	// DeadLetterExchange and DeadLetterKey may be set and empty.
	DeadLetterExchange, DeadLetterKey       string
	HasDeadLetterExchange, HasDeadLetterKey bool
	// DeadLetterAtLeastOnce is the strategy at-least-once.
	DeadLetterAtLeastOnce bool

	Overflow Overflow
	// MaxPriority is x-max-priority of a classic queue, or zero.
	MaxPriority          uint8
	SingleActiveConsumer bool
}

// Exchange is a declared exchange. The default exchange has the empty name.
type Exchange struct {
	Vhost, Name string
	// Type is the type as it was declared, such as "topic".
	Type                          string
	Durable, AutoDelete, Internal bool
	Arguments                     codec.Table
	// DelayQueue holds the waiting messages of an x-delayed-message exchange, and is zero for others.
	DelayQueue QueueID

	// Policy names the policy in force, or is empty.
	Policy     string
	Definition codec.Table
	// Alternate is the alternate exchange by argument or policy, if HasAlternate is set.
	Alternate    string
	HasAlternate bool

	matching route.Exchange
}

// Binding leads from an exchange to a queue or to another exchange.
type Binding struct {
	Vhost, Source, Destination string
	ToExchange                 bool
	Key                        string
	Arguments                  codec.Table
}

// The names of the limits of vhosts and users.
const (
	LimitConnections = "max-connections"
	LimitQueues      = "max-queues"
	LimitChannels    = "max-channels"
)

// Limits are the limits that have been set, by name. A negative one means none.
type Limits map[string]int64

// Reached reports whether count leaves no room under the named limit, and returns that limit.
func (l Limits) Reached(name string, count int) (limit int64, reached bool) {
	limit, set := l[name]
	return limit, set && limit >= 0 && int64(count) >= limit
}

// Vhost is a virtual host.
type Vhost struct {
	Name, Description string
	Tags              []string
	// DefaultQueueType is "classic", "quorum" or "stream".
	DefaultQueueType string
	Limits           Limits
}

// The password hashing algorithms, under RabbitMQ's names.
const (
	HashSHA256 = "rabbit_password_hashing_sha256"
	HashSHA512 = "rabbit_password_hashing_sha512"
	HashMD5    = "rabbit_password_hashing_md5"
)

// User is an account.
type User struct {
	Name string
	// PasswordHash is salt and digest, not in base64. If it is empty, no password fits.
	PasswordHash []byte
	Algorithm    string
	Tags         []string
	Limits       Limits
}

// Permission is what a user may do in a vhost. An empty pattern grants nothing.
type Permission struct {
	User, Vhost            string
	Configure, Write, Read Pattern
}

// TopicPermission limits the routing keys that a user may use on a topic exchange.
// Its patterns may hold variables: expand them, then call CompilePattern.
type TopicPermission struct {
	User, Vhost, Exchange string
	Write, Read           string
}

// Policy sets arguments of the queues and exchanges whose names match.
type Policy struct {
	Vhost, Name string
	Operator    bool
	Pattern     Pattern
	// ApplyTo is all, exchanges, queues, classic_queues, quorum_queues or streams.
	ApplyTo    string
	Priority   int64
	Definition codec.Table
}

// Parameter is a runtime parameter. A global one has only Name and Value.
type Parameter struct {
	Component, Vhost, Name string
	// Value is JSON.
	Value []byte
}

// Member is a running replica.
type Member struct {
	ID            MemberID
	Name, Address string
	Fingerprint   []byte
	Version       string
	// MaxLevel is the highest cluster level that the member can apply.
	MaxLevel uint32
	// StartedAt is in Unix milliseconds.
	StartedAt int64
	// Seniority counts joins: the higher, the younger the member.
	Seniority uint64
	Draining  bool
	// LastNumber is the number of the member's latest envelope, and
	// LastHeartbeat that of its latest Heartbeat or Join.
	LastNumber, LastHeartbeat uint64
}
