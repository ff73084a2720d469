package helm

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// load is an application that publishes numbered orders and consumes them, and reconnects to any pod in service.
type load struct {
	endpoints   atomic.Pointer[[]*pod]
	connections atomic.Int64
	// confirmed messages are numbered from 0 without gaps, since each is sent until it is confirmed.
	confirmed                     atomic.Int64
	stopPublishing, stopConsuming func()

	mu       sync.Mutex
	received map[string]bool
}

func startLoad(t *testing.T, pods []*pod) *load {
	l := &load{received: map[string]bool{}}
	l.endpoints.Store(&pods)
	l.stopPublishing, l.stopConsuming = l.keepConnected(t, l.publish), l.keepConnected(t, l.consume)
	l.awaitProgress(t)
	return l
}

func (l *load) keepConnected(t *testing.T, work func(*amqp.Channel)) (stop func()) {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
			pods := *l.endpoints.Load()
			connection, err := amqp.Dial(shopURL(pods[rand.IntN(len(pods))], "orders", "first"))
			if err != nil {
				continue
			}
			l.connections.Add(1)
			release := context.AfterFunc(ctx, func() { _ = connection.Close() })
			if channel, err := connection.Channel(); err == nil {
				work(channel)
			}
			release()
			_ = connection.Close()
		}
	})
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return stop
}

func shopURL(p *pod, user, password string) string {
	return "amqp://" + user + ":" + password + "@" + p.address("amqp") + "/shop"
}

func (l *load) publish(channel *amqp.Channel) {
	for ok := channel.Confirm(false) == nil; ok; {
		message := amqp.Publishing{Body: strconv.AppendInt(nil, l.confirmed.Load(), 10)}
		confirmation, err := channel.PublishWithDeferredConfirm("events", "order.placed", false, false, message)
		if ok = err == nil && confirmation.Wait(); ok {
			l.confirmed.Add(1)
		}
	}
}

func (l *load) consume(channel *amqp.Channel) {
	deliveries, err := channel.Consume("orders", "", false, false, false, false, nil)
	if err != nil {
		return
	}
	for delivery := range deliveries {
		l.mu.Lock()
		l.received[string(delivery.Body)] = true
		l.mu.Unlock()
		_ = delivery.Ack(false) // If it fails, the message comes again.
	}
}

// awaitProgress waits until messages published from now on have been received, and all before them.
func (l *load) awaitProgress(t *testing.T) {
	t.Helper()
	l.awaitReceived(t, l.confirmed.Load()+20)
}

func (l *load) awaitReceived(t *testing.T, count int64) {
	t.Helper()
	eventually(t, "messages", func() error {
		l.mu.Lock()
		defer l.mu.Unlock()
		for number := range count {
			if !l.received[strconv.FormatInt(number, 10)] {
				return fmt.Errorf("message %d is missing, and %d are confirmed", number, l.confirmed.Load())
			}
		}
		return nil
	})
}
