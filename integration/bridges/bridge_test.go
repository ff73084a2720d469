package bridges

import (
	"bytes"
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/apache/pulsar-client-go/pulsar"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/integration/movetest"
	"github.com/lepusmq/lepus/integration/testenv"
)

const intoTopicExchange = `,"exchange":"amq.topic"`

func TestOutMakesOrdinaryMessagesAndInRestoresThem(t *testing.T) {
	s := newScene(t)
	topic := s.topic("orders", 0)
	next := s.subscribe(topic)
	s.bridge("out", "out", topic, "")
	must(t, s.Channel().QueueBind("out", "new.*", "amq.direct", false, nil))
	s.Declare("back", nil, "#")
	s.bridge("in", "in", topic, intoTopicExchange)

	s.Publish("amq.direct", "new.*", movetest.Rich())
	got := next()
	if got.Key() != "new.*" || string(got.Payload()) != "body" || !got.EventTime().Equal(movetest.Rich().Timestamp) {
		t.Errorf("got key %q, payload %q, time %v", got.Key(), got.Payload(), got.EventTime())
	}
	for name, want := range map[string]string{
		"text": "héllo", "int": "7", "truth": "true", "table": `{"inner":"x"}`,
		"amqp.content_type": "text/plain", "amqp.message_id": "m-1", "amqp.priority": "3", "amqp.exchange": "amq.direct",
	} {
		if got.Properties()[name] != want {
			t.Errorf("property %s is %q, want %q", name, got.Properties()[name], want)
		}
	}
	back := s.Consume("back", nil)
	if again := movetest.AsPublished(back(), "amqp.exchange", "x-lepus-trail", "x-pulsar-message-id"); !reflect.DeepEqual(again, movetest.Rich()) {
		t.Errorf("the round trip gave %+v", again)
	}
	s.Publish("", "out", amqp.Publishing{})
	if got := next(); got.IsNullValue() || len(got.Payload())+len(back().Body) > 0 {
		t.Errorf("an empty message became %+v", got)
	}
}

func TestOutKeepsTheOrderOfEachKeyOverPartitions(t *testing.T) {
	s := newScene(t)
	topic := s.topic("spread", 3)
	next := s.subscribe(topic)
	s.bridge("out", "out", topic, "")
	channel := s.Channel()
	must(t, channel.QueueBind("out", "#", "amq.topic", false, nil))
	const keys, each = 7, 500
	var confirms []*amqp.DeferredConfirmation
	for n := range keys * each {
		confirms = append(confirms, movetest.SendNumbers(t, channel, "amq.topic", fmt.Sprint("key", n%keys), n/keys, n/keys+1)...)
	}
	movetest.AwaitConfirms(t, confirms...)
	seen, partitions := map[string]int{}, map[string]bool{}
	for range keys * each {
		m := next()
		if string(m.Payload()) != fmt.Sprint(seen[m.Key()]) {
			t.Fatalf("%s has %s after %d messages", m.Key(), m.Payload(), seen[m.Key()])
		}
		seen[m.Key()]++
		partitions[m.Topic()] = true
	}
	if len(partitions) < 2 {
		t.Errorf("only %v got messages", partitions)
	}
}

func TestConfirmWaitsForAMissingTopic(t *testing.T) {
	s := newScene(t)
	topic := s.topicName("late")
	s.bridge("out", "out", topic, "")
	s.bridge("in", "in", topic, intoTopicExchange)
	confirms := movetest.SendNumbers(t, s.Channel(), "", "out", 0, 100)
	s.await("out", failingWith(topic+" does not exist"))
	s.await("in", failingWith(topic+" does not exist"))
	select {
	case <-confirms[0].Done():
		t.Fatal("a message was confirmed that the topic cannot have")
	case <-time.After(time.Second):
	}
	s.topic("late", 0)
	next := s.subscribe(topic)
	movetest.AwaitConfirms(t, confirms...)
	if repeats := movetest.WantNumbers(t, payloads(next), 0, 100); repeats > 0 {
		t.Errorf("%d repeats", repeats)
	}
	s.await("out", running)
	s.await("in", running)
}

