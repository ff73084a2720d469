package queue

import "sort"

// expiredPrefix returns the start of ids whose deadline is not after now.
func (q *Queue) expiredPrefix(c *chunk, ids idRange, now int64) idRange {
	end := ids.First
	switch {
	case c.ownTTL:
		for end < ids.End && c.deadline(end, q.config.Kind) <= now {
			end++
		}
	case c.deadline(end, q.config.Kind) <= now:
		end = ids.End
	}
	return idRange{First: ids.First, End: end}
}

// expire drops expired messages. Like RabbitMQ it looks only at the head, which
// in a classic queue is that of the highest priority.
func (q *Queue) expire(now int64) (complete bool) {
	complete = true
	for _, l := range q.lanes {
		if q.config.Kind == Delay && l.number == 0 {
			complete = q.expireWhenDue(l) && complete
			continue
		}
		for !l.ready.empty() && l.head() < l.expiring {
			if l.headID == l.head() && l.headDeadline > now {
				q.wakeAt(l.headDeadline)
				break
			}
			_, c, ids := q.runAtHead(l, true)
			if c == nil {
				complete = false
				break
			}
			if expired := q.expiredPrefix(c, ids, now); expired.Len() > 0 {
				l.take(c, expired)
				q.doom(l, c, expired, Expired)
			} else {
				l.headID, l.headDeadline = ids.First, c.deadline(ids.First, q.config.Kind)
			}
		}
		if q.config.Kind == Classic && !l.ready.empty() {
			break
		}
	}
	return complete
}

// nextDeadline is when a lane next has to expire or dead-letter something.
func (q *Queue) nextDeadline(l *lane) int64 {
	switch {
	case len(l.doomed) > 0:
		return q.now
	case q.config.Kind == Stream:
		return q.retentionDeadline(l)
	case l.live.empty() || l.live.ranges[0].First >= l.expiring:
		return Never
	case l.live.ranges[0].First == l.headID:
		return l.headDeadline
	default:
		return q.now
	}
}

func exceeds(value uint64, limit int64) bool { return limit != Unlimited && value > uint64(limit) }

func (q *Queue) overLimit(ready, bytes uint64) bool {
	return exceeds(ready, q.config.Limits.MaxLength) || exceeds(bytes, q.config.Limits.MaxBytes)
}

func (q *Queue) hasLengthLimit() bool {
	return q.config.Kind != Stream && (q.config.Limits.MaxLength != Unlimited || q.config.Limits.MaxBytes != Unlimited)
}

func (q *Queue) dropsHead() bool { return q.hasLengthLimit() && q.config.Limits.Overflow == DropHead }
func (q *Queue) mayRefuse() bool { return q.hasLengthLimit() && q.config.Limits.Overflow != DropHead }

// enforceLength drops from the head of a queue that is too long.
func (q *Queue) enforceLength() (complete bool) {
	if !q.hasLengthLimit() {
		q.refusing = false
		return true
	}
	ready, bytes := q.ready()
	if !q.dropsHead() {
		// RabbitMQ's quorum queue takes publishes again at four fifths of its limit.
		q.refusing = q.overLimit(ready, bytes) || q.refusing && q.overLimit((ready*5+3)/4, (bytes*5+3)/4)
		return true
	}
	for ; q.overLimit(ready, bytes); ready, bytes = q.ready() {
		l, c, ids := q.nextRun(false)
		if c == nil {
			return false
		}
		if c.ownTTL {
			// The next one may have expired.
			ids.End = ids.First + 1
		}
		ids.End = ids.First + 1 + uint64(sort.Search(int(ids.Len())-1, func(i int) bool {
			dropped := idRange{First: ids.First, End: ids.First + 1 + uint64(i)}
			return !q.overLimit(ready-dropped.Len(), bytes-c.bodyBytes(dropped))
		}))
		q.takeNext(l, c, ids)
		q.doom(l, c, ids, OverLength)
		if !q.expire(q.now - 1) {
			return false
		}
	}
	return true
}
