package pulsar

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	client "github.com/apache/pulsar-client-go/pulsar"

	"github.com/lepusmq/lepus/integration/testenv"
	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/store/storetest"
)

var orders = store.LogName{Label: "orders", Queue: 1}

func configFor(t testing.TB, server testenv.PulsarServer, namespace string) Config {
	return Config{URL: server.URL, AdminURL: server.AdminURL, Namespace: namespace, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
}

// freshConfig names a new namespace on the environment's Pulsar.
func freshConfig(t testing.TB) Config {
	server := testenv.Pulsar(t)
	return configFor(t, server, server.Namespace(t))
}

func open(t testing.TB, config Config) *Store {
	t.Helper()
	logs, err := Open(t.Context(), config)
	storetest.Must(t, err)
	t.Cleanup(func() { storetest.Must(t, logs.Close()) })
	return logs
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for ctx := storetest.Context(t); !holds(); time.Sleep(50 * time.Millisecond) {
		if ctx.Err() != nil {
			t.Fatal("never saw that " + what)
		}
	}
}

func TestContracts(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T) func() store.Store {
		config := freshConfig(t)
		return func() store.Store { return open(t, config) }
	})
}

func TestReplicasStartAtOnceOnANewTenant(t *testing.T) {
	t.Parallel()
	tenant := testenv.Unique("lepus-test")
	config := configFor(t, testenv.Pulsar(t), tenant+"/default")
	api := newAdmin(config.AdminURL, nil, nil)
	var replicas sync.WaitGroup
	for range 6 {
		replicas.Go(func() {
			logs, err := Open(t.Context(), config)
			if err == nil {
				_, err = logs.OpenCommandLog(t.Context())
				err = errors.Join(err, logs.Close())
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	replicas.Wait()
	expectPinned(t, api, config.Namespace)
	for _, path := range []string{"persistent/" + config.Namespace + "/" + commandTopicName + "?force=true", "namespaces/" + config.Namespace, "tenants/" + tenant} {
		storetest.Must(t, api.call(t.Context(), http.MethodDelete, path, nil, nil))
	}
}

func expectPinned(t *testing.T, api *admin, namespace string) {
	t.Helper()
	current, err := api.policies(t.Context(), namespace)
	if err != nil || len(current.loosePins()) > 0 || current.Persistence != nil {
		t.Errorf("got the policies %+v, %v", current, err)
	}
}

func TestPoliciesArePinnedAgainUnlessTheNamespaceIsShared(t *testing.T) {
	t.Parallel()
	config := freshConfig(t)
	api := open(t, config).admin
	loosen := func() {
		path := "namespaces/" + config.Namespace
		storetest.Must(t, api.call(t.Context(), http.MethodPost, path+"/messageTTL", 60, nil))
		storetest.Must(t, api.call(t.Context(), http.MethodPost, path+"/retention", retention{Minutes: 5, Megabytes: 5}, nil))
	}
	loosen()
	open(t, config)
	expectPinned(t, api, config.Namespace)

	loosen()
	storetest.Must(t, topic{path: config.Namespace + "/invoices", admin: api}.create(t.Context()))
	if _, err := Open(t.Context(), config); !errors.Is(err, errSharedNamespace) {
		t.Fatalf("got %v, want a refusal", err)
	}
	if current, err := api.policies(t.Context(), config.Namespace); err != nil || current.Retention.Minutes != 5 {
		t.Fatalf("the other application's retention became %+v, %v", current.Retention, err)
	}
}

// kept is what Pulsar holds of a topic.
type kept struct {
	Bytes   int64 `json:"storageSize"`
	Cursors map[string]struct {
		Backlog int `json:"msgBacklog"`
	} `json:"subscriptions"`
}

func keptOf(t *testing.T, logs *Store) (stats kept) {
	t.Helper()
	path := "persistent/" + logs.queueTopic(orders).path + "/stats?getPreciseBacklog=true"
	storetest.Must(t, logs.lifetime.retry(storetest.Context(t), func(ctx context.Context) error { return logs.admin.get(ctx, path, &stats) }))
	return stats
}

func TestTrimLowersTheBacklogBesideAnOldOwnersConsumer(t *testing.T) {
	t.Parallel()
	config := freshConfig(t)
	old := storetest.Open(t, open(t, config), orders)
	records := storetest.Append(t, old, storetest.Numbered("old", 100)...)
	storetest.Must(t, old.Trim(t.Context(), records[10].Position))

	logs := open(t, config)
	log := storetest.Open(t, logs, orders)
	records = append(records, storetest.Append(t, log, storetest.Numbered("new", 100)...)...)
	// This reconnects the old consumer, which then competes with the new one.
	storetest.Must(t, old.Trim(t.Context(), records[20].Position))
	for _, keep := range []int{50, 100, 199} {
		storetest.Must(t, log.Trim(t.Context(), records[keep].Position))
		eventually(t, "the backlog fell", func() bool { return keptOf(t, logs).Cursors[subscriptionName].Backlog == len(records)-keep })
		storetest.Expect(t, storetest.Read(t, log, records[keep].Position), records[keep:]...)
	}
}

func TestAQueueThatGoesIdleIsFreed(t *testing.T) {
	t.Parallel()
	config := freshConfig(t)
	var observed atomic.Int64
	config.OnAppend = func(bytes int, _ time.Duration) { observed.Add(int64(bytes)) }
	logs := open(t, config)
	log := storetest.Open(t, logs, orders)
	records := storetest.Append(t, log, slices.Repeat([][]byte{make([]byte, 512<<10)}, 16)...)
	if size := keptOf(t, logs).Bytes; size < 8<<20 || observed.Load() != 8<<20 {
		t.Fatalf("Pulsar holds %d bytes and %d were observed, want 8 MiB", size, observed.Load())
	}
	slow, err := log.Read(t.Context(), records[0].Position, 1)
	storetest.Must(t, err)
	defer slow.Close()
	storetest.Expect(t, slow, records[0])

	eventually(t, "the quiet log's ledger ended", func() bool {
		var internal struct{ Ledgers []struct{} }
		return logs.admin.get(t.Context(), "persistent/"+logs.queueTopic(orders).path+"/internalStats", &internal) == nil && len(internal.Ledgers) > 1
	})
	closing := storetest.Append(t, log, []byte("closing"))[0]
	storetest.Must(t, log.Trim(t.Context(), closing.Position))
	eventually(t, "the ledger was freed", func() bool { return keptOf(t, logs).Bytes < 1000 })

	expectNoGapThenTrimmed(t, slow, records[1:])
	expectNoGapThenTrimmed(t, storetest.Read(t, log, records[3].Position), nil)
	log.Close()
	storetest.Must(t, logs.queueTopic(orders).unload(t.Context()))
	storetest.ExpectLast(t, storetest.Open(t, logs, orders), closing)
}

// expectNoGapThenTrimmed allows the reader some of rest, which it may have fetched before they were freed.
func expectNoGapThenTrimmed(t *testing.T, reader store.Reader, rest []store.Record) {
	t.Helper()
	for ctx := storetest.Context(t); ; rest = rest[1:] {
		record, err := reader.Next(ctx)
		if errors.Is(err, store.ErrTrimmed) {
			return
		}
		if err != nil || len(rest) == 0 || record.Position != rest[0].Position {
			t.Fatalf("got the record at %v, %v, want ErrTrimmed", record.Position, err)
		}
	}
}

func TestAConnectedReaderNeverSkipsFreedLedgers(t *testing.T) {
	t.Parallel()
	logs := open(t, freshConfig(t))
	log := storetest.Open(t, logs, orders)
	records := storetest.Append(t, log, storetest.Numbered("old", 100)...)
	storetest.Must(t, logs.queueTopic(orders).unload(t.Context()))
	keep := storetest.Append(t, log, []byte("kept"))[0]
	slow := storetest.Read(t, log, records[0].Position)
	storetest.Expect(t, slow, records[0])

	storetest.Must(t, log.Trim(t.Context(), keep.Position))
	eventually(t, "the ledger was freed", func() bool { return keptOf(t, logs).Bytes < 1000 })
	expectNoGapThenTrimmed(t, slow, records[1:])
}

// forgetful never answers, like the client's producer after some refusals.
type forgetful struct{ client.Producer }

func (forgetful) SendAsync(context.Context, *client.ProducerMessage, func(client.MessageID, *client.ProducerMessage, error)) {
}

func TestAnAppendThatCanNeverBeStoredFails(t *testing.T) {
	t.Parallel()
	logs := open(t, freshConfig(t))
	opened := storetest.Open(t, logs, orders)
	storetest.Append(t, opened, []byte("first"))
	opened.(*log).producer = forgetful{opened.(*log).producer}
	if err := storetest.Await(t, storetest.Start(opened, []byte("lost"))).Err; !errors.Is(err, errStuck) {
		t.Fatalf("got %v, want the stuck write to be noticed", err)
	}

	opened = storetest.Open(t, logs, orders)
	storetest.Must(t, logs.admin.call(t.Context(), http.MethodPost, "persistent/"+logs.queueTopic(orders).path+"/terminate", nil, nil))
	if storetest.Await(t, storetest.Start(opened, []byte("refused"))).Err == nil {
		t.Fatal("a terminated topic stored a record")
	}
	if _, err := logs.OpenQueueLog(storetest.Context(t), orders, storetest.Entitled); err == nil || !strings.Contains(err.Error(), "Terminated") {
		t.Fatalf("got %v, want an error that names the cause", err)
	}
}

func TestManyLogsOpenAtOnce(t *testing.T) {
	t.Parallel()
	logs := open(t, freshConfig(t))
	const count = 3 * maxConcurrentOpens
	ctx := storetest.Context(t)
	var opening sync.WaitGroup
	for queue := range uint64(count) {
		opening.Go(func() {
			if _, err := logs.OpenQueueLog(ctx, store.LogName{Queue: queue}, storetest.Entitled); err != nil {
				t.Error(err)
			}
		})
	}
	opening.Wait()
	if listed, err := logs.ListQueueLogs(ctx); len(listed) != count {
		t.Fatalf("listed %d logs, %v", len(listed), err)
	}
}