func TestRefusingTopicLosesNothing(t *testing.T) {
	s := newScene(t)
	topic := s.topic("ended", 0)
	s.bridge("out", "out", topic, `,"confirm":"queue"`)
	s.PublishNumbers("", "out", 0, 1)
	s.await("out", forwarded(1))
	s.admin("POST "+topic+"/terminate", "")
	s.PublishNumbers("", "out", 1, 100)
	s.await("out", failingWith("terminated"))

	other := s.topic("fresh", 0)
	next := s.subscribe(other)
	s.bridge("out", "out", other, `,"confirm":"queue"`)
	movetest.WantNumbers(t, payloads(next), 1, 100)
}

func TestMessageTooLargeForPulsarHoldsItsPlace(t *testing.T) {
	s := newScene(t)
	topic := s.topic("small", 0)
	s.bridge("out", "out", topic, `,"confirm":"queue"`)
	s.PublishNumbers("", "out", 0, 3)
	s.Publish("", "out", amqp.Publishing{Body: make([]byte, 6<<20)})
	s.PublishNumbers("", "out", 3, 5)
	s.await("out", func(s status) bool { return failingWith("larger than Pulsar allows")(s) && s.Forwarded == 3 })
	s.Do("DELETE parameters/pulsar-bridge/{vhost}/out", "")
	movetest.Eventually(t, func() error {
		if left := s.Count("out"); left != 3 {
			return fmt.Errorf("%d messages are left, want 3", left)
		}
		return nil
	})
}

func TestInTakesBatchedAndCompressedMessagesInOrder(t *testing.T) {
	s := newScene(t)
	topic := s.topic("events", 3)
	codecs := map[string]pulsar.CompressionType{"none": pulsar.NoCompression, "lz4": pulsar.LZ4, "zlib": pulsar.ZLib, "zstd": pulsar.ZSTD}
	for key := range codecs {
		s.Declare(key, nil, key)
	}
	s.bridge("in", "in", topic, intoTopicExchange)
	subscription := s.await("in", running).Subscription
	for key, compression := range codecs {
		s.produce(pulsar.ProducerOptions{Topic: topic, CompressionType: compression}, numbers(key, 0, 3000)...)
	}
	s.produce(pulsar.ProducerOptions{Topic: topic}, numbers("unwanted", 0, 5)...)
	for key := range codecs {
		if repeats := movetest.WantNumbers(t, movetest.Bodies(s.Consume(key, nil)), 0, 3000); repeats > 0 {
			t.Errorf("%s has %d repeats", key, repeats)
		}
	}
	s.await("in", func(s status) bool { return s.Forwarded == 12005 && s.Unrouted == 5 })
	movetest.Eventually(t, func() error { return s.wantBacklog(topic+"/partitioned-stats", subscription, false) })

	large := bytes.Repeat([]byte("chunked "), 1<<20)
	s.Declare("large", nil, "large")
	s.produce(pulsar.ProducerOptions{Topic: topic, EnableChunking: true, DisableBatching: true}, &pulsar.ProducerMessage{Key: "large", Payload: large})
	if got := s.Consume("large", nil)().Body; !bytes.Equal(got, large) {
		t.Errorf("a chunked message came with %d bytes", len(got))
	}
}

func (s *scene) wantBacklog(statsPath, subscription string, want bool) error {
	var stats struct {
		Subscriptions map[string]struct{ MsgBacklog int }
	}
	must(s.t, json.Unmarshal([]byte(s.admin("GET "+statsPath+"?getPreciseBacklog=true", "")), &stats))
	if found, exists := stats.Subscriptions[subscription]; !exists || found.MsgBacklog > 0 != want {
		return fmt.Errorf("subscriptions are %+v", stats.Subscriptions)
	}
	return nil
}

