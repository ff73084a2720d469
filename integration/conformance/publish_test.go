package conformance

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/integration/testenv"
)

const maxMessageSize = 16 << 20

// isReturned publishes with the mandatory flag. A return must come before the confirm.
func (s *scene) isReturned(exchange, key string, message amqp.Publishing) bool {
	s.Helper()
	equal(s, "confirmed", s.publisher.outcome(s.publisher.start(exchange, key, true, message)), true)
	select {
	case <-s.publisher.returns:
		return true
	default:
		return false
	}
}

func sent(d amqp.Delivery) amqp.Publishing {
	return amqp.Publishing{
		Headers: d.Headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode,
		Priority: d.Priority, CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration,
		MessageId: d.MessageId, Timestamp: d.Timestamp, Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body,
	}
}

func TestPropertiesAndFieldTypesArriveUnchanged(t *testing.T) {
	onBoth(t, func(s *scene) {
		moment := time.Unix(1700000000, 0)
		full := amqp.Publishing{
			ContentType: "text/plain", ContentEncoding: "identity", DeliveryMode: amqp.Transient, Priority: 3,
			CorrelationId: "c", ReplyTo: "r", Expiration: "3600000", MessageId: "m", Timestamp: moment,
			Type: "t", UserId: s.address().User.Username(), AppId: "app", Body: []byte{0, 0xCE, 0xFF},
			Headers: amqp.Table{
				"bool": true, "byte": byte(200), "int8": int8(-8), "int16": int16(-16), "int32": int32(-32), "int64": int64(math.MinInt64),
				"uint16": uint16(65535), "uint32": uint32(math.MaxUint32), "float": float32(1.5), "double": 2.25,
				"decimal": amqp.Decimal{Scale: 2, Value: 314}, "string": "é\x00", "long": strings.Repeat("x", 5000),
				"bytes": []byte{1, 2}, "time": moment, "void": nil,
				"array": []any{int32(1), "two", []any{false}}, "table": amqp.Table{"inner": amqp.Table{"a": "b"}},
			},
		}
		bare := amqp.Publishing{Body: []byte("bare")}
		queue := s.queue(nil)
		s.send("", queue, full, bare)
		reader := s.connect().consume(queue)
		equal(s, "full message", sent(reader.next()), full)
		equal(s, "bare message", sent(reader.next()), bare)
	})
}

func TestBodySizes(t *testing.T) {
	const framePayload = 131072 - 8
	onBoth(t, func(s *scene) {
		queue := s.queue(nil)
		reader := s.connect().subscribe(queue, subscription{noAck: true})
		for _, size := range []int{0, 1, framePayload - 1, framePayload, framePayload + 1, 2 * framePayload, 1 << 20} {
			s.roundTrip(queue, reader, size)
		}
	})
}

func TestLargeAndSmallBodiesInOneBurst(t *testing.T) {
	play(t, testenv.EachTarget, func(s *scene) {
		queue := s.queue(nil)
		var bodies [][]byte
		for _, size := range []int{600 << 10, 512 << 10, 10, 512<<10 - 1, 0, 700 << 10, 10} {
			body := make([]byte, size)
			_, _ = rand.Read(body)
			s.send("", queue, amqp.Publishing{Body: body})
			bodies = append(bodies, body)
		}
		var start amqp.Table
		if s.queueType == stream {
			start = amqp.Table{"x-stream-offset": "first"}
		}
		reader := s.read(queue, start)
		for i, want := range bodies {
			if got := reader.next().Body; !bytes.Equal(got, want) {
				s.Fatalf("message %d: %d bytes arrived as %d other bytes", i, len(want), len(got))
			}
		}
	}, classic, quorum, stream)
}

func (s *scene) roundTrip(queue string, reader *consumer, size int) {
	s.Helper()
	body := make([]byte, size)
	_, _ = rand.Read(body)
	s.send("", queue, amqp.Publishing{Body: body})
	if got := reader.next().Body; !bytes.Equal(got, body) {
		s.Fatalf("%d bytes arrived as %d other bytes", size, len(got))
	}
}

func TestMessageSizeLimit(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue := s.queue(nil)
		s.refuses(publishing("", queue, amqp.Publishing{Body: make([]byte, maxMessageSize+1)}),
			406, fmt.Sprintf("message size %d is larger than configured max size %d", maxMessageSize+1, maxMessageSize))
		s.roundTrip(queue, s.connect().subscribe(queue, subscription{noAck: true}), maxMessageSize)
	})
}

