package mapping

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"maps"
	"time"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/queue"
	"github.com/lepusmq/lepus/mapping/topology"
)

const (
	queueStatsService = "queue-stats"
	// idleAfter is how long after its last message a queue is shown as idle.
	idleAfter = 5 * time.Second
)

// Totals count what a queue has done since its owner last started it.
type Totals = queue.Totals

// Rates are Totals per second, over the last five to ten seconds.
type Rates struct {
	Published, Delivered, DeliveredNoAck float64
	Got, GotNoAck, GotEmpty              float64
	Acked, Redelivered, DeadLettered     float64
}

// ConsumerInfo describes a consumer to operators.
type ConsumerInfo struct {
	Tag, Connection          string
	Channel                  uint16
	Member                   topology.MemberID
	Prefetch                 uint16
	NoAck, Exclusive, Active bool
	Arguments                codec.Table
}

// QueueStats is a running queue as its owner sees it.
type QueueStats struct {
	Ready, Unacked, ReadyBytes, UnackedBytes uint64
	// Memory is the bytes of its messages that the owner holds.
	Memory    int64
	Consumers []ConsumerInfo
	Totals    Totals
	Rates     Rates
	// IdleSince is zero while messages move.
	IdleSince time.Time
}

// rateSampler keeps a queue's last two samples.
type rateSampler struct {
	older, newer struct {
		at     int64
		totals Totals
	}
}

func (s *rateSampler) start(now int64) {
	s.older.at = now - int64(sampleTicks*houseTick)
	s.newer.at = s.older.at
}

func (s *rateSampler) sample(due bool, now int64, totals Totals) {
	if due {
		s.older = s.newer
		s.newer.at, s.newer.totals = now, totals
	}
}

func (s *rateSampler) rates(now int64, t Totals) Rates {
	was, seconds := s.older.totals, time.Duration(now-s.older.at).Seconds()
	rate := func(now, then uint64) float64 { return float64(now-then) / seconds }
	return Rates{
		Published: rate(t.Published, was.Published), Delivered: rate(t.Delivered, was.Delivered),
		DeliveredNoAck: rate(t.DeliveredNoAck, was.DeliveredNoAck), Got: rate(t.Got, was.Got),
		GotNoAck: rate(t.GotNoAck, was.GotNoAck), GotEmpty: rate(t.GotEmpty, was.GotEmpty), Acked: rate(t.Acked, was.Acked),
		Redelivered: rate(t.Redelivered, was.Redelivered), DeadLettered: rate(t.DeadLettered, was.DeadLettered),
	}
}

func encodeConsumerLabel(connection string, channel uint16, sub Subscription) []byte {
	return codec.Table{
		{Name: "tag", Value: codec.String(sub.Tag)},
		{Name: "connection", Value: codec.String(connection)},
		{Name: "channel", Value: codec.Uint16(channel)},
		{Name: "arguments", Value: codec.TableValue(sub.Arguments)},
	}.AppendFields(nil)
}

func describeConsumer(state queue.ConsumerState) ConsumerInfo {
	label := codec.RawTable(state.Spec.Label).Decode()
	info := ConsumerInfo{
		Member: topology.MemberID(state.Origin), Prefetch: uint16(state.Spec.Prefetch),
		NoAck: state.Spec.NoAck, Exclusive: state.Spec.Exclusive, Active: state.Active,
	}
	info.Tag, _ = stringArgument(label, "tag")
	info.Connection, _ = stringArgument(label, "connection")
	channel, _ := label.Get("channel")
	number, _ := channel.AsInt()
	arguments, _ := label.Get("arguments")
	info.Channel = uint16(number)
	info.Arguments, _ = arguments.AsTable()
	return info
}

func (o *owner) stats() QueueStats {
	o.mu.Lock()
	now, state, totals := o.broker.now(), o.core.Stats(), o.core.Totals()
	rates := o.rates.rates(now, totals)
	o.mu.Unlock()
	stats := QueueStats{
		Ready: state.Ready, Unacked: state.Unacked, ReadyBytes: state.ReadyBytes, UnackedBytes: state.UnackedBytes,
		Memory: state.Memory, Totals: totals, Rates: rates,
	}
	for _, consumer := range state.Consumers {
		stats.Consumers = append(stats.Consumers, describeConsumer(consumer))
	}
	if now-state.ActiveAt > int64(idleAfter) {
		stats.IdleSince = time.Unix(0, state.ActiveAt)
	}
	return stats
}

// LocalQueueStats describes the queues that run on this replica: those named, or else all.
func (b *Broker) LocalQueueStats(only ...topology.QueueID) map[topology.QueueID]QueueStats {
	var running []*owner
	if len(only) == 0 {
		running = b.owners.all()
	}
	for _, id := range only {
		if o := b.owners.find(id); o != nil {
			running = append(running, o)
		}
	}
	stats := make(map[topology.QueueID]QueueStats, len(running))
	for _, o := range running {
		stats[o.id] = o.stats()
	}
	return stats
}

// QueueStats describes the running queues of the whole cluster, and wakes none.
// A queue that is absent is idle, and its topology.LogState tells what it holds.
// With an error it still returns what the other replicas said.
func (b *Broker) QueueStats(ctx context.Context, only ...topology.QueueID) (map[topology.QueueID]QueueStats, error) {
	if len(b.View().Members()) == 1 {
		return b.LocalQueueStats(only...), nil
	}
	request, err := encodeGob(only)
	if err != nil {
		return nil, err
	}
	replies, err := b.plane.CallAll(ctx, queueStatsService, request)
	all := map[topology.QueueID]QueueStats{}
	for _, reply := range replies {
		var part map[topology.QueueID]QueueStats
		err = errors.Join(err, gob.NewDecoder(bytes.NewReader(reply)).Decode(&part))
		maps.Copy(all, part)
	}
	return all, err
}

func (b *Broker) serveQueueStats(_ context.Context, request []byte) ([]byte, error) {
	var only []topology.QueueID
	if err := gob.NewDecoder(bytes.NewReader(request)).Decode(&only); err != nil {
		return nil, err
	}
	return encodeGob(b.LocalQueueStats(only...))
}

func encodeGob[T any](value T) ([]byte, error) {
	var buffer bytes.Buffer
	err := gob.NewEncoder(&buffer).Encode(value)
	return buffer.Bytes(), err
}
