package queue

import (
	"slices"
	"time"
)

const (
	// letterBatchBytes bounds what one lane has out with the dead-letter exchange.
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
	l.addDoom(doom{ids, reason})
	l.changed(0)
}

func (l *lane) addDoom(d doom) {
	if n := len(l.doomed); n > l.dying && l.doomed[n-1].reason == d.reason && l.doomed[n-1].ids.End == d.ids.First {
		l.doomed[n-1].ids.End = d.ids.End
		return
	}
	l.doomed = append(l.doomed, d)
}

// deadLetter passes on the next batch of doomed messages, in order.
func (q *Queue) deadLetter(l *lane) {
	if len(l.doomed) == 0 || q.phase != running || q.forgetPassedOn(l) || l.dying > 0 || !q.reached(l.retryAt) {
		return
	}
	var letters []Letter
	for size := 0; l.dying < len(l.doomed) && size < letterBatchBytes; {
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
		if ids.End < d.ids.End {
			l.doomed = slices.Insert(l.doomed, l.dying+1, doom{idRange{First: ids.End, End: d.ids.End}, d.reason})
		}
		l.doomed[l.dying].ids = ids
		l.dying++
	}
	if len(letters) > 0 {
		q.effects.DeadLetter(l.number, letters)
	}
}

// DeadLettered answers Effects.DeadLetter. The messages in retry are offered again later.
func (q *Queue) DeadLettered(lane uint8, retry []uint64) {
	l := q.lane(lane)
	if l == nil || l.dying == 0 || l.closing {
		return
	}
	l.answered, l.retry = true, rangeSet{}
	for _, id := range retry {
		l.retry.add(single(id))
	}
	q.forgetPassedOn(l)
}

// forgetPassedOn settles an answered batch, and reports whether it waits for a read.
func (q *Queue) forgetPassedOn(l *lane) (waiting bool) {
	for l.answered && l.dying > 0 {
		d := l.doomed[0]
		if ids, found := l.live.firstIn(d.ids); found {
			c := q.need(l, ids.First, false)
			if c == nil {
				return true
			}
			end := q.finishLetters(l, c, doom{overlap(ids, c.ids()), d.reason})
			l.doomed[0].ids.First = end
			continue
		}
		l.doomed, l.dying = dropFront(l.doomed, 1), l.dying-1
	}
	l.answered = false
	return false
}

// finishLetters deals with the start of d that has one fate, and returns its end.
func (q *Queue) finishLetters(l *lane, c *chunk, d doom) uint64 {
	if again, found := l.retry.firstIn(d.ids); found {
		if again.First == d.ids.First {
			l.addDoom(doom{again, d.reason})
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
