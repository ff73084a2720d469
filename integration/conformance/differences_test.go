package conformance

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// These are the places where Lepus differs from RabbitMQ 4 on purpose, mostly to keep programs written for 3.x working.

func TestAdvertisedVersion(t *testing.T) {
	onLepus(t, func(s *scene) {
		equal(s, "version", s.declarer.connection.Properties["version"], "3.13.7")
	}, classic)
}

func TestFramesOf4096Bytes(t *testing.T) {
	onLepus(t, func(s *scene) { s.carriesLargeBodyInFramesOf(4096) }, classic)
}

func TestNoDeliveryLimitByDefault(t *testing.T) {
	onLepus(t, func(s *scene) { s.redeliversWithoutLimit(nil) }, quorum)
}

func TestQuorumQueueRequeuesIntoPlace(t *testing.T) {
	onLepus(t, (*scene).requeuesIntoPlace, quorum)
}

func TestAMessageThatJumpsToTheHeadExpiresOnTime(t *testing.T) {
	onLepus(t, func(s *scene) {
		queue := s.queue(amqp.Table{"x-max-priority": int32(5)})
		urgent := ranked("urgent", 5)
		urgent.Expiration = "0"
		s.send("", queue, ranked("patient", 1), urgent)
		s.holds(queue, "patient")
	}, classic)
}

func TestRepublishedDeathsAreCountedOn(t *testing.T) {
	onLepus(t, func(s *scene) {
		queue, dead := s.deadLettering(nil)
		work, graveyard := s.connect().consume(queue), s.connect().consume(dead)
		var headers amqp.Table
		for range 2 {
			s.send("", queue, withHeaders("a", headers))
			s.must(work.next().Reject(false))
			headers = graveyard.next().Headers
		}
		equal(s, "headers", s.timeless(amqp.Delivery{Headers: headers}), history(death(queue, "rejected", 2, "", queue)))
	}, classic, quorum)
}
