package management

import (
	"runtime"

	"github.com/lepusmq/lepus/mapping/topology"
)

const productName = "Lepus"

func overviewRoutes() []route {
	return []route{
		on("GET overview", anyManager, getOverview),
		on("GET version", anyManager, func(c *call) error { return reply(c, c.api.config.RabbitMQVersion) }),
		on("GET cluster-name", anyManager, func(c *call) error { return reply(c, named{c.view.ClusterName()}) }),
		on("PUT cluster-name", administrators, putClusterName),
	}
}

type named struct {
	Name string `json:"name"`
}

// versions has the fields that typed clients insist on. There is no Erlang, so its fields name Go.
type versions struct {
	RabbitMQ   string `json:"rabbitmq_version"`
	Erlang     string `json:"erlang_version"`
	ErlangFull string `json:"erlang_full_version"`
	RatesMode  string `json:"rates_mode"`
}

func (a *API) versions() versions {
	return versions{a.config.RabbitMQVersion, runtime.Version(), runtime.Version(), "basic"}
}

type overview struct {
	versions
	ProductName       string         `json:"product_name"`
	ProductVersion    string         `json:"product_version"`
	ManagementVersion string         `json:"management_version"`
	ClusterName       string         `json:"cluster_name"`
	DisableStats      bool           `json:"disable_stats"`
	EventQueue        int            `json:"statistics_db_event_queue"`
	DefaultQueueType  string         `json:"default_queue_type"`
	ExchangeTypes     []exchangeType `json:"exchange_types"`
	Messages          clientStats    `json:"message_stats"`
	Churn             churn          `json:"churn_rates"`
	Depth             depth          `json:"queue_totals"`
	Objects           objectTotals   `json:"object_totals"`
	// Node and Listeners are for monitors.
	Node      string     `json:"node,omitempty"`
	Listeners []listener `json:"listeners,omitzero"`
}

type exchangeType struct {
	Name    string `json:"name"`
	Enabled bool   `json:"enabled"`
}

type objectTotals struct {
	Connections int `json:"connections"`
	Channels    int `json:"channels"`
	Consumers   int `json:"consumers"`
	Exchanges   int `json:"exchanges"`
	Queues      int `json:"queues"`
}

// getOverview sums the cluster for a monitor, and for others their own vhosts and connections.
func getOverview(c *call) error {
	covers, err := c.scope(c.watches)
	if err != nil {
		return err
	}
	stats, err := c.queueStats()
	if err != nil {
		return err
	}
	var sum totals
	for _, q := range c.queuesIn(covers) {
		sum.add(stats.of(q))
	}
	o := overview{
		versions: c.api.versions(), ProductName: productName, ProductVersion: c.api.config.Version,
		ManagementVersion: c.api.config.RabbitMQVersion, ClusterName: c.view.ClusterName(), DefaultQueueType: topology.Classic.String(),
		Depth: sum.depth, Objects: objectTotals{Consumers: sum.consumers, Queues: sum.queues},
	}
	for _, name := range topology.ExchangeTypes() {
		o.ExchangeTypes = append(o.ExchangeTypes, exchangeType{name, true})
	}
	for e := range c.view.Exchanges() {
		if covers(e.Vhost) {
			o.Objects.Exchanges++
		}
	}
	if c.isMonitor() {
		o.addReplicas(c)
		return reply(c, o)
	}
	clients, err := c.visibleClients(true)
	if err != nil {
		return err
	}
	o.Messages.messageStats, o.Objects.Connections = sum.stats, len(clients)
	for _, client := range clients {
		o.Objects.Channels += client.Connection.Channels
	}
	return reply(c, o)
}

func (o *overview) addReplicas(c *call) {
	o.Node, o.Listeners = c.api.ownName(), []listener{}
	for _, r := range c.replicas() {
		if r.state == nil {
			continue
		}
		accumulate(&o.Messages, &r.state.Activity.Messages)
		accumulate(&o.Churn, &r.state.Activity.Churn)
		o.Objects.Connections += r.state.Activity.Connections
		o.Objects.Channels += r.state.Activity.Channels
		o.Listeners = append(o.Listeners, r.state.Listeners...)
	}
}

func putClusterName(c *call) error {
	var body named
	if err := decode(c, &body, "name"); err != nil {
		return err
	}
	return c.done(c.propose(topology.SetClusterName{Name: body.Name}))
}
