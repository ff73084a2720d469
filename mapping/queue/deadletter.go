package queue

import (
	"slices"
	"time"
)

const (
	// letterBatchBytes bounds what one queue has out with the dead-letter exchange.
	letterBatchBytes = 1 << 20
	// letterRetry is the pause after a target has refused a message that must not be lost.
	letterRetry = int64(time.Second)
)

// doom ends messages of c that are not ready. If the queue dead-letters, they
// stay live until their targets have stored them.
func (q *Queue) doom(l *lane, c *chunk, ids idRange, reason Reason) {
	if !q.config.Limits.DeadLetters {
		l.forget(c, ids)
		return
	}
	l.doomedBytes += c.bodyBytes(ids)
	q.addDoom(l, doom{ids: ids, reason: reason})
	l.changed(0)
}

func (q *Queue) addDoom(l *lane, d doom) {
	if n := len(l.doomed); n > l.dying {
		if last := &l.doomed[n-1]; last.turn == q.lastDoom && last.reason == d.reason && last.ids.End == d.ids.First {
			last.ids.End = d.ids.End
			return
		}
	}
	q.lastDoom++
	d.turn = q.lastDoom
	l.doomed = append(l.doomed, d)
}

// letterGroup returns the lanes whose letters go out together with a lane's, in
// one order. A delay queue's do not, so that no rung holds up what is due.
func (q *Queue) letterGroup(lane uint8) []*lane {
	if i, found := q.laneIndex(lane); found && q.config.Kind == Delay {
		return q.lanes[i : i+1]
	}
	return q.lanes
}

// deadLetter passes on the next batch of doomed messages, once the last is done with.
func (q *Queue) deadLetter() {
	for _, l := range q.lanes {
		if len(l.doomed) == 0 || q.phase != running || !l.serving() {
			continue
		}
		group, free := q.letterGroup(l.number), true
		for _, member := range group {
			q.forgetPassedOn(member)
			free = free && member.dying == 0 && q.quietSince == 0 && q.reached(member.retryAt)
		}
		if free {
			if letters := q.gatherLetters(group); len(letters) > 0 {
				q.effects.DeadLetter(l.number, letters)
			}
		}
		if len(group) == len(q.lanes) {
			return
		}
	}
}

func (q *Queue) gatherLetters(group []*lane) (letters []Letter) {
	for size := 0; size < letterBatchBytes; {
		var l *lane
		for _, other := range group {
			if other.serving() && other.dying < len(other.doomed) && (l == nil || other.doomed[other.dying].turn < l.doomed[l.dying].turn) {
				l = other
			}
		}
		if l == nil {
			break
		}
		d := l.doomed[l.dying]
		ids, found := l.live.firstIn(d.ids)
		if !found {
			l.doomed = deleteSpan(l.doomed, l.dying, l.dying+1)
			continue
		}
		c := q.need(l, ids.First, true)
		if c == nil {
			break
		}
		ids = overlap(ids, c.ids())
		for id := ids.First; id < ids.End; id++ {
			entry := c.entry(id)
			letters = append(letters, Letter{Entry: entry, ID: id, Reason: d.reason, Repeat: id < l.passedOn || c.repeat})
			size += len(entry)
		}
		if d.ids.First = ids.End; d.ids.Len() > 0 {
			l.doomed = slices.Insert(l.doomed, l.dying+1, d)
		}
		l.doomed[l.dying].ids = ids
		l.dying++
	}
	return letters
}

// DeadLettered answers Effects.DeadLetter. The messages in retry are offered again later.
func (q *Queue) DeadLettered(lane uint8, retry []uint64) {
	var again rangeSet
	for _, id := range retry {
		again.add(single(id))
	}
	for _, l := range q.letterGroup(lane) {
		if l.dying > 0 && !l.closing {
			l.answered, l.retry = true, again
			q.forgetPassedOn(l)
		}
	}
}

// forgetPassedOn settles an answered batch, as far as it need not wait for a read.
func (q *Queue) forgetPassedOn(l *lane) {
	for l.answered && l.dying > 0 {
		d := l.doomed[0]
		if ids, found := l.live.firstIn(d.ids); found {
			c := q.need(l, ids.First, false)
			if c == nil {
				return
			}
			end := q.finishLetters(l, c, doom{ids: overlap(ids, c.ids()), reason: d.reason})
			l.doomed[0].ids.First = end
			continue
		}
		l.doomed, l.dying = dropFront(l.doomed, 1), l.dying-1
	}
	l.answered = false
}

// finishLetters deals with the start of d that has one fate, and returns its end.
func (q *Queue) finishLetters(l *lane, c *chunk, d doom) uint64 {
	if again, found := l.retry.firstIn(d.ids); found {
		if again.First == d.ids.First {
			q.addDoom(l, doom{ids: again, reason: d.reason})
			l.retryAt = q.now + letterRetry
			return again.End
		}
		d.ids.End = again.First
	}
	l.doomedBytes -= c.bodyBytes(d.ids)
	q.totals.DeadLettered += d.ids.Len()
	l.forget(c, d.ids)
	q.activeAt = q.now
	return d.ids.End
}
