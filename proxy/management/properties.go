package management

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/definitions"
)

// properties are a message's, in JSON an object with those that are present.
type properties codec.Properties

// property is the JSON name of a property, its flag, and a pointer to its field.
type property struct {
	name  string
	flag  codec.PropertyFlags
	value any
}

func (p *properties) list() []property {
	return []property{
		{"content_type", codec.HasContentType, &p.ContentType},
		{"content_encoding", codec.HasContentEncoding, &p.ContentEncoding},
		{"headers", codec.HasHeaders, &p.Headers},
		{"delivery_mode", codec.HasDeliveryMode, &p.DeliveryMode},
		{"priority", codec.HasPriority, &p.Priority},
		{"correlation_id", codec.HasCorrelationID, &p.CorrelationID},
		{"reply_to", codec.HasReplyTo, &p.ReplyTo},
		{"expiration", codec.HasExpiration, &p.Expiration},
		{"message_id", codec.HasMessageID, &p.MessageID},
		{"timestamp", codec.HasTimestamp, &p.Timestamp},
		{"type", codec.HasType, &p.Type},
		{"user_id", codec.HasUserID, &p.UserID},
		{"app_id", codec.HasAppID, &p.AppID},
		{"cluster_id", codec.HasClusterID, &p.ClusterID},
	}
}

// MarshalJSON writes no properties as [], which is what RabbitMQ's clients have learnt to read.
func (p properties) MarshalJSON() ([]byte, error) {
	present := map[string]any{}
	for _, property := range p.list() {
		if p.Flags.Has(property.flag) {
			present[property.name] = property.value
		}
	}
	if len(present) == 0 {
		return []byte("[]"), nil
	}
	return json.Marshal(present)
}

// UnmarshalJSON ignores unknown names, as RabbitMQ does.
func (p *properties) UnmarshalJSON(data []byte) error {
	var given map[string]json.RawMessage
	if json.Unmarshal(data, &given) != nil && strings.Trim(string(data), "[] \t\r\n") != "" {
		return errors.New("properties must be an object")
	}
	for _, property := range p.list() {
		if raw, ok := given[property.name]; ok && string(raw) != "null" {
			if err := property.set(raw); err != nil {
				return fmt.Errorf("property %s: %s", property.name, definitions.Explain(err))
			}
			p.Flags |= property.flag
		}
	}
	return nil
}

func (p property) set(raw json.RawMessage) error {
	switch value := p.value.(type) {
	case *uint8, *uint64:
		return json.Unmarshal([]byte(strings.Trim(string(raw), `"`)), value) // Forms send numbers in quotes.
	case *string:
		if err := json.Unmarshal(raw, value); err != nil || len(*value) <= codec.MaxShortString {
			return err
		}
		return fmt.Errorf("must not be longer than %d bytes", codec.MaxShortString)
	default:
		return json.Unmarshal(raw, value)
	}
}
