package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/lepusmq/lepus/links"
	"github.com/lepusmq/lepus/mapping"
	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/proxy"
)

// The steps of a stop take at most these times, besides the drain time. The chart's grace period covers their sum.
const (
	handOverTimeout = 10 * time.Second
	closeTimeout    = 5 * time.Second
	leaveTimeout    = 10 * time.Second
)

// replica is one membership of the cluster, with all that serves its clients.
type replica struct {
	*process
	broker *mapping.Broker
	server *proxy.Server
	links  *links.Runner
	// life ends when the replica begins to close.
	life context.Context
	// closers undo the start, last first.
	closers []func()
}

// startReplica joins the cluster and begins to serve. The first of a process also applies the definitions.
func (p *process) startReplica(ctx context.Context, first bool) (*replica, error) {
	r := &replica{process: p}
	if err := r.start(ctx, first); err != nil {
		if r.broker != nil {
			_ = r.leave() // Otherwise the others would have to find out.
		}
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *replica) start(ctx context.Context, first bool) error {
	// Binding comes first, so that a port in use is found before the cluster is disturbed.
	listeners, err := r.listen()
	if err != nil {
		return err
	}
	if err := r.join(ctx); err != nil {
		return err
	}
	s := r.settings
	r.server = proxy.NewServer(r.broker, r.authenticator, proxy.Config{
		Product: s.AMQP.Product, Version: s.AMQP.Version, LepusVersion: buildVersion(), Heartbeat: s.AMQP.Heartbeat,
		ChannelMax: s.AMQP.ChannelMax, MaxConnections: int(s.AMQP.MaxConnections), MaxMessageSize: int(s.MaxMessageSize), Logger: r.logger,
	})
	r.onClose(r.server.Abort)
	r.onClose(r.metrics.Attach(r.broker, r.server))
	var end func()
	r.life, end = context.WithCancel(context.WithoutCancel(ctx))
	r.onClose(end)
	api := r.newAPI(listeners)

	if err := r.bootstrap(ctx); err != nil {
		return err
	}
	if first {
		if err := r.importDefinitions(ctx); err != nil {
			return err
		}
	}
	if err := r.followManagedDefinitions(ctx); err != nil {
		return err
	}
	r.accept(listeners, api)
	return nil
}

func (r *replica) join(ctx context.Context) error {
	logs, err := r.openStore(ctx)
	if err != nil {
		return err
	}
	r.onClose(func() {
		if err := logs.Close(); err != nil {
			r.logger.Warn("cannot close the store", "reason", err)
		}
	})
	s := r.settings
	broker, err := mapping.Start(ctx, mapping.Config{
		Store: logs, PeerListen: string(s.Listen.Peer), PeerAdvertise: string(s.Listen.PeerAdvertise), Name: r.name,
		Version: buildVersion(), MemoryLimit: r.memoryLimit, MaxMessageSize: int(s.MaxMessageSize), Logger: r.logger,
	})
	if err != nil {
		return fmt.Errorf("cannot join the cluster: %w", err)
	}
	r.broker = broker
	r.onClose(broker.Abort)
	topics, _ := logs.(store.Topics)
	r.links = links.Start(links.Config{Broker: broker, Topics: topics, Logger: r.logger})
	r.onClose(r.links.Abort)
	r.onClose(r.metrics.AttachLinks(r.links))
	return nil
}

func (r *replica) onClose(undo func()) { r.closers = append(r.closers, undo) }

// close drops whatever is left, without waiting for the store or other replicas.
func (r *replica) close() {
	for _, undo := range slices.Backward(r.closers) {
		undo()
	}
}

// stop hands the queues over while this replica's clients still work, and only then closes them.
func (r *replica) stop() error {
	defer r.close()
	r.logger.Info("stopping")
	if err := within(handOverTimeout, r.broker.HandOver); err != nil {
		r.logger.Warn("not all queues were handed over", "reason", err)
	}
	drain := r.settings.DrainTime
	if err := within(drain+closeTimeout, func(ctx context.Context) error { return r.server.Shutdown(ctx, drain) }); err != nil {
		r.logger.Warn("dropped the clients that did not answer the close")
	}
	if err := r.leave(); err != nil {
		if errors.Is(err, context.DeadlineExceeded) {
			err = errors.New("the store or another replica does not answer")
		}
		return fmt.Errorf("stopped without leaving the cluster in order, as after a crash: %w", err)
	}
	r.logger.Info("stopped")
	return nil
}

// leave stops the links only now, since publishers' confirms may wait for a bridge.
func (r *replica) leave() error {
	return within(leaveTimeout, func(ctx context.Context) error { return cmp.Or(r.links.Stop(ctx), r.broker.Stop(ctx)) })
}

func within(limit time.Duration, step func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	return step(ctx)
}

func (r *replica) storeName() string {
	return cmp.Or(r.settings.Pulsar.URL, "embedded in "+r.settings.DataDir)
}
