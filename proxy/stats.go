package proxy

import "github.com/lepusmq/lepus/mapping/topology"

// SizeBounds are the upper bounds of RabbitMQ's histogram of message sizes.
var SizeBounds = [...]uint64{100, 1e3, 1e4, 1e5, 1e6, 1e7, 5e7, 1e8}

// Stats are one replica's share of RabbitMQ's global counters.
type Stats struct {
	Counters
	Connections, Channels int
	// Publishers are the open channels that have published.
	Publishers, Consumers                int
	ConnectionsOpened, ConnectionsClosed uint64
	ChannelsOpened, ChannelsClosed       uint64
	BytesReceived, BytesSent             uint64
}

// Counters count the messages of a channel, or of many.
type Counters struct {
	// ReceivedConfirm are those of Received that came in confirm or tx mode.
	Received, ReceivedConfirm, Confirmed uint64
	// Routed are the messages that went to at least one queue.
	Routed, UnroutableDropped, UnroutableReturned uint64
	// Sizes counts bodies by the first of SizeBounds that they do not exceed; the last counts the rest.
	Sizes   [len(SizeBounds) + 1]uint64
	SizeSum uint64
	// ByQueueType is indexed by topology.Classic, Quorum and Stream.
	ByQueueType [topology.Stream + 1]DeliveryCounters
}

// DeliveryCounters count what went to consumers.
type DeliveryCounters struct {
	ConsumeManualAck, ConsumeAutoAck   uint64
	GetManualAck, GetAutoAck, GetEmpty uint64
	Redelivered, Acknowledged          uint64
}

// Delivered is the sum of all four ways to deliver.
func (d DeliveryCounters) Delivered() uint64 {
	return d.ConsumeManualAck + d.ConsumeAutoAck + d.GetManualAck + d.GetAutoAck
}

func (d *DeliveryCounters) add(other *DeliveryCounters) {
	d.ConsumeManualAck += other.ConsumeManualAck
	d.ConsumeAutoAck += other.ConsumeAutoAck
	d.GetManualAck += other.GetManualAck
	d.GetAutoAck += other.GetAutoAck
	d.GetEmpty += other.GetEmpty
	d.Redelivered += other.Redelivered
	d.Acknowledged += other.Acknowledged
}

// Deliveries is ByQueueType summed.
func (c *Counters) Deliveries() (all DeliveryCounters) {
	for i := range c.ByQueueType {
		all.add(&c.ByQueueType[i])
	}
	return all
}

// Add adds other to c.
func (c *Counters) Add(other *Counters) {
	c.Received += other.Received
	c.ReceivedConfirm += other.ReceivedConfirm
	c.Confirmed += other.Confirmed
	c.Routed += other.Routed
	c.UnroutableDropped += other.UnroutableDropped
	c.UnroutableReturned += other.UnroutableReturned
	c.SizeSum += other.SizeSum
	for i, n := range &other.Sizes {
		c.Sizes[i] += n
	}
	for i := range c.ByQueueType {
		c.ByQueueType[i].add(&other.ByQueueType[i])
	}
}

func (c *Counters) observeSize(size uint64) {
	bucket := 0
	for bucket < len(SizeBounds) && size > SizeBounds[bucket] {
		bucket++
	}
	c.Sizes[bucket]++
	c.SizeSum += size
}

// Stats returns the counters since the server was made.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	stats := s.past
	for c := range s.connections {
		c.addStats(&stats)
	}
	stats.ConnectionsClosed = stats.ConnectionsOpened - uint64(stats.Connections)
	stats.ChannelsClosed = stats.ChannelsOpened - uint64(stats.Channels)
	return stats
}

func (c *connection) addStats(stats *Stats) {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats.BytesReceived += c.info.BytesReceived
	stats.BytesSent += c.info.BytesSent
	if c.info.State == "" {
		return
	}
	stats.ConnectionsOpened++
	stats.ChannelsOpened += c.channelsOpened
	stats.Add(&c.past)
	if c.info.State != stateClosed {
		stats.Connections++
	}
	for _, ch := range c.channels {
		stats.Channels++
		stats.Consumers += len(ch.consumers)
		stats.Add(&ch.counters)
		if ch.counters.Received > 0 {
			stats.Publishers++
		}
	}
}
