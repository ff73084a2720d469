package ui_test

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/go-rod/rod/lib/input"
	amqp "github.com/rabbitmq/amqp091-go"
)

func testQueue(s *scene) {
	const body = "<script>alert(1)</script>\n</pre><b>bold</b>"
	s.enter()
	s.visit("queues")
	s.press("Declare a queue")
	s.fill("Name", hostile)
	s.press("Add to Arguments")
	s.fill("Key", "x-max-length", "Value", "many")
	s.press("Declare")
	s.see("dialog [role=alert]", "x-max-length must be a number")
	s.fill("Value", "-1")
	s.press("Declare")
	s.see("dialog [role=alert]", "Refused: invalid arg 'x-max-length'")
	s.fill("Value", "100")
	s.submit("Declare")
	s.see("h1", hostile)
	s.stored(`"x-max-length":100`, "queues", s.vhost, hostile)

	_, channel := s.dial()
	s.press("Publish")
	s.fill("Body", body)
	s.submit("Publish")
	s.send(channel, "", hostile, 1, amqp.Publishing{
		Body: []byte{0xff, 0, 'A'}, MessageId: "gpj\u202e.exe", Headers: amqp.Table{hostile: int64(1<<62 + 1), "x-death": hostile},
	})
	s.send(channel, "", hostile, 10, amqp.Publishing{Body: []byte(strings.Repeat("long ", 20_000))})
	s.press("Reload")
	s.count(".message", 10)
	s.until("all('.message').slice(0, 3).every((message) => message.open = true)")
	s.see(".message pre", body, "ff 00 41")
	s.see(".message", hostile+": 4611686018427387905", `gpj\u202e.exe`, "The first 64 KiB of 97.7 KiB")
	s.count("main img, main script, pre b", 0)
	s.press("Next")
	s.count(".message", 2)

	first, found, err := channel.Get(hostile, true)
	if err != nil || !found || string(first.Body) != body || first.Redelivered || first.MessageCount != 11 {
		s.t.Fatalf("after browsing: %+v, %v", first, err)
	}

	s.press("Purge")
	s.until("document.activeElement === named('button', 'Cancel')")
	s.keys(input.Enter)
	s.fact("Ready", "11")
	s.press("Purge")
	s.submit("Purge")
	s.fact("Ready", "0")

	s.press("Delete")
	s.submit("Delete")
	s.see("main", "No queues yet.")
	s.visit("queues", s.vhost, hostile)
	s.see("[role=alert]", "Not found")
}

func testDeadLetters(s *scene) {
	_, channel := s.dial()
	s.declare(channel, "dead", nil)
	s.declare(channel, hostile, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
	s.send(channel, "", "dead", 1, amqp.Publishing{Body: []byte("never died")})
	s.send(channel, "", hostile, 3, amqp.Publishing{Body: []byte("job")})
	for range 3 {
		job, _, err := channel.Get(hostile, false)
		must(s.t, err)
		must(s.t, job.Reject(false))
	}
	s.enter()
	s.visit("queues", s.vhost, "dead")
	s.fact("Ready", "4")
	s.press("Reload")
	s.see(".message", "rejected")
	s.press("Move messages")
	s.press("Move")
	s.see("dialog", "Moved 3 messages.", "1 stayed: not a dead letter.")
	s.stored(`"messages_ready":3,`, "queues", s.vhost, hostile)
	s.fill("To queue", hostile)
	s.submit("Move")
	s.stored(`"messages_ready":4,`, "queues", s.vhost, hostile)
}

func testStream(s *scene) {
	_, channel := s.dial()
	s.declare(channel, "log", amqp.Table{"x-queue-type": "stream"})
	for i := range 12 {
		s.send(channel, "", "log", 1, amqp.Publishing{Body: fmt.Appendf(nil, "event %d.", i+1)})
	}
	s.enter()
	s.visit("queues", s.vhost, "log")
	s.fact("Retained", "12")
	s.see(".message", "event 1.")
	s.until("!named('button', 'Purge') && !named('button', 'Move messages')")
	s.fill("Go to message number", "12")
	s.keys(input.Enter)
	s.count(".message", 1)
	s.see(".message", "event 12.")
}

// A browser drops the path segment ".", which would turn a purge of that queue into a deletion of "contents".
func testDotNames(s *scene) {
	_, channel := s.dial()
	s.declare(channel, ".", nil)
	s.declare(channel, "contents", nil)
	must(s.t, channel.QueueBind("contents", "..", "amq.direct", false, nil))
	s.enter()
	s.visit("queues", s.vhost, ".")
	s.see("[role=alert]", "cannot address")
	s.visit("queues", s.vhost, "contents")
	s.press("Unbind contents from amq.direct, key ..")
	s.submit("Unbind")
	s.stored("[]", "exchanges", s.vhost, "amq.direct", "bindings", "source")
}

func testManyQueues(s *scene) {
	queues := make([]object, 10_000)
	for i := range queues {
		queues[i] = object{"name": fmt.Sprintf("q%05d", i), "durable": true}
	}
	s.call(http.MethodPost, object{"queues": queues}, "definitions", s.vhost)
	_, channel := s.dial()
	s.send(channel, "", "q07777", 1, amqp.Publishing{})
	s.enter()
	s.visit("queues")
	s.see(".pager", "1–50 of 10,000")
	s.count("tbody tr", 50)
	s.press("Last")
	s.see("tbody", "q09999")
	s.press("Ready")
	s.see("tbody tr:first-child", "q07777")

	// The focus stays with its queue when a refresh moves the rows.
	s.focus("button", "Delete q07777")
	s.send(channel, "", "q00042", 2, amqp.Publishing{})
	s.see("tbody tr:first-child", "q00042")
	s.until("document.activeElement.ariaLabel === 'Delete q07777'")

	s.fill("Filter by name", "^q0123.$")
	s.see("main", "Nothing matches the filter.")
	s.tick("Regular expression")
	s.see(".pager", "1–10 of 10 that match, among 10,000")
	s.until(`performance.getEntriesByType('resource').every((fetched) => fetched.decodedBodySize < 100_000)`)
	must(s.t, s.page.Reload())
	s.count("tbody tr", 10)

	s.replica.Kill()
	s.see("[role=alert]", "Lepus does not answer. What is shown may be out of date.")
	s.count("tbody tr", 10)
}
