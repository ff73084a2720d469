package control

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/lepusmq/lepus/mapping/cluster"
)

// LatencyBounds are the upper bounds of the buckets in Stats.ProposalsWithin.
var LatencyBounds = [...]time.Duration{
	time.Millisecond, 2500 * time.Microsecond, 5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond,
	100 * time.Millisecond, 500 * time.Millisecond, 2500 * time.Millisecond,
}

// Stats are a Plane's totals since Join.
type Stats struct {
	Link cluster.Stats
	// Evictions counts the other members that were seen to be evicted.
	Evictions uint64
	// Proposals counts the commands that Propose and ProposeLocal wrote, and
	// ProposalTime sums the time until each was applied here.
	Proposals    uint64
	ProposalTime time.Duration
	// ProposalsWithin counts those that took no longer than each of LatencyBounds.
	ProposalsWithin [len(LatencyBounds)]uint64
	// Records counts the log's records that were applied, and Shortcuts those
	// of them that did not wait for the log's reader.
	Records, Shortcuts uint64
	// Snapshots counts those that this member wrote.
	Snapshots uint64
	// LogReopens counts failures of the log.
	LogReopens uint64
}

type counters struct {
	evictions, records, shortcuts, snapshots atomic.Uint64
	proposalTime                             atomic.Int64
	proposals                                [len(LatencyBounds) + 1]atomic.Uint64
}

func (c *counters) proposed(took time.Duration) {
	bucket, _ := slices.BinarySearch(LatencyBounds[:], took)
	c.proposals[bucket].Add(1)
	c.proposalTime.Add(int64(took))
}

// Stats returns the counters.
func (p *Plane) Stats() Stats {
	c := &p.counters
	stats := Stats{
		Link:         p.link.Stats(),
		Evictions:    c.evictions.Load(),
		ProposalTime: time.Duration(c.proposalTime.Load()),
		Records:      c.records.Load(),
		Shortcuts:    c.shortcuts.Load(),
		Snapshots:    c.snapshots.Load(),
		LogReopens:   p.log.reopens.Load(),
	}
	for bucket := range c.proposals {
		stats.Proposals += c.proposals[bucket].Load()
		if bucket < len(LatencyBounds) {
			stats.ProposalsWithin[bucket] = stats.Proposals
		}
	}
	return stats
}
