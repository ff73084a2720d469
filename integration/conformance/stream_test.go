package conformance

import (
	"slices"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func (s *scene) read(queue string, args amqp.Table) *consumer {
	s.Helper()
	return s.connect().prefetch(100).subscribe(queue, subscription{args: args})
}

func (s *scene) readFrom(queue string, offset any) *consumer {
	s.Helper()
	return s.read(queue, amqp.Table{"x-stream-offset": offset})
}

// appendEach waits for each confirm, so every message has a chunk of its own.
// Streams find "last", times and filter values by the chunk.
func (s *scene) appendEach(queue string, messages ...amqp.Publishing) {
	s.Helper()
	for _, message := range messages {
		s.send("", queue, message)
	}
}

func TestStreamOffsets(t *testing.T) {
	onStream(t, func(s *scene) {
		queue := s.queueWith("a", "b", "c")
		s.put(queue, "d")
		starts := []struct {
			reader *consumer
			want   []string
		}{
			{s.readFrom(queue, "first"), []string{"a", "b", "c", "d", "e"}},
			{s.readFrom(queue, int32(0)), []string{"a", "b", "c", "d", "e"}},
			{s.readFrom(queue, "1h"), []string{"a", "b", "c", "d", "e"}},
			{s.readFrom(queue, time.Now().Add(-time.Hour)), []string{"a", "b", "c", "d", "e"}},
			{s.readFrom(queue, int64(2)), []string{"c", "d", "e"}},
			{s.readFrom(queue, "last"), []string{"d", "e"}},
			{s.readFrom(queue, "next"), []string{"e"}},
			{s.readFrom(queue, time.Now().Add(time.Hour)), []string{"e"}},
			{s.read(queue, nil), []string{"e"}},
		}
		s.put(queue, "e")
		for _, start := range starts {
			for i, got := range start.reader.expect(start.want...) {
				equal(s, "offset", got.Headers["x-stream-offset"], any(int64(5-len(start.want)+i)))
			}
		}
	})
}

func TestStreamStartsAtATime(t *testing.T) {
	onStream(t, func(s *scene) {
		queue := s.queueWith("old")
		boundary := time.Now().Truncate(time.Second).Add(time.Second)
		time.Sleep(time.Until(boundary.Add(10 * time.Millisecond)))
		s.put(queue, "new")
		s.readFrom(queue, boundary).expect("new")
	})
}

func TestStreamKeepsWhatWasRead(t *testing.T) {
	onStream(t, func(s *scene) {
		queue := s.queueWith(numbered(250)...)
		for range 2 {
			reader := s.readFrom(queue, "first")
			for _, body := range numbered(250) {
				s.must(reader.expect(body)[0].Ack(false))
			}
			s.must(reader.Close())
		}
	})
}

func TestStreamKeepsOriginAndProperties(t *testing.T) {
	onStream(t, func(s *scene) {
		exchange := s.exchange("topic", nil)
		queue := s.boundQueue(exchange, "#")
		message := amqp.Publishing{
			ContentType: "text/plain", DeliveryMode: amqp.Persistent, CorrelationId: "c", MessageId: "m",
			Headers: amqp.Table{"text": "v", "number": int32(1)}, Body: []byte("a"),
		}
		s.send(exchange, "a.b", message)
		got := s.readFrom(queue, "first").next()
		equal(s, "origin", []string{got.Exchange, got.RoutingKey}, []string{exchange, "a.b"})
		message.Headers["x-stream-offset"] = int64(0)
		equal(s, "message", sent(got), message)
	})
}

func TestStreamPrefetch(t *testing.T) {
	onStream(t, func(s *scene) {
		queue := s.queue(nil)
		s.appendEach(queue, text("a"), text("b"), text("c"))
		c := s.connect().prefetch(1)
		fromFirst := subscription{args: amqp.Table{"x-stream-offset": "first"}}
		stalled := c.subscribe(queue, fromFirst)
		held := stalled.expect("a")[0]
		// Tags number a channel's deliveries, so they would show one that went beyond the limit.
		equal(s, "delivery tag", c.prefetch(3).subscribe(queue, fromFirst).expect("a", "b", "c")[2].DeliveryTag, 4)
		s.must(held.Ack(false))
		equal(s, "delivery tag", stalled.expect("b")[0].DeliveryTag, 5)
	})
}

func TestStreamFilter(t *testing.T) {
	onStream(t, func(s *scene) {
		queue := s.queue(nil)
		tagged := func(value string) amqp.Publishing {
			return withHeaders(value, amqp.Table{"x-stream-filter-value": value})
		}
		s.appendEach(queue, tagged("apple"), tagged("banana"), text("plain"), tagged("cherry"), tagged("apple"))
		filtered := func(filter any, unfiltered bool) *consumer {
			return s.read(queue, amqp.Table{"x-stream-offset": "first", "x-stream-filter": filter, "x-stream-match-unfiltered": unfiltered})
		}
		filtered("apple", false).expect("apple", "apple")
		filtered([]any{"banana", "cherry"}, false).expect("banana", "cherry")
		filtered("cherry", true).expect("plain", "cherry")
	})
}

func TestStreamRetentionBySize(t *testing.T) {
	onStream(t, func(s *scene) {
		queue := s.queue(amqp.Table{"x-max-length-bytes": int64(20_000), "x-stream-max-segment-size-bytes": int64(5_000), "x-max-age": "7D"})
		s.appendEach(queue, slices.Repeat([]amqp.Publishing{{Body: make([]byte, 5_000)}}, 20)...)
		eventually(s, "the oldest messages are gone", func() bool {
			reader := s.readFrom(queue, "first")
			defer reader.hangUp()
			offset, _ := reader.next().Headers["x-stream-offset"].(int64)
			return offset >= 10
		}, true)
		s.readFrom(queue, int64(19)).next()
	})
}

func TestDeletingAStreamCancelsItsConsumers(t *testing.T) {
	onStream(t, func(s *scene) {
		queue := s.queueWith("a")
		reader := s.readFrom(queue, "first")
		reader.expect("a")
		s.declarer.deleteQueue(queue)
		equal(s, "cancelled tag", receive(s, "basic.cancel", reader.cancels), reader.tag)
		equal(s, "it exists", s.queueExists(queue), false)
	})
}

func TestStreamRefusals(t *testing.T) {
	onStream(t, func(s *scene) {
		queue := s.queue(nil)
		it := s.theQueue(queue)
		s.refuses(func(c *channel) error { return c.tryConsume(queue, subscription{}) },
			406, "consumer prefetch count is not set for stream "+it)
		s.refuses(func(c *channel) error { return c.prefetch(1).tryConsume(queue, subscription{noAck: true}) },
			540, "automatic acknowledgement not supported by stream "+it)
		s.refuses(func(c *channel) error { return c.prefetch(1).globalPrefetch(1).tryConsume(queue, subscription{}) },
			540, it+" does not support global qos")
		s.refuses(func(c *channel) error { return c.tryGet(queue) }, 540, "basic.get not supported by stream queues "+it)
		s.refuses(purging(queue), 540, "queue.purge not supported by stream queues "+it)
		s.refuses(func(c *channel) error {
			return c.prefetch(1).tryConsume(queue, subscription{args: amqp.Table{"x-stream-offset": "0s"}})
		}, 406, "invalid arg 'x-stream-offset' for "+it+`: {invalid_stream_offset_arg,{longstr,<<"0s">>}}`)
	})
}