func TestInAcknowledgesOnlyWhatQueuesHave(t *testing.T) {
	s := newScene(t)
	topic := s.topic("held", 0)
	s.bridge("in", "in", topic, intoTopicExchange+`,"unroutable":"hold","subscription":"mine"`)
	s.await("in", running)
	s.produce(pulsar.ProducerOptions{Topic: topic}, numbers("k", 0, 50)...)
	s.await("in", failingWith(`no queue takes routing key "k"`))
	must(t, s.wantBacklog(topic+"/stats", "mine", true))

	s.Declare("q", amqp.Table{"x-overflow": "reject-publish"})
	s.Do("PUT policies/{vhost}/full", `{"pattern":"q","definition":{"max-length":20}}`)
	must(t, s.Channel().QueueBind("q", "k", "amq.topic", false, nil))
	s.await("in", func(s status) bool { return failingWith("refused")(s) && s.Forwarded == 20 })
	must(t, s.wantBacklog(topic+"/stats", "mine", true))

	s.Do("DELETE policies/{vhost}/full", "")
	s.await("in", forwarded(50))
	if repeats := movetest.WantNumbers(t, movetest.Bodies(s.Consume("q", nil)), 0, 50); repeats > 0 {
		t.Errorf("%d repeats", repeats)
	}
	movetest.Eventually(t, func() error { return s.wantBacklog(topic+"/stats", "mine", false) })
}

func TestLoopsAreStopped(t *testing.T) {
	s := newScene(t)
	topic := s.topic("both", 0)
	next := s.subscribe(topic)
	s.Declare("watch", nil, "#")
	s.bridge("out", "out", topic, "")
	s.bridge("in", "in", topic, intoTopicExchange)
	must(t, s.Channel().QueueBind("out", "#", "amq.topic", false, nil))

	s.PublishNumbers("amq.topic", "k", 0, 1)
	s.await("in", func(s status) bool { return s.Looped == 1 })
	s.produce(pulsar.ProducerOptions{Topic: topic}, numbers("k", 1, 2)...)
	s.await("out", func(s status) bool { return s.Looped == 1 })
	s.PublishNumbers("amq.topic", "k", 2, 3)
	if repeats := movetest.WantNumbers(t, payloads(next), 0, 3) + movetest.WantNumbers(t, movetest.Bodies(s.Consume("watch", nil)), 0, 3); repeats > 0 {
		t.Errorf("%d echoes", repeats)
	}
}

func TestOnlyAdministratorsNameTopicsAndNeverOurs(t *testing.T) {
	s := newScene(t)
	const put = "PUT parameters/pulsar-bridge/{vhost}/b"
	out := func(topic, more string) string {
		return fmt.Sprintf(`{"value":{"direction":"out","topic":%q%s}}`, topic, more)
	}
	args := strings.Join(testenv.Open(t, testenv.TargetCluster).Replicas[0].Args, " ")
	_, own, _ := strings.Cut(args, "--pulsar-namespace ")
	own, _, _ = strings.Cut(own, " ")
	for _, topic := range []string{own + "/anything", "persistent://" + own + "/lepus.topology", s.topicName("queue.1.0.q")} {
		wantRefusal(t, s.Vhost, put, out(topic, ""), "one of Lepus's own")
	}
	wantRefusal(t, s.Vhost, put, out("orders", ""), "must look like")
	wantRefusal(t, s.Vhost, put, out(s.topicName("t"), `,"qeue":"q"`), `unknown field "qeue"`)
	s.Declare("plain", nil)
	wantRefusal(t, s.Vhost, put, out(s.topicName("t"), `,"queue":"plain"`), "confirms before Pulsar has a message")

	policymaker := newPolicymaker(t, s.Vhost, ".*")
	wantRefusal(t, policymaker, put, out(s.topicName("t"), ""), "Not administrator user")
	s.bridge("b", "out", s.topicName("t"), "")
	wantRefusal(t, policymaker, "DELETE parameters/pulsar-bridge/{vhost}/b", "", "Not administrator user")
}

// newPolicymaker returns the vhost as a policymaker sees it who may use the names that match.
func newPolicymaker(t *testing.T, v movetest.Vhost, pattern string) movetest.Vhost {
	name := testenv.Unique("maker")
	v.Do("PUT users/"+name, `{"password":"secret","tags":"policymaker"}`)
	t.Cleanup(func() { _, _ = v.Try("DELETE users/"+name, "") })
	v.Do("PUT permissions/{vhost}/"+name, `{"configure":%[1]q,"write":%[1]q,"read":%[1]q}`, pattern)
	theirs := v
	theirs.API = strings.Replace(v.API, "guest:guest", name+":secret", 1)
	return theirs
}
