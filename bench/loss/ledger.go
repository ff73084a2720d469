package loss

import (
	"fmt"
	"sync"
	"time"

	"github.com/lepusmq/lepus/bench/payload"
)

type answer uint8

const (
	unknown answer = iota
	confirmed
	nacked
)

// record is what is known of one message.
type record struct {
	ackedAt   time.Duration // zero until the server is known to have read an ack
	answer    answer
	delivered bool
}

// stream is what one channel published to one queue. Order holds within it.
type stream struct {
	records []record
	// next is, for each priority, one more than the latest first delivery.
	next [priorities]uint32
}

// ledger compares what went into one queue with what came out. It reads no
// clock: times count from the start of the check.
type ledger struct {
	name  string
	shape shape
	// firstStream sets this queue's stamps apart from every other queue's.
	firstStream uint32

	mu                sync.Mutex
	streams           []*stream
	counts            Counts
	owed              int // confirmed and not yet delivered
	examples          []string
	oldestRepeatedAck time.Duration
}

func (l *ledger) openStream() uint32 {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.streams = append(l.streams, new(stream))
	return l.firstStream + uint32(len(l.streams)-1)
}

// publish numbers the next message of a stream.
func (l *ledger) publish(streamID uint32, now time.Duration) payload.Stamp {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.streams[streamID-l.firstStream]
	s.records = append(s.records, record{})
	l.counts.Unknown++
	return payload.Stamp{Stream: streamID, Sequence: uint32(len(s.records) - 1), Time: uint64(now)}
}

func (l *ledger) find(stamp payload.Stamp) (*stream, *record) {
	index := stamp.Stream - l.firstStream
	if index >= uint32(len(l.streams)) || stamp.Sequence >= uint32(len(l.streams[index].records)) {
		return nil, nil
	}
	return l.streams[index], &l.streams[index].records[stamp.Sequence]
}

func (l *ledger) answered(stamp payload.Stamp, ok bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, r := l.find(stamp)
	l.counts.Unknown--
	if !ok {
		r.answer = nacked
		l.counts.Nacked++
		return
	}
	r.answer = confirmed
	l.counts.Confirmed++
	if !r.delivered {
		l.owed++
	}
}

// stray records a delivery that should not exist.
func (l *ledger) stray(what string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.counts.Delivered++
	l.fault(&l.counts.Invented, payload.Stamp{}, what)
}

// delivered records a delivery, and reports whether the message is one of this queue's.
func (l *ledger) delivered(stamp payload.Stamp, redelivered bool, now time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.counts.Delivered++
	s, r := l.find(stamp)
	switch {
	case r == nil:
		l.fault(&l.counts.Invented, stamp, "was never published to this queue")
		return false
	case r.delivered:
		l.repeat(stamp, r, redelivered)
		return true
	}
	r.delivered = true
	if r.answer == confirmed {
		l.owed--
	}
	if now+clockTolerance < l.shape.due(stamp) {
		l.fault(&l.counts.Early, stamp, "came before its time")
	}
	// A flagged message may have gone to an earlier connection, in its proper place.
	if !redelivered && !l.shape.unordered {
		next := &s.next[l.shape.priority(stamp)]
		if stamp.Sequence < *next {
			l.fault(&l.counts.Reordered, stamp, fmt.Sprintf("came after message %d", *next-1))
		}
		*next = max(*next, stamp.Sequence+1)
	}
	return true
}

func (l *ledger) repeat(stamp payload.Stamp, r *record, redelivered bool) {
	switch {
	case redelivered:
		l.counts.Repeated++
		if r.ackedAt != 0 {
			l.counts.RepeatedAcked++
			if l.oldestRepeatedAck == 0 || r.ackedAt < l.oldestRepeatedAck {
				l.oldestRepeatedAck = r.ackedAt
			}
		}
	case l.shape.forwarded():
		l.counts.ForwardedTwice++
	default:
		l.fault(&l.counts.Unflagged, stamp, "came again without redelivered")
	}
}

// acked records that the server has read the acks of these messages.
func (l *ledger) acked(stamps []payload.Stamp, now time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, stamp := range stamps {
		_, r := l.find(stamp)
		r.ackedAt = now
	}
}

func (l *ledger) fault(counter *int, stamp payload.Stamp, what string) {
	*counter++
	if len(l.examples) < maxExamples {
		l.examples = append(l.examples, fmt.Sprintf("%s: message %d of channel %d, sent at %v, %s",
			l.name, stamp.Sequence, stamp.Stream%maxStreams, time.Duration(stamp.Time).Round(time.Millisecond), what))
	}
}

func (l *ledger) progress() (counts Counts, owed int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counts, l.owed
}

// close declares lost whatever is still owed, and adds the outcome to the report.
func (l *ledger) close(report *Report, start time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.counts.Lost = l.owed
	if l.owed > 0 {
		l.examples = append(l.examples, l.firstLost())
	}
	if l.counts.RepeatedAcked+l.counts.ForwardedTwice > 0 {
		report.RepeatingQueues = append(report.RepeatingQueues, l.name)
	}
	report.Add(l.counts)
	report.Examples = append(report.Examples, l.examples...)
	report.Examples = report.Examples[:min(len(report.Examples), maxExamples)]
	if at := start.Add(l.oldestRepeatedAck); l.oldestRepeatedAck != 0 &&
		(report.OldestRepeatedAck.IsZero() || at.Before(report.OldestRepeatedAck)) {
		report.OldestRepeatedAck = at
	}
}

func (l *ledger) firstLost() string {
	for channel, s := range l.streams {
		for sequence, r := range s.records {
			if r.answer == confirmed && !r.delivered {
				return fmt.Sprintf("%s: %d confirmed messages never came, first message %d of channel %d", l.name, l.owed, sequence, channel)
			}
		}
	}
	return ""
}
