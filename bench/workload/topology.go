package workload

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/lepusmq/lepus/bench/client"
)

const (
	// setupConnections share the declaring and deleting, each of which waits for a disk.
	setupConnections = 8
	setupTimeout     = 15 * time.Minute
	hangUpTimeout    = 5 * time.Second
)

// ErrUnsupported means that the server lacks an extension that the workload needs.
var ErrUnsupported = errors.New("not supported by this server")

// withChannel runs work on a connection of its own, which it drops if ctx ends.
func withChannel(ctx context.Context, server client.Endpoint, work func(*amqp.Channel) error) error {
	connection, err := server.Connect()
	if err != nil {
		return err
	}
	hangUp := func() { _ = connection.CloseDeadline(time.Now().Add(hangUpTimeout)) }
	defer hangUp()
	defer context.AfterFunc(ctx, hangUp)()
	channel, err := connection.Channel()
	if err != nil {
		return err
	}
	return work(channel)
}

func forEach[T any](ctx context.Context, server client.Endpoint, items []T, do func(*amqp.Channel, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for first := range min(setupConnections, len(items)) {
		group.Go(func() error {
			return withChannel(ctx, server, func(channel *amqp.Channel) (err error) {
				for i := first; i < len(items) && err == nil; i += setupConnections {
					err = do(channel, items[i])
				}
				return err
			})
		})
	}
	return group.Wait()
}

func (q plannedQueue) declare(channel *amqp.Channel) error {
	_, err := channel.QueueDeclare(q.name, true, false, false, false, q.arguments)
	return err
}

func (q plannedQueue) remove(channel *amqp.Channel) error {
	_, err := channel.QueueDelete(q.name, false, false, false)
	return err
}

func (p *plan) declare(ctx context.Context, server client.Endpoint) error {
	ctx, cancel := context.WithTimeout(ctx, setupTimeout)
	defer cancel()
	if err := withChannel(ctx, server, p.declareExchange); err != nil {
		return err
	}
	if err := forEach(ctx, server, p.queues, func(c *amqp.Channel, q plannedQueue) error { return q.declare(c) }); err != nil {
		return err
	}
	return forEach(ctx, server, p.bindings, func(c *amqp.Channel, b plannedBinding) error {
		return c.QueueBind(p.queues[b.queue].name, b.key, p.name, false, b.arguments)
	})
}

func (p *plan) declareExchange(channel *amqp.Channel) error {
	if p.exchangeType == "" {
		return nil
	}
	err := channel.ExchangeDeclare(p.name, p.exchangeType, true, false, false, false, p.exchangeArguments)
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && p.exchangeType == delayedExchange &&
		(refusal.Code == amqp.PreconditionFailed || refusal.Code == amqp.CommandInvalid) {
		return fmt.Errorf("%w: %s", ErrUnsupported, refusal.Reason)
	}
	return err
}

// remove also runs after an interrupt, so it ignores the end of ctx.
func (p *plan) remove(ctx context.Context, server client.Endpoint) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), setupTimeout)
	defer cancel()
	var err error
	if p.exchangeType != "" {
		err = withChannel(ctx, server, func(c *amqp.Channel) error { return c.ExchangeDelete(p.name, false, false) })
	}
	return errors.Join(err, forEach(ctx, server, p.queues, func(c *amqp.Channel, q plannedQueue) error { return q.remove(c) }))
}
