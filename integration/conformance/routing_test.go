package conformance

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// publishKeys sends one message for each key, with the key as its body.
func (s *scene) publishKeys(exchange string, keys ...string) {
	s.Helper()
	for _, key := range keys {
		s.publish(exchange, key, key)
	}
}

func TestDirectExchange(t *testing.T) {
	onBoth(t, func(s *scene) {
		exchange := s.exchange("direct", nil)
		first, second := s.boundQueue(exchange, "a", "b", "b"), s.boundQueue(exchange, "b", "", "*")
		s.publishKeys(exchange, "a", "b", "A", "c", "", "*")
		got := s.holds(first, "a", "b")[0]
		equal(s, "origin", []string{got.Exchange, got.RoutingKey}, []string{exchange, "a"})
		s.holds(second, "b", "", "*")
	})
}

func TestFanoutExchange(t *testing.T) {
	onBoth(t, func(s *scene) {
		exchange := s.exchange("fanout", nil)
		queues := []string{s.boundQueue(exchange, "x", "y"), s.connect().declare(unique(), nil), s.publisher.declare(unique(), nil)}
		s.bind(queues[1], exchange, "", nil)
		s.bind(queues[2], exchange, "z", nil)
		s.publishKeys(exchange, "a", "x")
		for _, queue := range queues {
			s.holds(queue, "a", "x")
		}
	})
}

func TestTopicExchange(t *testing.T) {
	keys := []string{"", "a", "b", "a.b", "a.b.c", "a..c", "a.", ".", "b.a.b", "a*"}
	matches := map[string][]string{
		"#":     keys,
		"#.#":   keys,
		"":      {""},
		"*":     {"a", "b", "a*"},
		"a":     {"a"},
		"a*":    {"a*"},
		"a.*":   {"a.b", "a."},
		"*.*":   {"a.b", "a.", "."},
		"a.#":   {"a", "a.b", "a.b.c", "a..c", "a."},
		"#.b":   {"b", "a.b", "b.a.b"},
		"a.*.c": {"a.b.c", "a..c"},
		"#.b.#": {"b", "a.b", "a.b.c", "b.a.b"},
		"*.#.b": {"a.b", "b.a.b"},
	}
	onClassic(t, func(s *scene) {
		exchange, queues := s.exchange("topic", nil), map[string]string{}
		for pattern := range matches {
			queues[pattern] = s.boundQueue(exchange, pattern)
		}
		s.publishKeys(exchange, keys...)
		for pattern, want := range matches {
			equal(s, "keys that match "+pattern, labels(s.drain(queues[pattern])), want)
		}
	})
}

func TestHeadersExchange(t *testing.T) {
	cases := []struct {
		binding amqp.Table
		want    []string
	}{
		{amqp.Table{"a": "1", "b": int32(2)}, []string{"both"}},
		{amqp.Table{"x-match": "all", "a": "1", "x-c": "3"}, []string{"a", "both", "a and x"}},
		{amqp.Table{"x-match": "any", "a": "1", "b": int32(2), "x-c": "3"}, []string{"a", "both", "wide b", "a and x"}},
		{amqp.Table{"x-match": "all-with-x", "a": "1", "x-c": "3"}, []string{"a and x"}},
		{amqp.Table{"x-match": "any-with-x", "b": int32(2), "x-c": "3"}, []string{"both", "wide b", "x", "a and x"}},
		{amqp.Table{"x-match": "all", "a": nil}, []string{"a", "both", "other a", "a and x"}},
		{amqp.Table{"x-match": "all"}, []string{"none", "a", "both", "wide b", "other a", "x", "a and x"}},
		{amqp.Table{"x-match": "any"}, nil},
	}
	onClassic(t, func(s *scene) {
		exchange := s.exchange("headers", nil)
		queues := make([]string, len(cases))
		for i, c := range cases {
			queues[i] = s.queue(nil)
			s.bind(queues[i], exchange, "ignored", c.binding)
		}
		s.send(exchange, "", text("none"),
			withHeaders("a", amqp.Table{"a": "1"}),
			withHeaders("both", amqp.Table{"a": "1", "b": int32(2)}),
			withHeaders("wide b", amqp.Table{"b": int64(2)}),
			withHeaders("other a", amqp.Table{"a": int32(1)}),
			withHeaders("x", amqp.Table{"x-c": "3"}),
			withHeaders("a and x", amqp.Table{"a": "1", "x-c": "3"}))
		for i, c := range cases {
			equal(s, fmt.Sprint("messages that match ", c.binding), labels(s.drain(queues[i])), c.want)
		}
	})
}

