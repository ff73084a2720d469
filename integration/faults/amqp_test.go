//go:build linux

package faults

import (
	"context"
	"errors"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// connect opens a connection that ends with the test, or sooner if a call on it hangs.
func connect(t *testing.T, url string) *amqp.Connection {
	t.Helper()
	connection, err := amqp.Dial(url)
	check(t, err)
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	t.Cleanup(cancel)
	context.AfterFunc(ctx, func() { _ = connection.CloseDeadline(time.Now().Add(time.Second)) })
	return connection
}

func channelOf(t *testing.T, connection *amqp.Connection) *amqp.Channel {
	t.Helper()
	channel, err := connection.Channel()
	check(t, err)
	check(t, channel.Confirm(false))
	return channel
}

func openChannel(t *testing.T, url string) *amqp.Channel {
	t.Helper()
	return channelOf(t, connect(t, url))
}

func declareQuorum(t *testing.T, channel *amqp.Channel, queue string) {
	t.Helper()
	_, err := channel.QueueDeclare(queue, true, false, false, false, amqp.Table{"x-queue-type": "quorum"})
	check(t, err)
}

func publish(t *testing.T, channel *amqp.Channel, queue string) *amqp.DeferredConfirmation {
	t.Helper()
	confirm, err := channel.PublishWithDeferredConfirm("", queue, false, false, amqp.Publishing{Body: []byte("message")})
	check(t, err)
	return confirm
}

func requireConfirmed(t *testing.T, confirm *amqp.DeferredConfirmation) {
	t.Helper()
	if !confirm.Wait() {
		t.Fatal("a publish was not confirmed")
	}
}

func awaitQueueGone(t *testing.T, url, queue string) {
	t.Helper()
	connection := connect(t, url)
	eventually(t, queue+" is gone", func() bool {
		channel := channelOf(t, connection)
		defer channel.Close()
		_, err := channel.QueueDeclarePassive(queue, false, false, false, false, nil)
		refusal, ok := errors.AsType[*amqp.Error](err)
		return ok && refusal.Code == amqp.NotFound
	})
}
