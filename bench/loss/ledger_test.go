package loss

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/lepusmq/lepus/bench/payload"
)

// script plays a server's behaviour to a ledger with four confirmed messages, 0 to 3.
type script struct {
	*ledger
	sent []payload.Stamp
}

func (s *script) deliver(redelivered bool, messages ...int) {
	for _, m := range messages {
		s.delivered(s.sent[m], redelivered, time.Second)
	}
}

func (s *script) send(streamID uint32) payload.Stamp {
	s.sent = append(s.sent, s.publish(streamID, 0))
	return s.sent[len(s.sent)-1]
}

func TestLedgerTellsFaultsFromWhatIsAllowed(t *testing.T) {
	const allowed, onlyAfterACrash, never = 0, 1, 2
	cases := []struct {
		name    string
		kind    Kind
		play    func(*script)
		want    Counts
		verdict int
	}{
		{"all is well", Classic, func(s *script) { s.deliver(false, 0, 1, 2, 3) }, Counts{}, allowed},
		{"loss", Classic, func(s *script) { s.deliver(false, 0, 1, 3) }, Counts{Lost: 1}, never},
		{"loss hidden by a repeat", Classic, func(s *script) { s.deliver(false, 0, 1, 3); s.deliver(true, 3) }, Counts{Lost: 1, Repeated: 1}, never},
		{"unanswered and nacked messages may vanish", Classic, func(s *script) {
			s.send(maxStreams)
			s.answered(s.send(maxStreams), false)
			s.deliver(false, 0, 1, 2, 3)
		}, Counts{Unknown: 1, Nacked: 1}, allowed},
		{"delivery before the confirm", Classic, func(s *script) {
			late := s.send(maxStreams)
			s.deliver(false, 0, 1, 2, 3, 4)
			s.answered(late, true)
		}, Counts{}, allowed},
		{"invention", Classic, func(s *script) {
			s.deliver(false, 0, 1, 2, 3)
			s.delivered(payload.Stamp{Stream: maxStreams, Sequence: 4}, false, 0)
			s.delivered(payload.Stamp{Stream: 0}, false, 0)
			s.stray("is damaged")
		}, Counts{Invented: 3}, never},
		{"unflagged repeat", Classic, func(s *script) { s.deliver(false, 0, 1, 2, 3, 1) }, Counts{Unflagged: 1}, never},
		{"flagged repeat", Classic, func(s *script) { s.deliver(false, 0, 1, 2, 3); s.deliver(true, 1) }, Counts{Repeated: 1}, allowed},
		{"repeat after an ack", Classic, func(s *script) {
			s.deliver(false, 0, 1, 2, 3)
			s.acked(s.sent[:2], time.Second)
			s.deliver(true, 1, 2)
		}, Counts{Repeated: 2, RepeatedAcked: 1}, onlyAfterACrash},
		{"second dead letter", DeadLetter, func(s *script) { s.deliver(false, 0, 1, 2, 3, 3) }, Counts{ForwardedTwice: 1}, onlyAfterACrash},
		{"reordering", Classic, func(s *script) { s.deliver(false, 0, 2, 1, 3) }, Counts{Reordered: 1}, never},
		{"a requeued message comes late", Classic, func(s *script) { s.deliver(false, 1, 2, 3); s.deliver(true, 0) }, Counts{}, allowed},
		{"channels interleave", Classic, func(s *script) {
			s.answered(s.send(s.openStream()), true)
			s.deliver(false, 0, 1, 4, 2, 3)
		}, Counts{}, allowed},
		{"priorities overtake", Priority, func(s *script) { s.deliver(false, 2, 1, 0, 3) }, Counts{}, allowed},
		{"reordering within a priority", Priority, func(s *script) { s.deliver(false, 2, 1, 3, 0) }, Counts{Reordered: 1}, never},
		{"a delay cut short", Delayed, func(s *script) {
			s.delivered(s.sent[0], false, holdTime/2)
			s.deliver(false, 1, 2, 3)
		}, Counts{Early: 1}, never},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			s := &script{ledger: &ledger{name: "q", shape: shapes[c.kind], firstStream: maxStreams}}
			streamID := s.openStream()
			for range 4 {
				s.answered(s.send(streamID), true)
			}
			c.play(s)
			var report Report
			s.close(&report, time.Now())
			c.want.Confirmed, c.want.Delivered = report.Confirmed, report.Delivered
			if report.Counts != c.want {
				t.Errorf("got\n%v\nwant\n%v", report.Counts, c.want)
			}
			if (report.Err(false) != nil) != (c.verdict == never) || (report.Err(true) != nil) != (c.verdict != allowed) {
				t.Errorf("verdicts: %v; if orderly: %v", report.Err(false), report.Err(true))
			}
			if (len(report.Examples) > 0) != (c.verdict == never) {
				t.Errorf("examples: %q", report.Examples)
			}
		})
	}
}

func TestOnlyWaitingForSomethingDueIsAPause(t *testing.T) {
	l := link{timedFrom: new(atomic.Int64)}
	l.progress(50, 51) // idle until 50
	l.progress(52, 60)
	l.progress(52, 63) // long due, but others came meanwhile
	if l.longestPause != 8 {
		t.Fatalf("the longest pause is %d", l.longestPause)
	}
}

func TestOnlyPausesBeforeTheMarkAreForgotten(t *testing.T) {
	l := link{timedFrom: new(atomic.Int64)}
	l.progress(0, 50)
	l.timedFrom.Store(60)
	l.progress(55, 70)
	l.progress(100, 130)
	l.progress(130, 135)
	if l.forgetEarlyPauses(); l.longestPause != 30 {
		t.Fatalf("the longest pause is %v", l.longestPause)
	}
}
