package management

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lepusmq/lepus/proxy"
)

func channelRoutes() []route {
	return []route{
		on("GET channels", anyManager, listChannels),
		on("GET vhosts/{vhost}/channels", vhostWatchers, listChannels),
		on("GET connections/{connection}/channels", anyManager, listConnectionChannels),
		on("GET channels/{channel}", anyManager, getChannel),
	}
}

type channel struct {
	Name            string            `json:"name"`
	Number          uint16            `json:"number"`
	Vhost           string            `json:"vhost"`
	User            string            `json:"user"`
	Node            string            `json:"node"`
	State           string            `json:"state"`
	Connection      connectionDetails `json:"connection_details"`
	Confirm         bool              `json:"confirm"`
	Transactional   bool              `json:"transactional"`
	Prefetch        uint16            `json:"prefetch_count"`
	GlobalPrefetch  uint16            `json:"global_prefetch_count"`
	ConsumerCount   int               `json:"consumer_count"`
	Unacked         uint64            `json:"messages_unacknowledged"`
	Unconfirmed     uint64            `json:"messages_unconfirmed"`
	Uncommitted     uint64            `json:"messages_uncommitted"`
	UncommittedAcks uint64            `json:"acks_uncommitted"`
	Messages        clientStats       `json:"message_stats"`
	// Consumers are told only of a single channel.
	Consumers []consumer `json:"consumer_details,omitzero"`
}

type connectionDetails struct {
	Name     string `json:"name"`
	PeerHost string `json:"peer_host"`
	PeerPort int    `json:"peer_port"`
}

func channelName(connection string, number uint16) string {
	return fmt.Sprintf("%s (%d)", connection, number)
}

func channelOf(c *connection, info *proxy.ChannelInfo) channel {
	return channel{
		Name: channelName(c.Name, info.Number), Number: info.Number, Vhost: c.Vhost, User: c.User, Node: c.Node, State: "running",
		Connection: connectionDetails{c.Name, c.PeerHost, c.PeerPort},
		Confirm:    info.Confirm, Transactional: info.Transactional, Prefetch: info.Prefetch, GlobalPrefetch: info.GlobalPrefetch,
		ConsumerCount: info.Consumers, Unacked: info.Unacked, Unconfirmed: info.Unconfirmed,
		Uncommitted: info.Uncommitted, UncommittedAcks: info.UncommittedAcks, Messages: clientStatsOf(&info.Counters),
	}
}

func listChannels(c *call) error {
	clients, err := c.visibleClients(false)
	if err != nil {
		return err
	}
	var channels []channel
	for _, client := range clients {
		channels = append(channels, client.Channels...)
	}
	return list(c, channels)
}

func listConnectionChannels(c *call) error {
	client, err := c.client(c.variables["connection"], c.isMonitor())
	if err != nil {
		return err
	}
	return list(c, client.Channels)
}

func getChannel(c *call) error {
	name := c.variables["channel"]
	connection, _, _ := strings.Cut(name, " (")
	client, err := c.client(connection, c.isMonitor())
	if err != nil {
		return err
	}
	at := slices.IndexFunc(client.Channels, func(ch channel) bool { return ch.Name == name })
	if at < 0 {
		return errNotFound
	}
	found := client.Channels[at]
	consumers, err := c.consumersIn(func(vhost string) bool { return vhost == found.Vhost })
	if err != nil {
		return err
	}
	found.Consumers = slices.DeleteFunc(consumers, func(co consumer) bool { return co.Channel.Name != name })
	return reply(c, found)
}