func TestMandatoryReturnsWhatIsUnroutable(t *testing.T) {
	onBoth(t, func(s *scene) {
		exchange := s.exchange("direct", nil)
		queue := s.boundQueue(exchange, "bound")
		equal(s, "returned", s.isReturned(exchange, "bound", text("a")), false)
		equal(s, "returned", s.isReturned("", unique(), text("b")), true)
		s.publish(exchange, "unbound", "dropped in silence")

		message := amqp.Publishing{Headers: amqp.Table{"h": "v"}, MessageId: "m", Body: []byte("c")}
		s.publisher.start(exchange, "unbound", true, message)
		equal(s, "return", receive(s, "return", s.publisher.returns), amqp.Return{
			ReplyCode: 312, ReplyText: "NO_ROUTE", Exchange: exchange, RoutingKey: "unbound",
			Headers: message.Headers, MessageId: "m", Body: message.Body,
		})
		s.holds(queue, "a")
	})
}

func TestMandatoryWithoutConfirms(t *testing.T) {
	onClassic(t, func(s *scene) {
		s.declarer.start("", unique(), true, text("a"))
		equal(s, "body", string(receive(s, "return", s.declarer.returns).Body), "a")
	})
}

func TestImmediateIsNotImplemented(t *testing.T) {
	onClassic(t, func(s *scene) {
		s.refuses(func(c *channel) error { return c.Publish("", "k", false, true, text("a")) }, 540, "immediate=true")
	})
}

func TestConfirmsCoverEveryPublishInOrder(t *testing.T) {
	const count = 300
	onBoth(t, func(s *scene) {
		c := s.connect()
		keys := []string{s.queue(nil), s.publisher.declare(unique(), nil), unique()}
		c.start("", keys[0], false, text("before confirm.select"))
		confirms := c.confirming().confirming().NotifyPublish(make(chan amqp.Confirmation, count))
		for i := range count {
			c.start("", keys[i%len(keys)], false, text("a"))
		}
		for i := range uint64(count) {
			equal(s, "confirm", receive(s, "confirm", confirms), amqp.Confirmation{DeliveryTag: i + 1, Ack: true})
		}
		s.hasCounts(keys[0], count/3+1, 0)
		s.hasCounts(keys[1], count/3, 0)
	})
}

func TestChannelSeesItsOwnPublishes(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue, c := s.queue(nil), s.connect()
		for _, body := range numbered(10) {
			c.start("", queue, false, text(body))
			c.get(queue, body)
		}
	})
}

func TestEachPublishersOrderIsKept(t *testing.T) {
	const each = 400
	onBoth(t, func(s *scene) {
		queue := s.queue(nil)
		publishers := []*channel{s.connect(), s.connect(), s.connect()}
		reader := s.connect().prefetch(50).consume(queue)
		for _, body := range numbered(each) {
			for i, c := range publishers {
				c.start("", queue, false, amqp.Publishing{AppId: fmt.Sprint(i), Body: []byte(body)})
			}
		}
		byPublisher := map[string][]amqp.Delivery{}
		for i := range uint64(each * len(publishers)) {
			got := reader.next()
			equal(s, "delivery tag", got.DeliveryTag, i+1)
			byPublisher[got.AppId] = append(byPublisher[got.AppId], got)
			s.must(got.Ack(false))
		}
		for _, deliveries := range byPublisher {
			equal(s, "order", labels(deliveries), numbered(each))
		}
		if s.queueType == classic { // A busy RabbitMQ channel holds acks for a quorum queue back, and loses them when it closes.
			s.must(reader.Close())
			s.holds(queue)
		}
	})
}

func TestUserIDMustBeTheLogin(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue := s.queue(nil)
		s.refuses(publishing("", queue, amqp.Publishing{UserId: "someone"}),
			406, "user_id property set to 'someone' but authenticated user was '"+s.address().User.Username()+"'")
		s.holds(queue)
	})
}

func TestPublishesBeforeAnErrorAreKept(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue, missing, c := s.queue(nil), unique(), s.connect()
		c.start("", queue, false, text("before"))
		c.start(missing, "", false, text("wrong"))
		// The channel may have closed by now, and either way this must go nowhere.
		_ = c.Publish("", queue, false, false, text("after"))
		c.closedWith(404, "no "+s.theExchange(missing))
		s.comesToHold(queue, "before")
	})
}

func TestReturnHasNoBCC(t *testing.T) {
	onClassic(t, func(s *scene) {
		s.publisher.start("", unique(), true, withHeaders("a", amqp.Table{"CC": []any{"cc"}, "BCC": []any{"bcc"}}))
		equal(s, "headers", receive(s, "return", s.publisher.returns).Headers, amqp.Table{"CC": []any{"cc"}})
	})
}
