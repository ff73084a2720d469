package control

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/lepusmq/lepus/mapping/cluster"
	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/topology"
)

const (
	// maxJoinAttempts bounds the fresh starts when the log is trimmed under a joining replica.
	maxJoinAttempts = 5
	// heartbeatWait is long enough for a live member to show itself in the log.
	heartbeatWait = 1500 * time.Millisecond
)

// Join reads the topology from the store and makes this process a member. It
// returns after Handler.Start. While a live member cannot be reached, it waits.
// ctx bounds only the joining.
func Join(ctx context.Context, config Config) (*Plane, error) {
	if config.Logger == nil {
		config.Logger = slog.Default()
	}
	for attempt := 1; ; attempt++ {
		p, err := newPlane(config)
		if err != nil {
			return nil, err
		}
		if err = p.join(ctx); err == nil {
			return p, nil
		}
		p.Close()
		started := p.progress.handled.Load() > 0
		if started || !errors.Is(err, store.ErrTrimmed) || attempt == maxJoinAttempts {
			return nil, fmt.Errorf("join the cluster: %w", err)
		}
	}
}

func newPlane(config Config) (*Plane, error) {
	p := &Plane{
		config:    config,
		self:      topology.MemberID(1 + rand.Uint64N(math.MaxInt64)),
		startedAt: time.Now(),
		evicted:   make(chan struct{}),
		shortcuts: make(chan store.Record, maxShortcuts),
	}
	p.log = newCommandLog(config.Store, config.Logger)
	p.progress.peers = map[topology.MemberID]uint64{}
	p.proposals.queue = make(chan *proposal, maxQueuedProposals)
	p.proposals.sent = map[uint64]*proposal{}
	p.calls.services = map[string]Service{}
	p.calls.waiting = map[uint64]*call{}
	p.calls.serving = make(chan struct{}, maxServedCalls)

	link, err := cluster.Listen(cluster.Config{
		Listen: config.Listen, Advertise: config.Advertise, Receiver: receiver{p}, Logger: config.Logger,
	})
	if err != nil {
		return nil, err
	}
	p.link = link
	p.ctx, p.stop = context.WithCancelCause(context.Background())
	return p, nil
}

func (p *Plane) join(ctx context.Context) error {
	log, err := p.log.open(ctx)
	if err != nil {
		return fmt.Errorf("open the topology log: %w", err)
	}
	state, err := load(ctx, log)
	if err != nil {
		return fmt.Errorf("read the topology log: %w", err)
	}
	p.proposals.founder = state.position == store.Position{}
	p.follow(state)
	p.running.Go(p.writeProposals)

	if err := p.awaitReach(ctx); err != nil {
		return err
	}
	p.lease.joinSentAt = p.now()
	joined, err := p.commit(ctx, topology.Join{
		Name:        p.config.Name,
		Address:     p.link.Address(),
		Fingerprint: p.link.Fingerprint(),
		Version:     p.config.Version,
		MaxLevel:    topology.MaxLevel,
		StartedAt:   p.startedAt.UnixMilli(),
	})
	if err == nil && joined.result.Err != nil {
		return joined.result.Err
	}
	return err
}

// awaitReach keeps out a replica that is cut off from the others. If it
// joined, every topology change would wait for it until it gave up again.
func (p *Plane) awaitReach(ctx context.Context) error {
	var obstacle error
	for p.Err() == nil {
		err := p.checkReach(ctx)
		switch {
		case ctx.Err() != nil && obstacle != nil:
			return obstacle
		case ctx.Err() != nil || err == nil:
			return ctx.Err()
		}
		obstacle = err
		p.config.Logger.Warn("waiting to join the cluster", "cause", obstacle)
	}
	return p.Err()
}

// checkReach takes heartbeatWait to fail.
func (p *Plane) checkReach(ctx context.Context) error {
	verdictAt := time.Now().Add(heartbeatWait)
	members := p.View().Members()
	failures := make([]error, len(members))
	var probes sync.WaitGroup
	for i, member := range members {
		probes.Go(func() { failures[i] = p.link.Probe(ctx, peerOf(member)) })
	}
	probes.Wait()

	for i, member := range members {
		if failures[i] == nil || cluster.Vanished(failures[i]) {
			continue
		}
		sleep(ctx, time.Until(verdictAt))
		if now := p.View().Member(member.ID); now != nil && now.LastHeartbeat != member.LastHeartbeat {
			return fmt.Errorf("the live replica %q cannot be reached at %s: %w", member.Name, member.Address, failures[i])
		}
	}
	if !slices.Contains(failures, nil) {
		return nil
	}
	if err := p.link.Probe(ctx, cluster.Peer{Address: p.link.Address(), Fingerprint: p.link.Fingerprint()}); err != nil {
		sleep(ctx, time.Until(verdictAt))
		return fmt.Errorf("the peer advertise address %s does not lead to this replica: %w", p.link.Address(), err)
	}
	return nil
}

func peerOf(member *topology.Member) cluster.Peer {
	return cluster.Peer{ID: cluster.ID(member.ID), Address: member.Address, Fingerprint: member.Fingerprint}
}
