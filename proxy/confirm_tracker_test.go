package proxy

import (
	"math/rand/v2"
	"testing"

	"github.com/lepusmq/lepus/mapping/message"
)

func TestClientLearnsEachConfirmOnceAndNeverEarly(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 2))
		var ranges []message.Range
		end := uint64(1)
		for range 40 {
			ranges = append(ranges, message.Range{First: end, End: end + 1 + random.Uint64N(1+seed%150)})
			end = ranges[len(ranges)-1].End
		}
		for range seed % 40 {
			i, k := random.IntN(len(ranges)), random.IntN(len(ranges))
			ranges[i], ranges[k] = ranges[k], ranges[i]
		}
		var tracker confirmTracker
		stored, learnt := make([]bool, end), make([]bool, end)
		client := func(tag uint64, multiple bool) {
			if learnt[tag] {
				t.Fatalf("seed %d: %d was answered twice", seed, tag)
			}
			for n := tag; n > 0 && (multiple || n == tag); n-- {
				if !learnt[n] && !stored[n] {
					t.Fatalf("seed %d: ack of %d covers %d, which is not stored", seed, tag, n)
				}
				learnt[n] = true
			}
		}
		for i, r := range ranges {
			ack := random.IntN(5) > 0
			for n := r.First; n < r.End; n++ {
				stored[n], learnt[n] = ack, !ack
			}
			if tracker.answer(r, ack); random.IntN(3) > 0 && i < len(ranges)-1 {
				continue
			}
			tracker.drain(client)
			for n := range stored {
				if stored[n] && !learnt[n] {
					t.Fatalf("seed %d: %d is stored, and its ack is held back", seed, n)
				}
			}
		}
		if len(tracker.words) > 1 || tracker.answered != end-1 {
			t.Fatalf("seed %d: %d words are left, %d answered of %d", seed, len(tracker.words), tracker.answered, end-1)
		}
	}
}

func TestConfirmsInOrderMakeOneAck(t *testing.T) {
	var tracker confirmTracker
	tracker.answer(message.Range{First: 500, End: 1001}, true)
	tracker.answer(message.Range{First: 1, End: 500}, true)
	acks := 0
	tracker.drain(func(tag uint64, multiple bool) {
		if acks++; tag != 1000 || !multiple {
			t.Errorf("ack(%d, %v)", tag, multiple)
		}
	})
	if acks != 1 {
		t.Fatalf("%d acks", acks)
	}
}
