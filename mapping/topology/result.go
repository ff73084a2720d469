package topology

import "github.com/lepusmq/lepus/codec"

// Result is the answer to a command.
type Result struct {
	// Err is why the command was refused. A refused command changes nothing.
	Err *codec.Error
	// Index is, if a Batch was refused, the place of the command at fault.
	Index int
	// Ignored tells that the envelope was a repeat or came from no member. Err is set too.
	Ignored bool
	// Created tells that what the command declares, puts or sets did not exist before.
	Created bool
	// Queue is the queue that the command declared, changed or deleted.
	Queue *Queue
}

// QueueChange is a queue before and after a command. Old is nil for a new queue, New for a deleted one.
type QueueChange struct{ Old, New *Queue }

// Changes tell what a command did.
type Changes struct {
	// Queues names each changed queue once, Delay queues too.
	Queues                []QueueChange
	MembersGone           []MemberID
	UsersGone, VhostsGone []string
	// MembersChanged tells that a member came, went or began to drain.
	MembersChanged bool
	// AccessChanged tells that a vhost, user, limit or permission changed.
	AccessChanged bool
	// ParametersChanged tells that a runtime or global parameter changed.
	ParametersChanged bool
}
