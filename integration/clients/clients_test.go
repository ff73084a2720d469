package clients

import (
	"encoding/json"
	"flag"
	"strings"
	"testing"

	"github.com/lepusmq/lepus/integration/testenv"
)

var slow = flag.Bool("slow", false, "also run the slower programs")

func TestMain(m *testing.M) { testenv.Main(m) }

// patterns is what each plain client library prints.
const patterns = `
work queue: 2 3 4 1(redelivered)
publish/subscribe: one two
publish/subscribe: one two
routing: crashed
routing: started
topics: both refund
topics: both bare
headers: both
headers: both pages
rpc: call-1 PING
direct reply-to: call-1 PING`

const celeryBasics = `
results: 0 2 4 6 8
chain: 10
error: ValueError('on purpose')
retries: 2`

var checks = []struct {
	name  string
	slow  bool
	check func(*testing.T, broker)
}{
	{"amqp091-go", false, checkGoSuite},
	{"pika", false, func(t *testing.T, on broker) { python(t, "python/pika_patterns.py").expect(t, on, patterns) }},
	{"amqplib", false, func(t *testing.T, on broker) { node(t, "node/patterns.js").expect(t, on, patterns) }},
	{"php-amqplib", false, func(t *testing.T, on broker) { php(t, "php/patterns.php").expect(t, on, patterns) }},
	{"bunny", false, func(t *testing.T, on broker) { ruby(t, "ruby/patterns.rb").expect(t, on, patterns) }},
	{"aio-pika", false, checkAioPika},
	{"dramatiq", false, checkDramatiq},
	{"celery", false, checkCelery},
	{"celery-quorum", false, checkCeleryQuorum},
	{"spring", false, checkSpring},
	{"amqp091-go-demanding", true, checkDemandingGoSuite},
	{"java-throughput", true, checkThroughput},
}

func TestOnRabbitMQ(t *testing.T) {
	selected(t, testenv.TargetRabbitMQ)
	url := testenv.Open(t, testenv.TargetRabbitMQ).AMQPURL()
	runChecks(t, broker{a: url, b: url})
}

func TestOnLepus(t *testing.T) {
	selected(t, testenv.TargetCluster)
	on := twoReplicas(t)
	runChecks(t, on)
	// This stalls on RabbitMQ 4, for which Kombu chooses a prefetch that it cannot raise.
	t.Run("celery-future-tasks", func(t *testing.T) {
		t.Parallel()
		python(t, "python/celery_app.py").with("MODE=future").expect(t, on, `
behind future tasks: 2 with 5 scheduled
worker exit: 0`)
	})
}

// In the failover tests, the killed replica owns the task queue and carries every connection.
// At that moment some tasks are done, some unacked, some queued and some not yet sent.

func TestCeleryOutlivesAReplica(t *testing.T) {
	selected(t, testenv.TargetCluster)
	python(t, "python/celery_app.py").with("MODE=failover").expect(t, twoReplicas(t), `
kill A
completed: 100 of 100
redelivered: some
worker exit: 0`)
}

func TestSpringOutlivesAReplica(t *testing.T) {
	selected(t, testenv.TargetCluster)
	java(t, "SpringApp").with("MODE=failover").expect(t, twoReplicas(t), `
kill A
completed: 1000 of 1000
redelivered: some`)
}

func selected(t *testing.T, target string) {
	if !testenv.Selected(t, target) {
		t.Skipf("LEPUS_TEST_TARGETS leaves out %s", target)
	}
	t.Parallel()
}

func twoReplicas(t *testing.T) broker {
	replicas := testenv.StartCluster(t, 2).Replicas
	return broker{a: replicas[0].AMQPURL(), b: replicas[1].AMQPURL(), killA: replicas[0].Kill}
}

// runChecks runs the slow checks first and one at a time, as they need or take the whole machine.
func runChecks(t *testing.T, on broker) {
	for _, each := range checks {
		t.Run(each.name, func(t *testing.T) {
			if !each.slow {
				t.Parallel()
			} else if !*slow {
				t.Skip("needs -slow")
			}
			each.check(t, on)
		})
	}
}

func checkAioPika(t *testing.T, on broker) {
	python(t, "python/aio_pika_app.py").expect(t, on, `
confirms: Basic.Ack NO_ROUTE Basic.Nack
transaction: committed
rpc: 12 6 4
rpc error: ZeroDivisionError
rpc without a method: returned
rpc without a server: expired
master: resize resize`)
}

func checkDramatiq(t *testing.T, on broker) {
	python(t, "python/dramatiq_app.py").expect(t, on, `
priorities: high middle low
delay: later not early
retries: flaky flaky flaky
dead letter: hopeless rejected after 3`)
}

func checkCelery(t *testing.T, on broker) {
	python(t, "python/celery_app.py").with("MODE=classic").expect(t, on, celeryBasics+`
eta: not early
ping: pong
added queue: 42
worker exit: 0`)
}

func checkCeleryQuorum(t *testing.T, on broker) {
	python(t, "python/celery_app.py").with("MODE=quorum").expect(t, on, celeryBasics+`
ladder: celery_delayed_0 celery_delayed_2 not early
ping: pong
added queue: 42
worker exit: 0`)
}

func checkSpring(t *testing.T, on broker) {
	java(t, "SpringApp").with("MODE=features").expect(t, on, `
confirms: ack nack
depth: 1
return: NO_ROUTE ack
anonymous queue: ack paid
retry loop: ack expired=3 rejected=3
direct reply-to: PING
temporary reply queue: PONG`)
}

// checkThroughput asks for no speed. The program itself fails if a message is lost, repeated or out of order.
func checkThroughput(t *testing.T, on broker) {
	lines := java(t, "Throughput", on.a, on.b).with("JDK_JAVA_OPTIONS=-Dwarmup=5 -Dseconds=5").run(t, on)
	var report struct{ Messages int }
	must(t, json.Unmarshal([]byte(strings.Join(lines, "")), &report))
	if report.Messages == 0 {
		t.Errorf("no message was sent: %s", lines)
	}
}
