package control

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/topology"
)

func TestFrameWaitsForTheTopologyThatItsSenderSaw(t *testing.T) {
	t.Parallel()
	_, a, b, _ := trio(t)
	var slow gate
	slow.shut()
	var handled atomic.Bool
	b.onChanged(func(*topology.View, topology.Changes) {
		slow.pass(t.Context())
		handled.Store(true)
	})
	got := make(chan string, 1)
	b.onFrame(func(from topology.MemberID, frame []byte) {
		got <- fmt.Sprint(from == a.Self(), " ", string(frame), " ", handled.Load())
	})
	if _, err := a.ProposeLocal(t.Context(), declare("q")); err != nil {
		t.Fatal(err)
	}
	a.Send(b.Self(), []byte("for "), []byte("q"))
	requireWaits(t, "the flush", a.Flush(briefly(t)))
	slow.open()
	if err := a.Flush(t.Context()); err != nil || len(got) != 1 {
		t.Fatalf("%d frames after the flush: %v", len(got), err)
	}
	if frame := <-got; frame != "true for q true" {
		t.Error(frame)
	}
}

func TestBarrierWaitsForFramesSentDuringChanged(t *testing.T) {
	t.Parallel()
	_, a, b, c := trio(t)
	var reports atomic.Int32
	a.onFrame(func(topology.MemberID, []byte) { reports.Add(1) })
	for _, m := range []*member{b, c} {
		m.onChanged(func(*topology.View, topology.Changes) { m.Send(a.Self(), make([]byte, 100<<10)) })
	}
	for i := range int32(100) {
		if _, err := a.ProposeLocal(t.Context(), declare(fmt.Sprint("q", i))); err != nil {
			t.Fatal(err)
		}
		if err := a.Barrier(t.Context()); err != nil || reports.Load() != 2*(i+1) {
			t.Fatalf("%d reports after %d changes: %v", reports.Load(), i+1, err)
		}
	}
}

func TestNewcomerIsHeardOnlyAfterItsJoinAndNotAfterItsRemoval(t *testing.T) {
	t.Parallel()
	logs, a, _, _ := trio(t)
	var known atomic.Int32
	var frames atomic.Int64
	a.onChanged(func(view *topology.View, _ topology.Changes) { known.Store(int32(len(view.Members()))) })
	a.onFrame(func(topology.MemberID, []byte) {
		if frames.Add(1); known.Load() != 4 {
			t.Error("a frame came from outside the cluster")
		}
	})
	newcomer, err := tryJoin(t.Context(), t, logs, Config{})
	if err != nil {
		t.Fatal(err)
	}
	for range 200_000 {
		newcomer.Send(a.Self(), []byte{1})
	}
	eventually(t, "frames arrive", func() bool { return frames.Load() > 0 })
	a.propose(topology.Evict{Member: newcomer.Self(), Certain: true})
	await(t, newcomer.Evicted())
}

func TestCalls(t *testing.T) {
	t.Parallel()
	_, a, b, c := trio(t)
	for _, m := range []*member{a, b, c} {
		m.Handle("greet", func(_ context.Context, request []byte) ([]byte, error) {
			return fmt.Appendf(nil, "%s%d", request, m.Self()), nil
		})
	}
	replies, err := a.CallAll(t.Context(), "greet", []byte("hi\x00"))
	for _, m := range []*member{a, b, c} {
		if want := fmt.Sprint("hi\x00", m.Self()); err != nil || string(replies[m.Self()]) != want {
			t.Errorf("want %q, got %q, %v", want, replies[m.Self()], err)
		}
	}

	refusal := codec.Errorf(codec.NotFound, "no such thing")
	b.Handle("refuse", func(context.Context, []byte) ([]byte, error) { return nil, refusal })
	_, err = a.Call(t.Context(), b.Self(), "refuse", nil)
	if got, is := errors.AsType[*codec.Error](err); !is || *got != *refusal {
		t.Errorf("got %v", err)
	}
	if _, err := a.Call(t.Context(), c.Self(), "refuse", nil); err == nil || !strings.Contains(err.Error(), "no service") {
		t.Errorf("got %v", err)
	}

	called := make(chan struct{})
	c.Handle("hang", func(ctx context.Context, _ []byte) ([]byte, error) {
		close(called)
		<-ctx.Done()
		return nil, ctx.Err()
	})
	go func() { <-called; c.Close() }()
	for _, when := range []string{"during", "before"} {
		if _, err := a.Call(t.Context(), c.Self(), "hang", nil); !errors.Is(err, ErrMemberGone) {
			t.Errorf("when it died %s the call: %v", when, err)
		}
	}
}
