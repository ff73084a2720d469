package management

import (
	"cmp"
	"encoding/base64"
	"errors"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping"
	"github.com/lepusmq/lepus/mapping/definitions"
	"github.com/lepusmq/lepus/mapping/message"
)

const (
	// MaxGetCount is the most messages that one get returns.
	MaxGetCount = 10_000
	// MaxGetBytes ends a get or move early. The message that crosses it is the last.
	MaxGetBytes = 32 << 20
	// MaxBrowseCount is the most messages on one page of a queue.
	MaxBrowseCount     = 100
	defaultBrowseCount = 20
	// maxPropertiesSize is what fits in the content header of the largest frame.
	maxPropertiesSize = 128<<10 - 20
)

func messageRoutes() []route {
	return []route{
		on("POST exchanges/{vhost}/{exchange}/publish", vhostUsers, publish),
		on("POST queues/{vhost}/{queue}/get", vhostUsers, getMessages),
		on("GET queues/{vhost}/{queue}/messages", vhostUsers, browse),
	}
}

// publication is a message in a request.
type publication struct {
	RoutingKey string     `json:"routing_key"`
	Properties properties `json:"properties"`
	Payload    string     `json:"payload"`
	Encoding   string     `json:"payload_encoding"`
}

func (p *publication) encode(exchange string, maxSize int) (*mapping.Publishing, error) {
	out := &mapping.Publishing{
		Exchange: []byte(exchange), RoutingKey: []byte(p.RoutingKey), Properties: (*codec.Properties)(&p.Properties).Append(nil),
	}
	var err error
	switch p.Encoding {
	case "string":
		out.Body = []byte(p.Payload)
	case "base64":
		if out.Body, err = base64.StdEncoding.DecodeString(p.Payload); err != nil {
			return nil, badRequest("payload is not base64")
		}
	default:
		return nil, badRequest("payload_encoding must be string or base64")
	}
	if len(out.Body) > maxSize {
		return nil, badRequest("406 PRECONDITION_FAILED - message size %d is larger than configured max size %d", len(out.Body), maxSize)
	}
	if len(out.Properties) > maxPropertiesSize {
		return nil, badRequest("the properties take more than %d bytes, which no consumer could receive", maxPropertiesSize)
	}
	return out, invalid(definitions.CheckNames(p.RoutingKey))
}

func publish(c *call) error {
	session, err := c.session()
	if err != nil {
		return err
	}
	if c.pathExchange() == nil {
		return notFound("exchange_not_found")
	}
	var body publication
	maxSize := c.api.config.MaxMessageSize
	if err := decodeUpTo(c, int64(base64.StdEncoding.EncodedLen(maxSize))+MaxBodySize, &body,
		"routing_key", "properties", "payload", "payload_encoding"); err != nil {
		return err
	}
	publishing, err := body.encode(c.exchangeName("exchange"), maxSize)
	if err != nil {
		return err
	}
	routed, accepted, err := c.channel(session).PublishAndWait(c.ctx, publishing)
	if refusal, ok := errors.AsType[*codec.Error](err); ok && !refusal.Code.ClosesConnection() {
		return badRequest("%d %s", refusal.Code, refusal.Text)
	} else if err != nil {
		return err
	}
	if routed && !accepted {
		return badRequest("rejected Unable to publish message. Check queue limits.")
	}
	return reply(c, struct {
		Routed bool `json:"routed"`
	}{routed})
}

// delivery is a message in an answer.
type delivery struct {
	Exchange    string     `json:"exchange"`
	RoutingKey  string     `json:"routing_key"`
	Redelivered bool       `json:"redelivered"`
	Remaining   *uint32    `json:"message_count,omitempty"`
	Properties  properties `json:"properties"`
	Size        int        `json:"payload_bytes"`
	Payload     string     `json:"payload"`
	Encoding    string     `json:"payload_encoding"`
}

// rendering is how payloads are shown.
type rendering struct {
	Encoding string  `json:"encoding"`
	Truncate *number `json:"truncate"`
}

func (r rendering) check() error {
	if r.Encoding != "auto" && r.Encoding != "base64" {
		return badRequest("Unsupported encoding. Please use auto or base64.")
	}
	return cmp.Or(r.Truncate, new(number)).within("truncate", 0, math.MaxInt64)
}

