// Package migration tests lepus migrate against RabbitMQ.
package migration

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"syscall"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/integration/movetest"
	"github.com/lepusmq/lepus/integration/testenv"
	"github.com/lepusmq/lepus/migrate"
)

var messages = flag.Int("migration.messages", 60_000, "how many messages the migration that is killed has to move")

func TestMain(m *testing.M) { testenv.Main(m) }

var must = movetest.Must

// brokers returns a new vhost on RabbitMQ, and the one of that name on Lepus, which is yet to be made.
func brokers(t *testing.T, target string) (rabbit, lepus movetest.Vhost) {
	t.Parallel()
	server, ours := testenv.RabbitMQ(t), testenv.Open(t, target)
	rabbit = movetest.NewVhost(t, server.API, server.URL)
	return rabbit, movetest.VhostAt(t, ours.ManagementURL(), ours.AMQPURL(), rabbit.Name)
}

// run is a lepus migrate process.
type run struct {
	*exec.Cmd
	t           *testing.T
	out, errors bytes.Buffer
}

func start(t *testing.T, from, to movetest.Vhost, flags ...string) *run {
	t.Helper()
	r := &run{t: t, Cmd: exec.CommandContext(t.Context(), testenv.Binary(t),
		append([]string{"migrate", "--from", from.API, "--to", to.API, "--vhost", from.Name, "-o", "json"}, flags...)...)}
	r.Stdout, r.Stderr = &r.out, &r.errors
	must(t, r.Start())
	return r
}

func (r *run) report(wantSuccess bool) (report migrate.Report) {
	r.t.Helper()
	if err := r.Wait(); (err == nil) != wantSuccess || json.Unmarshal(r.out.Bytes(), &report) != nil {
		r.t.Fatalf("migrate ended with %v\n%s%s", err, &r.out, &r.errors)
	}
	return report
}

// counts is each queue's moved and waiting messages.
func counts(report migrate.Report) string {
	byQueue := map[string]string{}
	for _, q := range report.Queues {
		byQueue[q.Name] = fmt.Sprint(q.Moved, "/", q.Waiting)
	}
	return fmt.Sprint(byQueue)
}

func wantCounts(t *testing.T, report migrate.Report, want string) {
	t.Helper()
	if got := counts(report); got != "map["+want+"]" {
		t.Errorf("moved and waiting are %s, want %s", got, want)
	}
}

// furnish gives a vhost one of everything, and returns its user.
func furnish(t *testing.T, v movetest.Vhost) (user string) {
	user = testenv.Unique("app")
	v.Do("PUT users/"+user, `{"password":"secret","tags":"management"}`)
	t.Cleanup(func() { _, _ = v.Try("DELETE users/"+user, "") })
	v.Do("PUT permissions/{vhost}/"+user, `{"configure":"^app","write":".*","read":".*"}`)
	v.Do("PUT topic-permissions/{vhost}/"+user, `{"exchange":"amq.topic","write":"^order","read":".*"}`)
	v.Do("PUT policies/{vhost}/cap", `{"pattern":"^classic$","definition":{"max-length":100000},"apply-to":"queues"}`)
	v.Do("PUT operator-policies/{vhost}/age", `{"pattern":"^classic$","definition":{"message-ttl":3600000},"apply-to":"queues"}`)
	v.Do("PUT vhost-limits/{vhost}/max-queues", `{"value":50}`)
	v.Do("PUT exchanges/{vhost}/shop", `{"type":"headers","durable":true}`)
	v.Do("POST bindings/{vhost}/e/amq.fanout/e/shop", `{"routing_key":""}`)
	v.Declare("classic", amqp.Table{"x-max-priority": int32(5)}, "order.#")
	v.Declare("quorum", amqp.Table{"x-queue-type": "quorum"})
	v.Declare("stream", amqp.Table{"x-queue-type": "stream"})
	return user
}

func as(v movetest.Vhost, user string) movetest.Vhost {
	v.URL = strings.Replace(v.URL, "guest:guest", user+":secret", 1)
	return v
}

