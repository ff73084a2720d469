package management

import (
	"net"
	"os"
	"runtime"
	"strconv"
	"time"

	"github.com/prometheus/procfs"
)

// thisReplica is the meter's name for the replica's own counters. No connection has it.
const thisReplica = ""

// replicaState is what only a replica knows of itself.
type replicaState struct {
	Activity  *activity
	Listeners []listener
	// StoreAway and MemoryAlarm are the two reasons for which publishers are held.
	StoreAway, MemoryAlarm  bool
	Serving                 bool
	MemoryUsed, MemoryLimit int64
	FilesOpen, FilesLimit   uint64
	Pid                     int
	Processors, Goroutines  int
}

// activity is what a replica's clients do.
type activity struct {
	Messages              clientStats
	Churn                 churn
	Connections, Channels int
}

func (a *activity) counters() []counter { return append(a.Messages.counters(), a.Churn.counters()...) }

type churn struct {
	ConnectionsOpened     uint64 `json:"connection_created"`
	ConnectionsOpenedRate rate   `json:"connection_created_details"`
	ConnectionsClosed     uint64 `json:"connection_closed"`
	ConnectionsClosedRate rate   `json:"connection_closed_details"`
	ChannelsOpened        uint64 `json:"channel_created"`
	ChannelsOpenedRate    rate   `json:"channel_created_details"`
	ChannelsClosed        uint64 `json:"channel_closed"`
	ChannelsClosedRate    rate   `json:"channel_closed_details"`
	QueuesDeclared        uint64 `json:"queue_declared"`
	QueuesDeclaredRate    rate   `json:"queue_declared_details"`
	QueuesCreated         uint64 `json:"queue_created"`
	QueuesCreatedRate     rate   `json:"queue_created_details"`
	QueuesDeleted         uint64 `json:"queue_deleted"`
	QueuesDeletedRate     rate   `json:"queue_deleted_details"`
}

func (c *churn) counters() []counter {
	return []counter{
		{&c.ConnectionsOpened, &c.ConnectionsOpenedRate}, {&c.ConnectionsClosed, &c.ConnectionsClosedRate},
		{&c.ChannelsOpened, &c.ChannelsOpenedRate}, {&c.ChannelsClosed, &c.ChannelsClosedRate},
		{&c.QueuesDeclared, &c.QueuesDeclaredRate}, {&c.QueuesCreated, &c.QueuesCreatedRate}, {&c.QueuesDeleted, &c.QueuesDeletedRate},
	}
}

func (a *API) localActivity() *activity {
	clients, broker := a.config.Server.Stats(), a.config.Broker.Stats()
	local := &activity{
		Messages: clientStatsOf(&clients.Counters), Connections: clients.Connections, Channels: clients.Channels,
		Churn: churn{
			ConnectionsOpened: clients.ConnectionsOpened, ConnectionsClosed: clients.ConnectionsClosed,
			ChannelsOpened: clients.ChannelsOpened, ChannelsClosed: clients.ChannelsClosed,
			QueuesDeclared: broker.QueuesDeclared, QueuesCreated: broker.QueuesCreated, QueuesDeleted: broker.QueuesDeleted,
		},
	}
	a.meter.fill(thisReplica, local)
	return local
}

func (a *API) localState() *replicaState {
	plane := a.config.Broker.Plane()
	state := &replicaState{
		Activity: a.localActivity(), Listeners: a.localListeners(),
		StoreAway: plane.StoreAway(), MemoryAlarm: a.config.Broker.Stats().MemoryAlarm, Serving: plane.Serving(),
		MemoryLimit: a.config.MemoryLimit, Pid: os.Getpid(), Processors: runtime.GOMAXPROCS(0), Goroutines: runtime.NumGoroutine(),
	}
	// Without /proc these stay zero.
	if self, err := procfs.Self(); err == nil {
		stat, _ := self.Stat()
		open, _ := self.FileDescriptorsLen()
		limits, _ := self.Limits()
		state.MemoryUsed, state.FilesOpen, state.FilesLimit = int64(stat.ResidentMemory()), uint64(open), limits.OpenFiles
	}
	return state
}

type listener struct {
	Node     string `json:"node"`
	Protocol string `json:"protocol"`
	Address  string `json:"ip_address"`
	Port     int    `json:"port"`
	TLS      bool   `json:"tls"`
	// Expiry is that of the certificate.
	Expiry time.Time `json:"certificate_expires_on,omitzero"`
}

func (a *API) localListeners() []listener {
	listeners := []listener{}
	for _, l := range a.config.Listeners {
		host, digits, _ := net.SplitHostPort(l.Address)
		port, _ := strconv.Atoi(digits)
		described := listener{Node: a.ownName(), Protocol: l.Protocol, Address: host, Port: port, TLS: l.CertificateExpiry != nil}
		if described.TLS {
			described.Expiry = l.CertificateExpiry()
		}
		listeners = append(listeners, described)
	}
	return listeners
}