func (r rendering) render(d *message.Delivery) (delivery, error) {
	exchange, key, rawProperties, body := d.Entry.Parts()
	parsed, err := codec.ParseProperties(rawProperties)
	form := delivery{
		Exchange: string(exchange), RoutingKey: string(key), Redelivered: d.Redelivered, Properties: properties(parsed), Size: len(body),
	}
	isText := r.Encoding == "auto" && utf8.Valid(body)
	if r.Truncate != nil && int64(*r.Truncate) < int64(len(body)) {
		end := int(*r.Truncate)
		for isText && !utf8.RuneStart(body[end]) {
			end--
		}
		body = body[:end]
	}
	if isText {
		form.Payload, form.Encoding = string(body), "string"
	} else {
		form.Payload, form.Encoding = base64.StdEncoding.EncodeToString(body), "base64"
	}
	return form, err
}

var ackModes = map[string]message.Outcome{
	"ack_requeue_true": message.Requeue, "reject_requeue_true": message.Requeue,
	"ack_requeue_false": message.Ack, "reject_requeue_false": message.Reject,
}

func settle(channel *mapping.Channel, got *mapping.Got, outcome message.Outcome) {
	channel.Settle(got.From, outcome, message.Range{First: got.Delivery.ID, End: got.Delivery.ID + 1})
}

// queueSession opens a session for taking many of the path's queue's messages into memory.
func (c *call) queueSession() (*mapping.Session, error) {
	session, err := c.session()
	if err != nil {
		return nil, err
	}
	if c.pathQueue() == nil {
		return nil, notFound("queue_not_found")
	}
	return session, c.takeBulkyTurn()
}

// getMessages settles only after the answer is written, so that a failure loses nothing.
func getMessages(c *call) error {
	var body struct {
		rendering
		Count   number `json:"count"`
		AckMode string `json:"ackmode"`
	}
	if err := decode(c, &body, "ackmode", "count", "encoding"); err != nil {
		return err
	}
	outcome, known := ackModes[body.AckMode]
	if !known {
		return badRequest("Invalid ackmode value: %s. Valid values are: "+
			"ack_requeue_true, ack_requeue_false, reject_requeue_true, reject_requeue_false", body.AckMode)
	}
	if err := cmp.Or(body.check(), body.Count.within("count", 0, math.MaxInt64)); err != nil {
		return err
	}
	session, err := c.queueSession()
	if err != nil {
		return err
	}
	channel := c.channel(session)
	taken, err := c.take(channel, int(min(body.Count, MaxGetCount)))
	if err != nil {
		return err
	}
	forms := make([]delivery, len(taken))
	for i := range taken {
		if forms[i], err = body.render(&taken[i].Delivery); err != nil {
			return err
		}
		forms[i].Remaining = &taken[i].Remaining
	}
	if err := cmp.Or(reply(c, forms), c.ctx.Err()); err != nil {
		return err
	}
	for i := range taken {
		settle(channel, &taken[i], outcome)
	}
	return nil
}

// take gets messages from the path's queue, and leaves them unsettled.
func (c *call) take(channel *mapping.Channel, count int) (taken []mapping.Got, err error) {
	for size := 0; len(taken) < count && size < MaxGetBytes; {
		got, found, err := channel.Get(c.ctx, c.variables["queue"], false)
		if refusal, ok := errors.AsType[*codec.Error](err); ok && refusal.Code == codec.AccessRefused {
			return nil, unauthorised(refusal.Text)
		}
		if err != nil || !found {
			return taken, err
		}
		taken, size = append(taken, got), size+len(got.Delivery.Entry)
	}
	return taken, nil
}

// queryNumber reads a parameter that is a whole number from 0 to most.
func (c *call) queryNumber(name string, fallback, most int64) (number, error) {
	value, err := strconv.ParseInt(cmp.Or(c.query.Get(name), strconv.FormatInt(fallback, 10)), 10, 64)
	if err != nil {
		value = -1
	}
	return number(value), number(value).within(name, 0, most)
}

// browse shows ready messages without delivering them.
func browse(c *call) error {
	offset, offsetErr := c.queryNumber("offset", 0, math.MaxInt32)
	count, countErr := c.queryNumber("count", defaultBrowseCount, MaxBrowseCount)
	truncate, truncateErr := c.queryNumber("truncate", math.MaxInt64, math.MaxInt64)
	how := rendering{cmp.Or(c.query.Get("encoding"), "auto"), &truncate}
	if err := cmp.Or(offsetErr, countErr, truncateErr, how.check()); err != nil {
		return err
	}
	session, err := c.queueSession()
	if err != nil {
		return err
	}
	deliveries, err := session.Browse(c.ctx, c.variables["queue"], int(offset), int(count))
	if err != nil {
		return err
	}
	forms := make([]delivery, len(deliveries))
	for i := range deliveries {
		if forms[i], err = how.render(&deliveries[i]); err != nil {
			return err
		}
	}
	return reply(c, forms)
}
