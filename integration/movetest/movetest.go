// Package movetest holds what the tests of bridges, shovels and migration share.
package movetest

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/apiclient"
	"github.com/lepusmq/lepus/integration/testenv"
)

// Patience is how long a test waits for something that must happen.
const Patience = 90 * time.Second

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until fault returns nil.
func Eventually(t testing.TB, fault func() error) {
	t.Helper()
	for deadline := time.Now().Add(Patience); ; time.Sleep(50 * time.Millisecond) {
		if err := fault(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// Vhost is a vhost on RabbitMQ or on one replica of Lepus.
type Vhost struct {
	Name string
	// API and URL hold an administrator's credentials.
	API, URL string
	t        testing.TB
}

// NewVhost makes a vhost, which lasts as long as the test.
func NewVhost(t testing.TB, api, amqpURL string) Vhost {
	v := VhostAt(t, api, amqpURL, testenv.Unique("move"))
	v.Do("PUT vhosts/{vhost}", "")
	return v
}

// VhostAt names a vhost without making it. It is deleted after the test, if its server still runs.
func VhostAt(t testing.TB, api, amqpURL, name string) Vhost {
	address, err := url.Parse(amqpURL)
	Must(t, err)
	address.Path, address.RawPath = "/"+name, ""
	v := Vhost{Name: name, API: api, URL: address.String(), t: t}
	t.Cleanup(func() { _, _ = v.Try("DELETE vhosts/{vhost}", "") })
	return v
}

// Try makes a request such as "GET queues/{vhost}".
func (v Vhost) Try(request, body string) ([]byte, error) {
	method, path, _ := strings.Cut(strings.ReplaceAll(request, "{vhost}", v.Name), " ")
	client, err := apiclient.New(apiclient.Config{URL: v.API, Timeout: Patience})
	if err != nil {
		return nil, err
	}
	if body == "" && method != http.MethodGet {
		body = "{}"
	}
	return client.Do(context.Background(), method, path, []byte(body))
}

// Do is Try that must succeed. The body is formatted with the arguments.
func (v Vhost) Do(request, body string, arguments ...any) []byte {
	v.t.Helper()
	answer, err := v.Try(request, fmt.Sprintf(body, arguments...))
	if err != nil {
		v.t.Fatalf("%s: %v", request, err)
	}
	return answer
}

// Get decodes an answer.
func Get[T any](v Vhost, path string) (value T) {
	v.t.Helper()
	Must(v.t, json.Unmarshal(v.Do("GET "+path, ""), &value))
	return value
}

// Channel opens a connection, and a channel with confirms.
func (v Vhost) Channel() *amqp.Channel {
	v.t.Helper()
	connection, err := amqp.Dial(v.URL)
	Must(v.t, err)
	v.t.Cleanup(func() { _ = connection.CloseDeadline(time.Now().Add(time.Second)) })
	channel, err := connection.Channel()
	Must(v.t, err)
	Must(v.t, channel.Confirm(false))
	return channel
}

// Declare makes a durable queue, and binds it to amq.topic with the keys.
func (v Vhost) Declare(queue string, arguments amqp.Table, keys ...string) {
	v.t.Helper()
	channel := v.Channel()
	_, err := channel.QueueDeclare(queue, true, false, false, false, arguments)
	Must(v.t, err)
	for _, key := range keys {
		Must(v.t, channel.QueueBind(queue, key, "amq.topic", false, nil))
	}
}

// Count is how many messages a queue has ready.
func (v Vhost) Count(queue string) int {
	v.t.Helper()
	channel := v.Channel()
	defer channel.Close()
	found, err := channel.QueueDeclarePassive(queue, true, false, false, false, nil)
	Must(v.t, err)
	return found.Messages
}

// Publish publishes one message and waits for its confirm.
func (v Vhost) Publish(exchange, key string, message amqp.Publishing) {
	v.t.Helper()
	confirm, err := v.Channel().PublishWithDeferredConfirm(exchange, key, false, false, message)
	Must(v.t, err)
	AwaitConfirms(v.t, confirm)
}

// PublishNumbers publishes the numbers from first up to end, and waits for their confirms.
func (v Vhost) PublishNumbers(exchange, key string, first, end int) {
	v.t.Helper()
	const window = 5000
	channel := v.Channel()
	for ; first < end; first += window {
		AwaitConfirms(v.t, SendNumbers(v.t, channel, exchange, key, first, min(first+window, end))...)
	}
}

// SendNumbers is PublishNumbers without the waiting.
func SendNumbers(t testing.TB, channel *amqp.Channel, exchange, key string, first, end int) (confirms []*amqp.DeferredConfirmation) {
	t.Helper()
	for n := first; n < end; n++ {
		confirm, err := channel.PublishWithDeferredConfirm(exchange, key, false, false,
			amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(strconv.Itoa(n))})
		Must(t, err)
		confirms = append(confirms, confirm)
	}
	return confirms
}

// AwaitConfirms ends the test unless all are acked.
func AwaitConfirms(t testing.TB, confirms ...*amqp.DeferredConfirmation) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), Patience)
	defer cancel()
	for _, confirm := range confirms {
		if acked, err := confirm.WaitContext(ctx); !acked {
			t.Fatalf("publish %d was not confirmed: %v", confirm.DeliveryTag, err)
		}
	}
}

