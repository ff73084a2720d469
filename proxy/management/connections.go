package management

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/proxy"
)

func connectionRoutes() []route {
	return []route{
		on("GET connections", anyManager, listConnections),
		on("GET vhosts/{vhost}/connections", vhostWatchers, listConnections),
		on("GET connections/username/{user}", func(c *call) error { return c.ownerOr(c.isMonitor(), c.variables["user"]) }, listConnections),
		on("DELETE connections/username/{user}", func(c *call) error { return c.ownerOr(c.isAdministrator(), c.variables["user"]) }, closeUserConnections),
		on("GET connections/{connection}", anyManager, getConnection),
		on("DELETE connections/{connection}", anyManager, closeConnection),
	}
}

type connection struct {
	Name             string      `json:"name"`
	Vhost            string      `json:"vhost"`
	User             string      `json:"user"`
	Node             string      `json:"node"`
	State            string      `json:"state"`
	Type             string      `json:"type"`
	Protocol         string      `json:"protocol"`
	AuthMechanism    string      `json:"auth_mechanism"`
	ProvidedName     string      `json:"user_provided_name,omitempty"`
	ClientProperties codec.Table `json:"client_properties"`
	Host             string      `json:"host"`
	Port             int         `json:"port"`
	PeerHost         string      `json:"peer_host"`
	PeerPort         int         `json:"peer_port"`
	ConnectedAt      int64       `json:"connected_at"`
	Timeout          int64       `json:"timeout"`
	FrameMax         uint32      `json:"frame_max"`
	ChannelMax       uint16      `json:"channel_max"`
	Channels         int         `json:"channels"`
	Received         uint64      `json:"recv_oct"`
	ReceivedRate     rate        `json:"recv_oct_details"`
	Sent             uint64      `json:"send_oct"`
	SentRate         rate        `json:"send_oct_details"`
	TLS              bool        `json:"ssl"`
	TLSProtocol      *string     `json:"ssl_protocol"`
	TLSCipher        *string     `json:"ssl_cipher"`
	PeerSubject      *string     `json:"peer_cert_subject"`
	PeerIssuer       *string     `json:"peer_cert_issuer"`
	PeerValidity     *string     `json:"peer_cert_validity"`
}

func (c *connection) counters() []counter {
	return []counter{{&c.Received, &c.ReceivedRate}, {&c.Sent, &c.SentRate}}
}

func connectionOf(info *proxy.ConnectionInfo, node string) connection {
	c := connection{
		Name: info.Name, Vhost: info.Vhost, User: info.User, Node: node, State: info.State,
		Type: "network", Protocol: "AMQP 0-9-1", AuthMechanism: info.AuthMechanism, ClientProperties: info.ClientProperties,
		Host: info.Host, Port: info.Port, PeerHost: info.PeerHost, PeerPort: info.PeerPort,
		ConnectedAt: info.ConnectedAt.UnixMilli(), Timeout: int64(info.Heartbeat / time.Second),
		FrameMax: info.FrameMax, ChannelMax: info.ChannelMax, Channels: len(info.Channels),
		Received: info.BytesReceived, Sent: info.BytesSent,
	}
	provided, _ := info.ClientProperties.Get("connection_name")
	c.ProvidedName, _ = provided.AsString()
	if tls := info.TLS; tls != nil {
		c.TLS, c.TLSCipher = true, &tls.Cipher
		c.TLSProtocol = new(strings.Replace(tls.Protocol, "TLS ", "tlsv", 1))
		if !tls.PeerNotAfter.IsZero() {
			c.PeerSubject, c.PeerIssuer = &tls.PeerSubject, &tls.PeerIssuer
			c.PeerValidity = new(tls.PeerNotBefore.Format(time.RFC3339) + " - " + tls.PeerNotAfter.Format(time.RFC3339))
		}
	}
	return c
}

// client is a connection with its channels, as replicas tell each other.
type client struct {
	Connection connection
	Channels   []channel
}

// clientQuery selects connections. A field that is empty selects all.
type clientQuery struct {
	Names       map[string]bool
	User, Vhost string
	// Brief leaves the channels out.
	Brief bool
}

func (q clientQuery) selects(info *proxy.ConnectionInfo) bool {
	return (q.Names == nil || q.Names[info.Name]) && cmp.Or(q.User, info.User) == info.User && cmp.Or(q.Vhost, info.Vhost) == info.Vhost
}

func (a *API) localClients(query clientQuery) []client {
	var clients []client
	node := a.ownName()
	for _, info := range a.config.Server.Connections() {
		if !query.selects(&info) {
			continue
		}
		c := client{Connection: connectionOf(&info, node)}
		a.meter.fill(info.Name, &c.Connection)
		if !query.Brief {
			for i := range info.Channels {
				described := channelOf(&c.Connection, &info.Channels[i])
				a.meter.fill(described.Name, &described.Messages)
				c.Channels = append(c.Channels, described)
			}
		}
		clients = append(clients, c)
	}
	return clients
}

// clients returns the selected connections of all replicas, by vhost and name.
func (c *call) clients(query clientQuery) ([]client, error) {
	answers, err := clientsService.ask(c, query)
	clients := slices.Concat(slices.Collect(maps.Values(answers))...)
	slices.SortFunc(clients, func(a, b client) int {
		return cmp.Or(cmp.Compare(a.Connection.Vhost, b.Connection.Vhost), cmp.Compare(a.Connection.Name, b.Connection.Name))
	})
	return clients, err
}

// visibleClients returns those that the path selects: for a monitor all, and for others their own.
func (c *call) visibleClients(brief bool) ([]client, error) {
	if c.vhost != "" && c.view.Vhost(c.vhost) == nil {
		return nil, errNotFound
	}
	query := clientQuery{Vhost: c.vhost, User: c.variables["user"], Brief: brief}
	if !c.isMonitor() {
		query.User = c.user.Name
	}
	return c.clients(query)
}

// client finds one connection, which must be the caller's own unless that is privileged.
func (c *call) client(name string, privileged bool) (*client, error) {
	clients, err := c.clients(clientQuery{Names: map[string]bool{name: true}})
	if len(clients) == 0 {
		return nil, cmp.Or(err, error(errNotFound))
	}
	return &clients[0], c.ownerOr(privileged, clients[0].Connection.User)
}

func listConnections(c *call) error {
	clients, err := c.visibleClients(true)
	if err != nil {
		return err
	}
	return list(c, collect(slices.Values(clients), all, func(c client) connection { return c.Connection }))
}

func getConnection(c *call) error {
	client, err := c.client(c.variables["connection"], c.isMonitor())
	if err != nil {
		return err
	}
	return reply(c, client.Connection)
}

type closeOrder struct {
	Query  clientQuery
	Reason string
}

func (a *API) closeLocal(order closeOrder) (closed int) {
	for _, info := range a.config.Server.Connections() {
		if order.Query.selects(&info) && a.config.Server.CloseConnection(info.Name, order.Reason) {
			closed++
		}
	}
	return closed
}

func (c *call) close(query clientQuery) error {
	_, err := closeService.ask(c, closeOrder{query, cmp.Or(c.r.Header.Get("X-Reason"), "Closed via management plugin")})
	return c.done(err)
}

func closeConnection(c *call) error {
	client, err := c.client(c.variables["connection"], c.isAdministrator())
	if err != nil {
		return err
	}
	return c.close(clientQuery{Names: map[string]bool{client.Connection.Name: true}, User: client.Connection.User})
}

func closeUserConnections(c *call) error { return c.close(clientQuery{User: c.variables["user"]}) }
