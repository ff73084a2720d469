package mover

import (
	"context"
	"errors"
	"time"

	"github.com/lepusmq/lepus/mapping/message"
)

// trialTime is how long a mover that has failed must go without a fault, or a confirm, to count as running.
const trialTime = time.Second

// ErrRefused says that the destination has nacked a message.
var ErrRefused = errors.New("a message was refused, as by a full queue")

type verdict uint8

const (
	unanswered verdict = iota
	confirmed
	refused
)

// transfer is the use of one destination, from its opening to its first fault.
type transfer struct {
	*Mover
	destination Destination
	receipts    *Receipts

	// verdicts has an entry for each held message that was sent. The first has the number passed+1.
	verdicts []verdict
	passed   uint64
	// awaited counts the unanswered, and bytes the size of all that is held.
	awaited, bytes int
	ids            []message.Range
}

func (t *transfer) run(ctx context.Context) error {
	// What is under way may finish after ctx has ended, though not for long.
	grace, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(SettleTimeout, cancel) })()
	err := t.pump(ctx, grace)
	t.settle(grace)
	t.forgetConfirmed()
	return err
}

func (t *transfer) pump(ctx, grace context.Context) error {
	in := t.intake
	trial := time.After(trialTime)
	if t.Status().State == Starting {
		t.setState(Running, "")
	}
	err := t.send(grace, 0)
	for err == nil && (!in.exhausted || len(in.held) > 0) {
		batches := in.batches
		if in.exhausted || len(in.held) >= MaxHeld || t.share.full() {
			batches = nil
		}
		select {
		case batch, open := <-batches:
			if open {
				err = t.take(grace, batch)
			} else {
				err = in.ended()
			}
		case <-t.receipts.news:
			if err = t.collect(grace); err == nil {
				t.setState(Running, "")
			}
		case <-trial:
			if len(in.held) == 0 {
				t.setState(Running, "")
			}
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	return err
}

// take holds and sends a batch, but for the messages that Rewrite drops.
func (t *transfer) take(ctx context.Context, batch []Message) error {
	in := t.intake
	first, dropped := len(in.held), uint64(0)
	for i := range batch {
		if m := &batch[i]; t.config.Rewrite == nil || t.config.Rewrite(m) {
			in.held = append(in.held, *m)
		} else {
			t.ids = message.Extend(t.ids, message.Range{First: m.ID, End: m.ID + 1})
			dropped++
		}
	}
	if err := t.acknowledge(ctx); err != nil {
		return err
	}
	t.update(func(s *Status) { s.Dropped += dropped })
	return t.send(ctx, first)
}

// send passes on the held messages from the index first.
func (t *transfer) send(ctx context.Context, first int) error {
	messages := t.intake.held[first:]
	if len(messages) == 0 {
		return nil
	}
	for i := range messages {
		t.bytes += messages[i].Size()
	}
	t.share.hold(t.bytes)
	t.update(func(s *Status) {
		if s.Pending = len(t.intake.held); first == 0 {
			s.progressed = time.Now()
		}
	})
	sent, err := t.destination.Send(ctx, messages)
	t.verdicts = append(t.verdicts, make([]verdict, sent)...)
	t.awaited += sent
	if err != nil {
		return &endError{"destination", err}
	}
	return nil
}

// collect acknowledges what has been confirmed, and returns an error if the destination has refused or failed.
func (t *transfer) collect(ctx context.Context) error {
	answers, failure := t.receipts.take()
	in, moved := t.intake, uint64(0)
	for _, answer := range answers {
		// An answer may cover numbers that an earlier one has decided.
		for n := max(answer.First, t.passed+1); n < min(answer.End, t.passed+1+uint64(len(t.verdicts))); n++ {
			i := n - t.passed - 1
			if t.verdicts[i] != unanswered {
				continue
			}
			t.verdicts[i] = answer.verdict
			t.awaited--
			if answer.verdict == confirmed {
				t.ids = message.Extend(t.ids, message.Range{First: in.held[i].ID, End: in.held[i].ID + 1})
				moved++
			} else if failure == nil {
				failure = ErrRefused
			}
		}
	}
	t.dropConfirmedHead()
	if err := t.acknowledge(ctx); err != nil {
		return err
	}
	t.update(func(s *Status) { s.Moved, s.Pending, s.progressed = s.Moved+moved, len(in.held), time.Now() })
	if failure != nil {
		return &endError{"destination", failure}
	}
	return nil
}

func (t *transfer) dropConfirmedHead() {
	in, head := t.intake, 0
	for ; head < len(t.verdicts) && t.verdicts[head] == confirmed; head++ {
		t.bytes -= in.held[head].Size()
	}
	t.share.hold(t.bytes)
	t.passed += uint64(head)
	clear(in.held[:head])
	in.held, t.verdicts = in.held[head:], t.verdicts[head:]
}

func (t *transfer) acknowledge(ctx context.Context) error {
	ids := t.ids
	if t.ids = t.ids[:0]; len(ids) == 0 {
		return nil
	}
	if err := t.intake.source.Ack(ctx, ids); err != nil {
		return t.intake.fail(err)
	}
	return nil
}

// settle waits for the answers that are still to come, since a message without one is sent again.
func (t *transfer) settle(ctx context.Context) {
	for deadline := time.After(SettleTimeout); t.awaited > 0 && t.intake.failure == nil; {
		failed := t.receipts.failed()
		_ = t.collect(ctx) // The first fault is the one to report.
		if failed || t.awaited == 0 {
			return
		}
		select {
		case <-t.receipts.news:
		case <-deadline:
			return
		case <-ctx.Done():
			return
		}
	}
}

// forgetConfirmed leaves only what the next destination must be sent.
func (t *transfer) forgetConfirmed() {
	in := t.intake
	var left []Message
	for i, m := range in.held {
		if i >= len(t.verdicts) || t.verdicts[i] != confirmed {
			left = append(left, m)
		}
	}
	in.held = left
	t.update(func(s *Status) { s.Pending = len(left) })
}
