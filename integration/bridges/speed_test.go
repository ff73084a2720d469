package bridges

import (
	"testing"
	"time"

	"github.com/lepusmq/lepus/bench/client"
	"github.com/lepusmq/lepus/bench/workload"
	"github.com/lepusmq/lepus/integration/movetest"
	"github.com/lepusmq/lepus/integration/testenv"
)

// BenchmarkBridges compares each direction with RabbitMQ's small workload, whose size and windows it uses.
func BenchmarkBridges(b *testing.B) {
	const count, window = 500_000, 1000
	replica := testenv.StartCluster(b, 1).Replicas[0]
	s := sceneOn(b, replica.ManagementURL(), replica.AMQPURL())
	topic := s.topic("speed", 0)
	s.admin("PUT "+topic+"/subscription/speed", "")
	s.Declare("in", nil, "#")
	s.bridge("out", "out", topic, "")
	var rabbit, out, in float64
	for b.Loop() {
		rabbit += smallRate(b)
		publisher := dialRaw(b, s.URL, client.Confirms, 0)
		out += rate(count, func() { publishWithin(b, publisher, count, window) })
		consumer := dialRaw(b, s.URL, client.Plain, window)
		must(b, consumer.Consume("in", false))
		in += rate(count, func() {
			s.bridge("in", "in", topic, `,"exchange":"amq.topic","subscription":"speed"`)
			for n := 1; n <= count; n++ {
				event, err := consumer.Next()
				if err == nil && n%100 == 0 {
					err = consumer.Ack(event.Tag, true)
				}
				if err != nil {
					b.Fatal(err)
				}
			}
		})
		must(b, consumer.Close())
		s.await("in", forwarded(count))
		s.Do("DELETE parameters/pulsar-bridge/{vhost}/in", "")
	}
	for unit, sum := range map[string]float64{"rabbitmq-msg/s": rabbit, "out-msg/s": out, "in-msg/s": in} {
		b.ReportMetric(sum/float64(b.N), unit)
	}
}

func rate(count int, work func()) float64 {
	began := time.Now()
	work()
	return float64(count) / time.Since(began).Seconds()
}

func smallRate(b *testing.B) float64 {
	endpoint, err := client.ParseEndpoint(testenv.RabbitMQ(b).URL, nil)
	must(b, err)
	small, err := workload.Select([]string{"small"})
	must(b, err)
	sample, err := workload.Run(b.Context(), small[0], workload.Server{Publish: endpoint, Consume: endpoint},
		workload.Options{QueueType: "classic", Duration: 4 * time.Second, MaxBytes: 1 << 30, Patience: movetest.Patience, Scale: 1})
	must(b, err)
	return sample.Rate()
}

func dialRaw(b *testing.B, url string, mode client.Mode, prefetch int) client.Client {
	endpoint, err := client.ParseEndpoint(url, nil)
	must(b, err)
	raw, err := client.DialRaw(endpoint)
	must(b, err)
	b.Cleanup(raw.Abort)
	must(b, raw.OpenChannel(mode, prefetch))
	return raw
}

func publishWithin(b *testing.B, publisher client.Client, count, window uint64) {
	to, body := &client.Destination{Key: "out"}, make([]byte, 100)
	for sent, confirmed := uint64(0), uint64(0); confirmed < count; {
		for ; sent < min(confirmed+window, count); sent++ {
			if err := publisher.Publish(to, body, nil); err != nil {
				b.Fatal(err)
			}
		}
		event, err := publisher.Next()
		if err != nil || event.Kind != client.Confirmed {
			b.Fatal(event, err)
		}
		confirmed = event.Tag // One key's confirms come in order.
	}
}
