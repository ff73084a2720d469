package bridges

import (
	"bytes"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/integration/movetest"
	"github.com/lepusmq/lepus/integration/testenv"
)

func embeddedVhost(t *testing.T) movetest.Vhost {
	target := testenv.Open(t, testenv.TargetEmbedded)
	return movetest.NewVhost(t, target.ManagementURL(), target.AMQPURL())
}

func local(v movetest.Vhost) string { return "amqp:///" + v.Name }

// shovel sets a shovel. more is further keys of its value.
func shovel(v movetest.Vhost, name, from, to, more string) {
	v.Do("PUT parameters/shovel/{vhost}/"+name, `{"value":{"src-uri":%q,"dest-uri":%q,%s}}`, from, to, more)
}

func TestShovelsToRabbitMQAndBack(t *testing.T) {
	t.Parallel()
	server := testenv.RabbitMQ(t)
	rabbit, lepus := movetest.NewVhost(t, server.API, server.URL), embeddedVhost(t)
	shovel(lepus, "there", local(lepus), rabbit.URL, `"src-queue":"start","dest-queue":"middle","dest-queue-args":{"x-queue-type":"quorum"}`)
	await(t, lepus, "shovels", "there", running)
	shovel(lepus, "back", rabbit.URL, local(lepus), `"src-queue":"middle","dest-queue":"end"`)
	await(t, lepus, "shovels", "back", running)

	large := movetest.Rich()
	large.Body = bytes.Repeat([]byte("0123456789"), 100_000)
	lepus.Publish("", "start", large)
	next := lepus.Consume("end", nil)
	if got := movetest.AsPublished(next(), "x-delivery-count"); !reflect.DeepEqual(got, large) {
		got.Body = nil
		t.Errorf("the message came back as %+v", got)
	}
	lepus.PublishNumbers("", "start", 0, 5000)
	if repeats := movetest.WantNumbers(t, movetest.Bodies(next), 0, 5000); repeats > 0 {
		t.Errorf("%d repeats", repeats)
	}
	await(t, lepus, "shovels", "back", forwarded(5001))

	// Both shovels make the queue again.
	_, err := rabbit.Channel().QueueDelete("middle", false, false, false)
	must(t, err)
	lepus.PublishNumbers("", "start", 5000, 5100)
	movetest.WantNumbers(t, movetest.Bodies(next), 5000, 5100)
}

// The same shovels run on RabbitMQ, if it has the plugin, which shows that the expectations are right.
func TestShovelsActAsOnRabbitMQ(t *testing.T) {
	t.Parallel()
	testenv.EachTarget(t, func(t *testing.T, target *testenv.Target) {
		v := movetest.NewVhost(t, target.ManagementURL(), target.AMQPURL())
		if _, err := v.Try("GET shovels", ""); err != nil && !target.IsLepus() {
			t.Skip("this RabbitMQ has no shovel plugin")
		}
		v.Declare("tapped", nil, "copy")
		shovel(v, "tap", local(v), v.URL, `"src-exchange":"amq.direct","src-exchange-key":"k","dest-exchange":"amq.topic","dest-exchange-key":"copy",
			"dest-add-forward-headers":true,"dest-add-timestamp-header":true,"dest-publish-properties":{"app_id":"tap","priority":4}`)
		await(t, v, "shovels", "tap", running)
		v.Publish("amq.direct", "k", amqp.Publishing{Type: "kept"})
		got := v.Consume("tapped", nil)()
		entry := got.Headers["x-shovelled"].([]any)[0].(amqp.Table)
		delete(entry, "shovelled-by")
		want := amqp.Table{
			"shovel-type": "dynamic", "shovel-name": "tap", "shovel-vhost": v.Name, "src-uri": local(v), "dest-uri": strings.Replace(v.URL, "guest:guest@", "", 1),
			"src-exchange": "amq.direct", "src-exchange-key": "k", "dest-exchange": "amq.topic", "dest-exchange-key": "copy",
		}
		if _, stamped := got.Headers["x-shovelled-timestamp"].(int64); !stamped || !reflect.DeepEqual(entry, want) || got.AppId != "tap" || got.Priority != 4 || got.Type != "kept" {
			t.Errorf("got %+v", got)
		}
		listed := movetest.Get[[]map[string]any](v, "shovels/{vhost}")[0]
		for name, want := range map[string]any{
			"type": "dynamic", "src_uri": want["src-uri"], "dest_uri": want["dest-uri"], "src_protocol": "amqp091", "src_exchange": "amq.direct",
			"src_exchange_key": "k", "dest_exchange_key": "copy", "blocked_status": "running",
		} {
			if listed[name] != want {
				t.Errorf("%s is %v, want %v", name, listed[name], want)
			}
		}
		v.Do("DELETE shovels/vhost/{vhost}/tap/restart", "")
		await(t, v, "shovels", "tap", func(s status) bool { return running(s) && s.Forwarded == 0 })
		v.Do("DELETE shovels/vhost/{vhost}/tap", "")

		v.Declare("from", nil)
		v.PublishNumbers("", "from", 0, 30)
		for _, step := range []struct {
			after string
			moved int
		}{{"10", 10}, {`"queue-length"`, 30}} {
			shovel(v, "once", local(v), local(v), `"src-queue":"from","dest-queue":"to","src-delete-after":`+step.after)
			movetest.Eventually(t, func() error {
				if left := string(v.Do("GET parameters/shovel/{vhost}", "")); left != "[]" {
					return fmt.Errorf("still there: %s", left)
				}
				if from, to := v.Count("from"), v.Count("to"); from != 30-step.moved || to != step.moved {
					return fmt.Errorf("after %s the queues have %d and %d", step.after, from, to)
				}
				return nil
			})
		}
		movetest.WantNumbers(t, movetest.Bodies(v.Consume("to", nil)), 0, 30)
	})
}

