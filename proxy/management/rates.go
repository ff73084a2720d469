package management

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/lepusmq/lepus/mapping"
	"github.com/lepusmq/lepus/proxy"
)

// RateInterval is the time over which the rates of clients are measured.
const RateInterval = 5 * time.Second

type rate struct {
	Rate float64 `json:"rate"`
}

// counter points at a count and its rate, which RabbitMQ shows side by side as x and x_details.
type counter struct {
	count *uint64
	rate  *rate
}

// counted is a form that has counters.
type counted interface{ counters() []counter }

func accumulate[T counted](sum, part T) {
	parts := part.counters()
	for i, c := range sum.counters() {
		*c.count += *parts[i].count
		c.rate.Rate = tenths(c.rate.Rate + parts[i].rate.Rate)
	}
}

func tenths(x float64) float64 { return math.Round(x*10) / 10 }

type messageStats struct {
	Publish          uint64 `json:"publish"`
	PublishRate      rate   `json:"publish_details"`
	DeliverGet       uint64 `json:"deliver_get"`
	DeliverGetRate   rate   `json:"deliver_get_details"`
	Deliver          uint64 `json:"deliver"`
	DeliverRate      rate   `json:"deliver_details"`
	DeliverNoAck     uint64 `json:"deliver_no_ack"`
	DeliverNoAckRate rate   `json:"deliver_no_ack_details"`
	Get              uint64 `json:"get"`
	GetRate          rate   `json:"get_details"`
	GetNoAck         uint64 `json:"get_no_ack"`
	GetNoAckRate     rate   `json:"get_no_ack_details"`
	GetEmpty         uint64 `json:"get_empty"`
	GetEmptyRate     rate   `json:"get_empty_details"`
	Ack              uint64 `json:"ack"`
	AckRate          rate   `json:"ack_details"`
	Redeliver        uint64 `json:"redeliver"`
	RedeliverRate    rate   `json:"redeliver_details"`
}

func (m *messageStats) counters() []counter {
	return []counter{
		{&m.Publish, &m.PublishRate}, {&m.DeliverGet, &m.DeliverGetRate}, {&m.Deliver, &m.DeliverRate},
		{&m.DeliverNoAck, &m.DeliverNoAckRate}, {&m.Get, &m.GetRate}, {&m.GetNoAck, &m.GetNoAckRate},
		{&m.GetEmpty, &m.GetEmptyRate}, {&m.Ack, &m.AckRate}, {&m.Redeliver, &m.RedeliverRate},
	}
}

// queueMessageStats is nil for a queue through which nothing has passed, as in RabbitMQ.
func queueMessageStats(stats *mapping.QueueStats) *messageStats {
	t, r := &stats.Totals, &stats.Rates
	m := messageStats{
		Publish: t.Published, PublishRate: rate{tenths(r.Published)},
		DeliverGet:     t.Delivered + t.DeliveredNoAck + t.Got + t.GotNoAck,
		DeliverGetRate: rate{tenths(r.Delivered + r.DeliveredNoAck + r.Got + r.GotNoAck)},
		Deliver:        t.Delivered, DeliverRate: rate{tenths(r.Delivered)},
		DeliverNoAck: t.DeliveredNoAck, DeliverNoAckRate: rate{tenths(r.DeliveredNoAck)},
		Get: t.Got, GetRate: rate{tenths(r.Got)},
		GetNoAck: t.GotNoAck, GetNoAckRate: rate{tenths(r.GotNoAck)},
		GetEmpty: t.GotEmpty, GetEmptyRate: rate{tenths(r.GotEmpty)},
		Ack: t.Acked, AckRate: rate{tenths(r.Acked)},
		Redeliver: t.Redelivered, RedeliverRate: rate{tenths(r.Redelivered)},
	}
	if m == (messageStats{}) {
		return nil
	}
	return new(m)
}

// clientStats are the message counts of channels, which also know what became of publishes.
type clientStats struct {
	messageStats
	Confirm      uint64 `json:"confirm"`
	ConfirmRate  rate   `json:"confirm_details"`
	Dropped      uint64 `json:"drop_unroutable"`
	DroppedRate  rate   `json:"drop_unroutable_details"`
	Returned     uint64 `json:"return_unroutable"`
	ReturnedRate rate   `json:"return_unroutable_details"`
}

func (s *clientStats) counters() []counter {
	return append(s.messageStats.counters(),
		counter{&s.Confirm, &s.ConfirmRate}, counter{&s.Dropped, &s.DroppedRate}, counter{&s.Returned, &s.ReturnedRate})
}

func clientStatsOf(c *proxy.Counters) clientStats {
	d := c.Deliveries()
	return clientStats{
		messageStats: messageStats{
			Publish: c.Received, DeliverGet: d.Delivered(), Deliver: d.ConsumeManualAck, DeliverNoAck: d.ConsumeAutoAck,
			Get: d.GetManualAck, GetNoAck: d.GetAutoAck, GetEmpty: d.GetEmpty, Ack: d.Acknowledged, Redeliver: d.Redelivered,
		},
		Confirm: c.Confirmed, Dropped: c.UnroutableDropped, Returned: c.UnroutableReturned,
	}
}

// meter remembers this replica's counts, to give them rates.
type meter struct {
	last atomic.Pointer[map[string][]reading]
}

type reading struct {
	count uint64
	rate  float64
}

// fill gives the counters of a named object the rates of the last interval.
func (m *meter) fill(name string, form counted) {
	if last := m.last.Load(); last != nil {
		counters := form.counters()
		for i, r := range (*last)[name] {
			counters[i].rate.Rate = r.rate
		}
	}
}

// sample ends an interval. An object that is new has done all its work within it.
func (m *meter) sample(forms map[string]counted, interval time.Duration) {
	last, next := m.last.Load(), make(map[string][]reading, len(forms))
	for name, form := range forms {
		counters := form.counters()
		readings := make([]reading, len(counters))
		if last != nil {
			copy(readings, (*last)[name])
		}
		for i, c := range counters {
			risen := *c.count - min(readings[i].count, *c.count)
			readings[i] = reading{*c.count, tenths(float64(risen) / interval.Seconds())}
		}
		next[name] = readings
	}
	m.last.Store(&next)
}

func (a *API) measure(ctx context.Context) {
	ticker := time.NewTicker(RateInterval)
	defer ticker.Stop()
	for last := time.Now(); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		forms := map[string]counted{thisReplica: a.localActivity()}
		for _, client := range a.localClients(clientQuery{}) {
			forms[client.Connection.Name] = &client.Connection
			for i := range client.Channels {
				forms[client.Channels[i].Name] = &client.Channels[i].Messages
			}
		}
		now := time.Now()
		a.meter.sample(forms, now.Sub(last))
		last = now
	}
}
