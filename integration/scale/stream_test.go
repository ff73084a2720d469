//go:build linux

package scale

import (
	"bufio"
	"fmt"
	"net/http"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/integration/protocol"
	"github.com/lepusmq/lepus/integration/testenv"
)

var streamType = amqp.Table{"x-queue-type": "stream"}

func (s *suite) streams(t *testing.T) {
	const short, long = 1_000_000, 10_000_000
	rabbit := testenv.RabbitMQ(t)
	rates := map[int]float64{}
	for _, messages := range []int{long, short} {
		rates[messages] = s.stream(t, messages)
	}
	vhost := testenv.Unique("scale")
	request(t, http.MethodPut, rabbit.API+"/api/vhosts/"+vhost, nil)
	t.Cleanup(func() { request(t, http.MethodDelete, rabbit.API+"/api/vhosts/"+vhost, nil) })
	url := rabbit.URL + "/" + vhost
	declare(t, openChannel(t, url), "events", streamType)
	fill(t, url, short, smallBody, toQueues("events")...)
	theirs := replayRate(t, url, short)
	s.note(t, streamLoad(short), "replay on RabbitMQ", perSecond(theirs))
	for _, messages := range []int{short, long} {
		ratio := rates[messages] / theirs
		s.judge(t, streamLoad(messages), "replay", fmt.Sprintf("%s, %.1fx", perSecond(rates[messages]), ratio), "3x RabbitMQ's", ratio >= 3)
	}
}

func streamLoad(messages int) string { return "A stream of " + number(messages) }

// stream times starts in the middle, and returns the rate of a replay.
func (s *suite) stream(t *testing.T, messages int) float64 {
	r := s.newCluster().add(t)
	defer r.Kill()
	declare(t, openChannel(t, r.AMQPURL()), "events", streamType)
	publisher, to := newFilling(t, r.AMQPURL(), smallBody), toQueues("events")
	check(t, publisher.add(messages/2, to...))
	// A timestamp counts whole seconds, so one must pass between the halves.
	middle := time.Now().Truncate(time.Second).Add(time.Second)
	time.Sleep(time.Until(middle))
	check(t, publisher.add(messages/2, to...))

	// The two starts are far apart, so that one does not fill a cache for the other.
	s.under(t, streamLoad(messages), "start in the middle, by timestamp", startTime(t, r, middle, messages/2), 0.2, span)
	offset := messages * 2 / 5
	s.under(t, streamLoad(messages), "start in the middle, by offset", startTime(t, r, int64(offset), offset), 0.2, span)
	return replayRate(t, r.AMQPURL(), messages)
}

func startTime[From int64 | time.Time](t *testing.T, r replica, from From, want int) float64 {
	channel := openChannel(t, r.AMQPURL())
	defer channel.Close()
	check(t, channel.Qos(100, 0, false))
	return secondsOf(func() {
		deliveries, err := channel.Consume("events", "", false, false, false, false, amqp.Table{"x-stream-offset": from})
		check(t, err)
		select {
		case first := <-deliveries:
			if len(first.Body) != smallBody || numberOf(first.Body) != want {
				t.Fatalf("from %v came offset %v, not %d", from, first.Headers["x-stream-offset"], want)
			}
		case <-time.After(patience):
			t.Fatalf("nothing came from %v", from)
		}
	})
}

// replayRate reads bare frames, since a client library would be slower than either server.
func replayRate(t *testing.T, url string, messages int) float64 {
	c := protocol.Connect(t, url)
	defer c.Close()
	c.Send(1, &codec.BasicQos{PrefetchCount: prefetch})
	protocol.Expect[*codec.BasicQosOK](c)
	check(t, c.SetReadDeadline(time.Now().Add(patience)))
	var frame codec.Frame
	frames := bufio.NewScanner(c)
	frames.Buffer(make([]byte, 2*protocol.FrameMax), 0)
	frames.Split(func(unread []byte, _ bool) (int, []byte, error) {
		length, err := frame.Cut(unread, protocol.FrameMax)
		if length == 0 {
			return 0, nil, err
		}
		return int(length), unread[:length], err
	})

	start := time.Now()
	c.Send(1, &codec.BasicConsume{Queue: "events", Arguments: codec.Table{}.With("x-stream-offset", codec.String("first"))})
	for got := 0; got < messages; {
		if !frames.Scan() {
			t.Fatalf("the replay ended after %d messages: %v", got, frames.Err())
		}
		if frame.Type != codec.FrameBody {
			continue
		}
		if n := numberOf(frame.Payload); n != got {
			t.Fatalf("message %d came in place of %d", n, got)
		}
		if got++; got%ackEvery == 0 {
			c.Raw(codec.AppendAck(nil, 1, uint64(got), true))
		}
	}
	return float64(messages) / time.Since(start).Seconds()
}
