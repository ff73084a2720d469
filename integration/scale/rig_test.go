//go:build linux

package scale

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/integration/pulsarproc"
	"github.com/lepusmq/lepus/integration/testenv"
)

var (
	memoryRows = flag.Bool("scale.memory", false, "measure memory")
	timingRows = flag.Bool("scale.timing", false, "measure times and rates; needs an otherwise idle machine")
	soakTime   = flag.Duration("scale.soak", 0, "run the soak for this time")
	profiles   = flag.String("scale.profiles", "", "a folder for heap profiles")
)

const (
	// patience bounds every wait for something that must happen, however slow the machine.
	patience = 5 * time.Minute
	// clockTicks is the unit of /proc's CPU times, in a second.
	clockTicks = 100
)

// suite is a private Pulsar and the table of all that is measured on it.
type suite struct {
	*table
	pulsar *pulsarproc.Server
}

func startSuite(t *testing.T, asked bool, flagName string, pulsarSettings ...string) *suite {
	if !asked {
		t.Skipf("needs -%s", flagName)
	}
	testenv.Binary(t)
	return &suite{pulsar: pulsarproc.Start(t, pulsarSettings...), table: newTable(t)}
}

// cluster is a namespace, which goes when the private Pulsar does.
type cluster struct {
	pulsar    testenv.PulsarServer
	namespace string
}

func (s *suite) newCluster() cluster {
	return cluster{s.pulsar.PulsarServer, "public/" + testenv.Unique("scale")}
}

func (c cluster) add(t *testing.T, args ...string) replica {
	return replica{testenv.StartEmbedded(t, slices.Concat(c.pulsar.Flags(c.namespace), []string{"--pprof"}, args)...)}
}

// topics lists the topics whose own names start with prefix.
func (c cluster) topics(t *testing.T, prefix string) []string {
	topics, err := c.pulsar.Topics(c.namespace)
	check(t, err)
	return slices.DeleteFunc(topics, func(topic string) bool { return !strings.HasPrefix(filepath.Base(topic), prefix) })
}

type topicStats struct{ StorageSize, BacklogSize, BytesInCounter float64 }

func (c cluster) stats(t *testing.T, topic string) (stats topicStats) {
	check(t, json.Unmarshal(fetch(t, c.pulsar.AdminURL+"/admin/v2/persistent/"+c.namespace+"/"+filepath.Base(topic)+"/stats"), &stats))
	return stats
}

type replica struct{ *testenv.Replica }

func (r replica) proc(t *testing.T, name string) []byte {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", r.Pid(), name))
	check(t, err)
	return text
}

func (r replica) resident(t *testing.T) float64 {
	return kib * valueOf(t, r.proc(t, "status"), "VmRSS:")
}

// private is the resident memory without the program's code, which the kernel pages in and out as it likes.
func (r replica) private(t *testing.T) float64 {
	return kib * valueOf(t, r.proc(t, "status"), "RssAnon:")
}

// peak is the most that the process has ever had resident.
func (r replica) peak(t *testing.T) float64 {
	r.keepProfile(t)
	return kib * valueOf(t, r.proc(t, "status"), "VmHWM:")
}

func (r replica) cpuSeconds(t *testing.T) float64 {
	const userTime, systemTime = 13, 14
	fields := strings.Fields(string(r.proc(t, "stat")))
	return (parse(t, fields[userTime]) + parse(t, fields[systemTime])) / clockTicks
}

func (r replica) metric(t *testing.T, name string) float64 {
	return valueOf(t, fetch(t, r.MetricsURL()+"/metrics"), name)
}

// liveHeap makes the replica collect its garbage.
func (r replica) liveHeap(t *testing.T) float64 {
	return valueOf(t, fetch(t, r.MetricsURL()+"/debug/pprof/heap?gc=1&debug=1"), "# HeapAlloc =")
}

func (r replica) keepProfile(t *testing.T) {
	if *profiles != "" {
		name := strings.ReplaceAll(t.Name(), "/", "-") + ".pprof"
		check(t, os.WriteFile(filepath.Join(*profiles, name), fetch(t, r.MetricsURL()+"/debug/pprof/heap?gc=1"), 0o600))
	}
}

// valueOf returns the number after a label at the start of a line.
func valueOf(t *testing.T, text []byte, label string) float64 {
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(label) + `\s+(\S+)`).FindSubmatch(text)
	if match == nil {
		t.Fatalf("found no %s", label)
	}
	return parse(t, string(match[1]))
}

func parse(t *testing.T, text string) float64 {
	value, err := strconv.ParseFloat(text, 64)
	check(t, err)
	return value
}

func fetch(t *testing.T, url string) []byte { return request(t, http.MethodGet, url, nil) }

func request(t *testing.T, method, url string, body io.Reader) []byte {
	t.Helper()
	call, err := http.NewRequest(method, url, body)
	check(t, err)
	call.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Timeout: patience}).Do(call)
	check(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	check(t, err)
	if response.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %s: %s", method, call.URL.Redacted(), response.Status, answer)
	}
	return answer
}

func openChannel(t *testing.T, url string) *amqp.Channel {
	connection, err := amqp.Dial(url)
	check(t, err)
	t.Cleanup(func() { _ = connection.CloseDeadline(time.Now().Add(time.Second)) })
	channel, err := connection.Channel()
	check(t, err)
	return channel
}

func declare(t *testing.T, channel *amqp.Channel, queue string, arguments amqp.Table) {
	_, err := channel.QueueDeclare(queue, true, false, false, false, arguments)
	check(t, err)
}

// declareDelayed makes a delayed exchange and a queue behind it, both of one name.
func declareDelayed(t *testing.T, channel *amqp.Channel, name string) {
	check(t, channel.ExchangeDeclare(name, "x-delayed-message", true, false, false, false, amqp.Table{"x-delayed-type": "fanout"}))
	declare(t, channel, name, nil)
	check(t, channel.QueueBind(name, "", name, false, nil))
}

func expiringInto(queue string, ttl time.Duration) amqp.Table {
	return amqp.Table{"x-message-ttl": ttl.Milliseconds(), "x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// within tells whether something comes to hold in time.
func within(limit time.Duration, holds func() bool) bool {
	for deadline := time.Now().Add(limit); !holds(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
