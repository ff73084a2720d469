// Package workload defines the benchmark's workloads and runs one of them, once, on any AMQP server.
package workload

import (
	"fmt"
	"slices"
)

// Workload is a shape of traffic. Messages are persistent, publishers await
// confirms and consumers ack, unless About says otherwise.
type Workload struct {
	Name, About string
	// Wide marks the workloads that exercise one feature or one large number.
	Wide bool

	layout func(*plan)
	drive  func(*run) error

	size int
	// count is the number of bindings or queues that layout makes; Options.Scale multiplies it.
	count int
	// consumers is the number on each queue, if not one; Options.Scale multiplies it.
	consumers int
	// window is how many publishes may be unanswered.
	window             int
	prefetch, ackEvery int
	// pace, if set, limits the messages a second, and has their latency measured.
	pace        int
	maxMessages int

	publisherPerRoute, transactions, unordered, requeueOnce, get, directReply, library bool
}

// MeasuresLatency reports whether the result that counts is the p99 latency, not the rate.
func (w Workload) MeasuresLatency() bool { return w.pace > 0 }

const (
	kib = 1 << 10
	mib = 1 << 20
)

// All is every workload.
var All = slices.Concat(core, markWide(wide))

var core = []Workload{
	{Name: "small", About: "100 B, one queue, 1,000 unconfirmed, prefetch 1,000, ack each 100",
		layout: oneQueue, drive: flow, size: 100, window: 1000, prefetch: 1000, ackEvery: 100},
	{Name: "kb", About: "1 KiB, one queue, 1,000 unconfirmed, prefetch 1,000, ack each",
		layout: oneQueue, drive: flow, size: kib, window: 1000, prefetch: 1000, ackEvery: 1},
	{Name: "large", About: "64 KiB, 100 unconfirmed, prefetch 100, ack each",
		layout: oneQueue, drive: flow, size: 64 * kib, window: 100, prefetch: 100, ackEvery: 1},
	{Name: "fanout", About: "1 KiB to 10 queues; counts deliveries",
		layout: fanOut, count: 10, drive: flow, size: kib, window: 1000, prefetch: 1000, ackEvery: 100},
	{Name: "topic", About: "100 B, 1,000 wildcard bindings, 20 queues",
		layout: topicBindings, count: 1000, drive: flow, size: 100, window: 1000, prefetch: 1000, ackEvery: 100},
	{Name: "many", About: "100 queues, each with a consumer and a publisher that awaits each confirm",
		layout: separateQueues, count: 100, publisherPerRoute: true, drive: flow, size: 100, window: 1, prefetch: 100, ackEvery: 1},
	{Name: "sync", About: "one publisher that awaits each confirm",
		layout: oneQueue, drive: flow, size: 100, window: 1, prefetch: 100, ackEvery: 1},
	{Name: "rpc", About: "one call at a time, exclusive reply queue",
		layout: oneQueue, drive: call, size: 100, prefetch: 100},
	{Name: "paced", About: "5,000 a second; p99 latency from publisher to consumer",
		layout: oneQueue, drive: flow, size: 100, window: 1000, prefetch: 1000, ackEvery: 1, pace: 5000},
	{Name: "prefetch1", About: "drain up to 200,000 messages with prefetch 1",
		layout: oneQueue, drive: sip, size: 100, window: 1000, prefetch: 1, ackEvery: 1, maxMessages: 200_000},
	{Name: "get", About: "drain up to 200,000 messages with basic.get",
		layout: oneQueue, drive: sip, size: 100, window: 1000, ackEvery: 1, maxMessages: 200_000, get: true},
	{Name: "fill", About: "1 KiB with no consumer: all is stored",
		layout: oneQueue, drive: fill, size: kib, window: 1000, prefetch: 1000, ackEvery: 100},
	{Name: "backlog", About: "drain what fill stores",
		layout: oneQueue, drive: backlog, size: kib, window: 1000, prefetch: 1000, ackEvery: 100},
	{Name: "declare", About: "declare, bind and delete a queue; one at a time",
		layout: onlyExchange, drive: declare, size: 100},
	{Name: "connect", About: "open and close a connection; one at a time",
		layout: func(*plan) {}, drive: connect, size: 100},
}

var wide = []Workload{
	{Name: "headers", About: "100 B, a headers exchange with 100 bindings, 20 queues",
		layout: headerBindings, count: 100, drive: flow, size: 100, window: 1000, prefetch: 1000, ackEvery: 100},
	{Name: "bindings", About: "100 B, 100,000 wildcard bindings, all in use, 20 queues",
		layout: topicBindings, count: 100_000, drive: flow, size: 100, window: 1000, prefetch: 1000, ackEvery: 100},
	{Name: "priorities", About: "100 B, 10 priorities in turn",
		layout: priorityLevels, drive: flow, size: 100, window: 1000, prefetch: 1000, ackEvery: 100},
	{Name: "dead-letter", About: "100 B, expired after 10 ms into a second queue",
		layout: expiringQueue, drive: flow, size: 100, window: 1000, prefetch: 1000, ackEvery: 100},
	{Name: "requeue", About: "100 B, each message requeued once and then acked",
		layout: oneQueue, drive: flow, size: 100, window: 1000, prefetch: 1000, ackEvery: 1, requeueOnce: true, unordered: true},
	{Name: "tx", About: "100 B, 100 publishes to a transaction",
		layout: oneQueue, drive: flow, size: 100, window: 100, prefetch: 1000, ackEvery: 100, transactions: true},
	{Name: "delay", About: "100 B, held for 10 ms by an x-delayed-message exchange",
		layout: delayingExchange, drive: flow, size: 100, window: 1000, prefetch: 1000, ackEvery: 100, unordered: true},
	{Name: "reply-to", About: "one call at a time, direct reply-to",
		layout: oneQueue, drive: call, size: 100, prefetch: 100, directReply: true},
	{Name: "consumers", About: "100 B, 1,000 consumers on one queue, prefetch 10, ack each",
		layout: oneQueue, consumers: 1000, drive: flow, size: 100, window: 1000, prefetch: 10, ackEvery: 1, unordered: true},
	{Name: "broadcast", About: "100 B to 1,000 queues, 50 unconfirmed; counts deliveries",
		layout: fanOut, count: 1000, drive: flow, size: 100, window: 50, prefetch: 100, ackEvery: 100},
	{Name: "huge", About: "16 MiB, 4 unconfirmed, prefetch 4",
		layout: oneQueue, drive: flow, size: 16 * mib, window: 4, prefetch: 4, ackEvery: 1},
	{Name: "library", About: "kb, with amqp091-go as the client",
		layout: oneQueue, drive: flow, size: kib, window: 1000, prefetch: 1000, ackEvery: 1, library: true},
}

func markWide(workloads []Workload) []Workload {
	for i := range workloads {
		workloads[i].Wide = true
	}
	return workloads
}

// Select finds workloads by name, or by group: core, wide or all.
func Select(names []string) ([]Workload, error) {
	groups := map[string][]Workload{"core": core, "wide": wide, "all": All}
	for _, w := range All {
		groups[w.Name] = []Workload{w}
	}
	var selected []Workload
	for _, name := range names {
		group, ok := groups[name]
		if !ok {
			return nil, fmt.Errorf("no workload is called %q", name)
		}
		selected = append(selected, group...)
	}
	return selected, nil
}