func TestShovelOutlastsItsDestinationAndHidesPasswords(t *testing.T) {
	t.Parallel()
	here, there := testenv.StartEmbedded(t), testenv.StartEmbedded(t)
	from, to := movetest.NewVhost(t, here.ManagementURL(), here.AMQPURL()), movetest.NewVhost(t, there.ManagementURL(), there.AMQPURL())
	from.Declare("q", nil)
	from.PublishNumbers("", "q", 0, 20_000)
	const secret = "s3cr3t"
	shovel(from, "s", local(from), strings.Replace(to.URL, "guest:guest", "mover:"+secret, 1), `"src-queue":"q","dest-queue":"q","reconnect-delay":0.5`)
	await(t, from, "shovels", "s", failingWith("ACCESS_REFUSED"))
	_, refusal := from.Try("PUT parameters/shovel/{vhost}/bad", `{"value":{"src-uri":"amqp://u:`+secret+`/%@h","dest-uri":"amqp://","src-queue":"q"}}`)
	metrics, err := fetch(http.MethodGet, here.MetricsURL()+"/metrics", "")
	must(t, err)
	if shown := fmt.Sprint(string(from.Do("GET shovels", "")), refusal, metrics, here.Log()); refusal == nil || strings.Contains(shown, secret) {
		t.Errorf("the password shows, or the URI was taken: %v", refusal)
	}

	to.Do("PUT users/mover", `{"password":%q,"tags":""}`, secret)
	to.Do("PUT permissions/{vhost}/mover", `{"configure":".*","write":".*","read":".*"}`)
	await(t, from, "shovels", "s", func(s status) bool { return s.Forwarded > 0 })
	there.Kill()
	from.PublishNumbers("", "q", 20_000, 21_000)
	await(t, from, "shovels", "s", failingWith("destination"))
	there.Start(t)
	movetest.WantNumbers(t, movetest.Bodies(to.Consume("q", nil)), 0, 21_000)
}

func TestShovelsKeepToTheRightsOfTheirMaker(t *testing.T) {
	t.Parallel()
	v, closed := embeddedVhost(t), embeddedVhost(t)
	maker := newPolicymaker(t, v, "^(mine|amq.default)")
	const put = "PUT parameters/shovel/{vhost}/s"
	value := func(from, more string) string {
		return fmt.Sprintf(`{"value":{"src-uri":%q,"dest-uri":%q,%s}}`, from, local(v), more)
	}
	for _, c := range []struct{ from, more, reason string }{
		{local(closed), `"src-queue":"mine"`, "may not connect to vhost"},
		{local(v), `"src-queue":"theirs"`, "read access to queue 'theirs'"},
		{local(v), `"src-exchange":"amq.topic"`, "read access to exchange 'amq.topic'"},
		{local(v), `"src-queue":"mine","dest-exchange":"amq.topic"`, "write access to exchange 'amq.topic'"},
		{local(v), `"src-queue":"mine","dest-queue":"theirs"`, "configure access to queue 'theirs'"},
		{local(v), `"src-queue":"mine","dest-publish-properties":{"user_id":"guest"}`, "impersonator"},
		{v.URL + "?certfile=client.pem", `"src-queue":"mine"`, "only an administrator"},
		{local(v), `"src-queue":"mine","src-exchange":"mine"`, "Cannot specify 'src-exchange' and 'src-queue'"},
		{local(v), `"src-protocol":"amqp10","src-address":"a"`, "AMQP 1.0"},
	} {
		wantRefusal(t, maker, put, value(c.from, c.more), c.reason)
	}
	wantRefusal(t, v, put, value(v.URL+"?password_file=password", `"src-queue":"mine"`), "never in a request")
	wantRefusal(t, v, "PUT parameters/pulsar-bridge/{vhost}/b", `{"value":{"direction":"out","topic":"a/b/c"}}`, "needs Pulsar")
	maker.Do(put, "%s", value(local(v), `"src-queue":"mine.a","dest-queue":"mine.b"`))
	await(t, v, "shovels", "s", running)
}
