package message

// Delivery is a message on its way to a consumer.
type Delivery struct {
	Entry Entry
	// ID names the message in its queue, and is never given to another.
	ID uint64
	// Count is how often a quorum queue has had the message returned.
	Count       uint32
	Redelivered bool
}

// Outcome is what becomes of a delivery.
type Outcome uint8

// The outcomes of a delivery.
const (
	// Ack removes the message.
	Ack Outcome = iota
	// Requeue puts it back in its place.
	Requeue
	// Reject dead-letters or drops it.
	Reject
	// Sent removes a no-ack delivery that has been written to its socket.
	Sent
)

// Range is the numbers from First up to, and not including, End.
type Range struct {
	First, End uint64
}

// Len is how many numbers r holds.
func (r Range) Len() uint64 { return r.End - r.First }

// Extend appends r to ranges, joining it to the last one if it follows directly.
func Extend(ranges []Range, r Range) []Range {
	if n := len(ranges); n > 0 && ranges[n-1].End == r.First {
		ranges[n-1].End = r.End
		return ranges
	}
	return append(ranges, r)
}
