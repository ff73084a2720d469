package management

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/integration/testenv"
)

// Requests and connections take turns over a target's replicas, so these tests cross them.

func TestClientsAreSeenAndClosedFromAnyReplica(t *testing.T) {
	t.Parallel()
	testenv.EachLepus(t, func(t *testing.T, target *testenv.Target) {
		s := newSite(t, target)
		s.addUser("management")
		s.must("PUT queues/$V/q")
		own, channel := s.dial(true)
		other, _ := s.dial(false)
		check(t, channel.Qos(7, 0, false))
		deliveries, err := channel.Consume("q", "tag", false, false, false, false, nil)
		check(t, err)
		s.must(publishLine("amq.default", "q", "x"))
		<-deliveries
		path := func(c *amqp.Connection) string {
			return url.PathEscape(fmt.Sprintf("%s -> %s", c.LocalAddr(), c.RemoteAddr()))
		}
		for range target.Replicas {
			s.want("GET vhosts/$V/connections?columns=user&sort=user", `[{"user":"$V"},{"user":"guest"}]`)
			s.want("as-user GET connections?columns=user_provided_name", `[{"user_provided_name":"tester"}]`)
			s.want("as-user GET consumers?columns=consumer_tag,prefetch_count,channel_details.user",
				`[{"consumer_tag":"tag","prefetch_count":7,"channel_details":{"user":"$V"}}]`)
			s.want("as-user GET channels/"+path(own)+"%20(1)?columns=messages_unacknowledged,consumer_details.queue.name",
				`{"messages_unacknowledged":1,"consumer_details":[{"queue":{"name":"q"}}]}`)
		}
		s.want("as-user GET overview?columns=object_totals,queue_totals,node", `{
			"object_totals":{"connections":1,"channels":1,"consumers":1,"exchanges":7,"queues":1},
			"queue_totals":{"messages":1,"messages_ready":0,"messages_unacknowledged":1}}`)
		for _, line := range []string{"GET connections/%s", "GET connections/%s/channels", "GET channels/%s%%20(1)", "DELETE connections/%s"} {
			if got := s.do("as-user " + fmt.Sprintf(line, path(other))); got.status != http.StatusUnauthorized {
				t.Errorf("%s of another user gave %+v", line, got)
			}
		}

		ownClosed, otherClosed := own.NotifyClose(make(chan *amqp.Error, 1)), other.NotifyClose(make(chan *amqp.Error, 1))
		s.must("as-user DELETE connections/username/$V")
		if reason := <-ownClosed; reason.Code != 320 || reason.Reason != "CONNECTION_FORCED - Closed via management plugin" || other.IsClosed() {
			t.Errorf("closed with %v", reason)
		}
		s.must("DELETE connections/" + path(other))
		if reason := <-otherClosed; reason.Code != 320 {
			t.Errorf("closed with %v", reason)
		}
		s.await("GET vhosts/$V/connections", "[]")
		s.await("GET queues/$V/q?columns=messages_ready,consumers", `{"messages_ready":1,"consumers":0}`)
	})
}

func TestEachReplicaListsThemAll(t *testing.T) {
	t.Parallel()
	testenv.EachLepus(t, func(t *testing.T, target *testenv.Target) {
		s := newSite(t, target)
		repeated := func(item string) string { return "[" + strings.Repeat(","+item, len(target.Replicas))[1:] + "]" }
		for range target.Replicas {
			s.want("GET replicas?columns=state", repeated(`{"state":"running"}`))
			s.want("GET nodes?columns=running,mem_alarm", repeated(`{"running":true,"mem_alarm":false}`))
		}
	})
}

// TestKEDAsRequests reads the fields that KEDA's scaler reads, through its two URLs.
func TestKEDAsRequests(t *testing.T) {
	t.Parallel()
	type queue struct {
		Name     string
		Messages int
		Ready    int `json:"messages_ready"`
		Stats    struct {
			Publish struct{ Rate float64 } `json:"publish_details"`
			Deliver struct{ Rate float64 } `json:"deliver_get_details"`
		} `json:"message_stats"`
	}
	testenv.EachLepus(t, func(t *testing.T, target *testenv.Target) {
		s := newSite(t, target)
		s.addUser("management")
		s.must("PUT queues/$V/work.1", "PUT queues/$V/work.2", "PUT queues/$V/busy")
		s.must(publishLine("amq.default", "work.1", "x"), publishLine("amq.default", "work.1", "x"), publishLine("amq.default", "work.2", "x"))
		var page struct {
			Items []queue
			Pages int `json:"page_count"`
		}
		check(t, json.Unmarshal([]byte(s.must("as-user GET queues/$V?page=1&use_regex=true&pagination=false&name=%5Ework%5C..%2A%24&page_size=100")), &page))
		if page.Pages != 1 || len(page.Items) != 2 || page.Items[0].Messages != 2 || page.Items[1].Ready != 1 {
			t.Errorf("got %+v", page)
		}

		_, channel := s.dial(true)
		deliveries, err := channel.Consume("busy", "", true, false, false, false, nil)
		check(t, err)
		var busy queue
		var channels []queue
		if !eventually(func() bool {
			check(t, channel.Publish("", "busy", false, false, amqp.Publishing{}))
			<-deliveries
			check(t, json.Unmarshal([]byte(s.must("as-user GET queues/$V/busy")), &busy))
			check(t, json.Unmarshal([]byte(s.must("as-user GET channels")), &channels))
			return busy.Stats.Publish.Rate > 0 && busy.Stats.Deliver.Rate > 0 && channels[0].Stats.Publish.Rate > 0
		}) {
			t.Errorf("no rates in %+v or %+v", busy, channels)
		}
	})
}

