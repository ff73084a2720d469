package control

import (
	"fmt"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/lepusmq/lepus/embedded"
	"github.com/lepusmq/lepus/integration/testenv"
	"github.com/lepusmq/lepus/mapping/cluster"
	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/store/memory"
	"github.com/lepusmq/lepus/mapping/topology"
	"github.com/lepusmq/lepus/pulsar"
)

// stores give, for a fresh cluster, a function that connects one more member.
var stores = map[string]func(testing.TB) func() store.Store{
	"repeating": func(testing.TB) func() store.Store {
		logs := memory.New()
		logs.Repeat(true)
		return func() store.Store { return logs }
	},
	"embedded": func(t testing.TB) func() store.Store {
		logs, err := embedded.Open(t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { logs.Close() })
		return func() store.Store { return logs }
	},
	"pulsar": func(t testing.TB) func() store.Store {
		server := testenv.Pulsar(t)
		config := pulsar.Config{URL: server.URL, AdminURL: server.AdminURL, Namespace: server.Namespace(t), Logger: slog.New(slog.DiscardHandler)}
		return func() store.Store {
			logs, err := pulsar.Open(t.Context(), config)
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { logs.Close() })
			return logs
		}
	},
}

func onEachStore(t *testing.T, test func(t *testing.T, connect func() store.Store)) {
	t.Parallel()
	for name, open := range stores {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
}

func TestFoundersThatStartTogetherFormOneCluster(t *testing.T) {
	onEachStore(t, func(t *testing.T, connect func() store.Store) {
		members := make([]*member, 4)
		var joining sync.WaitGroup
		for i, logs := range []store.Store{connect(), connect(), connect(), connect()} {
			joining.Go(func() {
				members[i] = join(t, logs)
				for k := range 50 {
					members[i].propose(declare(fmt.Sprint("q", i, "-", k)))
				}
			})
		}
		joining.Wait()
		requireAgreement(t, members...)
		if view := members[0].View(); len(view.Members()) != 4 || view.QueueCount() != 200 {
			t.Errorf("%d members and %d queues", len(view.Members()), view.QueueCount())
		}
	})
}

func TestDeadMembersAreEvictedWithoutWaitingForTheirSilence(t *testing.T) {
	onEachStore(t, func(t *testing.T, connect func() store.Store) {
		sameAddress := Config{Listen: testenv.FreeAddress(t)}
		a, b, c := joinWith(t, connect(), sameAddress), join(t, connect()), join(t, connect())
		c.propose(declare("q"))
		a.propose(topology.DeclareQueue{Vhost: "/", Name: "mine", Exclusive: true, Connection: 1})
		a.propose(filler(0, 2*maxPartSize))
		eventually(t, "a snapshot is stored", func() bool { return a.Stats().Snapshots > 0 })

		logs, died := connect(), time.Now()
		c.Close()
		b.awaitRemoval(c)
		b.end(ErrClosed)
		a.Close()
		b.Close()
		newcomer := joinWith(t, logs, sameAddress)
		if took := time.Since(died); took >= cluster.EvictionTime {
			t.Errorf("the evictions took %v", took)
		}
		view := newcomer.View()
		if len(view.Members()) != 1 || view.Queue("/", "q").Owner != newcomer.Self() || newcomer.has("mine") {
			t.Errorf("%d members, %+v, exclusive queue left: %v", len(view.Members()), view.Queue("/", "q"), newcomer.has("mine"))
		}
	})
}

func BenchmarkDeclareOnThreeMembers(b *testing.B) {
	for name, open := range stores {
		b.Run(name, func(b *testing.B) {
			connect := open(b)
			m, _, _ := join(b, connect()), join(b, connect()), join(b, connect())
			for i := 0; b.Loop(); i++ {
				m.propose(declare(fmt.Sprint("q", i)))
			}
		})
	}
}
