package mover

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lepusmq/lepus/mapping/message"
)

var errFault = errors.New("injected fault")

// world is a queue and a destination, either of which fails at random. A message's body is its number.
type world struct {
	t *testing.T
	// faults and refusals are chances, in percent.
	faults, refusals int

	mu      sync.Mutex
	random  *rand.Rand
	waiting []int
	stored  []int
	has     map[int]bool
	opened  int
}

func newWorld(t *testing.T, seed uint64, count int) *world {
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), has: map[int]bool{}}
	for n := range count {
		w.waiting = append(w.waiting, n)
	}
	return w
}

func (w *world) chance(percent int) bool { return w.random.IntN(100) < percent }

func (w *world) config() Config {
	return Config{
		MaxRetryDelay: time.Second,
		OpenSource: func(context.Context) (Source, error) {
			w.opened++
			return &worldSource{world: w, unsent: slices.Clone(w.waiting)}, nil
		},
		OpenDestination: func(_ context.Context, receipts *Receipts) (Destination, error) {
			d := &worldDestination{world: w, receipts: receipts, sent: make(chan int, 1000), done: make(chan struct{})}
			go d.answer()
			return d, nil
		},
	}
}

type worldSource struct {
	*world
	unsent []int
}

func (s *worldSource) Receive(context.Context) ([]Message, error) {
	time.Sleep(time.Millisecond)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.unsent) == 0 {
		return nil, io.EOF
	}
	if s.chance(s.faults) {
		return nil, errFault
	}
	var batch []Message
	for range min(1+s.random.IntN(20), len(s.unsent)) {
		batch, s.unsent = append(batch, Message{ID: uint64(s.unsent[0]), Body: make([]byte, s.unsent[0])}), s.unsent[1:]
	}
	return batch, nil
}

func (s *worldSource) Ack(_ context.Context, ids []message.Range) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.chance(s.faults) {
		return errFault
	}
	for _, span := range ids {
		for n := int(span.First); n < int(span.End); n++ {
			i, waits := slices.BinarySearch(s.waiting, n)
			if !waits || !s.has[n] {
				s.t.Fatalf("message %d was acknowledged twice, or before it was stored", n)
			}
			s.waiting = slices.Delete(s.waiting, i, i+1)
		}
	}
	return nil
}

func (*worldSource) Close() {}

type worldDestination struct {
	*world
	receipts *Receipts
	sent     chan int
	done     chan struct{}
}

func (d *worldDestination) Send(_ context.Context, messages []Message) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for i, m := range messages {
		if d.chance(d.faults) && d.chance(10) {
			return i, errFault
		}
		d.sent <- len(m.Body)
	}
	return len(messages), nil
}

func (d *worldDestination) answer() {
	defer close(d.done)
	number, broken := uint64(0), false
	for n := range d.sent {
		time.Sleep(200 * time.Microsecond)
		d.mu.Lock()
		number++
		ok := !broken && !d.chance(d.refusals)
		if ok {
			d.stored, d.has[n] = append(d.stored, n), true
		}
		if broken = broken || d.chance(d.faults) && d.chance(10); broken {
			d.receipts.Fail(errFault)
		}
		d.receipts.Confirmed([]message.Range{{First: number, End: number + 1}}, ok)
		d.mu.Unlock()
	}
}

func (d *worldDestination) Close() {
	close(d.sent)
	<-d.done
}

func TestFaultsLoseAndReorderNothing(t *testing.T) {
	for seed := range uint64(50) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, seed, 500)
			w.faults = 5
			if err := New(w.config()).Run(t.Context()); err != nil || len(w.waiting) > 0 {
				t.Fatalf("seed %d: %v, with %d waiting", seed, err, len(w.waiting))
			}
			next := 0
			for _, n := range w.stored {
				if n > next {
					t.Fatalf("seed %d: %d was stored before %d", seed, n, next)
				}
				next = max(next, n+1)
			}
		})
	}
}

func TestRefusalsRepeatAndRequeueNothing(t *testing.T) {
	for seed := range uint64(50) {
		synctest.Test(t, func(t *testing.T) {
			w := newWorld(t, seed, 500)
			w.refusals = 10
			m := New(w.config())
			if err := m.Run(t.Context()); err != nil || len(w.stored) != 500 || len(w.has) != 500 || w.opened != 1 || m.Status().Moved != 500 {
				t.Fatalf("seed %d: %v; stored %d, source opened %d times, %+v", seed, err, len(w.stored), w.opened, m.Status())
			}
		})
	}
}

func TestOrderlyStopsRepeatNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1, 1000)
		for len(w.waiting) > 0 {
			ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
			_ = New(w.config()).Run(ctx)
			cancel()
		}
		if len(w.stored) != 1000 || !slices.IsSorted(w.stored) || w.opened < 5 {
			t.Errorf("stored %d messages in %d runs", len(w.stored), w.opened)
		}
	})
}

type silent struct{}

func (silent) Send(_ context.Context, messages []Message) (int, error) { return len(messages), nil }
func (silent) Close()                                                  {}

func TestSilentDestinationBlocksWithinTheWindow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config := newWorld(t, 1, 10_000).config()
		config.OpenDestination = func(context.Context, *Receipts) (Destination, error) { return silent{}, nil }
		m := New(config)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(2*BlockedAfter, func() {
			// Message n has n bytes, so about 4,096 fill the window.
			if status := m.Status(); status.State != Blocked || status.Pending < 4096 || status.Pending > 4120 {
				t.Errorf("status is %+v", status)
			}
			cancel()
		})
		if err := m.Run(ctx); !errors.Is(err, context.Canceled) {
			t.Error(err)
		}
	})
}

func TestGivesUpAfterItsPatience(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := newWorld(t, 1, 10)
		w.refusals = 100
		config, began := w.config(), time.Now()
		config.Patience = time.Minute
		if err := New(config).Run(t.Context()); !errors.Is(err, ErrRefused) || time.Since(began) < time.Minute || len(w.waiting) != 10 {
			t.Errorf("%v after %v, with %d waiting", err, time.Since(began), len(w.waiting))
		}
	})
}
