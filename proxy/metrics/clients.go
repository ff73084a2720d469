package metrics

import (
	"github.com/lepusmq/lepus/mapping/topology"
	"github.com/lepusmq/lepus/proxy"
)

const (
	global   = "rabbitmq_global_messages_"
	protocol = "amqp091"
)

var queueTypeLabels = [...]string{
	topology.Classic: "rabbit_classic_queue", topology.Quorum: "rabbit_quorum_queue", topology.Stream: "rabbit_stream_queue",
}

func collectClients(out output, stats proxy.Stats) {
	out.gauge("rabbitmq_connections", "Open connections.", float64(stats.Connections))
	out.gauge("rabbitmq_channels", "Open channels.", float64(stats.Channels))
	out.gauge("rabbitmq_consumers", "Consumers on this replica's connections.", float64(stats.Consumers))
	out.gauge("rabbitmq_global_consumers", "Consumers on this replica's connections.", float64(stats.Consumers), "protocol", protocol)
	out.gauge("rabbitmq_global_publishers", "Open channels that have published.", float64(stats.Publishers), "protocol", protocol)
	out.counter("rabbitmq_connections_opened_total", "Connections opened.", stats.ConnectionsOpened)
	out.counter("rabbitmq_connections_closed_total", "Connections closed.", stats.ConnectionsClosed)
	out.counter("rabbitmq_channels_opened_total", "Channels opened.", stats.ChannelsOpened)
	out.counter("rabbitmq_channels_closed_total", "Channels closed.", stats.ChannelsClosed)
	out.counter("rabbitmq_connection_incoming_bytes_total", "Bytes read from clients.", stats.BytesReceived)
	out.counter("rabbitmq_connection_outgoing_bytes_total", "Bytes written to clients.", stats.BytesSent)
	collectPublished(out, &stats.Counters)
	for queueType, counters := range stats.ByQueueType {
		collectDelivered(out, counters, queueTypeLabels[queueType])
	}
}

func collectPublished(out output, c *proxy.Counters) {
	count := func(name, help string, value uint64) {
		out.counter(global+name+"_total", help, value, "protocol", protocol)
	}
	count("received", "Messages published.", c.Received)
	count("received_confirm", "Messages published with confirms.", c.ReceivedConfirm)
	count("confirmed", "Messages confirmed to publishers.", c.Confirmed)
	count("routed", "Messages that went to at least one queue.", c.Routed)
	count("unroutable_dropped", "Messages that matched no queue and were dropped.", c.UnroutableDropped)
	count("unroutable_returned", "Messages that matched no queue and were returned.", c.UnroutableReturned)

	within, total := map[float64]uint64{}, uint64(0)
	for i, messages := range c.Sizes {
		if total += messages; i < len(proxy.SizeBounds) {
			within[float64(proxy.SizeBounds[i])] = total
		}
	}
	out.histogram("rabbitmq_message_size_bytes", "Sizes of published bodies.", total, float64(c.SizeSum), within, "protocol", protocol)
}

func collectDelivered(out output, c proxy.DeliveryCounters, queueType string) {
	count := func(name, help string, value uint64) {
		out.counter(global+name+"_total", help, value, "protocol", protocol, "queue_type", queueType)
	}
	count("delivered", "Messages handed to clients.", c.Delivered())
	count("delivered_consume_manual_ack", "Deliveries to consumers that acknowledge.", c.ConsumeManualAck)
	count("delivered_consume_auto_ack", "Deliveries to consumers that do not acknowledge.", c.ConsumeAutoAck)
	count("delivered_get_manual_ack", "Messages fetched by basic.get, to be acknowledged.", c.GetManualAck)
	count("delivered_get_auto_ack", "Messages fetched by basic.get, not to be acknowledged.", c.GetAutoAck)
	count("get_empty", "Calls of basic.get that found nothing.", c.GetEmpty)
	count("redelivered", "Deliveries flagged as redelivered.", c.Redelivered)
	count("acknowledged", "Messages acknowledged by clients.", c.Acknowledged)
}
