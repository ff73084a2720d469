package mapping

import (
	"bytes"
	"slices"
	"strconv"
	"time"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mapping/queue"
	"github.com/lepusmq/lepus/mapping/route"
	"github.com/lepusmq/lepus/mapping/topology"
)

const rejected = "rejected"

var reasonNames = [...]string{
	queue.Rejected: rejected, queue.Expired: "expired", queue.OverLength: "maxlen", queue.OverDeliveryLimit: "delivery_limit",
}

// forwarder passes one batch of messages on from the queue that they have left.
type forwarder struct {
	broker *Broker
	view   *topology.View
	source *topology.Queue
	// exchange is nil if it does not exist.
	exchange *topology.Exchange
	router   topology.Router
	stage    *stage
	// keep lists the letters that must stay, though no queue has refused them.
	keep []uint64

	// The last death is used again for messages that differ only in their bodies.
	last      message.Fields
	lastDeath death
}

// death is a message as it is dead-lettered.
type death struct {
	reason  queue.Reason
	fields  message.Fields
	routing *route.Message
	// cycle names the queues to which it must not return.
	cycle []string
}

// passOn dead-letters messages, or moves delayed ones on. It calls done once
// every target has answered, with the messages that must be offered again.
func (b *Broker) passOn(id topology.QueueID, letters []queue.Letter, done func(retry []uint64)) {
	f := forwarder{broker: b, view: b.View(), stage: newStage(0)}
	defer f.stage.recycle()
	if f.source = f.view.QueueByID(id); f.source == nil {
		return
	}
	settings := &f.source.Settings
	if isDelayQueue(f.source) {
		f.exchange = f.view.Exchange(f.source.Vhost, f.source.Name)
	} else if settings.HasDeadLetterExchange {
		f.exchange = f.view.Exchange(f.source.Vhost, settings.DeadLetterExchange)
	}
	for _, letter := range letters {
		fields := letter.Entry.Fields()
		if fields.Repeat = letter.Repeat || fields.Repeat; isDelayQueue(f.source) {
			f.passOnDelayed(&fields)
		} else {
			f.deadLetter(letter, &fields)
		}
	}
	retry, atLeastOnce := f.keep, f.atLeastOnce()
	f.stage.send(b, &tally{waiting: uint64(len(letters)), done: func(refused []message.Range) {
		for _, r := range refused {
			for n := r.First; n < r.End && atLeastOnce; n++ {
				retry = append(retry, letters[n].ID)
			}
		}
		done(retry)
	}}, func(int) {}, func(*port) {})
}

// atLeastOnce reports whether a letter that no queue takes must be kept. As on
// RabbitMQ, that needs a quorum queue that refuses publishes when it is full.
func (f *forwarder) atLeastOnce() bool {
	s := &f.source.Settings
	return s.HasDeadLetterExchange && s.DeadLetterAtLeastOnce && s.Overflow == topology.RejectPublish
}

func (f *forwarder) deadLetter(letter queue.Letter, fields *message.Fields) {
	var queues []*topology.Queue
	if f.exchange != nil {
		d := f.deathOf(fields, letter.Reason)
		body, repeat := fields.Body, fields.Repeat
		*fields = d.fields
		fields.Body, fields.Repeat = body, repeat
		queues = f.router.Route(f.view, f.exchange, d.routing)
		inCycle := func(q *topology.Queue) bool { return !isDelayQueue(q) && slices.Contains(d.cycle, q.Name) }
		if slices.ContainsFunc(queues, inCycle) {
			f.stage.add(fields, slices.DeleteFunc(slices.Clone(queues), inCycle), f.broker.now)
			return
		}
	}
	if len(queues) == 0 && f.atLeastOnce() {
		f.keep = append(f.keep, letter.ID)
	}
	f.stage.add(fields, queues, f.broker.now)
}

