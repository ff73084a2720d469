//go:build linux

package faults

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/bench/loss"
)

const (
	// ratePerPublisher gives about 2,000 messages a second on three replicas.
	ratePerPublisher = 15
	// ackWindow is how much of the acks before a crash may be forgotten.
	ackWindow = time.Second
)

// fault harms a rig and heals it again.
type fault struct {
	name   string
	inject func(*trial)
	// pause is the longest that a client of an unharmed replica may wait. inject may add to it.
	pause time.Duration
	// orderly faults repeat no acked message, and close clients with 320.
	orderly bool
}

// trial is one fault under a load of its own.
type trial struct {
	*rig
	fault
	t    *testing.T
	load *loss.Checker
	// victims are the replicas whose clients may be disconnected.
	victims []int
}

// startLoad returns a load that is finished when the test ends, if not before.
func startLoad(t *testing.T, config loss.Config) (load *loss.Checker, finish func() (*loss.Report, error)) {
	t.Helper()
	load, err := loss.Start(config)
	check(t, err)
	finish = sync.OnceValues(load.Finish)
	t.Cleanup(func() { _, _ = finish() })
	return load, finish
}

func awaitProgress(t *testing.T, load *loss.Checker, worth time.Duration) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	check(t, load.AwaitProgress(ctx, worth))
}

func checkSafety(t *testing.T, finish func() (*loss.Report, error), orderly bool) *loss.Report {
	t.Helper()
	report, err := finish()
	if err != nil {
		t.Error(err)
	}
	if err := report.Err(orderly); err != nil {
		t.Errorf("%v\n%v", err, report)
	}
	return report
}

// try runs one trial, and returns its counts and the longest pause that it judged.
func (r *rig) try(t *testing.T, f fault) (loss.Counts, time.Duration) {
	r.awaitReady(t)
	load, finish := startLoad(t, r.load(t, ratePerPublisher))
	tr := &trial{rig: r, fault: f, t: t, load: load}
	awaitProgress(t, load, time.Second)
	load.ForgetPauses()
	began := time.Now()
	f.inject(tr)
	awaitProgress(t, load, time.Second)
	r.awaitReady(t)

	report := checkSafety(t, finish, f.orderly)
	tr.checkDisconnections(report.Connections)
	if report.RepeatedAcked > 0 {
		checkLimit(t, "age of the oldest forgotten ack", began.Sub(report.OldestRepeatedAck), ackWindow)
	}
	// A replica that stops in order serves its own clients to the last.
	judged := slices.DeleteFunc(report.Connections, func(c loss.Connection) bool {
		return onPath(c) || !f.orderly && slices.Contains(tr.victims, c.Server)
	})
	slowest := loss.Slowest(judged)
	if len(judged) > 0 {
		checkLimit(t, "longest pause ("+slowest.Client+")", slowest.LongestPause, tr.pause)
	}
	return report.Counts, slowest.LongestPause
}

func (tr *trial) checkDisconnections(connections []loss.Connection) {
	wrong := slices.DeleteFunc(slices.Clone(connections), func(c loss.Connection) bool {
		return c.Broken == "" || slices.Contains(tr.victims, c.Server) && (!tr.orderly || c.Code == amqp.ConnectionForced)
	})
	if len(wrong) > 0 {
		tr.t.Errorf("with victims %v, %d clients were wrongly disconnected, such as %v", tr.victims, len(wrong), wrong[0])
	}
}

// chooseVictims picks replicas by the seed.
func (tr *trial) chooseVictims(count int) []*node {
	nodes := tr.shuffled()[:count]
	for _, n := range nodes {
		tr.victims = append(tr.victims, n.index)
	}
	return nodes
}

// outage waits for longer than any pause may last, or in a varied mix sometimes for less.
func (tr *trial) outage() time.Duration {
	length := 12 * time.Second
	if tr.varyOutages && tr.random.IntN(2) == 0 {
		length = time.Second + time.Duration(tr.random.Int64N(int64(9*time.Second)))
	}
	time.Sleep(length)
	return length
}
