//go:build linux

package scale

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lepusmq/lepus/bench/client"
)

const (
	// A body starts with its number and the time at which it was sent.
	headSize      = 16
	smallBody     = 100
	confirmWindow = 20_000
	prefetch      = 5000
	ackEvery      = 500
	// loadTimeout ends a client that waits for something that never comes.
	loadTimeout = 3 * patience
)

var filler = func() []byte {
	random := make([]byte, mib)
	_, _ = rand.Read(random) // it never fails
	return random
}()

func dial(t *testing.T, url string, mode client.Mode, prefetch int) client.Client {
	endpoint, err := client.ParseEndpoint(url, nil)
	check(t, err)
	c, err := client.DialRaw(endpoint)
	check(t, err)
	watchdog := time.AfterFunc(loadTimeout, c.Abort)
	t.Cleanup(func() {
		watchdog.Stop()
		c.Abort()
	})
	check(t, c.OpenChannel(mode, prefetch))
	return c
}

func toQueues(queues ...string) (to []*client.Destination) {
	for _, queue := range queues {
		to = append(to, &client.Destination{Key: queue})
	}
	return to
}

func toDelayed(exchange string, delay time.Duration) *client.Destination {
	return &client.Destination{Exchange: exchange, Headers: map[string]int64{"x-delay": delay.Milliseconds()}}
}

// sender numbers and dates the bodies that it publishes.
type sender struct {
	client.Client
	bodySize, sent int
	head           [headSize]byte
}

func (s *sender) send(to *client.Destination) error {
	binary.BigEndian.PutUint64(s.head[:], uint64(s.sent))
	binary.BigEndian.PutUint64(s.head[8:], uint64(time.Now().UnixNano()))
	tail := filler[s.sent*s.bodySize%(len(filler)-s.bodySize):][:s.bodySize-headSize]
	s.sent++
	return s.Publish(to, s.head[:], tail)
}

func numberOf(body []byte) int { return int(binary.BigEndian.Uint64(body)) }

func sentAt(body []byte) time.Time { return time.Unix(0, int64(binary.BigEndian.Uint64(body[8:]))) }

// filling is a publisher that waits for its confirms.
type filling struct {
	sender
	confirmed int // all up to here
	beyond    map[int]bool
}

func newFilling(t *testing.T, url string, bodySize int) *filling {
	return &filling{sender: sender{Client: dial(t, url, client.Confirms, 0), bodySize: bodySize}, beyond: map[int]bool{}}
}

// add publishes to each destination in turn, and returns when all is confirmed.
func (f *filling) add(messages int, to ...*client.Destination) error {
	for range messages {
		if err := f.send(to[f.sent%len(to)]); err != nil {
			return err
		}
		if err := f.awaitConfirms(f.sent - confirmWindow); err != nil {
			return err
		}
	}
	return f.awaitConfirms(f.sent)
}

func (f *filling) awaitConfirms(upTo int) error {
	for f.confirmed < upTo {
		event, err := f.Next()
		switch {
		case err != nil:
			return fmt.Errorf("after %d confirms: %w", f.confirmed, err)
		case event.Kind != client.Confirmed:
			return fmt.Errorf("publish %d was refused", event.Tag)
		case event.Multiple:
			f.confirmed = max(f.confirmed, int(event.Tag))
		default:
			f.beyond[int(event.Tag)] = true
		}
		for f.beyond[f.confirmed+1] {
			f.confirmed++
			delete(f.beyond, f.confirmed)
		}
	}
	return nil
}

func fill(t *testing.T, url string, messages, bodySize int, to ...*client.Destination) {
	t.Helper()
	check(t, newFilling(t, url, bodySize).add(messages, to...))
}

// drain acknowledges each numbered message once, and shows its body to see, if that is not nil.
func drain(t *testing.T, url string, messages int, queue string, see func(body []byte)) {
	t.Helper()
	c := dial(t, url, client.Plain, prefetch)
	check(t, c.Consume(queue, false))
	check(t, receive(c, messages, see))
}

func receive(c client.Client, messages int, see func(body []byte)) error {
	seen := make([]bool, messages)
	for got := 1; got <= messages; got++ {
		event, err := c.Next()
		if err != nil {
			return fmt.Errorf("after %d of %d deliveries: %w", got-1, messages, err)
		}
		n := numberOf(event.Body)
		if n >= messages || seen[n] {
			return fmt.Errorf("message %d came twice, or was never sent", n)
		}
		seen[n] = true
		if see != nil {
			see(event.Body)
		}
		if got%ackEvery == 0 || got == messages {
			if err := c.Ack(event.Tag, true); err != nil {
				return err
			}
		}
	}
	return c.Flush()
}

// declareMany declares durable queues, many at a time.
func declareMany(t *testing.T, url string, queues int) []string {
	const connections = 100
	names := make([]string, queues)
	var group errgroup.Group
	for first := range connections {
		channel := openChannel(t, url)
		group.Go(func() error {
			for i := first; i < queues; i += connections {
				names[i] = fmt.Sprintf("orders.customer-%06d", i)
				if _, err := channel.QueueDeclare(names[i], true, false, false, false, nil); err != nil {
					return err
				}
			}
			return channel.Close()
		})
	}
	check(t, group.Wait())
	return names
}
