package ui_test

import amqp "github.com/rabbitmq/amqp091-go"

func testShovels(s *scene) {
	_, channel := s.dial()
	s.declare(channel, "from", nil)
	s.send(channel, "", "from", 23, amqp.Publishing{})
	s.enter()
	s.visit("links")
	s.press("Add a bridge")
	s.fill("Name", "out", "Topic", "orders", "Queue or exchange", "orders")
	s.press("Add")
	s.see("dialog [role=alert]", "a bridge needs Pulsar")
	s.submit("Cancel")

	s.press("Add a shovel")
	s.fill("Name", hostile, "Source queue", "from", "Destination queue", "to")
	s.submit("Add")
	s.see("[aria-label=Shovels] tbody", hostile, "running")
	s.see("td.number", "23")
	s.stored(`"messages_ready":23,`, "queues", s.vhost, "to")
	s.press("Restart " + hostile)
	s.submit("Restart")
	s.press("Delete " + hostile)
	s.submit("Delete")
	s.gone("parameters", "shovel", s.vhost, hostile)

	s.press("Add a shovel")
	s.fill("Name", "refused", "Source queue", "from", "Destination URI", "amqp://nobody:hunter2@"+s.replica.AMQPAddress, "Destination queue", "to")
	s.submit("Add")
	s.see("[aria-label=Shovels] tbody", "terminated")
	s.count(".reason", 1)
	s.until("!document.body.textContent.includes('hunter2')")
	s.press("Delete refused")
	s.submit("Delete")
}

// testBridges needs a replica on Pulsar. Its bridge leads to a tenant that does not exist.
func testBridges(s *scene) {
	const topic = "no-such-tenant/default/orders"
	s.enter()
	s.visit("links")
	s.press("Add a bridge")
	s.choose("Direction", "in")
	s.fill("Name", hostile, "Topic", topic, "Queue or exchange", "amq.topic")
	s.submit("Add")
	s.see("[aria-label=Bridges] tbody", hostile, topic, "amq.topic", "failing")
	s.count(".reason", 1)
	s.press("Restart " + hostile)
	s.submit("Restart")
	s.press("Delete " + hostile)
	s.submit("Delete")
	s.see("main", "No bridges.")
}
