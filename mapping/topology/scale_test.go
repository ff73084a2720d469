package topology

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/lepusmq/lepus/mapping/route"
)

// definitions declares queues, and binds them to one exchange with keys and arguments that all differ.
func definitions(queues, bindings int, source string) (batch Batch) {
	for i := range queues {
		batch.Commands = append(batch.Commands, queue(fmt.Sprint("orders.worker.", i), number("x-message-ttl", 60000)))
	}
	for i := range bindings {
		b := bind(source, fmt.Sprint("orders.worker.", i%queues), fmt.Sprintf("region%d.shop%d.#", i%100, i))
		if source == "amq.headers" {
			b.Arguments = append(b.Arguments, str("kind", "order"), number("shop", int64(i)))
		}
		batch.Commands = append(batch.Commands, b)
	}
	return batch
}

func memory() (stats runtime.MemStats) {
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats
}

func TestAQueueCostsUnderOneKiB(t *testing.T) {
	const queues = 20_000
	c, before := newCluster(t), memory()
	c.do(definitions(queues, 0, ""), Heartbeat{})
	each := (int64(memory().HeapAlloc) - int64(before.HeapAlloc)) / int64(c.QueueCount())
	runtime.KeepAlive(c)
	if t.Logf("%d bytes a queue", each); each >= 1024 {
		t.Fail()
	}
}

func TestAChangeCopiesLittle(t *testing.T) {
	cost := func(size int) uint64 {
		c := newCluster(t)
		c.do(definitions(size, size, "amq.topic"))
		before := memory()
		for i := range 100 {
			c.do(queue(fmt.Sprint("new", i)), bind("amq.topic", fmt.Sprint("new", i), "region7.*"))
		}
		return memory().TotalAlloc - before.TotalAlloc
	}
	if small, large := cost(200), cost(20_000); large > 3*small {
		t.Errorf("changes allocate %d bytes in a small view and %d in one a hundred times as large", small, large)
	}
}

func orders(count int) (messages []route.Message) {
	for i := range count {
		messages = append(messages, route.Message{
			RoutingKey: fmt.Appendf(nil, "region%d.shop%d.paid", i%100, i),
			Headers:    bind("", "", "", number("shop", int64(i)), str("kind", "order")).Arguments.AppendFields(nil),
		})
	}
	return messages
}

func TestRoutingAllocatesNothingOnceWarm(t *testing.T) {
	c, messages := newCluster(t), orders(3*maxCachedRoutes)
	c.do(definitions(10, len(messages), "amq.topic"), definitions(10, len(messages), "amq.headers"), definitions(10, 10, "amq.fanout"),
		exchange("hash", "x-consistent-hash"), bind("hash", "orders.worker.1", "3"),
		Bind{Vhost: "/", Source: "amq.fanout", Destination: "hash", ToExchange: true})
	for _, name := range []string{"", "amq.direct", "amq.fanout", "amq.topic", "amq.headers"} {
		router, x := new(Router), c.Exchange("/", name)
		routeAll := func() {
			for i := range messages {
				router.Route(c.View, x, &messages[i])
			}
		}
		routeAll()
		routeAll()
		expect(t, name+" allocations", testing.AllocsPerRun(2, routeAll), 0)
		expect(t, name+" cache bounded", len(router.cache.slots) <= maxCachedRoutes && router.cache.bytes < 2*maxCachedBytes, true)
	}
}

func BenchmarkImport(b *testing.B) {
	c, batch := newCluster(b), definitions(10_000, 50_000, "amq.topic")
	e := Envelope{1, 99, batch}
	data := must(e.Encode())
	b.Run("apply", func(b *testing.B) {
		for b.Loop() {
			c.Apply(e)
		}
	})
	b.Run("decode", func(b *testing.B) {
		for b.Loop() {
			must(DecodeEnvelope(data))
		}
		b.ReportMetric(float64(len(data)), "bytes")
	})
}

func BenchmarkLargeView(b *testing.B) {
	c := newCluster(b)
	c.do(definitions(100_000, 0, ""))
	data := c.Snapshot()
	b.Run("hash", func(b *testing.B) {
		for b.Loop() {
			c.Hash()
		}
	})
	b.Run("restore", func(b *testing.B) {
		for b.Loop() {
			must(Restore(data))
		}
		b.ReportMetric(float64(len(data)), "bytes")
	})
}

func BenchmarkManyBindings(b *testing.B) {
	c := newCluster(b)
	c.do(definitions(1000, 100_000, "amq.topic"), definitions(1000, 100_000, "amq.headers"),
		exchange("wild", "topic"), bind("wild", "orders.worker.1", strings.Repeat("#.a.", 15)+"#"))
	routes := func(name string, messages []route.Message) func(*testing.B) {
		return func(b *testing.B) {
			router, x := new(Router), c.Exchange("/", name)
			for i := 0; b.Loop(); i++ {
				if len(router.RouteDelayed(c.View, x, &messages[i%len(messages)])) != 1 {
					b.Fatal("not routed")
				}
			}
		}
	}
	b.Run("topic uncached", routes("amq.topic", orders(100_000)))
	b.Run("headers", routes("amq.headers", orders(100_000)))
	b.Run("30 words uncached", routes("wild", []route.Message{{RoutingKey: []byte(strings.Repeat("a.", 29) + "a")}}))
	b.Run("cached", func(b *testing.B) {
		router, x, message := new(Router), c.Exchange("/", "amq.topic"), &orders(1)[0]
		for b.Loop() {
			router.Route(c.View, x, message)
		}
	})
	b.Run("bind", func(b *testing.B) {
		for b.Loop() {
			c.Apply(Envelope{1, 99, bind("amq.topic", "orders.worker.5", "region7.new.*")})
		}
	})
}