// summary is the definitions that matter to applications, in a form that both brokers share.
func summary(v movetest.Vhost, user string) (parts []any) {
	for _, path := range []string{
		"users/" + user + "/permissions", "users/" + user + "/topic-permissions", "policies/{vhost}", "operator-policies/{vhost}", "vhost-limits/{vhost}",
		"users/" + user + "?columns=password_hash,tags", "exchanges/{vhost}/shop?columns=type,durable",
		"exchanges/{vhost}/shop/bindings/destination", "exchanges/{vhost}/amq.topic/bindings/source", "queues/{vhost}/quorum?columns=type,durable",
	} {
		parts = append(parts, movetest.Get[any](v, path))
	}
	return parts
}

func TestThereAndBack(t *testing.T) {
	rabbit, lepus := brokers(t, testenv.TargetCluster)
	user := furnish(t, rabbit)
	before := summary(rabbit, user)
	rich := movetest.Rich()
	rich.UserId = user
	as(rabbit, user).Publish("amq.topic", "order.new", rich)
	rabbit.Publish("", "classic", amqp.Publishing{Headers: amqp.Table{"CC": []any{"quorum"}}, Body: []byte("0")})
	rabbit.PublishNumbers("", "quorum", 1, 3000)
	rabbit.PublishNumbers("", "stream", 0, 3000)
	t.Cleanup(func() {
		for _, bookmark := range movetest.Get[[]struct{ Name string }](rabbit, "global-parameters") {
			if strings.HasPrefix(bookmark.Name, "lepus-migrate-") {
				rabbit.Do("DELETE global-parameters/"+bookmark.Name, "")
			}
		}
	})
	rabbit.Do("PUT exchanges/{vhost}/near", `{"type":"x-local-random"}`)
	rabbit.Do("POST bindings/{vhost}/e/near/q/classic", `{"routing_key":""}`)
	rabbit.Do("PUT queues/{vhost}/fleeting", `{"auto_delete":true,"durable":true}`)
	_, err := rabbit.Channel().QueueDeclare("private", false, false, true, false, nil)
	must(t, err)

	plan := start(t, rabbit, lepus, "--dry-run").report(true)
	for _, what := range []string{`exchange "near"`, `binding from "near"`, `the messages of queue "fleeting"`, `queue "private"`, `user "guest"`} {
		if !strings.Contains(fmt.Sprint(plan.Omitted), what) {
			t.Errorf("the dry run does not tell of %s: %v", what, plan.Omitted)
		}
	}
	if _, err := lepus.Try("GET vhosts/{vhost}", ""); err == nil || !strings.Contains(counts(plan), "classic:0/2 quorum:0/3000") || rabbit.Count("classic") != 2 {
		t.Fatalf("the dry run made the vhost, or miscounted: %s", counts(plan))
	}

	wantCounts(t, start(t, rabbit, lepus).report(true), "classic:2/0 quorum:3000/0 stream:3000/0")
	if after := summary(lepus, user); !reflect.DeepEqual(after, before) {
		t.Errorf("Lepus has\n%v\nRabbitMQ had\n%v", after, before)
	}
	rabbit.PublishNumbers("", "stream", 3000, 3010)
	wantCounts(t, start(t, rabbit, lepus).report(true), "classic:0/0 quorum:0/0 stream:10/0")
	lepus.Do("DELETE queues/{vhost}/stream", "")
	wantCounts(t, start(t, rabbit, lepus).report(true), "classic:0/0 quorum:0/0 stream:3010/0")
	if left := string(lepus.Do("GET vhosts/{vhost}/permissions", "")) + string(lepus.Do("GET exchanges/{vhost}", "")); strings.Contains(left, "lepus-migrate-") {
		t.Errorf("the migration left something behind: %s", left)
	}

	rabbit.Do("DELETE vhosts/{vhost}", "")
	rabbit.Do("DELETE users/"+user, "")
	wantCounts(t, start(t, lepus, rabbit).report(true), "classic:2/0 quorum:3000/0 stream:3010/0")
	if after := summary(rabbit, user); !reflect.DeepEqual(after, before) {
		t.Errorf("RabbitMQ has\n%v\nand had\n%v", after, before)
	}
	app := as(rabbit, user)
	next := app.Consume("classic", nil)
	if got := next(); got.RoutingKey != "order.new" || !reflect.DeepEqual(movetest.AsPublished(got), rich) {
		t.Errorf("the message came back as %+v", got)
	}
	repeats := movetest.WantNumbers(t, movetest.Bodies(app.Consume("quorum", nil)), 0, 3000) +
		movetest.WantNumbers(t, movetest.Bodies(app.Consume("stream", amqp.Table{"x-stream-offset": "first"})), 0, 3010)
	if repeats > 0 {
		t.Errorf("%d repeats", repeats)
	}
}

