package topology

import "github.com/lepusmq/lepus/codec"

// Command is a change to the topology: one of the structs in this file, by value.
type Command interface{ apply(*txn) Result }

// Envelope is a command as it lies in the log.
type Envelope struct {
	Sender MemberID
	// Number starts at 1 and rises with each envelope of the sender.
	Number  uint64
	Command Command
}

// Batch applies all of its commands or none. It cannot hold batches or membership commands.
type Batch struct{ Commands []Command }

// Bootstrap applies once in a cluster's life. It makes the vhost "/", and the
// users, who may do everything there.
type Bootstrap struct{ Users []PutUser }

// PutVhost makes a vhost, or sets all that is given here. An empty DefaultQueueType means classic.
type PutVhost struct {
	Name, Description string
	Tags              []string
	DefaultQueueType  string
}

// DeleteVhost removes a vhost with all that is in it.
type DeleteVhost struct{ Name string }

// SetVhostLimit sets LimitConnections or LimitQueues, or removes it if Clear is set.
type SetVhostLimit struct {
	Vhost, Name string
	Value       int64
	Clear       bool
}

// PutUser makes or changes a user. An empty Algorithm means HashSHA256.
type PutUser struct {
	Name         string
	PasswordHash []byte
	Algorithm    string
	Tags         []string
	// KeepPassword leaves hash and algorithm of an existing user as they are.
	KeepPassword bool
}

// DeleteUser removes a user and its permissions.
type DeleteUser struct{ Name string }

// SetUserLimit sets LimitConnections or LimitChannels, or removes it if Clear is set.
type SetUserLimit struct {
	User, Name string
	Value      int64
	Clear      bool
}

// SetPermission sets what a user may do in a vhost.
type SetPermission struct{ User, Vhost, Configure, Write, Read string }

// ClearPermission shuts a user out of a vhost.
type ClearPermission struct{ User, Vhost string }

// SetTopicPermission sets the routing keys that a user may use on an exchange.
type SetTopicPermission TopicPermission

// ClearTopicPermission removes a user's topic permission for one exchange, or for All in the vhost.
type ClearTopicPermission struct {
	User, Vhost, Exchange string
	All                   bool
}

// SetPolicy makes or replaces a policy or operator policy. An empty ApplyTo means all.
type SetPolicy struct {
	Vhost, Name      string
	Operator         bool
	Pattern, ApplyTo string
	Priority         int64
	Definition       codec.Table
}

// ClearPolicy removes a policy or operator policy.
type ClearPolicy struct {
	Vhost, Name string
	Operator    bool
}

// SetParameter sets a runtime parameter. The meaning of its value is for the caller to check.
type SetParameter Parameter

// ClearParameter removes a runtime parameter.
type ClearParameter struct{ Component, Vhost, Name string }

// SetGlobalParameter sets a global parameter to a JSON value.
type SetGlobalParameter struct {
	Name  string
	Value []byte
}

// ClearGlobalParameter removes a global parameter.
type ClearGlobalParameter struct{ Name string }

// SetClusterName sets the global parameter cluster_name.
type SetClusterName struct{ Name string }

// DeclareExchange makes an exchange, or checks that the existing one is equivalent.
type DeclareExchange struct {
	_                             struct{} `cbor:",toarray"`
	Vhost, Name, Type             string
	Durable, AutoDelete, Internal bool
	Arguments                     codec.Table
}

// DeleteExchange removes an exchange and its bindings. A missing one is no error.
type DeleteExchange struct {
	Vhost, Name string
	IfUnused    bool
}

// DeclareQueue makes a queue, or checks that the existing one is equivalent.
type DeclareQueue struct {
	_                              struct{} `cbor:",toarray"`
	Vhost, Name                    string
	Durable, Exclusive, AutoDelete bool
	Arguments                      codec.Table
	// Connection is the sender's connection that declares.
	Connection uint64
	// ServerNamed tells that the caller made Name up.
	ServerNamed bool
	// Spread starts the queue on the least loaded member, not on the sender.
	Spread bool
}

// DeleteQueue removes a queue and its bindings. Term zero fits any term.
type DeleteQueue struct {
	Queue QueueID
	Term  uint64
}

// Bind adds a binding.
type Bind struct {
	_                          struct{} `cbor:",toarray"`
	Vhost, Source, Destination string
	ToExchange                 bool
	Key                        string
	Arguments                  codec.Table
	// Connection is the sender's connection, which must be the owner of an exclusive queue.
	Connection uint64
}

// Unbind removes a binding. A missing one is no error.
type Unbind Bind

// OpenLane records, before the owner writes to it, that a lane's log may exist and has changed.
type OpenLane struct {
	Queue QueueID
	Term  uint64
	Lane  uint8
}

// ParkQueue records what a queue holds when its owner closes its logs.
type ParkQueue struct {
	Queue              QueueID
	Term, Ready, Bytes uint64
	Deadline           int64
}

// MarkConsumed records that a queue has had a consumer.
type MarkConsumed struct{ Queue QueueID }

// Move gives a queue to the member To, or to the least loaded one if To is zero or not fit.
type Move struct {
	_     struct{} `cbor:",toarray"`
	Queue QueueID
	Term  uint64
	To    MemberID
}

// MoveQueues makes those moves whose term is right, and raises their terms even
// if the owner stays. It fails only if it can make none. Exclusive queues never move.
type MoveQueues struct{ Moves []Move }

// CloseConnection removes the exclusive queues of one of the sender's connections.
type CloseConnection struct{ Connection uint64 }

// Join makes the sender a member. MaxLevel is the sender's MaxLevel.
type Join struct {
	Name, Address string
	Fingerprint   []byte
	Version       string
	MaxLevel      uint32
	// StartedAt is in Unix milliseconds.
	StartedAt int64
}

// Heartbeat shows that the sender is alive.
type Heartbeat struct{}

// Drain tells that the sender takes no more queues.
type Drain struct{}

// Leave removes the sender.
type Leave struct{}

// Evict removes a member, unless its LastHeartbeat is newer than this one and Certain is not set.
type Evict struct {
	Member        MemberID
	LastHeartbeat uint64
	Certain       bool
}

// RaiseLevel raises the cluster level, if every member supports the new one.
type RaiseLevel struct{ Level uint32 }
