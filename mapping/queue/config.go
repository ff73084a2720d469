package queue

import (
	"math"
	"time"

	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mapping/store"
)

// Unlimited stands for a limit or duration that is not set.
const Unlimited = -1

// Never is the time of something that is not going to happen. Times are Unix nanoseconds.
const Never = math.MaxInt64

// Kind is a queue's type.
type Kind uint8

// The kinds of queue.
const (
	// Classic delivers at once, and writes what has not been acknowledged by then.
	Classic Kind = iota
	// Quorum tells nobody of a message until it is stored.
	Quorum
	// Stream keeps its messages, and every consumer reads them on its own.
	Stream
	// Delay has no consumers. A message's TTL is the time at which it is dead-lettered,
	// and its priority names its lane.
	Delay
)

// Overflow is what a full queue does.
type Overflow uint8

// The overflow modes.
const (
	DropHead Overflow = iota
	RejectPublish
	RejectPublishDeadLetter
)

// Limits are the settings that a policy can change while the queue runs.
type Limits struct {
	TTL, Expires, MaxAge               time.Duration
	MaxLength, MaxBytes, DeliveryLimit int64
	Overflow                           Overflow
	DeadLetters                        bool
}

// NoLimits are the limits of a queue without arguments.
var NoLimits = Limits{
	TTL: Unlimited, Expires: Unlimited, MaxAge: Unlimited,
	MaxLength: Unlimited, MaxBytes: Unlimited, DeliveryLimit: Unlimited,
}

// Summary is all that needs to be known of a queue whose logs are closed.
type Summary struct {
	Ready, Bytes uint64
	// Deadline is when the queue next has work to do on its own.
	Deadline int64
	// InUse says that there are consumers or unsettled deliveries, so that the rest does not tell all.
	InUse bool
}

// Config describes a queue for one term of one owner.
type Config struct {
	Kind   Kind
	Term   uint64
	Limits Limits
	// MaxPriority is the highest lane of a classic queue.
	MaxPriority uint8
	// Exclusive queues die with their replica, so they write only what outgrows memory.
	Exclusive    bool
	AutoDelete   bool
	SingleActive bool
	// ConfirmOnAck makes a confirm wait until the message has left the queue.
	ConfirmOnAck bool
	// Consumed says that the queue has had a consumer.
	Consumed bool
	// Lanes lists the logs that exist.
	Lanes []uint8
	// Parked is nil if the logs must be opened to learn what they hold.
	Parked *Summary
	Budget *Budget
	// IsMember reports whether a replica is still in the cluster.
	IsMember func(Origin) bool
	// FilterValue returns what a stream consumer's filter is matched against.
	FilterValue func(message.Entry) (string, bool)
}

// Reason is why a message is dead-lettered.
type Reason uint8

// The reasons.
const (
	Rejected Reason = iota
	Expired
	OverLength
	OverDeliveryLimit
)

// Letter is a message to be dead-lettered.
type Letter struct {
	Entry  message.Entry
	ID     uint64
	Reason Reason
	// Repeat says that an earlier owner may have passed it on already.
	Repeat bool
}

// ReadRequest asks for some records of a lane.
type ReadRequest struct {
	From store.Position
	// After, if set, is the record that was read last, and no message lies between it
	// and From. The read may go on from there, and must if the two are the same.
	After store.Position
	Lane  uint8

	cursor *cursor
	want   uint64
}

// Effects is how a queue acts on the world. No method may block or call the
// queue; the answers named here come later.
type Effects interface {
	// Send must not keep e or its slices. The entries never change.
	Send(to Origin, e *Event)
	// OpenLane is answered with Registered, and then Opened.
	OpenLane(lane uint8)
	// NewRecord returns a buffer to which a record of about size bytes can be appended.
	NewRecord(size int) []byte
	// Append takes the buffer back, and is answered with Stored, in order.
	Append(lane uint8, record []byte, hasCheckpoint bool)
	// Read is answered with Loaded.
	Read(ReadRequest)
	Trim(lane uint8, keep store.Position)
	// DeadLetter is answered with DeadLettered.
	DeadLetter(lane uint8, letters []Letter)
	// Suspended answers Suspend: every log ends in a closing checkpoint and can be closed.
	Suspended(Summary)
	// MarkConsumed records that an auto-delete queue has had a consumer.
	MarkConsumed()
	// Delete asks for the removal of the queue, which has stopped.
	Delete()
	// Lost reports messages that the store should hold and does not.
	Lost(ids message.Range)
}
