package links

import (
	"context"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mover"
	"github.com/lepusmq/lepus/mover/remote"
)

// maxForwardHeaders bounds x-shovelled, which would grow without end in a ring of shovels.
const maxForwardHeaders = 64

// shovelling is a shovel at work, with the URIs that it has chosen.
type shovelling struct {
	*shovel
	from, to remote.URI
	moved    func() uint64
	// exchange and routingKey replace a message's own, unless they are nil.
	exchange, routingKey []byte
	// forwarded is this shovel's entry in x-shovelled.
	forwarded codec.Value
}

func (s *shovel) mover(moved func() uint64) mover.Config {
	work := &shovelling{shovel: s, moved: moved}
	if s.DestinationExchange != nil {
		work.exchange = []byte(*s.DestinationExchange)
	}
	if s.DestinationKey != nil {
		work.routingKey = []byte(*s.DestinationKey)
	}
	if s.DestinationQueue != "" {
		work.exchange, work.routingKey = []byte{}, []byte(s.DestinationQueue)
	}
	config := mover.Config{OpenDestination: work.openDestination, OpenSource: work.openSource, Rewrite: work.rewrite, MaxRetryDelay: defaultRetryDelay}
	if s.ReconnectDelay != nil {
		config.MaxRetryDelay = time.Duration(*s.ReconnectDelay * float64(time.Second))
	}
	return config
}

func (u URIs) pick() remote.URI { return u[rand.N(len(u))] }

func (s *shovelling) openDestination(ctx context.Context, receipts *mover.Receipts) (mover.Destination, error) {
	s.to, s.forwarded = s.DestinationURIs.pick(), codec.Void()
	// A queue that is deleted must not swallow messages: the next attempt makes it again.
	outlet := mover.Outlet{Mandatory: s.DestinationQueue != ""}
	if s.DestinationQueue != "" {
		outlet.Queue = mover.Queue{Name: s.DestinationQueue, Declare: !s.DestinationPredeclared, Arguments: s.DestinationArguments}
	}
	if s.to.IsLocal() {
		return publishLocally(ctx, s.config.Broker, s.to.Vhost, s.key, outlet, receipts)
	}
	return remote.Publish(ctx, s.to, s.key.label(), outlet, receipts)
}

func (s *shovelling) openSource(ctx context.Context) (mover.Source, error) {
	s.from, s.forwarded = s.SourceURIs.pick(), codec.Void()
	tap := mover.Tap{Exchange: valueOf(s.SourceExchange), Key: s.SourceKey, Prefetch: s.prefetch(), ConsumerArguments: s.ConsumerArguments}
	if s.SourceQueue != "" {
		tap.Queue = mover.Queue{Name: s.SourceQueue, Declare: !s.SourcePredeclared, Arguments: s.SourceArguments}
	}
	if s.from.IsLocal() {
		source, err := openLocal(s.config.Broker, s.from.Vhost, s.key).consume(ctx, s.key, tap)
		if err != nil {
			return nil, err
		}
		return s.limit(source, source.waiting), nil
	}
	source, err := remote.Consume(ctx, s.from, s.key.label(), tap)
	if err != nil {
		return nil, err
	}
	return s.limit(source, source.Waiting), nil
}

func (s *shovelling) limit(source mover.Source, waiting uint32) mover.Source {
	switch after := s.DeleteAfter; {
	case after.queueLength:
		return mover.First(uint64(waiting), source)
	case after.counted:
		return mover.First(after.count-s.moved(), source)
	}
	return source
}

func (s *shovelling) rewrite(m *mover.Message) bool {
	if s.exchange != nil {
		m.Exchange = s.exchange
	}
	if s.routingKey != nil {
		m.RoutingKey = s.routingKey
	}
	if !s.ForwardHeaders && !s.TimestampHeader && len(s.Properties) == 0 {
		return true
	}
	properties, err := codec.ParseProperties(m.Properties)
	if err != nil {
		return true // It is for the destination to refuse.
	}
	_ = setProperties(&properties, s.Properties) // They were checked with the parameter.
	if s.ForwardHeaders {
		header, _ := properties.Headers.Get("x-shovelled")
		earlier, _ := header.AsArray()
		entries := append([]codec.Value{s.forwardHeader()}, earlier[:min(len(earlier), maxForwardHeaders-1)]...)
		properties.Headers, properties.Flags = properties.Headers.With("x-shovelled", codec.Array(entries...)), properties.Flags|codec.HasHeaders
	}
	if s.TimestampHeader {
		properties.Headers, properties.Flags = properties.Headers.With("x-shovelled-timestamp", codec.Int64(time.Now().Unix())), properties.Flags|codec.HasHeaders
	}
	m.Properties = properties.Append(nil)
	return true
}

func (s *shovelling) forwardHeader() codec.Value {
	if s.forwarded.Kind() == codec.KindTable {
		return s.forwarded
	}
	var entry codec.Table
	add := func(given bool, name, value string) {
		if given {
			entry = entry.With(name, codec.String(value))
		}
	}
	add(true, "shovelled-by", s.config.Broker.View().ClusterName())
	add(true, "shovel-type", "dynamic")
	add(true, "shovel-name", s.key.Name)
	add(true, "shovel-vhost", s.key.Vhost)
	add(true, "src-uri", s.from.String())
	add(true, "dest-uri", s.to.String())
	add(s.SourceQueue != "", "src-queue", s.SourceQueue)
	add(s.SourceExchange != nil, "src-exchange", valueOf(s.SourceExchange))
	add(s.SourceExchange != nil, "src-exchange-key", s.SourceKey)
	add(s.DestinationExchange != nil, "dest-exchange", valueOf(s.DestinationExchange))
	add(s.DestinationKey != nil, "dest-exchange-key", valueOf(s.DestinationKey))
	add(s.DestinationQueue != "", "dest-queue", s.DestinationQueue)
	s.forwarded = codec.TableValue(entry)
	return s.forwarded
}

// setProperties applies dest-publish-properties.
func setProperties(properties *codec.Properties, values codec.Table) error {
	for _, value := range values {
		field := fieldNamed(value.Name)
		if field == nil || !field.set(properties, value.Value.String()) {
			return fmt.Errorf("dest-publish-properties cannot set %s to %s", value.Name, value.Value)
		}
	}
	return nil
}
