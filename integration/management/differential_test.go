package management

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/integration/testenv"
)

// ownFields are the fields in which the two servers describe themselves, or keep what Lepus does not.
var ownFields = []string{
	"user_who_performed_action", "incoming", "outgoing", "explanation",
	"rabbit_version", "rabbitmq_version", "product_name", "product_version",
}

// TestAnswersMatchRabbitMQ sends each script in testdata to both, and compares status, Location and body.
// A line may start with "status", to compare only that, or with "unordered", to sort arrays first.
func TestAnswersMatchRabbitMQ(t *testing.T) {
	t.Parallel()
	scripts, err := filepath.Glob("testdata/*.txt")
	check(t, err)
	for _, script := range scripts {
		t.Run(filepath.Base(script), func(t *testing.T) {
			t.Parallel()
			file, err := os.ReadFile(script)
			check(t, err)
			lines := strings.Split(strings.TrimSpace(string(file)), "\n")
			want := play(newSite(t, testenv.Open(t, testenv.TargetRabbitMQ)), lines)
			testenv.EachLepus(t, func(t *testing.T, target *testenv.Target) {
				for i, got := range play(newSite(t, target), lines) {
					if got != want[i] {
						t.Errorf("%s\n   Lepus: %s\nRabbitMQ: %s", lines[i], got, want[i])
					}
				}
			})
		})
	}
}

func play(s *site, lines []string) (answers []string) {
	for _, line := range lines {
		line, statusOnly := strings.CutPrefix(line, "status ")
		line, unordered := strings.CutPrefix(line, "unordered ")
		got := s.do(line)
		if statusOnly {
			got = answer{status: got.status}
		}
		body := parse(got.body)
		if export, ok := body.(map[string]any); ok && export["original_vhost_name"] != nil {
			// RabbitMQ repeats these in the header of a vhost's export, and ignores them on import.
			for _, name := range []string{"metadata", "description", "limits"} {
				delete(export, name)
			}
		}
		encoded, err := json.Marshal(normal(body, unordered))
		check(s.t, err)
		answers = append(answers, fmt.Sprintf("%d %s %s", got.status, got.location, encoded))
	}
	return answers
}

func normal(value any, unordered bool) any {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			value[i] = normal(item, unordered)
		}
		if unordered {
			slices.SortFunc(value, func(a, b any) int { return strings.Compare(fmt.Sprint(a), fmt.Sprint(b)) })
		}
	case map[string]any:
		for name, field := range value {
			if value[name] = normal(field, unordered); slices.Contains(ownFields, name) {
				delete(value, name)
			}
		}
	case string:
		return strings.ReplaceAll(value, ",\n ", ",") // Erlang wraps long terms.
	}
	return value
}

// TestLiveObjectsHaveRabbitMQsShape checks that each field of the objects whose values
// cannot match has a namesake of the same JSON type in RabbitMQ.
func TestLiveObjectsHaveRabbitMQsShape(t *testing.T) {
	t.Parallel()
	// Only RabbitMQ 3 has the first, and the second comes and goes.
	optional := []string{"global_prefetch_count", "idle_since"}
	paths := []string{
		"queues/$V/q", "vhosts/$V/connections", "vhosts/$V/channels", "consumers/$V", "vhosts/$V", "overview", "nodes", "feature-flags",
	}
	busy := func(t *testing.T, target *testenv.Target) *site {
		s := newSite(t, target)
		s.must("PUT queues/$V/q")
		_, channel := s.dial(false)
		deliveries, err := channel.Consume("q", "tag", false, false, false, false, nil)
		check(t, err)
		check(t, channel.Publish("", "q", false, false, amqp.Publishing{}))
		<-deliveries
		s.await("GET queues/$V/q?columns=messages,consumers,message_stats.deliver,message_stats.publish",
			`{"messages":1,"consumers":1,"message_stats":{"deliver":1,"publish":1}}`)
		s.await("GET vhosts/$V/channels?columns=message_stats.deliver,message_stats.publish", `[{"message_stats":{"deliver":1,"publish":1}}]`)
		s.await("GET vhosts/$V/connections?columns=state,channels", `[{"state":"running","channels":1}]`)
		s.await("GET vhosts/$V?columns=messages,message_stats.deliver,message_stats.publish", `{"messages":1,"message_stats":{"deliver":1,"publish":1}}`)
		return s
	}
	rabbit := busy(t, testenv.Open(t, testenv.TargetRabbitMQ))
	lepus := busy(t, testenv.Open(t, testenv.TargetEmbedded))
	var differences []string
	// RabbitMQ's fields appear as its statistics are collected.
	if !eventually(func() bool {
		differences = nil
		for _, path := range paths {
			differences = append(differences, compareShapes(path, parse(lepus.must("GET "+path)), parse(rabbit.must("GET "+path)), optional)...)
		}
		return differences == nil
	}) {
		t.Error(strings.Join(differences, "\n"))
	}
}

func TestDefinitionsTravelBothWays(t *testing.T) {
	t.Parallel()
	rabbit, lepus := testenv.Open(t, testenv.TargetRabbitMQ), testenv.Open(t, testenv.TargetEmbedded)
	from := newSite(t, rabbit)
	from.must(`PUT queues/$V/q {"durable":true,"arguments":{"x-queue-type":"quorum","x-delivery-limit":3}}`,
		`PUT queues/$V/s {"durable":true,"arguments":{"x-queue-type":"stream","x-max-age":"1D"}}`,
		`PUT exchanges/$V/e {"type":"headers","durable":true}`,
		`POST bindings/$V/e/e/q/q {"arguments":{"x-match":"any","n":1,"f":2.0,"l":["a"]}}`,
		`POST bindings/$V/e/amq.topic/e/e {"routing_key":"a.#"}`,
		`PUT policies/$V/p {"pattern":"^q","definition":{"max-length":5},"apply-to":"quorum_queues"}`,
		`PUT operator-policies/$V/o {"pattern":"^q","definition":{"max-length":3}}`,
		`PUT vhost-limits/$V/max-queues {"value":9}`)
	export := []string{"unordered GET definitions/$V"}
	want := play(from, export)[0]
	for _, target := range []*testenv.Target{lepus, rabbit} {
		to := newSite(t, target)
		to.must("POST definitions/$V " + from.must("GET definitions/$V"))
		if got := play(to, export)[0]; got != want {
			t.Fatalf("%s has\n%s\nwant\n%s", target.Name, got, want)
		}
		from = to
	}
}

func compareShapes(path string, got, want any, optional []string) (differences []string) {
	if reflect.TypeOf(got) != reflect.TypeOf(want) {
		return []string{fmt.Sprintf("%s is %v, and in RabbitMQ %v", path, got, want)}
	}
	switch got := got.(type) {
	case []any:
		if want := want.([]any); len(got) > 0 && len(want) > 0 {
			return compareShapes(path+"[0]", got[0], want[0], optional)
		}
	case map[string]any:
		for name, field := range got {
			theirs, present := want.(map[string]any)[name]
			if name != "cluster_state" && (present || !slices.Contains(optional, name)) {
				differences = append(differences, compareShapes(path+"."+name, field, theirs, optional)...)
			}
		}
	}
	return differences
}
