package management

import (
	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/topology"
)

func consumerRoutes() []route {
	return []route{
		on("GET consumers", anyManager, listConsumers),
		on("GET consumers/{vhost}", anyManager, listConsumers),
	}
}

type consumer struct {
	Tag            string         `json:"consumer_tag"`
	Queue          queueName      `json:"queue"`
	Channel        channelDetails `json:"channel_details"`
	AckRequired    bool           `json:"ack_required"`
	Exclusive      bool           `json:"exclusive"`
	Prefetch       uint16         `json:"prefetch_count"`
	Active         bool           `json:"active"`
	ActivityStatus string         `json:"activity_status"`
	// Timeout is in milliseconds, and zero if there is none.
	Timeout   int64       `json:"consumer_timeout"`
	Arguments codec.Table `json:"arguments"`
}

type queueName struct {
	Name  string `json:"name"`
	Vhost string `json:"vhost"`
}

type channelDetails struct {
	Name           string `json:"name"`
	Number         uint16 `json:"number"`
	ConnectionName string `json:"connection_name"`
	Node           string `json:"node"`
	PeerHost       string `json:"peer_host"`
	PeerPort       int    `json:"peer_port"`
	User           string `json:"user"`
}

func listConsumers(c *call) error {
	covers, err := c.scope(c.watches)
	if err != nil {
		return err
	}
	consumers, err := c.consumersIn(covers)
	if err != nil {
		return err
	}
	return list(c, consumers)
}

func (c *call) consumersIn(covers func(vhost string) bool) ([]consumer, error) {
	stats, err := c.queueStats()
	if err != nil {
		return nil, err
	}
	return c.consumersOf(stats, c.queuesIn(covers)...), nil
}

// consumersOf joins what the owners know of consumers with what their replicas know of their connections.
func (c *call) consumersOf(stats queueStats, queues ...*topology.Queue) []consumer {
	consumers, connections := []consumer{}, map[string]bool{}
	for _, q := range queues {
		for _, info := range stats.of(q).Consumers {
			connections[info.Connection] = true
			consumers = append(consumers, consumer{
				Tag: info.Tag, Queue: queueName{q.Name, q.Vhost},
				Channel: channelDetails{
					Name: channelName(info.Connection, info.Channel), Number: info.Channel,
					ConnectionName: info.Connection, Node: c.nodeName(info.Member),
				},
				AckRequired: !info.NoAck, Exclusive: info.Exclusive, Prefetch: info.Prefetch,
				Active: info.Active, ActivityStatus: activityStatus(q, info.Active),
				Timeout: max(q.Settings.ConsumerTimeout, 0), Arguments: info.Arguments,
			})
		}
	}
	if len(consumers) == 0 {
		return consumers
	}
	// A silent replica costs its consumers these details, and must not hide a queue's depth.
	clients, _ := c.clients(clientQuery{Names: connections, Brief: true})
	byName := make(map[string]*connection, len(clients))
	for i := range clients {
		byName[clients[i].Connection.Name] = &clients[i].Connection
	}
	for i := range consumers {
		details := &consumers[i].Channel
		if conn := byName[details.ConnectionName]; conn != nil {
			details.PeerHost, details.PeerPort, details.User = conn.PeerHost, conn.PeerPort, conn.User
		}
	}
	return consumers
}

func activityStatus(q *topology.Queue, active bool) string {
	switch {
	case !q.Settings.SingleActiveConsumer:
		return "up"
	case active:
		return "single_active"
	default:
		return "waiting"
	}
}
