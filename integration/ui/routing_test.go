package ui_test

import (
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func testExchange(s *scene) {
	_, channel := s.dial()
	s.declare(channel, "orders", nil)
	s.declare(channel, "refunds", nil)
	s.enter()
	s.visit("exchanges")
	s.press("Declare an exchange")
	s.fill("Name", hostile)
	s.choose("Type", "topic")
	s.press("Add to Arguments")
	s.fill("Key", "alternate-exchange", "Value", "amq.fanout")
	s.submit("Declare")
	s.see("h1", hostile)

	must(s.t, channel.QueueBind("refunds", "refund.<i>", hostile, false, nil))
	must(s.t, channel.ExchangeBind(hostile, "upstream", "amq.direct", false, nil))
	s.press("Add a binding")
	s.fill("Destination", "orders", "Routing key", "order.#")
	s.submit("Bind")
	s.see(".routes", hostile, "orders", "order.#", "refund.<i>", "amq.direct", "upstream", "if nothing matches")

	s.fill("Routing key", "order.new")
	s.press("Probe")
	s.see(".notice", "It would reach 1 queue: orders")
	s.count("li.reached", 1)
	s.see("li.reached", "orders")
	s.stored(`"messages":0,`, "queues", s.vhost, "orders")

	s.press("Unbind orders from " + hostile + ", key order.#")
	s.submit("Unbind")
	s.press("Probe")
	s.see(".notice", "It would reach no queue.")
	s.press("Publish")
	s.press("Publish")
	s.see("dialog", "No queue matched")
	s.submit("Cancel")
	s.press("Delete")
	s.submit("Delete")
	s.gone("exchanges", s.vhost, hostile)

	must(s.t, channel.ExchangeDeclare("later", "x-delayed-message", true, false, false, false, amqp.Table{"x-delayed-type": "direct"}))
	s.send(channel, "later", "", 7, amqp.Publishing{Headers: amqp.Table{"x-delay": 3_600_000}})
	s.see("tbody td.number", "7")
	s.press("later")
	s.fact("Pending", "7 delayed messages")
	s.visit("exchanges")
	s.press("(default)")
	s.see(".routes", "orders", "refunds")
}

func testClients(s *scene) {
	connection, channel := s.dial()
	closed := connection.NotifyClose(make(chan *amqp.Error, 1))
	s.declare(channel, "work", nil)
	_, err := channel.Consume("work", hostile, false, false, false, false, nil)
	must(s.t, err)
	name := connection.LocalAddr().String() + " -> " + s.replica.AMQPAddress

	s.enter()
	s.visit("channels")
	s.see("tbody", name+" (1)", "confirm")
	s.visit("queues", s.vhost, "work")
	s.see("[aria-label=Consumers]", hostile)
	s.press(name + " (1)")
	s.see("h1", name+" (1)")
	s.see("[aria-label=Consumers]", hostile, "work")
	s.press(name)
	s.fact("Name", hostile)
	s.see("[aria-label=Channels]", "confirm")

	s.visit("connections")
	s.press("Close " + name)
	s.fill("Reason", "Wartung ✓")
	s.submit("Close connection")
	select {
	case reason := <-closed:
		if reason == nil || !strings.Contains(reason.Reason, "Wartung ✓") {
			s.t.Errorf("the client was told %v", reason)
		}
	case <-time.After(patience):
		s.t.Error("the connection is still open")
	}
	s.see("main", "No client is connected.")
}
