package queue

import "github.com/lepusmq/lepus/mapping/message"

// A quorum queue has two lanes, and priorities above this one take the upper.
const quorumNormalPriority = 4

// A verdict is what becomes of a published message.
type verdict uint8

const (
	take verdict = iota
	refuse
	// A resent message may have been decided on by an earlier owner.
	takenBefore
	maybeRefusedBefore
)

func (q *Queue) laneFor(e message.Entry) uint8 {
	switch q.config.Kind {
	case Classic:
		return min(e.Priority(), q.config.MaxPriority)
	case Quorum:
		if e.Priority() > quorumNormalPriority {
			return 1
		}
	case Delay:
		return e.Priority()
	case Stream:
	}
	return 0
}

func (q *Queue) singleLane() bool {
	return q.config.Kind == Stream || q.config.Kind == Classic && q.config.MaxPriority == 0
}

// stepwise reports whether one publish can change the fate of the next.
func (q *Queue) stepwise() bool {
	return q.hasLengthLimit() || q.config.Kind == Classic && q.config.MaxPriority > 0
}

// publish works off a batch, in parts that share one verdict.
func (q *Queue) publish(t *task) bool {
	if !q.openLanesFor(t.Batch) {
		return false
	}
	for t.Count > 0 {
		if q.stepwise() && !q.advance() {
			return false
		}
		size, count, v := len(t.Batch), t.Count, take
		if q.stepwise() || t.FirstTerm != 0 || q.config.Kind == Quorum {
			size, count, v = q.judge(t)
		}
		q.accept(t, t.Batch[:size], count, v)
		t.Batch, t.Count, t.Number = t.Batch[size:], t.Count-count, t.Number+uint64(count)
	}
	return true
}

// openLanesFor reports whether every lane that the batch needs is serving.
func (q *Queue) openLanesFor(batch []byte) bool {
	if !q.awake() {
		return false
	}
	if q.singleLane() {
		return q.useLane(0)
	}
	ready := true
	var seen [256]bool
	for len(batch) > 0 {
		entry := message.First(batch)
		batch = batch[len(entry):]
		if number := q.laneFor(entry); !seen[number] {
			seen[number] = true
			ready = q.useLane(number) && ready
		}
	}
	return ready
}

// judge finds the longest start of the batch that has one verdict. A quorum
// queue also stops where the lane changes, since it orders across its lanes.
func (q *Queue) judge(t *task) (size int, count uint32, first verdict) {
	ready, bytes := q.ready()
	mayRefuse := q.mayRefuse()
	firstLane := q.laneFor(message.First(t.Batch))
	for ; count < t.Count; count++ {
		entry := message.First(t.Batch[size:])
		lane, v := q.laneFor(entry), take
		if t.FirstTerm != 0 {
			v = q.lane(lane).marks[t.from.id].verdict(t.Number + uint64(count))
		}
		body := uint64(entry.BodySize())
		if v == take && mayRefuse && q.wouldOverflow(ready, bytes, body) {
			v = refuse
		} else if v == take {
			ready, bytes = ready+1, bytes+body
		}
		if count == 0 {
			first = v
		} else if v != first || lane != firstLane && (q.config.Kind == Quorum || v == refuse) {
			break
		}
		size += len(entry)
		if q.stepwise() && q.changesHead(entry, ready, bytes) {
			return size, count + 1, first
		}
	}
	return size, count, first
}

// changesHead reports whether a message, which brings the queue to the given
// size, removes one that the next message would otherwise find there.
func (q *Queue) changesHead(entry message.Entry, ready, bytes uint64) bool {
	if ttl, has := entry.TTL(); has && ttl == 0 || q.config.Limits.TTL == 0 {
		return true
	}
	// In one lane, with one TTL for all, the same messages are dropped, however late.
	orderMatters := len(q.lanes) > 1 || q.config.Limits.TTL == Unlimited && q.lanes[0].expiring > 0
	return orderMatters && q.dropsHead() && q.overLimit(ready, bytes)
}

