// Package bridges tests bridges against plain Pulsar clients, and shovels against RabbitMQ.
package bridges

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/apache/pulsar-client-go/pulsar"
	"github.com/apache/pulsar-client-go/pulsar/log"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/lepusmq/lepus/integration/movetest"
	"github.com/lepusmq/lepus/integration/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

var must = movetest.Must

// scene is a vhost, and a Pulsar namespace of other applications.
type scene struct {
	movetest.Vhost
	t         testing.TB
	server    testenv.PulsarServer
	namespace string
	client    pulsar.Client
}

// newScene uses the cluster that the package's tests share.
func newScene(t *testing.T) *scene {
	t.Parallel()
	target := testenv.Open(t, testenv.TargetCluster)
	return sceneOn(t, target.ManagementURL(), target.AMQPURL())
}

func sceneOn(t testing.TB, api, amqpURL string) *scene {
	return sceneWith(t, testenv.Pulsar(t), api, amqpURL)
}

func sceneWith(t testing.TB, server testenv.PulsarServer, api, amqpURL string) *scene {
	s := &scene{t: t, server: server}
	s.namespace = s.server.Namespace(t)
	s.admin("PUT namespaces/"+s.namespace, "")
	var err error
	s.client, err = pulsar.NewClient(pulsar.ClientOptions{URL: s.server.URL, Logger: log.DefaultNopLogger(), MetricsRegisterer: prometheus.NewRegistry()})
	must(t, err)
	t.Cleanup(s.client.Close)
	s.Vhost = movetest.NewVhost(t, api, amqpURL)
	return s
}

func (s *scene) tryAdmin(request, body string) (string, error) {
	method, path, _ := strings.Cut(request, " ")
	return fetch(method, s.server.AdminURL+"/admin/v2/"+strings.Replace(path, "://", "/", 1), body)
}

func (s *scene) admin(request, body string) string {
	s.t.Helper()
	answer, err := s.tryAdmin(request, body)
	must(s.t, err)
	return answer
}

func fetch(method, url, body string) (string, error) {
	request, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s %s", method, url, response.Status, answer)
	}
	return string(answer), err
}

func (s *scene) topicName(name string) string { return "persistent://" + s.namespace + "/" + name }

// topic makes a topic, with partitions if they are more than 0.
func (s *scene) topic(name string, partitions int) string {
	s.t.Helper()
	topic := s.topicName(name)
	if partitions == 0 {
		s.admin("PUT "+topic, "")
		return topic
	}
	s.admin("PUT "+topic+"/partitions", fmt.Sprint(partitions))
	s.t.Cleanup(func() {
		_, _ = s.Try("DELETE vhosts/{vhost}", "")
		s.admin("DELETE "+topic+"/partitions?force=true", "")
	})
	return topic
}

func (s *scene) subscribe(topic string) (next func() pulsar.Message) {
	s.t.Helper()
	consumer, err := s.client.Subscribe(pulsar.ConsumerOptions{
		Topic: topic, SubscriptionName: "test", SubscriptionInitialPosition: pulsar.SubscriptionPositionEarliest,
	})
	must(s.t, err)
	s.t.Cleanup(consumer.Close)
	return func() pulsar.Message {
		s.t.Helper()
		ctx, cancel := context.WithTimeout(context.Background(), movetest.Patience)
		defer cancel()
		message, err := consumer.Receive(ctx)
		must(s.t, err)
		return message
	}
}

func payloads(next func() pulsar.Message) func() []byte {
	return func() []byte { return next().Payload() }
}

// produce returns once Pulsar has all the messages.
func (s *scene) produce(options pulsar.ProducerOptions, messages ...*pulsar.ProducerMessage) {
	s.t.Helper()
	producer, err := s.client.CreateProducer(options)
	must(s.t, err)
	defer producer.Close()
	answers := make(chan error, len(messages))
	for _, message := range messages {
		producer.SendAsync(context.Background(), message, func(_ pulsar.MessageID, _ *pulsar.ProducerMessage, err error) { answers <- err })
	}
	for range messages {
		must(s.t, <-answers)
	}
}

func numbers(key string, first, end int) (messages []*pulsar.ProducerMessage) {
	for n := first; n < end; n++ {
		messages = append(messages, &pulsar.ProducerMessage{Key: key, Payload: fmt.Append(nil, n)})
	}
	return messages
}

// bridge sets a bridge. more is further keys of its value, each after a comma.
func (s *scene) bridge(name, direction, topic, more string) {
	s.t.Helper()
	s.Do("PUT parameters/pulsar-bridge/{vhost}/"+name, `{"value":{"direction":%q,"topic":%q%s}}`, direction, topic, more)
}

type status struct {
	Name, Node, State, Reason, Subscription string
	Forwarded, Pending, Looped, Unrouted    int
}

// await waits until a shovel or bridge has a status.
func await(t testing.TB, v movetest.Vhost, kind, name string, holds func(status) bool) (found status) {
	t.Helper()
	movetest.Eventually(t, func() error {
		statuses := movetest.Get[[]status](v, kind+"/{vhost}")
		for _, found = range statuses {
			if found.Name == name && holds(found) {
				return nil
			}
		}
		return fmt.Errorf("%s is not as expected: %+v", name, statuses)
	})
	return found
}

func (s *scene) await(name string, holds func(status) bool) status {
	s.t.Helper()
	return await(s.t, s.Vhost, "bridges", name, holds)
}

func running(s status) bool { return s.State == "running" }

func forwarded(count int) func(status) bool {
	return func(s status) bool { return s.Forwarded == count && s.Pending == 0 }
}

func failingWith(reason string) func(status) bool {
	return func(s status) bool { return !running(s) && strings.Contains(s.Reason, reason) }
}

func wantRefusal(t *testing.T, v movetest.Vhost, request, body, reason string) {
	t.Helper()
	if _, err := v.Try(request, body); err == nil || !strings.Contains(err.Error(), reason) {
		t.Errorf("%s %s gave %v, want %q", request, body, err, reason)
	}
}
