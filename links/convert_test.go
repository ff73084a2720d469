package links

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/topology"
	"github.com/lepusmq/lepus/mover"
)

type home struct{ store.Topics }

func (home) Home() string { return "lepus/test" }

func inBridge(exchange, topic string) *topicSource {
	return &topicSource{bridge: &bridge{Bridge: Bridge{Exchange: &exchange}, config: &Config{Topics: home{}}}, mark: topicMark(topic)}
}

// Whatever a Pulsar producer sets must not stop the bridge, route the message, or pass for a checked user.
func FuzzPulsarMessagesCanBePublished(f *testing.F) {
	long := strings.Repeat("é", 200)
	for _, seed := range [][3]string{
		{"k", "CC", "q"}, {long, long, "v"}, {"\xff", "\xff", "\xff"}, {"", "amqp.expiration", "soon"}, {"", "amqp.expiration", "999999999999999"},
		{"", "amqp.user_id", "guest"}, {"", "amqp.priority", "256"}, {"", "amqp.type", long}, {"", typesProperty, "AAAA"},
		{"", "amqp.reply_to", "amq.rabbitmq.reply-to"},
	} {
		f.Add(seed[0], seed[1], seed[2])
	}
	f.Fuzz(func(t *testing.T, key, name, value string) {
		if name == trailName {
			return
		}
		var m mover.Message
		inBridge("x", "t").convert(nil, &store.TopicMessage{Key: key, Properties: map[string]string{name: value}}, &m)
		p, err := codec.ParseProperties(m.Properties)
		_, copies := p.Headers.Get("CC")
		var ttl uint64
		if _, notNumber := fmt.Sscan(p.Expiration, &ttl); p.Flags.Has(codec.HasExpiration) && (notNumber != nil || ttl > topology.MaxExpiry) {
			t.Errorf("expiration %q", p.Expiration)
		}
		if err != nil || copies || p.Flags.Has(codec.HasUserID) || p.ReplyTo == "amq.rabbitmq.reply-to" || !isShortString(string(m.RoutingKey)) {
			t.Errorf("got key %q and %+v, %v", m.RoutingKey, p, err)
		}
		if whole, found := p.Headers.Get(keyHeader); string(m.RoutingKey) != key && (!found || whole != codec.String(key)) {
			t.Errorf("the key %q is lost", key)
		}
	})
}

func TestChangedTextBeatsTheTypedHeader(t *testing.T) {
	sent := codec.Properties{Flags: codec.HasHeaders, Headers: codec.Table{}.With("a", codec.Int32(1)).With("b", codec.Int32(2))}
	properties, _ := propertiesOf("", &sent)
	properties["b"] = "3"
	got := amqpPropertiesOf(&store.TopicMessage{Properties: properties}).Headers
	if !got.Equal(sent.Headers.With("b", codec.String("3"))) {
		t.Errorf("got %v", got)
	}
}

func TestTrailEndsLongChains(t *testing.T) {
	var path trail
	for hop := range MaxBridgeHops {
		mark := topicMark(fmt.Sprint("t", hop))
		if path.forbids(mark) {
			t.Fatalf("hop %d is forbidden", hop)
		}
		if path = trail(path.with(mark)); !path.forbids(topicMark(fmt.Sprint("t", hop, "-partition-3"))) {
			t.Fatalf("hop %d may return to a partition of its topic", hop)
		}
	}
	if !path.forbids(topicMark("another")) {
		t.Error("the chain has no end")
	}
}

func FuzzShovelValues(f *testing.F) {
	f.Add(`{"src-uri":["amqp://","amqp:///a"],"dest-uri":"amqp://","src-queue":"q","delete-after":3,"publish-properties":{"priority":1}}`)
	f.Add(`{"src-uri":null,"dest-uri":[],"src-exchange":"x"}`)
	f.Fuzz(func(t *testing.T, value string) {
		s, err := parseShovel(nil, &topology.Parameter{Value: []byte(value)})
		if err == nil && (len(s.SourceURIs) == 0 || len(s.DestinationURIs) == 0 || s.mover(nil).MaxRetryDelay < 0) {
			t.Errorf("took %+v", s)
		}
	})
}
