package queue

// Totals count what a queue has done under its present owner.
type Totals struct {
	Published, Delivered, DeliveredNoAck uint64
	Got, GotNoAck, GotEmpty              uint64
	Acked, Redelivered, DeadLettered     uint64
}

// ConsumerState describes a consumer in Stats.
type ConsumerState struct {
	Origin Origin
	Spec   ConsumerSpec
	Active bool
}

// Stats is a queue's state at one moment.
type Stats struct {
	Ready, ReadyBytes     uint64
	Unacked, UnackedBytes uint64
	Memory                int64
	Consumers             []ConsumerState
	// ActiveAt is when a message last moved.
	ActiveAt int64
	// Loading says that the logs are being opened, and the counts are not known yet.
	Loading bool
}

// Totals returns the queue's counters.
func (q *Queue) Totals() Totals { return q.totals }

// Stats changes nothing, and opens no log.
func (q *Queue) Stats() Stats {
	stats := Stats{ActiveAt: q.activeAt, Loading: q.waking || q.phase == syncing && q.config.Parked == nil}
	stats.Ready, stats.ReadyBytes = q.ready()
	for _, l := range q.lanes {
		stats.Unacked += l.live.size - l.ready.size - l.sent.size - min(l.doomedCount(), l.live.size-l.ready.size)
		stats.UnackedBytes += l.liveBytes - l.readyBytes - l.doomedBytes
		stats.Memory += l.cached
	}
	for _, c := range q.consumers {
		stats.Consumers = append(stats.Consumers, ConsumerState{c.from.id, c.spec, !q.config.SingleActive || c == q.active})
		if c.reader != nil {
			stats.Unacked += c.unacked
		} else if c.spec.NoAck {
			stats.Unacked -= min(c.unacked, stats.Unacked)
		}
	}
	return stats
}