func TestKilledHalfwayAndResumed(t *testing.T) {
	rabbit, lepus := brokers(t, testenv.TargetPulsar)
	rabbit.Declare("q", nil)
	rabbit.PublishNumbers("", "q", 0, *messages)
	start(t, rabbit, lepus, "--definitions-only").report(true)
	const prefetch = 2000
	channel := lepus.Channel()
	stopAt := func(moved int, signal os.Signal) *run {
		r := start(t, rabbit, lepus, "--messages-only", "--prefetch", fmt.Sprint(prefetch))
		for seen, since := 0, time.Now(); seen < moved; time.Sleep(5 * time.Millisecond) {
			found, err := channel.QueueDeclarePassive("q", true, false, false, false, nil)
			if must(t, err); found.Messages > seen {
				seen, since = found.Messages, time.Now()
			} else if time.Since(since) > movetest.Patience {
				t.Fatalf("stuck at %d messages", seen)
			}
		}
		must(t, r.Process.Signal(signal))
		return r
	}

	began := time.Now()
	interrupted := stopAt(*messages/10, os.Interrupt).report(false).Queues[0]
	if there := lepus.Count("q"); int(interrupted.Moved) != there || there+rabbit.Count("q") != *messages {
		t.Errorf("an interruption reported %+v, and left %d and %d", interrupted, rabbit.Count("q"), there)
	}
	_ = stopAt(*messages/2, syscall.SIGKILL).Wait()
	t.Log("at the kill, the source had", rabbit.Count("q"))
	start(t, rabbit, lepus).report(true)
	t.Log("moving took", time.Since(began))

	surplus := lepus.Count("q") - *messages
	t.Log("repeats:", surplus)
	if movetest.WantNumbers(t, movetest.Bodies(lepus.Consume("q", nil)), 0, *messages); surplus > prefetch || rabbit.Count("q") > 0 {
		t.Errorf("%d repeats, and %d left at the source", surplus, rabbit.Count("q"))
	}
}

func TestFollowDrainsNewMessagesAndNewQueues(t *testing.T) {
	rabbit, lepus := brokers(t, testenv.TargetEmbedded)
	rabbit.Declare("old", nil)
	r := start(t, rabbit, lepus, "--follow")
	for _, queue := range []string{"old", "new"} {
		rabbit.Declare(queue, nil)
		movetest.Eventually(t, func() error { _, err := lepus.Try("GET queues/{vhost}/"+queue, ""); return err })
		next := movetest.Bodies(lepus.Consume(queue, nil))
		for first := 0; first < 200; first += 100 {
			rabbit.PublishNumbers("", queue, first, first+100)
			movetest.WantNumbers(t, next, first, first+100)
		}
	}
	must(t, r.Process.Signal(os.Interrupt))
	wantCounts(t, r.report(true), "new:200/0 old:200/0")
}

func TestObstaclesChangeAndLoseNothing(t *testing.T) {
	rabbit, lepus := brokers(t, testenv.TargetEmbedded)
	rabbit.Declare("q", nil)
	rabbit.PublishNumbers("", "q", 0, 30)

	same := start(t, rabbit, rabbit)
	if same.Wait() == nil || !strings.Contains(same.errors.String(), "the same cluster") {
		t.Errorf("a migration onto itself said %s", &same.errors)
	}
	lepus.Do("PUT vhosts/{vhost}", "")
	lepus.Declare("q", amqp.Table{"x-max-length": int32(10), "x-overflow": "reject-publish"})
	if plan := start(t, rabbit, lepus, "--dry-run").report(true); !strings.Contains(fmt.Sprint(plan.Warnings), "x-max-length") {
		t.Errorf("the dry run does not tell that the queues differ: %+v", plan)
	}
	report := start(t, rabbit, lepus, "--messages-only", "--patience", "1s").report(false)
	if wantCounts(t, report, "q:10/20"); !strings.Contains(report.Queues[0].Error, "refused") {
		t.Errorf("a full queue gave %+v", report.Queues[0])
	}
	movetest.WantNumbers(t, movetest.Bodies(rabbit.Consume("q", nil)), 10, 30)
}
