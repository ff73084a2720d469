package mapping

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mapping/queue"
	"github.com/lepusmq/lepus/mapping/topology"
)

// owners holds the queues that run on this replica. A queue that this replica
// owns and that has nothing to do is only an entry in the topology.
type owners struct {
	mu   sync.RWMutex
	byID map[topology.QueueID]*owner
	// leaving gives the term of each idle queue that is being handed over, and must stay idle.
	leaving map[topology.QueueID]uint64
}

func (s *owners) find(id topology.QueueID) *owner {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byID[id]
}

func (s *owners) all() []*owner {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return slices.Collect(maps.Values(s.byID))
}

// ownerFor returns the running queue, starting it if need be, or nil if this
// replica does not own it in that term.
func (b *Broker) ownerFor(id topology.QueueID, term uint64) *owner {
	s := &b.owners
	if o := s.find(id); o != nil && o.term == term && !o.closed.Load() {
		return o
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	old, q := s.byID[id], b.View().QueueByID(id)
	switch {
	case q == nil || q.Owner != b.self || q.Term != term || s.leaving[id] == term || b.ctx.Err() != nil:
		return nil
	case old != nil && old.term == term:
		if old.closed.Load() {
			return nil
		}
		return old
	case old != nil:
		go old.stop()
	}
	if s.byID == nil {
		s.byID = map[topology.QueueID]*owner{}
	}
	s.byID[id] = b.newOwner(q)
	return s.byID[id]
}

// adopt starts a queue that may have work to do though nobody uses it.
func (b *Broker) adopt(q *topology.Queue) {
	if hasOwnWork(q) {
		b.ownerFor(q.ID, q.Term)
	}
}

func hasOwnWork(q *topology.Queue) bool {
	s := &q.Settings
	mayBeTooLong := q.Log.Ready > 0 && (s.MaxLength != topology.Unlimited || s.MaxLengthBytes != topology.Unlimited)
	return q.Log.Open || q.Log.Deadline != 0 || s.Expires != topology.Unlimited || q.AutoDelete && q.Consumed || mayBeTooLong
}

// retire stops a queue that runs in a term before the given one, and then calls after.
func (b *Broker) retire(id topology.QueueID, term uint64, after func()) {
	s := &b.owners
	s.mu.Lock()
	if s.leaving[id] < term {
		delete(s.leaving, id)
	}
	o := s.byID[id]
	if o != nil && o.term < term {
		delete(s.byID, id)
	} else {
		o = nil
	}
	s.mu.Unlock()
	switch {
	case o != nil:
		o.closed.Store(true)
		go func() {
			if after == nil {
				o.stop()
				return
			}
			o.awaitOpenings()
			o.stop()
			after()
		}()
	case after != nil:
		after()
	}
}

func milliseconds(setting int64) time.Duration {
	if setting == topology.Unlimited {
		return queue.Unlimited
	}
	const century = 100 * 365 * 24 * 3600 * 1000
	return time.Duration(min(setting, century)) * time.Millisecond
}

func limitsOf(q *topology.Queue) queue.Limits {
	s := &q.Settings
	if q.Type == topology.Delay {
		limits := queue.NoLimits
		limits.DeadLetters = true
		return limits
	}
	overflow := map[topology.Overflow]queue.Overflow{
		topology.RejectPublish: queue.RejectPublish, topology.RejectPublishDLX: queue.RejectPublishDeadLetter,
	}
	return queue.Limits{
		TTL: milliseconds(s.MessageTTL), Expires: milliseconds(s.Expires), MaxAge: milliseconds(s.MaxAge),
		MaxLength: s.MaxLength, MaxBytes: s.MaxLengthBytes, DeliveryLimit: s.DeliveryLimit,
		Overflow: overflow[s.Overflow], DeadLetters: s.HasDeadLetterExchange,
	}
}

var queueKinds = [...]queue.Kind{
	topology.Classic: queue.Classic, topology.Quorum: queue.Quorum, topology.Stream: queue.Stream, topology.Delay: queue.Delay,
}

func (b *Broker) queueConfig(q *topology.Queue) queue.Config {
	config := queue.Config{
		Kind: queueKinds[q.Type], Term: q.Term, Limits: limitsOf(q), MaxPriority: q.Settings.MaxPriority,
		Exclusive: q.IsExclusive(), AutoDelete: q.AutoDelete, SingleActive: q.Settings.SingleActiveConsumer,
		Consumed: q.Consumed, Lanes: q.Log.Lanes, Budget: b.budget, IsMember: b.isMember, FilterValue: streamFilterValue,
	}
	if value, found := q.Arguments.Get("x-pulsar-confirm"); found && q.Type == topology.Classic {
		config.ConfirmOnAck, _ = value.AsBool()
	}
	if !q.Log.Open {
		config.Parked = &queue.Summary{Ready: q.Log.Ready, Bytes: q.Log.Bytes, Deadline: q.Log.Deadline}
		if q.Log.Deadline == 0 {
			config.Parked.Deadline = queue.Never
		}
	}
	return config
}

func (b *Broker) isMember(origin queue.Origin) bool {
	return b.View().Member(topology.MemberID(origin)) != nil
}

func streamFilterValue(entry message.Entry) (string, bool) {
	_, _, raw, _ := entry.Parts()
	var properties codec.PropertyView
	if properties.Scan(raw) != nil {
		return "", false
	}
	value, found := properties.Headers.Lookup("x-stream-filter-value")
	if !found {
		return "", false
	}
	text, isText := value.AsString()
	return string(text), isText
}