// verdict tells what an earlier owner did. Only the last refusal is stored, so
// an older message is nacked too: a nack promises nothing, an ack does.
func (m mark) verdict(number uint64) verdict {
	switch {
	case number < m.refused:
		return maybeRefusedBefore
	case number < m.decided:
		return takenBefore
	default:
		return take
	}
}

func (q *Queue) wouldOverflow(ready, bytes, body uint64) bool {
	if q.config.Kind == Quorum {
		return q.refusing || q.overLimit(ready, bytes)
	}
	return q.overLimit(ready+1, bytes+body)
}

func (q *Queue) accept(t *task, batch []byte, count uint32, v verdict) {
	a := acceptance{
		numbers:   idRange{First: t.Number, End: t.Number + uint64(count)},
		refused:   v == refuse || v == maybeRefusedBefore,
		untilGone: q.config.ConfirmOnAck && t.Confirm,
	}
	switch {
	case v == refuse:
		l := q.lane(q.laneFor(message.First(batch)))
		put(&l.marks, t.from.id, mark{decided: a.numbers.End, refused: a.numbers.End})
		if limits := &q.config.Limits; limits.Overflow == RejectPublishDeadLetter && limits.DeadLetters {
			c := q.enqueue(t, l, batch, int(count), a.numbers.End)
			a.ids = c.ids()
			l.take(c, a.ids)
			q.doom(l, c, a.ids, OverLength)
		}
	case v == takenBefore && a.untilGone:
		// Their ids are not known any more, so they wait for all that is here.
		for _, l := range q.lanes {
			a.more = append(a.more, idRange{First: uint64(l.number) << laneShift, End: l.next})
		}
	case v != take:
	case q.singleLane() || q.config.Kind == Quorum || count == 1:
		a.ids = q.enqueue(t, q.lane(q.laneFor(message.First(batch))), batch, int(count), a.numbers.End).ids()
	default:
		waiting, _ := q.ready()
		if a.more = q.enqueueByLane(t, batch, a.numbers.End); waiting == 0 && q.config.Kind == Classic {
			q.dispatchAsPublished(batch)
		}
	}
	if v == take {
		q.totals.Published += uint64(count)
	}
	t.from.unconfirmed = append(t.from.unconfirmed, a)
}

// enqueueByLane sorts a batch into one chunk for each lane that it uses.
func (q *Queue) enqueueByLane(t *task, batch []byte, decided uint64) (ids []idRange) {
	var sizes, counts [256]int
	for rest := batch; len(rest) > 0; {
		entry := message.First(rest)
		lane := q.laneFor(entry)
		sizes[lane] += len(entry)
		counts[lane]++
		rest = rest[len(entry):]
	}
	var parts [256][]byte
	for rest := batch; len(rest) > 0; {
		entry := message.First(rest)
		lane := q.laneFor(entry)
		if sizes[lane] == len(batch) {
			parts[lane] = batch
			break
		}
		if parts[lane] == nil {
			parts[lane] = make([]byte, 0, sizes[lane])
		}
		parts[lane] = append(parts[lane], entry...)
		rest = rest[len(entry):]
	}
	for _, l := range q.lanes {
		if counts[l.number] > 0 {
			ids = append(ids, q.enqueue(t, l, parts[l.number], counts[l.number], decided).ids())
		}
	}
	return ids
}

func (q *Queue) enqueue(t *task, l *lane, data []byte, count int, decided uint64) *chunk {
	c := &chunk{
		data: data, enqueued: q.stamp(), ttl: q.config.Limits.TTL, confirm: t.Confirm,
		origin: t.from.id, mark: mark{decided: decided, refused: l.marks[t.from.id].refused},
		// An owner that crashed may have delivered it without storing it.
		repeat: q.config.Kind == Classic && t.FirstTerm != 0 && t.FirstTerm < l.crashTerm,
	}
	c.measure(count)
	l.enqueue(c)
	return c
}
