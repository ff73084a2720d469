package workload

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lepusmq/lepus/bench/payload"
)

func TestWindowFollowsConfirmsInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for size := 1; size < 20; size++ {
		w := window{early: make([]bool, size)}
		var waiting []uint64
		for range 500 {
			if !w.full() && (len(waiting) == 0 || random.IntN(3) > 0) {
				w.sent++
				waiting = append(waiting, w.sent)
				continue
			}
			tag, multiple := waiting[random.IntN(len(waiting))], random.IntN(4) == 0
			waiting = slices.DeleteFunc(waiting, func(other uint64) bool { return other == tag || multiple && other < tag })
			if err := w.confirm(tag, multiple); err != nil {
				t.Fatal(err)
			}
			if oldest := append(waiting[:len(waiting):len(waiting)], w.sent+1)[0]; w.answered != oldest-1 {
				t.Fatalf("answered %d while %v wait", w.answered, waiting)
			}
			if w.confirm(tag, false) == nil || w.confirm(w.sent+1, true) == nil {
				t.Fatal("a confirm for nothing was accepted")
			}
		}
	}
}

func TestTallyRefusesTheFirstWrongMessage(t *testing.T) {
	cases := []struct {
		name      string
		unordered bool
		stream    uint32
		sequences []uint32 // all but the last are right
	}{
		{"gap", false, 0, []uint32{0, 1, 3}},
		{"repeat", false, 0, []uint32{0, 1, 1}},
		{"another queue's message", false, 1, []uint32{0}},
		{"no such route", false, 2, []uint32{0}},
		{"repeat without order", true, 0, []uint32{70, 0, 6, 70}},
		{"never sent", true, 0, []uint32{99, 100}},
	}
	for _, c := range cases {
		queue := tally{next: []uint32{1, 0}, unordered: c.unordered, limit: 100}
		for i, sequence := range c.sequences {
			if err := queue.accept(payload.Stamp{Stream: c.stream, Sequence: sequence}); (err != nil) != (i == len(c.sequences)-1) {
				t.Errorf("%s: message %d: %v", c.name, i, err)
			}
		}
	}
}