func TestInvalidHeadersBinding(t *testing.T) {
	onClassic(t, func(s *scene) {
		exchange, queue := s.exchange("headers", nil), s.queue(nil)
		s.refuses(func(c *channel) error { return c.QueueBind(queue, "", exchange, false, amqp.Table{"x-match": "some"}) },
			406, `Invalid x-match field value <<"some">>; expected all, any, all-with-x, or any-with-x`)
	})
}

func TestUnbindMatchesKeyAndArguments(t *testing.T) {
	onClassic(t, func(s *scene) {
		exchange, args := s.exchange("direct", nil), amqp.Table{"a": "1"}
		queue := s.boundQueue(exchange, "k", "k")
		s.bind(queue, exchange, "k", args)
		s.must(s.declarer.QueueUnbind(queue, "other", exchange, args))
		s.must(s.declarer.QueueUnbind(queue, "k", exchange, nil))
		s.publish(exchange, "k", "one binding left")
		s.must(s.declarer.QueueUnbind(queue, "k", exchange, args))
		s.publish(exchange, "k", "none left")
		s.holds(queue, "one binding left")
	})
}

func TestBindingChangesAreSeenAtOnceEverywhere(t *testing.T) {
	onClassic(t, func(s *scene) {
		exchange, queue := s.exchange("direct", nil), s.queue(nil)
		binders := []*channel{s.connect(), s.connect(), s.connect()}
		for i, body := range numbered(12) {
			s.must(binders[i%3].QueueBind(queue, "k", exchange, false, nil))
			s.publish(exchange, "k", body)
			s.must(binders[(i+1)%3].QueueUnbind(queue, "k", exchange, nil))
			s.publish(exchange, "k", "unbound")
		}
		s.holds(queue, numbered(12)...)
	})
}

func TestExchangeBindingsWithCyclesDeliverOneCopy(t *testing.T) {
	onBoth(t, func(s *scene) {
		a, b, c := s.exchange("fanout", nil), s.exchange("topic", nil), s.exchange("direct", nil)
		s.link(a, a, "")
		s.link(a, b, "")
		s.link(b, c, "#")
		s.link(c, a, "k")
		everywhere, last := s.boundQueue(a, ""), s.boundQueue(c, "k")
		s.bind(everywhere, b, "*", nil)
		s.bind(everywhere, c, "k", nil)
		s.publishKeys(a, "k", "other")
		s.must(s.declarer.ExchangeUnbind(c, "#", b, false, nil))
		s.publish(a, "k", "unlinked")
		s.holds(everywhere, "k", "other", "unlinked")
		equal(s, "exchange", s.holds(last, "k")[0].Exchange, a)
	})
}

func TestDeepChainWithLongKeys(t *testing.T) {
	const depth = 30
	onClassic(t, func(s *scene) {
		first := s.exchange("topic", nil)
		last := first
		for level := range depth {
			next := s.exchange("topic", nil)
			s.link(last, next, strings.Repeat("*.", level)+"0.#")
			last = next
		}
		queue := s.boundQueue(last, "#.end")
		s.publish(first, strings.Repeat("0.", depth-1)+"1.end", "stopped")
		s.publish(first, strings.Repeat("0.", depth)+"end", "through")
		s.holds(queue, "through")
	})
}

func TestAlternateExchange(t *testing.T) {
	onClassic(t, func(s *scene) {
		last := s.exchange("fanout", nil)
		middle := s.exchange("direct", amqp.Table{"alternate-exchange": last})
		first := s.exchange("direct", amqp.Table{"alternate-exchange": middle})
		queues := []string{s.boundQueue(first, "a"), s.boundQueue(middle, "a", "b"), s.boundQueue(last, "")}
		s.publishKeys(first, "a", "b")
		equal(s, "returned", s.isReturned(first, "c", text("c")), false)
		s.holds(queues[0], "a")
		s.holds(queues[1], "b")
		equal(s, "exchange", s.holds(queues[2], "c")[0].Exchange, first)
	})
}

