package mapping

import (
	"bytes"
	"strconv"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/access"
	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mapping/route"
	"github.com/lepusmq/lepus/mapping/topology"
)

const (
	persistentMode = 2
	// maxExpiration is RabbitMQ's longest time to live: ten years in milliseconds.
	maxExpiration = 315_360_000_000
	// maxShortString bounds exchange names and routing keys.
	maxShortString = 255
)

// Publishing is a message as a client sent it. Nothing of it is kept.
type Publishing struct {
	Exchange, RoutingKey []byte
	// Properties are the property flags and list of the content header.
	Properties []byte
	Body       []byte
}

// publisher is what a channel remembers from one publish to the next.
type publisher struct {
	router topology.Router
	// The principal may write to exchange, as of view.
	view         *topology.View
	principal    *access.Principal
	exchange     *topology.Exchange
	limitsTopics bool
}

// Publish checks, routes and stages a message. It never blocks or calls back.
// It leaves in p the properties that a basic.return must carry.
func (c *Channel) Publish(p *Publishing) (routed bool, err error) {
	s := c.session
	if limit := s.broker.config.MaxMessageSize; len(p.Body) > limit {
		return false, codec.Errorf(codec.PreconditionFailed, "message size %d is larger than configured max size %d", len(p.Body), limit)
	}
	if err := c.findExchange(p); err != nil {
		return false, err
	}
	var properties codec.PropertyView
	if err := properties.Scan(p.Properties); err != nil {
		return false, err
	}
	fields := message.Fields{Exchange: p.Exchange, RoutingKey: p.RoutingKey, Properties: p.Properties, Body: p.Body}
	routing := route.Message{RoutingKey: p.RoutingKey}
	if err := c.prepare(&properties, &fields, &routing); err != nil {
		return false, err
	}
	p.Properties = fields.Properties
	if c.stage == nil {
		c.stage = newStage(c.nextNumber)
	}
	if len(p.Exchange) == 0 && bytes.HasPrefix(p.RoutingKey, []byte(replyQueuePrefix)) {
		c.stage.addReply(&fields)
		return true, nil
	}
	queues := c.router.Route(c.view, c.exchange, &routing)
	c.stage.add(&fields, queues, s.broker.now)
	return len(queues) > 0, nil
}

func (c *Channel) findExchange(p *Publishing) error {
	s := c.session
	if len(p.RoutingKey) > maxShortString {
		return codec.Errorf(codec.PreconditionFailed, "routing key is longer than %d bytes", maxShortString)
	}
	view, principal := s.broker.View(), s.principal.Load()
	if view == c.view && principal == c.principal && string(p.Exchange) == c.exchange.Name {
		return nil
	}
	name := route.Borrow(p.Exchange)
	if err := principal.Check(view, s.vhost, access.Exchange, name, access.Write); err != nil {
		return err
	}
	exchange := view.Exchange(s.vhost, name)
	if exchange == nil {
		return topology.ExchangeNotFound(s.vhost, name)
	}
	if exchange.Internal {
		return codec.Errorf(codec.AccessRefused, "cannot publish to internal %s", exchange)
	}
	c.view, c.principal, c.exchange = view, principal, exchange
	c.limitsTopics = exchange.IsTopic() && principal.LimitsTopics(view, s.vhost, exchange.Name)
	return nil
}

// prepare checks the properties, and fills in what queues and routing need of them.
func (c *Channel) prepare(properties *codec.PropertyView, fields *message.Fields, routing *route.Message) error {
	rewrite := string(properties.ReplyTo) == replyQueue
	if rewrite {
		if c.reply == nil {
			return codec.Errorf(codec.PreconditionFailed, "fast reply consumer does not exist")
		}
		properties.ReplyTo = c.reply.replyAddress
	}
	if err := describe(properties, fields, routing); err != nil {
		return err
	}
	if len(properties.Headers) > 0 {
		keys, err := extraKeysOf(properties.Headers)
		if err != nil {
			return err
		}
		if keys.hasBCC {
			properties.Headers, rewrite = properties.Headers.Decode().Without("BCC").AppendFields(nil), true
			routing.Headers = properties.Headers
		}
		routing.ExtraKeys, fields.Hidden = keys.all(), keys.encode()
	}
	if rewrite {
		fields.Properties = properties.Append(nil)
	}
	if c.limitsTopics {
		for _, key := range append([][]byte{routing.RoutingKey}, routing.ExtraKeys...) {
			if err := c.principal.CheckTopic(c.view, c.session.vhost, c.exchange.Name, string(key), access.Write); err != nil {
				return err
			}
		}
	}
	if properties.Flags.Has(codec.HasUserID) && string(properties.UserID) != c.principal.Name && !c.principal.HasTag(access.TagImpersonator) {
		return codec.Errorf(codec.PreconditionFailed, "user_id property set to '%s' but authenticated user was '%s'",
			string(properties.UserID), c.principal.Name)
	}
	return nil
}

// describe copies from a message's properties what queues and routing look at.
func describe(properties *codec.PropertyView, fields *message.Fields, routing *route.Message) (err error) {
	fields.Priority, fields.Persistent = properties.Priority, properties.DeliveryMode == persistentMode
	routing.Headers, routing.Timestamp = properties.Headers, properties.Timestamp
	routing.MessageID, routing.CorrelationID = properties.MessageID, properties.CorrelationID
	if fields.HasTTL = properties.Flags.Has(codec.HasExpiration); fields.HasTTL {
		fields.TTL, err = parseExpiration(properties.Expiration)
	}
	return err
}

// parseExpiration refuses in the words of Erlang's string:to_integer, as RabbitMQ does.
func parseExpiration(text []byte) (uint64, error) {
	digits := text
	if len(text) > 0 && (text[0] == '+' || text[0] == '-') {
		digits = text[1:]
	}
	rest := bytes.TrimLeft(digits, "0123456789")
	value, _ := strconv.ParseInt(route.Borrow(text), 10, 64)
	var reason string
	switch {
	case len(rest) == len(digits):
		reason = "no_integer"
	case len(rest) > 0:
		reason = "{leftover_string," + strconv.Quote(string(rest)) + "}"
	case value < 0:
		reason = "{value_negative," + string(text) + "}"
	case value > maxExpiration:
		reason = "{value_too_large," + string(digits) + "}"
	default:
		return uint64(value), nil
	}
	return 0, codec.Errorf(codec.PreconditionFailed, "invalid expiration '%s': %s", string(text), reason)
}
