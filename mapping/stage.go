package mapping

import (
	"slices"
	"sync"

	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mapping/topology"
)

const (
	// pageSize bounds a batch, though a single message may be larger.
	pageSize = 256 << 10
	// maxPooledStage is the largest stage that is used again.
	maxPooledStage = 2 << 20
)

// A target is the staged messages that will form one batch for one queue.
type target struct {
	queue topology.QueueID
	// spans are places in the stage's data; numbers are the messages' own.
	spans, numbers []message.Range
	count, size    int
}

// stage gathers publishes, and sorts them into a batch for each queue. Queues
// that get the same messages share one batch.
type stage struct {
	data    []byte
	targets []target
	// page finds the targets that can still grow, which began at pageStart.
	page      map[topology.QueueID]int
	pageStart int

	// The run is the latest messages, which all go to the same queues.
	runQueues  []topology.QueueID
	runStart   int
	runNumbers message.Range

	// numbers covers every message; unrouted lists those that need no queue's answer.
	numbers  message.Range
	unrouted []message.Range
	// shared says that some message goes to several queues.
	shared     bool
	replies    []stagedReply
	replyBytes int
}

var stages = sync.Pool{New: func() any { return &stage{page: map[topology.QueueID]int{}} }}

func newStage(firstNumber uint64) *stage {
	s := stages.Get().(*stage)
	s.numbers = message.Range{First: firstNumber, End: firstNumber}
	return s
}

func (s *stage) recycle() {
	if cap(s.data) > maxPooledStage {
		s.data = nil
	}
	clear(s.page)
	clear(s.replies)
	*s = stage{data: s.data[:0], targets: s.targets[:0], page: s.page, runQueues: s.runQueues[:0], replies: s.replies[:0]}
	stages.Put(s)
}

// skip counts a message that goes to no queue.
func (s *stage) skip() {
	s.endRun()
	s.unrouted = message.Extend(s.unrouted, message.Range{First: s.numbers.End, End: s.numbers.End + 1})
	s.numbers.End++
}

// add stages the next message.
func (s *stage) add(fields *message.Fields, queues []*topology.Queue, now func() int64) {
	if len(queues) == 0 {
		s.skip()
		return
	}
	s.shared = s.shared || len(queues) > 1
	switch {
	case s.continuesRun(queues):
		s.extendRun(fields)
	case slices.ContainsFunc(queues, isDelayQueue):
		s.addDelayed(fields, queues, now())
	default:
		s.startRun(queues, fields)
	}
	s.numbers.End++
}

func (s *stage) continuesRun(queues []*topology.Queue) bool {
	if len(queues) != len(s.runQueues) || s.runNumbers.Len() == 0 {
		return false
	}
	for i, q := range queues {
		if q.ID != s.runQueues[i] || isDelayQueue(q) {
			return false
		}
	}
	return true
}

func (s *stage) startRun(queues []*topology.Queue, fields *message.Fields) {
	s.endRun()
	s.runQueues = s.runQueues[:0]
	for _, q := range queues {
		s.runQueues = append(s.runQueues, q.ID)
	}
	s.runStart, s.runNumbers = len(s.data), message.Range{First: s.numbers.End, End: s.numbers.End}
	s.extendRun(fields)
}

func (s *stage) extendRun(fields *message.Fields) {
	s.data = message.Append(s.data, fields)
	s.runNumbers.End++
	if len(s.data)-s.pageStart >= pageSize {
		s.endPage()
	}
}

func (s *stage) endRun() {
	if s.runNumbers.Len() == 0 {
		return
	}
	for _, id := range s.runQueues {
		t := s.target(id)
		t.spans = message.Extend(t.spans, message.Range{First: uint64(s.runStart), End: uint64(len(s.data))})
		t.numbers = message.Extend(t.numbers, s.runNumbers)
		t.count += int(s.runNumbers.Len())
		t.size += len(s.data) - s.runStart
	}
	s.runNumbers = message.Range{}
}

func (s *stage) target(id topology.QueueID) *target {
	i, found := s.page[id]
	if !found {
		i = len(s.targets)
		s.page[id] = i
		// The slices of a recycled target are used again.
		s.targets = slices.Grow(s.targets, 1)[:i+1]
		t := &s.targets[i]
		*t = target{queue: id, spans: t.spans[:0], numbers: t.numbers[:0]}
	}
	return &s.targets[i]
}

func (s *stage) endPage() {
	s.endRun()
	clear(s.page)
	s.pageStart = len(s.data)
}

// cutBefore closes the batch of a queue, if there is one, so that an operation can follow it.
func (s *stage) cutBefore(id topology.QueueID) (cut bool) {
	s.endRun()
	if _, cut = s.page[id]; cut {
		delete(s.page, id)
	}
	return cut
}

// batch copies a target's messages out of the stage.
func (s *stage) batch(t *target) []byte {
	if len(t.spans) == 1 {
		span := s.data[t.spans[0].First:t.spans[0].End]
		if cap(s.data) > maxPooledStage && len(span) > cap(s.data)/4*3 {
			// The buffer is not used again, and one large message all but fills it.
			return span
		}
		return slices.Clone(span)
	}
	batch := make([]byte, 0, t.size)
	for _, span := range t.spans {
		batch = append(batch, s.data[span.First:span.End]...)
	}
	return batch
}

// send hands every batch to its port. It calls before with the index of each
// target, and sent with each port. confirmer is nil if nobody wants answers.
func (s *stage) send(b *Broker, confirmer Confirmer, before func(int), sent func(*port)) {
	s.endRun()
	answers := newAnswers(s, confirmer)
	var batch []byte
	for i := range s.targets {
		t := &s.targets[i]
		if i == 0 || !slices.Equal(t.spans, s.targets[i-1].spans) {
			batch = s.batch(t)
		}
		before(i)
		receipt := answers.receipt(t.numbers)
		p := b.acquirePort(t.queue)
		if p == nil {
			receipt.Answered(t.count, true)
			continue
		}
		p.inline(func() { p.Publish(batch, t.count, confirmer != nil, receipt) })
		sent(p)
		p.release()
	}
	if confirmer != nil && len(s.unrouted) > 0 {
		confirmer.Confirmed(s.unrouted, true)
	}
}