func (f *forwarder) deathOf(fields *message.Fields, reason queue.Reason) *death {
	last := &f.last
	if f.lastDeath.routing != nil && reason == f.lastDeath.reason && bytes.Equal(fields.Properties, last.Properties) &&
		bytes.Equal(fields.RoutingKey, last.RoutingKey) && bytes.Equal(fields.Exchange, last.Exchange) && bytes.Equal(fields.Hidden, last.Hidden) {
		return &f.lastDeath
	}
	f.last = *fields
	// They were checked when the message was published.
	properties, _ := codec.ParseProperties(fields.Properties)
	extra := parseHidden(fields.Hidden)
	history := recordDeath(&properties, fields, extra.shownKeys(fields.RoutingKey), f.source.Name, reasonNames[reason], time.Unix(0, f.broker.now()))

	d := death{reason: reason, fields: *fields, cycle: cycleOf(history)}
	d.fields.Exchange, d.fields.Properties = []byte(f.exchange.Name), properties.Append(nil)
	if s := &f.source.Settings; s.HasDeadLetterKey {
		d.fields.RoutingKey, d.fields.Hidden, extra = []byte(s.DeadLetterKey), nil, hidden{}
		d.fields.RoutingKey = d.fields.RoutingKey[:min(len(d.fields.RoutingKey), maxShortString)]
	}
	d.routing = f.describe(&d.fields, extra.all())
	f.lastDeath = d
	return &f.lastDeath
}

// describe sets what follows from a message's rewritten properties.
func (f *forwarder) describe(fields *message.Fields, extraKeys [][]byte) *route.Message {
	routing := &route.Message{RoutingKey: fields.RoutingKey, ExtraKeys: extraKeys}
	var properties codec.PropertyView
	if properties.Scan(fields.Properties) == nil {
		_ = describe(&properties, fields, routing) // The expiration was checked when it was published.
	}
	return routing
}

// recordDeath updates x-death and its companions, and returns its entries, newest first.
func recordDeath(p *codec.Properties, fields *message.Fields, keys [][]byte, queueName, reason string, now time.Time) []codec.Value {
	var history []codec.Value
	if value, found := p.Headers.Get("x-death"); found {
		history, _ = value.AsArray()
	}
	entry := codec.Table{
		{Name: "count", Value: codec.Int64(1)},
		{Name: "reason", Value: codec.String(reason)},
		{Name: "queue", Value: codec.String(queueName)},
		{Name: "time", Value: codec.Timestamp(uint64(now.Unix()))},
		{Name: "exchange", Value: codec.String(string(fields.Exchange))},
		{Name: "routing-keys", Value: stringArray(keys...)},
	}
	if fields.HasTTL {
		entry = slices.Insert(entry, 0, codec.Field{Name: "original-expiration", Value: codec.String(strconv.FormatUint(fields.TTL, 10))})
	}
	history = slices.DeleteFunc(slices.Clone(history), func(value codec.Value) bool {
		earlier, _ := value.AsTable()
		if name, why := placeOf(earlier); name != queueName || why != reason {
			return false
		}
		count, _ := earlier.Get("count")
		times, _ := count.AsInt()
		entry = earlier.With("count", codec.Int64(times+1))
		return true
	})
	history = slices.Insert(history, 0, codec.TableValue(entry))

	headers := p.Headers.With("x-death", codec.Array(history...))
	for name, value := range map[string]string{"reason": reason, "queue": queueName, "exchange": string(fields.Exchange)} {
		if _, found := headers.Get("x-first-death-" + name); !found {
			headers = headers.With("x-first-death-"+name, codec.String(value))
		}
		headers = headers.With("x-last-death-"+name, codec.String(value))
	}
	p.Headers, p.Expiration = headers.Sorted(), ""
	p.Flags = p.Flags&^codec.HasExpiration | codec.HasHeaders
	return history
}

func placeOf(entry codec.Table) (queueName, reason string) {
	queueName, _ = stringArgument(entry, "queue")
	reason, _ = stringArgument(entry, "reason")
	return queueName, reason
}

// cycleOf names the queues in which a message has died since a consumer last rejected it.
func cycleOf(history []codec.Value) (queues []string) {
	for _, value := range history {
		entry, _ := value.AsTable()
		name, reason := placeOf(entry)
		if reason == rejected {
			break
		}
		queues = append(queues, name)
	}
	return queues
}
