package conformance

import (
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

const replyTo = "amq.rabbitmq.reply-to"

// call sends a request from a new connection. It returns the caller, and the address that the server sees.
func (s *scene) call(server *consumer, queue string) (caller *consumer, address string) {
	s.Helper()
	caller = s.connect().subscribe(replyTo, subscription{noAck: true})
	caller.start("", queue, false, amqp.Publishing{ReplyTo: replyTo})
	address = server.next().ReplyTo
	if !strings.HasPrefix(address, replyTo+".") {
		s.Fatalf("reply-to is %q", address)
	}
	return caller, address
}

func TestDirectReplyReachesItsCaller(t *testing.T) {
	onBoth(t, func(s *scene) {
		queue := s.queue(nil)
		server := s.connect().consume(queue)
		for _, body := range numbered(3) {
			caller, address := s.call(server, queue)
			equal(s, "returned", s.isReturned("", address, amqp.Publishing{CorrelationId: "c", Body: []byte(body)}), false)
			s.put(address, "more")
			got := caller.expect(body, "more")[0]
			equal(s, "reply", []string{got.ConsumerTag, got.Exchange, got.RoutingKey, got.CorrelationId}, []string{caller.tag, "", address, "c"})
		}
	})
}

func TestDirectReplyAddressLooksLikeAQueue(t *testing.T) {
	onClassic(t, func(s *scene) {
		s.hasCounts(replyTo, 0, 1)
		queue := s.queue(nil)
		caller, address := s.call(s.connect().consume(queue), queue)
		s.hasCounts(address, 0, 1)
		caller.cancel()
		equal(s, "it exists", s.queueExists(address), false)
		s.put(address, "dropped")
		caller.subscribe(replyTo, subscription{noAck: true})
	})
}

func TestDirectReplyMisuse(t *testing.T) {
	onClassic(t, func(s *scene) {
		s.refuses(func(c *channel) error { return c.tryConsume(replyTo, subscription{}) }, 406, "reply consumer cannot acknowledge")
		s.refuses(publishing("", "k", amqp.Publishing{ReplyTo: replyTo}), 406, "fast reply consumer does not exist")
		s.refuses(func(c *channel) error {
			return c.subscribe(replyTo, subscription{noAck: true}).tryConsume(replyTo, subscription{noAck: true})
		}, 406, "reply consumer already set")
	})
}