// Consume returns a function that takes and acknowledges the next message of a queue.
func (v Vhost) Consume(queue string, arguments amqp.Table) func() amqp.Delivery {
	v.t.Helper()
	channel := v.Channel()
	Must(v.t, channel.Qos(1000, 0, false))
	deliveries, err := channel.Consume(queue, "", false, false, false, false, arguments)
	Must(v.t, err)
	return func() amqp.Delivery {
		v.t.Helper()
		select {
		case delivery, open := <-deliveries:
			if !open {
				v.t.Fatalf("the consumer of %s was closed", queue)
			}
			Must(v.t, delivery.Ack(false))
			return delivery
		case <-time.After(Patience):
			v.t.Fatalf("no message from %s", queue)
			panic("unreachable")
		}
	}
}

// WantNumbers reads until it has seen the numbers from first up to end, each for the first time in order. It returns how many were repeats.
func WantNumbers(t testing.TB, next func() []byte, first, end int) (repeats int) {
	t.Helper()
	for want := first; want < end; {
		switch got, err := strconv.Atoi(string(next())); {
		case err != nil || got > want:
			t.Fatalf("got message %d (%v) before %d", got, err, want)
		case got < want:
			repeats++
		default:
			want++
		}
	}
	return repeats
}

// Bodies adapts Consume to WantNumbers.
func Bodies(next func() amqp.Delivery) func() []byte { return func() []byte { return next().Body } }

// Rich is a message with every property, and a header of every kind.
func Rich() amqp.Publishing {
	return amqp.Publishing{
		ContentType: "text/plain", ContentEncoding: "utf-8", DeliveryMode: amqp.Persistent, Priority: 3, CorrelationId: "c-1",
		ReplyTo: "back", Expiration: "3600000", MessageId: "m-1", Timestamp: time.Unix(1_700_000_000, 0), Type: "order", AppId: "shop",
		Headers: amqp.Table{
			"text": "héllo", "int": int32(7), "long": int64(1) << 40, "truth": true, "real": 1.5, "bytes": []byte{0xff, 0},
			"table": amqp.Table{"inner": "x"}, "array": []any{"a", int16(2)}, "nothing": nil,
		},
		Body: []byte("body"),
	}
}

// AsPublished is the message that a delivery carries, without the named headers.
func AsPublished(d amqp.Delivery, without ...string) amqp.Publishing {
	for _, name := range without {
		delete(d.Headers, name)
	}
	return amqp.Publishing{
		ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode, Priority: d.Priority,
		CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId, Timestamp: d.Timestamp,
		Type: d.Type, UserId: d.UserId, AppId: d.AppId, Headers: d.Headers, Body: d.Body,
	}
}
