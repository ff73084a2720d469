package helm

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/integration/testenv"
	"github.com/lepusmq/lepus/mapping/access/accesstest"
)

var overviewDashboard = flag.String("overview", "", "RabbitMQ-Overview.json, whose queries must then all find data too")

var (
	metricName = regexp.MustCompile(`\b(lepus|rabbitmq)_\w+`)
	variables  = strings.NewReplacer("$namespace", namespace, "$job", "lepus", "$rabbitmq_cluster", "lepus", "$endpoint", "aggregated",
		"$__rate_interval", "1m", "$__range", "5m")
)

type prometheus string

func startPrometheus(t *testing.T, replicas []*testenv.Replica) prometheus {
	var targets []string
	for _, replica := range replicas {
		targets = append(targets, replica.MetricsAddress)
	}
	address := testenv.FreeAddress(t)
	settings := fmt.Sprintf(`scrape_configs: [{job_name: lepus, scrape_interval: 1s, static_configs: [{targets: ["%s"], labels: {namespace: %s}}]}]`,
		strings.Join(targets, `", "`), namespace)
	background(t, tool(t, "prometheus", "--web.listen-address", address, "--storage.tsdb.path", t.TempDir(),
		"--config.file", writeFile(t, "prometheus.yaml", settings)))
	return prometheus("http://" + address)
}

// query returns the first value of the answer, which must have one.
func (p prometheus) query(expression string) (string, error) {
	body, err := get(string(p) + "/api/v1/query?query=" + url.QueryEscape(variables.Replace(expression)))
	if err != nil {
		return "", err
	}
	var answer struct {
		Data struct{ Result []struct{ Value [2]any } }
	}
	if err := json.Unmarshal(body, &answer); err != nil || len(answer.Data.Result) == 0 {
		return "", errors.Join(errors.New("no data"), err)
	}
	return fmt.Sprint(answer.Data.Result[0].Value[1]), nil
}

// expect waits for each value; the empty one stands for any.
func (p prometheus) expect(t *testing.T, values map[string]string) {
	t.Helper()
	eventually(t, "Prometheus", func() (wrong error) {
		for _, expression := range slices.Sorted(maps.Keys(values)) {
			if got, err := p.query(expression); err != nil || values[expression] != "" && got != values[expression] {
				wrong = errors.Join(wrong, fmt.Errorf("%s is %q, want %q: %w", expression, got, values[expression], err))
			}
		}
		return wrong
	})
}

func dashboardQueries(t *testing.T, path string) map[string]string {
	queries := map[string]string{}
	for _, match := range regexp.MustCompile(`"expr": ("(\\.|[^"\\])*")`).FindAllStringSubmatch(readFile(t, path), -1) {
		var expression string
		must(t, json.Unmarshal([]byte(match[1]), &expression))
		if !strings.Contains(expression, "rabbitmq_disk_space") { // A replica has no disk.
			queries[expression] = ""
		}
	}
	if t.Logf("%s: %d queries", path, len(queries)); len(queries) == 0 {
		t.FailNow()
	}
	return queries
}

func TestMetricsSumOverReplicasAndFeedTheDashboards(t *testing.T) {
	t.Parallel()
	certificate := accesstest.NewAuthority(t).Server("lepus")
	cluster := testenv.StartCluster(t, 2, "--metrics-max-queues=2", "--amqps-listen=off", "--management-tls-listen=off",
		"--tls-cert-file", writeFile(t, "cert.pem", string(certificate.CertPEM)), "--tls-key-file", writeFile(t, "key.pem", string(certificate.KeyPEM)),
		"--managed-definitions", writeFile(t, "definitions.json", `{"queues": []}`))
	server := startPrometheus(t, cluster.Replicas)
	server.expect(t, map[string]string{"sum(up)": "2"})

	// All queues start on one replica, and the traffic goes through the other.
	declarer, client := openChannel(t, cluster.Replicas[0].AMQPURL()), openChannel(t, cluster.Replicas[1].AMQPURL())
	must(t, client.Confirm(false))
	for queue, messages := range map[string]int{"deep \"é\"": 20, "busy": 10, "shallow": 1, "absent": 3} {
		if queue != "absent" {
			_, err := declarer.QueueDeclare(queue, true, false, false, false, nil)
			must(t, err)
		}
		for range messages {
			confirmation, err := client.PublishWithDeferredConfirm("", queue, false, false, amqp.Publishing{Body: make([]byte, 500)})
			must(t, err)
			confirmation.Wait()
		}
	}
	must(t, client.Qos(4, 0, false))
	deliveries, err := client.Consume("busy", "", false, false, false, false, nil)
	must(t, err)
	must(t, (<-deliveries).Ack(false))

	server.expect(t, map[string]string{
		"sum(rabbitmq_queues)":                                      "3",
		"sum(rabbitmq_queues_created_total)":                        "3",
		"sum(rabbitmq_connections)":                                 "2",
		"sum(rabbitmq_global_consumers)":                            "1",
		"sum(rabbitmq_queue_messages_ready)":                        "26",
		"sum(rabbitmq_queue_messages_unacked)":                      "4",
		"sum(rabbitmq_queue_messages_bytes)":                        "15000",
		"sum(rabbitmq_global_messages_received_total)":              "34",
		"sum(rabbitmq_global_messages_confirmed_total)":             "34",
		"sum(rabbitmq_global_messages_unroutable_dropped_total)":    "3",
		"sum(rabbitmq_global_messages_delivered_total)":             "5",
		"sum(rabbitmq_global_messages_acknowledged_total)":          "1",
		`sum(rabbitmq_message_size_bytes_bucket{le="100.0"})`:       "0",
		`sum(rabbitmq_message_size_bytes_bucket{le="1000.0"})`:      "34",
		`sum(lepus_forwarded_messages_total{direction="to_owner"})`: "31",
		"sum(lepus_store_append_seconds_count) > 0":                 "",
		"sum(rabbitmq_detailed_queue_messages)":                     "29",
		`sum(rabbitmq_detailed_queue_consumers{queue="busy"})`:      "1",
		"sum(lepus_queues_without_series)":                          "1",
	})
	server.expect(t, dashboardQueries(t, chart+"/files/dashboard.json"))
	if *overviewDashboard != "" {
		server.expect(t, dashboardQueries(t, *overviewDashboard))
	}
	alerted := map[string]string{}
	for _, name := range metricName.FindAllString(readFile(t, chart+"/files/alerts.yaml"), -1) {
		alerted[name] = ""
	}
	server.expect(t, alerted)

	scraped, err := get(cluster.Replicas[0].MetricsURL() + "/metrics")
	must(t, err)
	page := readFile(t, repository+"/docs/metrics.md")
	for _, match := range regexp.MustCompile(`(?m)^# TYPE (lepus_\w+)`).FindAllStringSubmatch(string(scraped), -1) {
		if !strings.Contains(page, "`"+match[1]+"`") {
			t.Errorf("docs/metrics.md lacks %s", match[1])
		}
	}
}
