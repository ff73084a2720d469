package management

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/lepusmq/lepus/integration/testenv"
)

const (
	estateQueues     = 10_000
	bindingsPerQueue = 5
)

// estate returns the definitions of a large vhost.
func estate() string {
	var queues, bindings []string
	for q := range estateQueues {
		queues = append(queues, fmt.Sprintf(`{"name":"service.%05d","durable":true,"auto_delete":false,"arguments":{"x-max-length":100000}}`, q))
		for b := range bindingsPerQueue {
			bindings = append(bindings, fmt.Sprintf(
				`{"source":"amq.topic","destination":"service.%05d","destination_type":"queue","routing_key":"event.%d.%d.*","arguments":{}}`, q, q, b))
		}
	}
	return `{"queues":[` + strings.Join(queues, ",") + `],"bindings":[` + strings.Join(bindings, ",") + `]}`
}

func TestLargeEstateLoadsAndListsWithoutWakingQueues(t *testing.T) {
	t.Parallel()
	cluster := testenv.StartCluster(t, 2)
	topics := func() int {
		names, err := cluster.Pulsar.Topics(cluster.Namespace)
		check(t, err)
		return len(names)
	}
	before := topics()
	call(t, cluster.Replicas[0].ManagementURL(), http.MethodPost, "definitions/%2F", estate())
	var queues, bindings []struct{ Node string }
	check(t, json.Unmarshal(call(t, cluster.Replicas[1].ManagementURL(), http.MethodGet, "queues", ""), &queues))
	check(t, json.Unmarshal(call(t, cluster.Replicas[1].ManagementURL(), http.MethodGet, "exchanges/%2F/amq.topic/bindings/source", ""), &bindings))
	owned := map[string]int{}
	for _, queue := range queues {
		owned[queue.Node]++
	}
	if len(owned) != 2 || owned[queues[0].Node] != estateQueues/2 || len(bindings) != estateQueues*bindingsPerQueue || topics() != before {
		t.Errorf("queues by owner are %v, with %d bindings and %d new topics", owned, len(bindings), topics()-before)
	}
}

func call(t testing.TB, api, method, path, body string) []byte {
	request, err := http.NewRequestWithContext(t.Context(), method, api+"/api/"+path, strings.NewReader(body))
	check(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %v %d %s", method, path, err, response.StatusCode, content)
	}
	return content
}

// BenchmarkEstate measures a large import and its listings, on three replicas and on RabbitMQ.
func BenchmarkEstate(b *testing.B) {
	b.Run("lepus", func(b *testing.B) { measureEstate(b, testenv.StartCluster(b, 3).Replicas[0].ManagementURL()) })
	b.Run("rabbitmq", func(b *testing.B) { measureEstate(b, testenv.RabbitMQ(b).API) })
}

func measureEstate(b *testing.B, api string) {
	file, vhost := estate(), testenv.Unique("estate")
	call(b, api, http.MethodPut, "vhosts/"+vhost, "")
	defer func() {
		// RabbitMQ takes longer over this than it keeps the connection, so the answer is not checked.
		request, err := http.NewRequestWithContext(b.Context(), http.MethodDelete, api+"/api/vhosts/"+vhost, nil)
		check(b, err)
		if response, err := http.DefaultClient.Do(request); err == nil {
			response.Body.Close()
		}
	}()
	began := time.Now()
	call(b, api, http.MethodPost, "definitions/"+vhost, file)
	imported := time.Since(began)
	for name, path := range map[string]string{
		"list":         "queues/" + vhost,
		"list-columns": "queues/" + vhost + "?columns=name,messages,consumers&sort=messages",
		"list-page":    "queues/" + vhost + "?page=1&sort=messages&name=service",
		"export":       "definitions/" + vhost,
		"overview":     "overview",
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				call(b, api, http.MethodGet, path, "")
			}
			b.ReportMetric(imported.Seconds(), "import-s")
		})
	}
}
