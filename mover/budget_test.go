package mover

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/lepusmq/lepus/mapping/message"
)

// endless is a source of messages of one size, and a destination that never answers.
type endless struct{ size int }

func (e endless) Receive(context.Context) ([]Message, error) {
	return []Message{{Body: make([]byte, e.size)}}, nil
}
func (endless) Ack(context.Context, []message.Range) error              { return nil }
func (endless) Send(_ context.Context, messages []Message) (int, error) { return len(messages), nil }
func (endless) Close()                                                  {}

func TestMoversShareABudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		budget := NewBudget(12_000)
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		wantHeld := func(why string, size, want int) {
			m := New(Config{
				Budget:          budget,
				OpenSource:      func(context.Context) (Source, error) { return endless{size}, nil },
				OpenDestination: func(context.Context, *Receipts) (Destination, error) { return endless{}, nil },
			})
			running.Go(func() { _ = m.Run(ctx) })
			synctest.Wait()
			if got := m.Status().Pending; got != want {
				t.Errorf("%s: it holds %d messages, want %d", why, got, want)
			}
		}
		idle := budget.join()
		wantHeld("half of the budget", 1000, 6)
		wantHeld("a third", 1000, 4)
		wantHeld("what is left", 1000, 2)
		wantHeld("one message, however large", 50_000, 1)
		idle.leave()
		stop()
		running.Wait()
		if held, movers := budget.held.Load(), budget.movers.Load(); held != 0 || movers != 0 {
			t.Errorf("%d bytes and %d movers are left", held, movers)
		}
	})
}
