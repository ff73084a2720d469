package metrics

import (
	"cmp"
	"slices"

	"github.com/lepusmq/lepus/mapping"
	"github.com/lepusmq/lepus/mapping/topology"
)

// depth is what one queue, or many, hold.
type depth struct {
	queue                            *topology.Queue
	ready, unacked, bytes, consumers uint64
}

func (d *depth) add(other depth) {
	d.ready += other.ready
	d.unacked += other.unacked
	d.bytes += other.bytes
	d.consumers += other.consumers
}

func (d depth) collect(out output, prefix string, labels ...string) {
	out.gauge(prefix+"messages_ready", "Messages waiting for a consumer.", float64(d.ready), labels...)
	out.gauge(prefix+"messages_unacked", "Messages delivered and not yet acknowledged.", float64(d.unacked), labels...)
	out.gauge(prefix+"messages", "Messages ready or unacknowledged.", float64(d.ready+d.unacked), labels...)
	out.gauge(prefix+"messages_bytes", "Bytes in the bodies of those messages.", float64(d.bytes), labels...)
	out.gauge(prefix+"consumers", "Consumers, on any replica.", float64(d.consumers), labels...)
}

// collectQueues exports the queues that this replica owns.
func collectQueues(out output, broker *mapping.Broker, maxQueues int) {
	awake := broker.LocalQueueStats()
	var owned []depth
	var all, delayed depth
	for queue := range broker.View().QueuesOwnedBy(broker.Plane().Self()) {
		d := depth{queue: queue, ready: queue.Log.Ready, bytes: queue.Log.Bytes}
		if stats, found := awake[queue.ID]; found {
			d = depth{queue, stats.Ready, stats.Unacked, stats.ReadyBytes + stats.UnackedBytes, uint64(len(stats.Consumers))}
		}
		if queue.Type == topology.Delay {
			delayed.add(d)
			continue
		}
		all.add(d)
		owned = append(owned, d)
	}
	out.gauge("rabbitmq_queues", "Queues that this replica owns.", float64(len(owned)))
	out.gauge("lepus_queues_awake", "Those of them that are not idle.", float64(len(awake)))
	out.gauge("lepus_delayed_messages", "Messages waiting in delayed exchanges.", float64(delayed.ready+delayed.unacked))
	all.collect(out, "rabbitmq_queue_")

	// Among equals the oldest stay, so that short-lived queues cause no churn of series.
	slices.SortFunc(owned, func(a, b depth) int {
		return cmp.Or(cmp.Compare(b.ready+b.unacked, a.ready+a.unacked), cmp.Compare(a.queue.ID, b.queue.ID))
	})
	shown := 0
	for _, d := range owned {
		if shown < maxQueues && !d.queue.IsExclusive() {
			d.collect(out, "rabbitmq_detailed_queue_", "vhost", d.queue.Vhost, "queue", d.queue.Name)
			shown++
		}
	}
	out.gauge("lepus_queues_without_series", "Owned queues that have no series of their own.", float64(len(owned)-shown))
}
