package mapping

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"maps"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/control"
	"github.com/lepusmq/lepus/mapping/queue"
	"github.com/lepusmq/lepus/mapping/topology"
)

const (
	queueStatsService = "queue-stats"
	statsPatience     = 5 * time.Second
	statsRetry        = 20 * time.Millisecond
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
	// Loading says that the owner is opening the queue, and knows no counts yet.
	Loading bool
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
		Memory: state.Memory, Totals: totals, Rates: rates, Loading: state.Loading,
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
// It waits for queues that are changing owner, since a false zero would make an
// autoscaler act. With an error it still returns what it has learnt.
func (b *Broker) QueueStats(ctx context.Context, only ...topology.QueueID) (map[topology.QueueID]QueueStats, error) {
	ctx, cancel := context.WithTimeout(ctx, statsPatience)
	defer cancel()
	all := map[topology.QueueID]QueueStats{}
	for {
		err := b.gatherQueueStats(ctx, only, all)
		if only = b.uncounted(only, all); err != nil || len(only) == 0 {
			return all, err
		}
		if !pause(ctx, statsRetry) {
			return all, fmt.Errorf("%d queues are being opened, and have no counts yet", len(only))
		}
	}
}

// uncounted lists the queues, of those named or else all, whose counts neither an owner nor the topology has given.
func (b *Broker) uncounted(only []topology.QueueID, known map[topology.QueueID]QueueStats) (ids []topology.QueueID) {
	view := b.View()
	check := func(q *topology.Queue) {
		if stats, running := known[q.ID]; stats.Loading || !running && q.Log.Open {
			ids = append(ids, q.ID)
		}
	}
	for _, id := range only {
		if q := view.QueueByID(id); q != nil {
			check(q)
		}
	}
	if len(only) == 0 {
		for q := range view.QueuesByID() {
			check(q)
		}
	}
	return ids
}

func (b *Broker) gatherQueueStats(ctx context.Context, only []topology.QueueID, into map[topology.QueueID]QueueStats) error {
	view := b.View()
	asked := map[topology.MemberID]bool{}
	for _, id := range only {
		delete(into, id)
		if q := view.QueueByID(id); q != nil {
			asked[q.Owner] = true
		}
	}
	var group errgroup.Group
	parts := make([]map[topology.QueueID]QueueStats, len(view.Members()))
	for i, member := range view.Members() {
		if len(only) == 0 || asked[member.ID] {
			group.Go(func() (err error) {
				parts[i], err = b.queueStatsOf(ctx, member.ID, only)
				return err
			})
		}
	}
	err := group.Wait()
	for _, part := range parts {
		maps.Copy(into, part)
	}
	return err
}

func (b *Broker) queueStatsOf(ctx context.Context, member topology.MemberID, only []topology.QueueID) (stats map[topology.QueueID]QueueStats, err error) {
	if member == b.self {
		return b.LocalQueueStats(only...), nil
	}
	request, err := encodeGob(only)
	if err != nil {
		return nil, err
	}
	reply, err := b.plane.Call(ctx, member, queueStatsService, request)
	if errors.Is(err, control.ErrMemberGone) {
		return nil, nil
	}
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(reply)).Decode(&stats)
	}
	return stats, err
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