func TestAlternateExchangeThatIsMissingOrCircular(t *testing.T) {
	onClassic(t, func(s *scene) {
		second := unique()
		first := s.exchange("direct", amqp.Table{"alternate-exchange": second})
		equal(s, "returned", s.isReturned(first, "k", text("a")), true)
		s.must(declaringExchange(second, "direct", true, false, false, amqp.Table{"alternate-exchange": first})(s.declarer))
		equal(s, "returned", s.isReturned(first, "k", text("a")), true)
	})
}

func TestSenderSelectedRouting(t *testing.T) {
	onBoth(t, func(s *scene) {
		to, cc, bcc := s.queue(nil), s.queue(nil), s.queue(nil)
		s.send("", to, withHeaders("a", amqp.Table{"CC": []any{cc, to}, "BCC": []any{bcc, cc}}))
		for _, queue := range []string{to, cc, bcc} {
			got := s.connect().consume(queue).expect("a")[0]
			equal(s, "routing key", got.RoutingKey, to)
			equal(s, "headers", got.Headers, amqp.Table{"CC": []any{cc, to}})
			s.hasCounts(queue, 0, 1)
		}
	})
}

func TestSenderSelectedRoutingOnTopicExchange(t *testing.T) {
	onClassic(t, func(s *scene) {
		exchange := s.exchange("topic", nil)
		queue := s.boundQueue(exchange, "cc.*")
		s.send(exchange, "k", withHeaders("a", amqp.Table{"CC": []any{int32(1), "cc.x"}}))
		s.holds(queue, "a")
		for _, header := range []string{"CC", "BCC"} {
			s.refuses(publishing(exchange, "k", withHeaders("b", amqp.Table{header: "cc.x"})),
				406, `invalid message: {unacceptable_type_in_header,"`+header+`",longstr}`)
		}
	})
}

// spread binds two queues and sends every message twice. It returns what each queue received.
func (s *scene) spread(exchange string, send func(body string)) (first, second []string) {
	s.Helper()
	const keys = 40
	queues := []string{s.boundQueue(exchange, "10"), s.boundQueue(exchange, "10")}
	for _, body := range slices.Concat(numbered(keys), numbered(keys)) {
		send(body)
	}
	first, second = labels(s.drain(queues[0])), labels(s.drain(queues[1]))
	if len(first) == 0 || len(second) == 0 || len(first)+len(second) != 2*keys {
		s.Fatalf("%d messages were spread as %v and %v", 2*keys, first, second)
	}
	return first, second
}

func (s *scene) spreadsByHash(exchange string, send func(body string)) {
	s.Helper()
	first, second := s.spread(exchange, send)
	for _, body := range first {
		if slices.Contains(second, body) {
			s.Fatalf("%q went to both queues", body)
		}
	}
}

func TestConsistentHashExchange(t *testing.T) {
	onClassic(t, func(s *scene) {
		byKey := s.exchange("x-consistent-hash", nil)
		s.spreadsByHash(byKey, func(body string) { s.publish(byKey, body, body) })
		byHeader := s.exchange("x-consistent-hash", amqp.Table{"hash-header": "h"})
		s.spreadsByHash(byHeader, func(body string) { s.send(byHeader, unique(), withHeaders(body, amqp.Table{"h": body})) })
		byID := s.exchange("x-consistent-hash", amqp.Table{"hash-property": "message_id"})
		s.spreadsByHash(byID, func(body string) { s.send(byID, unique(), amqp.Publishing{MessageId: body, Body: []byte(body)}) })
	})
}

func TestConsistentHashWeightMustBePositive(t *testing.T) {
	onClassic(t, func(s *scene) {
		exchange, queue := s.exchange("x-consistent-hash", nil), s.queue(nil)
		s.refuses(func(c *channel) error { return c.QueueBind(queue, "heavy", exchange, false, nil) },
			406, `The binding key must be an integer: <<"heavy">>`)
		s.refuses(func(c *channel) error { return c.QueueBind(queue, "0", exchange, false, nil) },
			406, "The binding key must be greater than 0")
	})
}

func TestModulusHashExchange(t *testing.T) {
	onLepus(t, func(s *scene) {
		exchange := s.exchange("x-modulus-hash", nil)
		s.spreadsByHash(exchange, func(body string) { s.publish(exchange, body, body) })
	}, classic)
}

func TestRandomExchange(t *testing.T) {
	onLepus(t, func(s *scene) {
		exchange := s.exchange("x-random", nil)
		s.spread(exchange, func(body string) { s.publish(exchange, "same", body) })
	}, classic)
}
