package queue

import "github.com/lepusmq/lepus/mapping/message"

// Origin names the replica at which operations start.
type Origin uint64

// OpKind says what an Op asks for.
type OpKind uint8

// The operations. Those from OpConsume on are answered with an EventReply.
const (
	// OpPublish adds Count messages, numbered from Number.
	OpPublish OpKind = iota
	// OpSettle ends the deliveries IDs of Consumer with Outcome.
	OpSettle
	// OpCredit gives Amount bytes of its window back to Consumer.
	OpCredit
	// OpLend lets the consumers under Limiter take Amount more messages.
	OpLend
	// OpReportConsumer tells a new owner of a consumer, which holds Amount deliveries.
	OpReportConsumer
	// OpReportHeld tells a new owner that the origin holds IDs.
	OpReportHeld
	// OpReportSettled tells a new owner of outcomes that may not have been stored.
	OpReportSettled

	OpConsume
	// OpHalt stops deliveries to Consumer, which keeps its place until it is cancelled.
	OpHalt
	OpCancel
	// OpLimit puts Consumer under Limiter, or under none.
	OpLimit
	OpGet
	OpStatus
	OpPurge
	// OpSeal stops the queue so that the origin can delete it.
	OpSeal
	// OpBrowse reads Count ready messages after skipping Amount.
	OpBrowse

	opKinds
)

// Op is one step in a replica's ordered stream of operations on a queue.
type Op struct {
	Batch    []byte
	IDs      []message.Range
	Spec     *ConsumerSpec
	Number   uint64
	Consumer uint64
	Limiter  uint64
	Amount   uint64
	// FirstTerm is the term in which a resent publish was first sent.
	FirstTerm uint64
	Count     uint32
	Kind      OpKind
	Outcome   message.Outcome
	// Confirm says that a client waits for the answer to a publish.
	Confirm bool
	// Dry says that the limiter has no more to lend, and will speak up when it has.
	Dry                      bool
	NoAck, IfUnused, IfEmpty bool
}

// StartKind says where a stream consumer starts.
type StartKind uint8

// The places at which a stream consumer can start.
const (
	StartNext StartKind = iota
	StartLast
	// StartOffset starts at ConsumerSpec.Offset, or the nearest offset that exists.
	StartOffset
	// StartTime starts with what was enqueued from ConsumerSpec.NotBefore on.
	StartTime
)

// ConsumerSpec describes a consumer.
type ConsumerSpec struct {
	// Label is for whoever lists consumers. The queue does not look into it.
	Label    []byte
	Priority int64
	// Since is set by the owner, and orders consumers for the owners after it.
	Since            int64
	Limiter          uint64
	Prefetch         uint32
	NoAck, Exclusive bool
	// Served says that it has had a delivery.
	Served bool

	Start           StartKind
	Offset          uint64
	NotBefore       int64
	Filter          []string
	MatchUnfiltered bool
}

// EventKind says what an Event tells.
type EventKind uint8

// The events.
const (
	// EventConfirm answers the publishes numbered below Number; Refused lists the nacks.
	EventConfirm EventKind = iota
	EventDeliver
	// EventReply answers the operation Number.
	EventReply
	// EventDurable says that no new owner needs the outcomes up to operation Number.
	EventDurable
	// EventWant asks Limiter for leave to deliver Amount messages.
	EventWant
	// EventReturn hands Limiter back Amount of what it lent.
	EventReturn

	eventKinds
)

// Refusal is why an operation was refused.
type Refusal uint8

// The refusals.
const (
	Accepted Refusal = iota
	InExclusiveUse
	InUse
	NotEmpty
	// Gone is the port's own answer once the queue has been deleted.
	Gone
)

// Event is what an owner tells a replica.
type Event struct {
	Deliveries []message.Delivery
	Refused    []message.Range
	Number     uint64
	Consumer   uint64
	Limiter    uint64
	// Amount is a count of messages; in the reply to a stream consumer, its first offset.
	Amount    uint64
	Since     int64
	Consumers uint32
	Kind      EventKind
	Refusal   Refusal
	// Sealed says that the queue has stopped, and waits for the origin to delete it.
	Sealed bool
}

// deliveryOverhead stands for the frames around a message in a consumer's window.
const deliveryOverhead = 64

func windowCost(e message.Entry) int64 { return int64(len(e)) + deliveryOverhead }
