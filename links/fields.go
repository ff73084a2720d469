package links

import (
	"strconv"
	"unicode/utf8"

	"github.com/lepusmq/lepus/codec"
)

// field is one of AMQP's properties, other than the headers, as text.
type field struct {
	// name is the one that RabbitMQ's HTTP API uses.
	name string
	flag codec.PropertyFlags
	get  func(*codec.Properties) string
	// store reports whether the text is a value of the property.
	store func(*codec.Properties, string) bool
}

var fields = []field{
	textField("content_type", codec.HasContentType, func(p *codec.Properties) *string { return &p.ContentType }),
	textField("content_encoding", codec.HasContentEncoding, func(p *codec.Properties) *string { return &p.ContentEncoding }),
	numberField("delivery_mode", codec.HasDeliveryMode, func(p *codec.Properties) *uint8 { return &p.DeliveryMode }),
	numberField("priority", codec.HasPriority, func(p *codec.Properties) *uint8 { return &p.Priority }),
	textField("correlation_id", codec.HasCorrelationID, func(p *codec.Properties) *string { return &p.CorrelationID }),
	textField("reply_to", codec.HasReplyTo, func(p *codec.Properties) *string { return &p.ReplyTo }),
	textField("expiration", codec.HasExpiration, func(p *codec.Properties) *string { return &p.Expiration }),
	textField("message_id", codec.HasMessageID, func(p *codec.Properties) *string { return &p.MessageID }),
	numberField("timestamp", codec.HasTimestamp, func(p *codec.Properties) *uint64 { return &p.Timestamp }),
	textField("type", codec.HasType, func(p *codec.Properties) *string { return &p.Type }),
	textField("user_id", codec.HasUserID, func(p *codec.Properties) *string { return &p.UserID }),
	textField("app_id", codec.HasAppID, func(p *codec.Properties) *string { return &p.AppID }),
	textField("cluster_id", codec.HasClusterID, func(p *codec.Properties) *string { return &p.ClusterID }),
}

func fieldNamed(name string) *field {
	for i := range fields {
		if fields[i].name == name {
			return &fields[i]
		}
	}
	return nil
}

// set changes nothing, and returns false, if the text is no value of the property.
func (f *field) set(p *codec.Properties, text string) bool {
	if !f.store(p, text) {
		return false
	}
	p.Flags |= f.flag
	return true
}

func textField(name string, flag codec.PropertyFlags, in func(*codec.Properties) *string) field {
	return field{name, flag, func(p *codec.Properties) string { return *in(p) }, func(p *codec.Properties, text string) bool {
		if !isShortString(text) {
			return false
		}
		*in(p) = text
		return true
	}}
}

func numberField[T uint8 | uint64](name string, flag codec.PropertyFlags, in func(*codec.Properties) *T) field {
	get := func(p *codec.Properties) string { return strconv.FormatUint(uint64(*in(p)), 10) }
	return field{name, flag, get, func(p *codec.Properties, text string) bool {
		number, err := strconv.ParseUint(text, 10, 64)
		if err != nil || uint64(T(number)) != number {
			return false
		}
		*in(p) = T(number)
		return true
	}}
}

func isShortString(text string) bool {
	return len(text) <= codec.MaxShortString && utf8.ValidString(text)
}
