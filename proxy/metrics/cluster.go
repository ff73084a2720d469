package metrics

import (
	"github.com/lepusmq/lepus/mapping"
	"github.com/lepusmq/lepus/mapping/control"
)

func collectCluster(out output, plane *control.Plane) {
	out.gauge("lepus_members", "Replicas in the cluster, as this one sees it.", float64(len(plane.View().Members())))
	out.gauge("lepus_store_away", "1 while the store does not answer.", truth(plane.StoreAway()))

	stats := plane.Stats()
	out.counter("lepus_link_sent_bytes_total", "Bytes sent to other replicas.", stats.Link.BytesSent)
	out.counter("lepus_link_received_bytes_total", "Bytes received from other replicas.", stats.Link.BytesReceived)
	out.counter("lepus_link_sent_frames_total", "Frames, most of them batches, sent to other replicas.", stats.Link.FramesSent)
	out.counter("lepus_link_reconnects_total", "Links to other replicas that broke and were made again.", stats.Link.Reconnects)
	out.gauge("lepus_link_queued_bytes", "Bytes that other replicas have yet to take.", float64(stats.Link.QueuedBytes))

	within := map[float64]uint64{}
	for i, bound := range control.LatencyBounds {
		within[bound.Seconds()] = stats.ProposalsWithin[i]
	}
	out.histogram("lepus_topology_change_seconds", "Time to store and apply a change such as a declare or bind.",
		stats.Proposals, stats.ProposalTime.Seconds(), within)
}

func collectBroker(out output, stats mapping.Stats) {
	out.counter("rabbitmq_queues_declared_total", "Declarations of queues by this replica's clients.", stats.QueuesDeclared)
	out.counter("rabbitmq_queues_created_total", "Those that made a queue.", stats.QueuesCreated)
	out.counter("rabbitmq_queues_deleted_total", "Queues deleted.", stats.QueuesDeleted)
	out.counter("lepus_queue_takeovers_total", "Queues whose open logs came from another owner.", stats.TakeOvers)
	out.counter("lepus_queue_handovers_total", "Running queues given to another replica in order.", stats.HandOvers)
	out.counter("lepus_lost_messages_total", "Messages that the store should have held and did not.", stats.LostMessages)
	for direction, messages := range map[string]uint64{"to_owner": stats.ForwardedPublishes, "to_consumer": stats.ForwardedDeliveries} {
		out.counter("lepus_forwarded_messages_total", "Messages sent to other replicas.", messages, "direction", direction)
	}
	for use, bytes := range map[string]int64{
		"cached": stats.CachedBytes, "writing": stats.WritingBytes, "unconfirmed": stats.UnconfirmedBytes, "receiving": stats.ReservedBytes,
	} {
		out.gauge("lepus_memory_used_bytes", "What messages take of the memory budget.", float64(bytes), "use", use)
	}
}
