package links

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/access"
	"github.com/lepusmq/lepus/mapping/definitions"
	"github.com/lepusmq/lepus/mapping/topology"
	"github.com/lepusmq/lepus/mover"
)

// The directions of a bridge, as Lepus sees them.
const (
	Out = "out"
	In  = "in"
)

const (
	// confirmArgument makes a classic queue hold its confirms until its consumer has acknowledged.
	confirmArgument = "x-pulsar-confirm"
	// An out bridge's prefetch is also bounded in bytes. Pulsar's is not, so it is lower.
	defaultOutPrefetch = 10_000
	defaultInPrefetch  = 1000
)

// notInSubscription matches what a subscription's name cannot hold.
var notInSubscription = regexp.MustCompile(`[^-=:.\w]`)

// Bridge is the value of a bridge's parameter. Once parsed, it has its defaults.
type Bridge struct {
	Direction string `json:"direction"`
	Topic     string `json:"topic"`
	Prefetch  uint16 `json:"prefetch"`

	Queue    string `json:"queue,omitempty"`
	Confirm  string `json:"confirm,omitempty"`
	Batching string `json:"batching,omitempty"`

	Exchange     *string `json:"exchange,omitempty"`
	RoutingKey   *string `json:"routing-key,omitempty"`
	Subscription string  `json:"subscription,omitempty"`
	Start        string  `json:"start,omitempty"`
	Unroutable   string  `json:"unroutable,omitempty"`
}

type bridge struct {
	Bridge
	config *Config
	key    Key
}

// ParseBridge reads a parameter's value.
func (r *Runner) ParseBridge(p *topology.Parameter) (*Bridge, error) {
	b, err := parseBridge(&r.config, p)
	return &b.Bridge, err
}

func parseBridge(config *Config, p *topology.Parameter) (*bridge, error) {
	b := &bridge{config: config, key: keyOf(p)}
	if config.Topics == nil {
		return b, unsupportedError("a bridge needs Pulsar, and this server uses the embedded store")
	}
	err := decode(p.Value, &b.Bridge)
	if err != nil {
		return b, err
	}
	if b.Topic, err = config.Topics.CheckTopic(b.Topic); err != nil {
		return b, err
	}
	switch b.Direction {
	case Out:
		return b, b.completeOut()
	case In:
		return b, b.completeIn()
	}
	return b, errors.New(`direction must be "out", from a queue to the topic, or "in", from the topic to an exchange`)
}

func (b *bridge) completeOut() error {
	if b.Exchange != nil || b.RoutingKey != nil || b.Subscription+b.Start+b.Unroutable != "" {
		return errors.New("exchange, routing-key, subscription, start and unroutable are for direction in; bind the queue to route messages out")
	}
	b.Queue, b.Prefetch = cmp.Or(b.Queue, b.key.Name), cmp.Or(b.Prefetch, defaultOutPrefetch)
	b.Confirm, b.Batching = cmp.Or(b.Confirm, "topic"), cmp.Or(b.Batching, "by-key")
	return cmp.Or(definitions.CheckNames(b.Queue), oneOf("confirm", b.Confirm, "topic", "queue"), oneOf("batching", b.Batching, "by-key", "mixed"))
}

func (b *bridge) completeIn() error {
	b.Subscription = cmp.Or(b.Subscription, b.defaultSubscription())
	b.Start, b.Unroutable, b.Prefetch = cmp.Or(b.Start, "earliest"), cmp.Or(b.Unroutable, "drop"), cmp.Or(b.Prefetch, defaultInPrefetch)
	switch {
	case b.Queue+b.Confirm+b.Batching != "":
		return errors.New("queue, confirm and batching are for direction out")
	case b.Exchange == nil:
		return errors.New("exchange must be given")
	case notInSubscription.MatchString(b.Subscription):
		return errors.New("subscription may hold only letters, digits and -=:._")
	}
	return cmp.Or(definitions.CheckNames(*b.Exchange, valueOf(b.RoutingKey), b.Subscription),
		oneOf("start", b.Start, "earliest", "latest"), oneOf("unroutable", b.Unroutable, "drop", "hold"))
}

// defaultSubscription differs between clusters, vhosts and bridges, which would otherwise take each other's messages.
func (b *bridge) defaultSubscription() string {
	const maxSlug = 64
	slug := notInSubscription.ReplaceAllString(b.key.Name, "_")
	return "lepus-" + slug[:min(len(slug), maxSlug)] + "-" + markOf(b.config.Topics.Home(), b.key.Vhost, b.key.Name)
}

func (b *bridge) check(view *topology.View, by *access.Principal) error {
	if !by.HasTag(access.TagAdministrator) {
		return errors.New("only an administrator can name a Pulsar topic")
	}
	return b.checkQueue(view)
}

// checkQueue refuses a queue that would confirm before the topic has the message, unless that was asked for.
func (b *bridge) checkQueue(view *topology.View) error {
	queue := view.Queue(b.key.Vhost, b.Queue)
	if b.Direction != Out || queue == nil {
		return nil
	}
	if queue.Type == topology.Stream {
		return fmt.Errorf("queue %q is a stream, which keeps no position for a bridge", b.Queue)
	}
	argument, _ := queue.Arguments.Get(confirmArgument)
	if waits, _ := argument.AsBool(); b.Confirm == "topic" && (!waits || queue.Type != topology.Classic) {
		return fmt.Errorf(`queue %q confirms before Pulsar has a message: make it a classic queue with %s = true, or set "confirm": "queue"`, b.Queue, confirmArgument)
	}
	return nil
}

// declaration makes the queue of an out bridge, if that is absent.
func (b *bridge) declaration(view *topology.View) []topology.Command {
	if b.Direction != Out || view.Queue(b.key.Vhost, b.Queue) != nil {
		return nil
	}
	arguments := codec.Table{}.With("x-queue-type", codec.String("classic"))
	if b.Confirm == "topic" {
		arguments = arguments.With(confirmArgument, codec.Bool(true))
	}
	return []topology.Command{topology.DeclareQueue{Vhost: b.key.Vhost, Name: b.Queue, Durable: true, Arguments: arguments}}
}

// Companions returns the commands that go with setting a parameter, so
// that the queue of an out bridge can be bound as soon as the bridge is set.
func (r *Runner) Companions(view *topology.View, p definitions.Parameter) []topology.Command {
	if p.Component != BridgeComponent {
		return nil
	}
	b, err := parseBridge(&r.config, &topology.Parameter{Component: p.Component, Vhost: p.Vhost, Name: p.Name, Value: p.Value})
	if err != nil {
		return nil
	}
	return b.declaration(view)
}

func (b *bridge) provideQueue(ctx context.Context) error {
	plane := b.config.Broker.Plane()
	for _, command := range b.declaration(plane.View()) {
		result, err := plane.Propose(ctx, command)
		if err != nil {
			return err
		}
		if result.Err != nil {
			return result.Err
		}
	}
	return b.checkQueue(plane.View())
}

// exchangeMark names a place on this cluster.
func (b *bridge) exchangeMark(exchange, routingKey string) string {
	return markOf(b.config.Topics.Home(), b.key.Vhost, exchange, routingKey)
}

func (b *bridge) mover(func() uint64) mover.Config {
	if b.Direction == Out {
		return b.outward()
	}
	return b.inward()
}
