package queue

import (
	"cmp"
	"container/heap"
)

// maxAgenda is how many messages of a delay queue are sorted by due time at once.
const maxAgenda = 1 << 19

type appointment struct {
	due int64
	id  uint64
}

// agenda sorts the first lane of a delay queue, the only one in which messages
// may overtake each other. It holds those that are due soon.
type agenda struct {
	heap []appointment
	// scanned is above the id of every message that has been entered.
	scanned uint64
}

func (a *agenda) Len() int      { return len(a.heap) }
func (a *agenda) Swap(i, j int) { a.heap[i], a.heap[j] = a.heap[j], a.heap[i] }
func (a *agenda) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(a.heap[i].due, a.heap[j].due), cmp.Compare(a.heap[i].id, a.heap[j].id)) < 0
}

// Push and Pop carry no value, which would have to be boxed: callers use the slice.
func (a *agenda) Push(any) {}
func (a *agenda) Pop() any {
	a.heap = a.heap[:len(a.heap)-1]
	return nil
}

// expireWhenDue ends a lane's messages in the order of their deadlines.
func (q *Queue) expireWhenDue(l *lane) (complete bool) {
	a := &l.agenda
	for {
		complete = q.fillAgenda(l)
		full := a.Len() >= maxAgenda
		for a.Len() > 0 && q.reached(a.heap[0].due) {
			if ids := single(a.heap[0].id); l.ready.countIn(ids) > 0 {
				c := q.need(l, ids.First, false)
				if c == nil {
					return false
				}
				l.take(c, ids)
				q.doom(l, c, ids, Expired)
			}
			heap.Pop(a)
		}
		if a.Len() == 0 {
			a.heap = nil
		}
		if !full || a.Len() >= maxAgenda {
			return complete
		}
	}
}

func (q *Queue) fillAgenda(l *lane) (complete bool) {
	for a := &l.agenda; a.Len() < maxAgenda; {
		ids, more := l.ready.from(a.scanned)
		if !more {
			break
		}
		c := q.need(l, ids.First, true)
		if c == nil {
			return false
		}
		for ids = overlap(ids, c.ids()); ids.First < ids.End; ids.First++ {
			a.heap = append(a.heap, appointment{c.deadline(ids.First, Delay), ids.First})
			heap.Push(a, nil)
		}
		a.scanned = ids.End
	}
	return true
}
