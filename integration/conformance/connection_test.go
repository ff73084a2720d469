package conformance

import (
	"net/url"
	"regexp"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestServerProperties(t *testing.T) {
	onClassic(t, func(s *scene) {
		properties := s.declarer.connection.Properties
		equal(s, "product", properties["product"], "RabbitMQ")
		if version, _ := properties["version"].(string); !regexp.MustCompile(`^\d+\.\d+\.\d+$`).MatchString(version) {
			s.Errorf("version is %q, not X.Y.Z", version)
		}
		for _, name := range []string{"cluster_name", "platform", "copyright", "information"} {
			if value, _ := properties[name].(string); value == "" {
				s.Errorf("no %s among %v", name, properties)
			}
		}
		capabilities, _ := properties["capabilities"].(amqp.Table)
		for _, name := range []string{
			"publisher_confirms", "exchange_exchange_bindings", "basic.nack", "consumer_cancel_notify", "connection.blocked",
			"consumer_priorities", "authentication_failure_close", "per_consumer_qos", "direct_reply_to",
		} {
			equal(s, name, capabilities[name], true)
		}
	})
}

func TestTuning(t *testing.T) {
	onClassic(t, func(s *scene) {
		tuned := s.connectWith(amqp.Config{Heartbeat: time.Hour, ChannelMax: 65535}).connection.Config
		equal(s, "channel_max", tuned.ChannelMax, 2047)
		equal(s, "frame_max", tuned.FrameSize, 131072)
		equal(s, "heartbeat", tuned.Heartbeat, time.Minute)
	})
}

func (s *scene) address() *url.URL {
	s.Helper()
	address, err := url.Parse(s.nextURL())
	s.must(err)
	return address
}

func TestLoginMechanisms(t *testing.T) {
	onClassic(t, func(s *scene) {
		user := s.address().User
		password, _ := user.Password()
		s.connectWith(amqp.Config{SASL: []amqp.Authentication{&amqp.PlainAuth{Username: user.Username(), Password: password}}}).sync()
		s.connectWith(amqp.Config{SASL: []amqp.Authentication{&amqp.AMQPlainAuth{Username: user.Username(), Password: password}}}).sync()
	})
}

func TestUnknownUserIsRefused(t *testing.T) {
	onClassic(t, func(s *scene) {
		address := s.address()
		address.User = url.UserPassword(unique(), "wrong")
		_, _, err := s.dial(address.String(), amqp.Config{})
		equal[error](s, "login", err, amqp.ErrCredentials)
	})
}

func TestUnknownVhostIsRefused(t *testing.T) {
	onClassic(t, func(s *scene) {
		vhost := unique()
		_, _, err := s.dial(s.nextURL(), amqp.Config{Vhost: vhost})
		equal[error](s, "open", err, &amqp.Error{Code: 530, Reason: "NOT_ALLOWED - vhost " + vhost + " not found", Server: true})
	})
}

func (s *scene) carriesLargeBodyInFramesOf(size int) {
	c := s.connectWith(amqp.Config{FrameSize: size})
	equal(s, "frame_max", c.connection.Config.FrameSize, size)
	queue, body := s.queue(nil), strings.Repeat("0123456789", size)
	c.start("", queue, false, text(body))
	equal(s, "the body is intact", string(c.consume(queue).next().Body) == body, true)
}

func TestSmallFrames(t *testing.T) {
	onClassic(t, func(s *scene) { s.carriesLargeBodyInFramesOf(8192) })
}

func TestChannelErrorSparesOtherChannels(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue, missing := s.queue(nil), unique()
		reader := s.connect().consume(queue)
		other := reader.sibling()
		other.refused(other.inspect(missing), 404, "no "+s.theQueue(missing))
		s.put(queue, "a")
		reader.expect("a")
	})
}

func TestReopenedChannelStartsAfresh(t *testing.T) {
	onClassic(t, func(s *scene) {
		queue := s.queueWith(numbered(20)...)
		first := s.connect()
		for _, body := range numbered(20) {
			c := first.sibling()
			got := c.get(queue, body)[0]
			equal(s, "delivery tag", got.DeliveryTag, 1)
			s.must(got.Ack(false))
			s.must(c.Close())
		}
		s.holds(queue)
	})
}

func TestChannelFlow(t *testing.T) {
	onClassic(t, func(s *scene) {
		s.must(s.declarer.Flow(true))
		s.refuses(func(c *channel) error { return c.Flow(false) }, 540, "active=false")
	})
}

func TestNoWait(t *testing.T) {
	onBoth(t, func(s *scene) {
		c, outer, inner, queue := s.connect(), unique(), unique(), unique()
		s.must(c.Confirm(false))
		s.must(c.ExchangeDeclare(outer, "fanout", true, false, false, true, nil))
		s.must(c.ExchangeDeclare(inner, "fanout", true, false, false, true, nil))
		s.must(c.ExchangeBind(inner, "", outer, true, nil))
		_, err := c.QueueDeclare(queue, true, false, false, true, s.typed(nil))
		s.must(err)
		s.must(c.QueueBind(queue, "", inner, true, nil))
		equal(s, "confirmed", c.outcome(c.start(outer, "", false, text("purged"))), true)
		_, err = c.QueuePurge(queue, true)
		s.must(err)
		deliveries, err := c.Consume(queue, "tag", true, false, false, true, nil)
		s.must(err)
		c.start(outer, "", false, text("kept"))
		equal(s, "body", string(receive(s, "delivery", deliveries).Body), "kept")

		s.must(c.Cancel("tag", true))
		s.must(c.ExchangeUnbind(inner, "", outer, true, nil))
		s.must(c.ExchangeDelete(outer, true, true))
		_, err = c.QueueDelete(queue, false, false, true)
		s.must(err)
		c.sync()
		equal(s, "what is left", []bool{s.exchangeExists(outer), s.exchangeExists(inner), s.queueExists(queue)}, []bool{false, true, false})
	})
}

func TestClosingKeepsUnconfirmedPublishes(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue, c := s.queue(nil), s.connect()
		for _, body := range numbered(20) {
			c.start("", queue, false, text(body))
		}
		s.must(c.Close())
		s.must(c.connection.Close())
		s.comesToHold(queue, numbered(20)...)
	})
}
