package links

import (
	"encoding/base64"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/topology"
)

// The properties of a Pulsar message that are not headers.
const (
	amqpPrefix       = "amqp."
	exchangeProperty = amqpPrefix + "exchange"
	// typesProperty is a table, in base64, of the headers that are not plain text.
	typesProperty = amqpPrefix + "typed_headers"
)

// The headers that a bridge adds to a message from Pulsar.
const (
	idHeader  = "x-pulsar-message-id"
	keyHeader = "x-pulsar-key"
	// otherHeader lists, as pairs, the properties whose names no header can have.
	otherHeader = "x-pulsar-properties"
)

const (
	persistentMode = 2
	// maxEventTime is the end of the year 2261, in seconds. Pulsar's client counts nanoseconds.
	maxEventTime = 9_214_646_400
)

// propertiesOf gives a message's AMQP properties the form that Pulsar has for them.
func propertiesOf(exchange string, p *codec.Properties) (properties map[string]string, eventTime time.Time) {
	properties = make(map[string]string, len(p.Headers)+4)
	var typed codec.Table
	for _, header := range slices.Backward(p.Headers) { // Of two with one name, the first counts.
		name := strings.ToValidUTF8(header.Name, string(utf8.RuneError))
		properties[name] = textOf(header.Value)
		if text, _ := header.Value.AsString(); text != properties[name] || header.Value.Kind() != codec.KindString {
			typed = typed.With(name, header.Value)
		}
	}
	for i := range fields {
		if f := &fields[i]; p.Flags.Has(f.flag) {
			properties[amqpPrefix+f.name] = strings.ToValidUTF8(f.get(p), string(utf8.RuneError))
		}
	}
	if exchange != "" {
		properties[exchangeProperty] = exchange
	}
	if typed != nil {
		properties[typesProperty] = base64.StdEncoding.EncodeToString(codec.AppendTable(nil, typed))
	}
	if p.Timestamp > 0 && p.Timestamp < maxEventTime {
		eventTime = time.Unix(int64(p.Timestamp), 0)
	}
	return properties, eventTime
}

func textOf(value codec.Value) string {
	return strings.ToValidUTF8(value.String(), string(utf8.RuneError))
}

// amqpPropertiesOf is the reverse. Whatever a Pulsar producer has set, the result can be published.
func amqpPropertiesOf(m *store.TopicMessage) codec.Properties {
	p := codec.Properties{Flags: codec.HasHeaders | codec.HasDeliveryMode, DeliveryMode: persistentMode}
	if !m.EventTime.IsZero() {
		p.Flags, p.Timestamp = p.Flags|codec.HasTimestamp, uint64(m.EventTime.Unix())
	}
	if len(m.Properties) == 0 {
		return p
	}
	typed := typedHeaders(m.Properties[typesProperty])
	var others []codec.Value
	for _, name := range slices.Sorted(maps.Keys(m.Properties)) {
		text := m.Properties[name]
		value := codec.String(text)
		// An application on the way may have changed the text, which then counts.
		if exact, found := typed[name]; found && textOf(exact) == text {
			value = exact
		}
		switch {
		case name == typesProperty || name == idHeader || name == trailName || setField(&p, name, text):
		case !isShortString(name) || name == "CC" || name == "BCC": // These two would route.
			others = append(others, codec.Array(codec.String(name), value))
		default:
			p.Headers = append(p.Headers, codec.Field{Name: name, Value: value})
		}
	}
	if others != nil {
		p.Headers = p.Headers.With(otherHeader, codec.Array(others...))
	}
	return p
}

// typedHeaders is empty for a text that is not what propertiesOf wrote.
func typedHeaders(text string) map[string]codec.Value {
	encoded, err := base64.StdEncoding.DecodeString(text)
	if err != nil || text == "" {
		return nil
	}
	table, _ := codec.ParseTable(encoded)
	typed := make(map[string]codec.Value, len(table))
	for _, header := range table {
		typed[header.Name] = header.Value
	}
	return typed
}

// setField reports whether a Pulsar property has become an AMQP property.
func setField(p *codec.Properties, name, text string) bool {
	name, isAMQP := strings.CutPrefix(name, amqpPrefix)
	f := fieldNamed(name)
	if !isAMQP || f == nil {
		return false
	}
	switch f.flag {
	case codec.HasUserID: // Consumers rely on the broker to have checked it.
		return false
	case codec.HasReplyTo:
		if text == "amq.rabbitmq.reply-to" {
			return false
		}
	case codec.HasExpiration:
		if ttl, err := strconv.ParseUint(text, 10, 64); err != nil || ttl > topology.MaxExpiry {
			return false
		}
	}
	return f.set(p, text)
}

// routingKeyOf cuts a key to what AMQP can carry, and tells whether that is all of it.
func routingKeyOf(key string) (string, bool) {
	if isShortString(key) {
		return key, true
	}
	return strings.ToValidUTF8(key[:min(len(key), codec.MaxShortString)], ""), false
}
