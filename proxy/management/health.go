package management

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping"
	"github.com/lepusmq/lepus/mapping/access"
)

// alivenessTimeout is how long the aliveness test may take.
const alivenessTimeout = 10 * time.Second

func healthRoutes() []route {
	routes := []route{
		on("GET aliveness-test/{vhost}", vhostUsers, testAliveness),
		on("GET health/checks/alarms", anyManager, func(c *call) error { return c.checkAlarms(c.replicas()) }),
		on("GET health/checks/local-alarms", anyManager, checkLocalAlarms),
		on("GET healthchecks/node", anyManager, checkLocalAlarms),
		on("GET health/checks/port-listener/{port}", anyManager, checkPort),
		on("GET health/checks/protocol-listener/{protocols}", anyManager, checkProtocols),
		on("GET health/checks/certificate-expiration/{within}/{unit}", anyManager, checkCertificates),
	}
	// What these ask of a RabbitMQ node holds for any replica that serves.
	for _, name := range []string{
		"virtual-hosts", "is-in-service", "ready-to-serve-clients", "below-node-connection-limit",
		"metadata-store/initialized", "metadata-store/initialized/with-data",
		"node-is-quorum-critical", "node-is-mirror-sync-critical",
	} {
		routes = append(routes, on("GET health/checks/"+name, anyManager, checkServing))
	}
	return routes
}

// verdict is the answer of a health check, which has failed if there is a reason.
type verdict struct {
	Status    string        `json:"status"`
	Reason    string        `json:"reason,omitempty"`
	Alarms    []alarm       `json:"alarms,omitempty"`
	Port      int           `json:"port,omitempty"`
	Ports     []int         `json:"ports,omitempty"`
	Protocols []string      `json:"protocols,omitempty"`
	Missing   codec.Value   `json:"missing,omitzero"`
	Expired   []certificate `json:"expired,omitempty"`
}

type alarm struct {
	Node     string `json:"node"`
	Resource string `json:"resource"`
}

type certificate struct {
	Node     string    `json:"node"`
	Protocol string    `json:"protocol"`
	Port     int       `json:"port"`
	Expiry   time.Time `json:"certificate_expires_on"`
}

func (c *call) judge(v verdict) error {
	if v.Reason != "" {
		v.Status = "failed"
		return write(c, http.StatusServiceUnavailable, v)
	}
	v.Status = "ok"
	return write(c, http.StatusOK, v)
}

func (c *call) self() (replica, bool) {
	member := c.view.Member(c.api.config.Broker.Plane().Self())
	return replica{member, c.api.ownName(), c.api.localState()}, member != nil
}

func checkServing(c *call) error {
	if self, isMember := c.self(); !isMember || self.Draining || !self.state.Serving {
		return c.judge(verdict{Reason: "this replica is draining, or has lost touch with its cluster"})
	}
	return c.judge(verdict{})
}

func checkLocalAlarms(c *call) error {
	if self, isMember := c.self(); isMember {
		return c.checkAlarms([]replica{self})
	}
	return checkServing(c)
}

func (c *call) checkAlarms(replicas []replica) error {
	var (
		v       verdict
		reasons []string
	)
	for _, r := range replicas {
		if condition := r.condition(); condition != "running" && condition != "draining" {
			v.Alarms = append(v.Alarms, alarm{r.name, condition})
			reasons = append(reasons, r.name+": "+condition)
		}
	}
	v.Reason = strings.Join(reasons, ", ")
	return c.judge(v)
}

const noListener = "No active listener"

func checkPort(c *call) error {
	port, err := strconv.ParseUint(c.variables["port"], 10, 16)
	if err != nil {
		return badRequest("Invalid port")
	}
	ports := collect(slices.Values(c.api.localListeners()), all, func(l listener) int { return l.Port })
	if slices.Contains(ports, int(port)) {
		return c.judge(verdict{Port: int(port)})
	}
	return c.judge(verdict{Reason: noListener, Ports: ports, Missing: codec.Int64(int64(port))})
}

var protocolAliases = map[string]string{"amqp091": "amqp", "amqps": "amqp/ssl", "prometheus": "http/prometheus"}

func checkProtocols(c *call) error {
	v := verdict{Protocols: collect(slices.Values(c.api.localListeners()), all, func(l listener) string { return l.Protocol })}
	var missing []codec.Value
	for name := range strings.SplitSeq(strings.ToLower(c.variables["protocols"]), ",") {
		if !slices.Contains(v.Protocols, name) && !slices.Contains(v.Protocols, protocolAliases[name]) {
			missing = append(missing, codec.String(name))
		}
	}
	if missing != nil {
		v.Reason, v.Missing = noListener, codec.Array(missing...)
	}
	return c.judge(v)
}

var daysIn = map[string]int{"days": 1, "weeks": 7, "months": 31, "years": 365}

func checkCertificates(c *call) error {
	within, err := strconv.ParseUint(c.variables["within"], 10, 16)
	days, known := daysIn[c.variables["unit"]]
	if err != nil || !known {
		return badRequest("Give a number and one of days, weeks, months and years")
	}
	var v verdict
	for _, l := range c.api.localListeners() {
		if l.TLS && l.Expiry.Before(time.Now().AddDate(0, 0, int(within)*days)) {
			v.Reason, v.Expired = "Certificates expiring", append(v.Expired, certificate{l.Node, l.Protocol, l.Port, l.Expiry})
		}
	}
	return c.judge(v)
}

// testAliveness passes a message through a private queue, whose declaration goes through the store.
func testAliveness(c *call) error {
	if !c.pathPairExists() {
		return errNotFound
	}
	ctx, cancel := context.WithTimeout(c.ctx, alivenessTimeout)
	defer cancel()
	if err := c.passMessage(ctx); err != nil {
		return c.judge(verdict{Reason: err.Error()})
	}
	return c.judge(verdict{})
}

func (c *call) passMessage(ctx context.Context) error {
	session := c.sessionAs(access.Internal())
	queue, err := session.DeclareQueue(ctx, mapping.QueueDeclaration{Exclusive: true})
	if err != nil {
		return err
	}
	channel := c.channel(session)
	probe := &mapping.Publishing{RoutingKey: []byte(queue.Name), Properties: new(codec.Properties).Append(nil)}
	if _, _, err := channel.PublishAndWait(ctx, probe); err != nil {
		return err
	}
	_, found, err := channel.Get(ctx, queue.Name, false)
	if err == nil && !found {
		return fmt.Errorf("the test message did not reach queue '%s'", queue.Name)
	}
	return err
}
