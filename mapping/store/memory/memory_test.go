package memory_test

import (
	"testing"
	"testing/synctest"

	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/store/memory"
	"github.com/lepusmq/lepus/mapping/store/storetest"
)

func TestContracts(t *testing.T) {
	storetest.Run(t, func(*testing.T) func() store.Store {
		logs := memory.New()
		return func() store.Store { return logs.Connect() }
	})
}

func TestPausedAppendsWaitAndRepeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logs := memory.New()
		log := storetest.Open(t, logs, store.LogName{Queue: 1})
		logs.Pause()
		logs.Repeat(true)
		first, second := storetest.Start(log, []byte("a")), storetest.Start(log, []byte("b"))
		storetest.Append(t, storetest.Open(t, logs.Connect(), store.LogName{Queue: 2}), []byte("not paused"))
		synctest.Wait()
		if _, found, _ := log.Last(t.Context()); found || len(first) > 0 {
			t.Fatal("a paused append was stored or answered")
		}

		logs.Resume()
		storetest.Expect(t, storetest.Read(t, log, store.Position{}),
			store.Record{Position: store.Position{Segment: 1}, Data: []byte("a")},
			store.Record{Position: store.Position{Segment: 1, Entry: 1}, Data: []byte("b")},
			store.Record{Position: storetest.Await(t, first).Position, Data: []byte("a")},
			store.Record{Position: storetest.Await(t, second).Position, Data: []byte("b")})
	})
}
