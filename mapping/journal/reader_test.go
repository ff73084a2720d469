package journal

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/store/memory"
)

type slowLog struct {
	store.Log
	delay time.Duration
}

func (l slowLog) Read(ctx context.Context, from store.Position, prefetch int) (store.Reader, error) {
	source, err := l.Log.Read(ctx, from, prefetch)
	return slowReader{source, l.delay}, err
}

type slowReader struct {
	store.Reader
	delay time.Duration
}

func (r slowReader) Next(ctx context.Context) (store.Record, error) {
	select {
	case <-time.After(r.delay):
		return r.Reader.Next(ctx)
	case <-ctx.Done():
		return store.Record{}, ctx.Err()
	}
}

func TestReadsFromASlowStoreMakeProgress(t *testing.T) {
	// The first runs out of time between records, the second while it changes readers.
	for _, delay := range []time.Duration{readTimeout / 3, 2 * readTimeout / (smallPrefetch/2 + 1)} {
		synctest.Test(t, func(t *testing.T) {
			w := mustOpen(t, memory.New(), 1)
			want := slices.Repeat([]string{"a", "b", "c"}, 20)
			first := w.write(want[0], false)
			for _, data := range want[1:] {
				w.write(data, false)
			}
			w.mu.Lock()
			w.log = slowLog{w.log, delay}
			w.mu.Unlock()
			if got := joined(w.readAll(t, first, len(want))); got != strings.Join(want, " ") {
				t.Fatalf("read %s", got)
			}
		})
	}
}
