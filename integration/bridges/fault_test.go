package bridges

import (
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lepusmq/lepus/integration/movetest"
	"github.com/lepusmq/lepus/integration/pulsarproc"
	"github.com/lepusmq/lepus/integration/testenv"
)

var killPulsar = flag.Bool("bridges.kill-pulsar", false, "also run the test that starts a Pulsar of its own and kills it")

// A chain of queue, shovel, queue, bridge, topic, bridge and queue meets each fault while messages are under way.
func TestChainSurvivesFaults(t *testing.T) {
	t.Parallel()
	cluster := testenv.StartCluster(t, 0)
	steady := cluster.Add(t, "--name", "steady")
	s := sceneOn(t, steady.ManagementURL(), steady.AMQPURL())
	topic := s.topic("chain", 0)
	s.subscribe(topic) // Messages stay, even before the bridge has subscribed.
	s.Declare("first", nil)
	s.Declare("last", nil, "#")
	victim := cluster.Add(t, "--name", "victim")
	next := movetest.Bodies(s.Consume("last", nil))

	const each = 20_000
	sent := 0
	round := func(fault func()) (repeats int) {
		t.Helper()
		s.PublishNumbers("", "first", sent, sent+each)
		s.chainOn("victim", topic)
		repeats = movetest.WantNumbers(t, next, sent, sent+1)
		fault()
		repeats += movetest.WantNumbers(t, next, sent+1, sent+each)
		sent += each
		for _, kind := range []string{"shovel", "pulsar-bridge"} {
			for _, p := range movetest.Get[[]status](s.Vhost, "parameters/"+kind+"/{vhost}") {
				s.Do("DELETE parameters/"+kind+"/{vhost}/"+p.Name, "")
			}
		}
		return repeats
	}
	if repeats := round(func() { victim.Terminate(t) }); repeats > 0 {
		t.Errorf("an orderly stop repeated %d messages", repeats)
	}
	victim.Start(t)
	t.Log("repeats after a kill:", round(victim.Kill))
	victim.Start(t)
	t.Log("repeats after an unload:", round(func() { s.admin("PUT "+topic+"/unload", "") }))
}

func TestBridgesSurviveTheDeathOfPulsar(t *testing.T) {
	if !*killPulsar {
		t.Skip("needs -bridges.kill-pulsar")
	}
	server := pulsarproc.Start(t)
	replica := testenv.NewReplica(t, server.Flags("public/lepus")...)
	replica.Start(t)
	s := sceneWith(t, server.PulsarServer, replica.ManagementURL(), replica.AMQPURL())
	topic := s.topic("chain", 2)
	s.Declare("last", nil, "#")
	s.bridge("in", "in", topic, intoTopicExchange)
	s.bridge("out", "out", topic, "")
	s.await("in", running)
	const count = 40_000
	channel := s.Channel()
	confirms := movetest.SendNumbers(t, channel, "", "out", 0, count/2)
	movetest.AwaitConfirms(t, confirms[0])
	server.Kill()
	confirms = append(confirms, movetest.SendNumbers(t, channel, "", "out", count/2, count/2+100)...)
	s.await("out", failingWith("destination"))
	server.Restart(t)
	movetest.AwaitConfirms(t, append(confirms, movetest.SendNumbers(t, channel, "", "out", count/2+100, count)...)...)
	t.Log("repeats:", movetest.WantNumbers(t, movetest.Bodies(s.Consume("last", nil)), 0, count))
}

// chainOn sets the three links under names that put them on one replica. The shovel, which starts the flow, comes last.
func (s *scene) chainOn(node, topic string) {
	s.t.Helper()
	place := func(listing, component, trial, value string) {
		for {
			name := testenv.Unique("link")
			path := "parameters/" + component + "/{vhost}/" + name
			s.Do("PUT "+path, `{"value":%s}`, trial)
			if await(s.t, s.Vhost, listing, name, func(status) bool { return true }).Node == node {
				s.Do("PUT "+path, `{"value":%s}`, value)
				return
			}
			s.Do("DELETE "+path, "")
		}
	}
	idle := fmt.Sprintf(`{"direction":"in","topic":%q,"exchange":"absent"}`, topic)
	place("bridges", "pulsar-bridge", idle, fmt.Sprintf(`{"direction":"in","topic":%q,"exchange":"amq.topic","subscription":"chain"}`, topic))
	place("bridges", "pulsar-bridge", idle, fmt.Sprintf(`{"direction":"out","topic":%q,"queue":"middle"}`, topic))
	const shovel = `{"src-uri":"amqp:///%[1]s","src-queue":%[2]q,"src-prefetch-count":100,"dest-uri":"amqp:///%[1]s","dest-queue":"middle"}`
	place("shovels", "shovel", fmt.Sprintf(shovel, s.Name, "empty"), fmt.Sprintf(shovel, s.Name, "first"))
}

func TestManagedDefinitionsCarryAndRemoveLinks(t *testing.T) {
	t.Parallel()
	path, secret := filepath.Join(t.TempDir(), "definitions.json"), filepath.Join(t.TempDir(), "password")
	must(t, os.WriteFile(secret, []byte("guest\n"), 0o600))
	write := func(text string) {
		must(t, os.WriteFile(path+".new", []byte(text), 0o600))
		must(t, os.Rename(path+".new", path))
	}
	write(`{}`)
	replica := testenv.StartCluster(t, 1, "--managed-definitions", path).Replicas[0]
	s := sceneOn(t, replica.ManagementURL(), replica.AMQPURL())
	topic := s.topic("managed", 0)
	next := s.subscribe(topic)
	write(fmt.Sprintf(`{"revision":1,"queues":[{"vhost":%[1]q,"name":"a"},{"vhost":%[1]q,"name":"out","arguments":{"x-pulsar-confirm":true}}],"parameters":[
		{"vhost":%[1]q,"component":"pulsar-bridge","name":"out","value":{"direction":"out","topic":%[2]q}},
		{"vhost":%[1]q,"component":"shovel","name":"feed","value":{"src-uri":"amqp://guest@%[3]s/%[1]s?password_file=%[4]s","src-queue":"a",
			"dest-uri":"amqp:///%[1]s","dest-queue":"out"}}]}`, s.Name, topic, replica.AMQPAddress, secret))
	await(t, s.Vhost, "shovels", "feed", running)
	s.PublishNumbers("", "a", 0, 10)
	movetest.WantNumbers(t, payloads(next), 0, 10)
	await(t, s.Vhost, "shovels", "feed", forwarded(10))

	metrics, err := fetch(http.MethodGet, replica.MetricsURL()+"/metrics", "")
	must(t, err)
	for _, series := range []string{`lepus_bridge_forwarded_messages_total{name="out",vhost=%q} 10`, `lepus_shovel_running{name="feed",vhost=%q} 1`} {
		if want := fmt.Sprintf(series, s.Name); !slices.Contains(strings.Split(metrics, "\n"), want) {
			t.Errorf("the metrics lack %s", want)
		}
	}
	s.Do("POST definitions", "%s", s.Do("GET definitions", ""))

	write(`{"revision":2}`)
	movetest.Eventually(t, func() error {
		if left := string(s.Do("GET bridges", "")) + string(s.Do("GET shovels", "")) + string(s.Do("GET consumers", "")); left != "[][][]" {
			return fmt.Errorf("left over: %s", left)
		}
		return nil
	})
}