func TestBrowsingConsumesNothing(t *testing.T) {
	t.Parallel()
	testenv.EachLepus(t, func(t *testing.T, target *testenv.Target) {
		s := newSite(t, target)
		s.must(`PUT queues/$V/q {"durable":true}`)
		for _, body := range []string{"one", "twö", "three"} {
			s.must(publishLine("amq.default", "q", body))
		}
		s.want("GET queues/$V/q/messages?columns=payload", `[{"payload":"one"},{"payload":"twö"},{"payload":"three"}]`)
		s.want("GET queues/$V/q/messages?offset=1&count=1&truncate=3",
			`[{"exchange":"","routing_key":"q","redelivered":false,"properties":[],"payload_bytes":4,"payload":"tw","payload_encoding":"string"}]`)
		s.want("GET queues/$V/q/messages?offset=3", `[]`)
		s.want("GET queues/$V/q/messages?count=0", `[]`)
		s.want("GET queues/$V/q/messages?count=101", `{"error":"bad_request","reason":"count must be from 0 to 100"}`)
		s.want(`POST queues/$V/q/get?columns=redelivered,message_count {"count":1,"ackmode":"ack_requeue_false","encoding":"auto"}`,
			`[{"redelivered":false,"message_count":2}]`)
	})
}

func TestDeadLettersMoveBack(t *testing.T) {
	t.Parallel()
	testenv.EachLepus(t, func(t *testing.T, target *testenv.Target) {
		s := newSite(t, target)
		s.addUser("management")
		s.must("PUT queues/$V/dead", "PUT queues/$V/copy", `POST bindings/$V/e/amq.fanout/q/dead {}`)
		for _, name := range []string{"kept", "gone", "full"} {
			s.must(`PUT queues/$V/`+name+` {"arguments":{"x-dead-letter-exchange":"amq.fanout","x-max-length":1,"x-overflow":"reject-publish"}}`,
				`POST exchanges/$V/amq.default/publish {"routing_key":"`+name+`","payload":"`+name+`","payload_encoding":"string",
					"properties":{"user_id":"guest","headers":{"CC":["copy"]}}}`,
				`POST queues/$V/`+name+`/get {"count":1,"ackmode":"reject_requeue_false","encoding":"auto"}`)
		}
		s.await("GET queues/$V/dead?columns=messages", `{"messages":3}`)
		s.await("GET queues/$V/full?columns=messages", `{"messages":0}`)
		s.await("GET queues/$V/kept?columns=messages", `{"messages":0}`)
		s.must("DELETE queues/$V/gone", publishLine("amq.default", "full", "filler"), publishLine("amq.default", "dead", "alive"))

		s.want("as-user POST queues/$V/dead/move", `{"moved":1,"remaining":0,"skipped":{"its queue is gone":1,"its queue is full":1,"not a dead letter":1}}`)
		s.want("GET queues/$V/kept/messages?columns=payload,routing_key", `[{"payload":"kept","routing_key":"kept"}]`)
		s.want("GET queues/$V?columns=messages", `[{"messages":3},{"messages":3},{"messages":1},{"messages":1}]`)
		s.want(`as-user POST queues/$V/dead/move {"destination":"copy","count":2}`, `{"moved":2,"remaining":1,"skipped":{}}`)
		s.want("GET queues/$V/dead/messages?columns=payload", `[{"payload":"alive"}]`)
		s.want(`POST queues/$V/dead/move {"destination":"none"}`, `{"error":"bad_request","reason":"no queue 'none' in vhost '$V'"}`)

		for _, rights := range []string{`"write":".*","read":""`, `"write":"","read":".*"`} {
			s.must(`PUT permissions/$V/$V {"configure":".*",` + rights + `}`)
			if got := s.do(`as-user POST queues/$V/dead/move {"destination":"copy"}`); got.status != http.StatusUnauthorized {
				t.Errorf("with %s a move gave %+v", rights, got)
			}
		}
	})
}

func TestProbeFollowsBindings(t *testing.T) {
	t.Parallel()
	s := newSite(t, testenv.Open(t, testenv.TargetEmbedded))
	s.must(`POST definitions/$V {"queues":[{"name":"a"},{"name":"b"},{"name":"rest"}],
		"exchanges":[{"name":"e","type":"topic","arguments":{"alternate-exchange":"amq.fanout"}},
			{"name":"later","type":"x-delayed-message","arguments":{"x-delayed-type":"fanout"}}],
		"bindings":[{"source":"e","destination":"a","destination_type":"queue","routing_key":"a.*"},
			{"source":"e","destination":"amq.headers","destination_type":"exchange","routing_key":"a.#"},
			{"source":"amq.headers","destination":"b","destination_type":"queue","arguments":{"n":1}},
			{"source":"amq.fanout","destination":"rest","destination_type":"queue"}]}`)
	s.want(`POST exchanges/$V/e/route {"routing_key":"a.x","properties":{"headers":{"n":1}}}`, `{"queues":["a","b"],"delayed_by":[]}`)
	s.want(`POST exchanges/$V/e/route {"routing_key":"z"}`, `{"queues":["rest"],"delayed_by":[]}`)
	s.want(`POST exchanges/$V/amq.default/route {"routing_key":"b","properties":{"headers":{"CC":["a"]}}}`, `{"queues":["a","b"],"delayed_by":[]}`)
	s.want(`POST exchanges/$V/later/route {"properties":{"headers":{"x-delay":5}}}`, `{"queues":[],"delayed_by":["later"]}`)
	s.want("GET vhosts/$V?columns=messages", `{"messages":0}`)
	s.must(`POST exchanges/$V/later/publish {"routing_key":"","payload":"","payload_encoding":"string","properties":{"headers":{"x-delay":600000}}}`)
	s.want("GET exchanges/$V/later?columns=messages_delayed", `{"messages_delayed":1}`)
}
