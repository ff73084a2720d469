package management

import (
	"slices"
	"strconv"
	"time"

	"github.com/lepusmq/lepus/mapping/topology"
)

func nodeRoutes() []route {
	return []route{
		on("GET nodes", monitors, func(c *call) error { return list(c, c.nodes()) }),
		on("GET nodes/{node}", monitors, func(c *call) error { return replyFirst(c, c.nodes()) }),
		on("GET replicas", monitors, listReplicas),
	}
}

// replica is a member with what it says of itself, which is nil if it did not answer.
type replica struct {
	*topology.Member
	name  string
	state *replicaState
}

func (c *call) replicas() []replica {
	states, _ := stateService.ask(c, struct{}{}) // A silent replica is shown as such.
	return collect(slices.Values(c.view.Members()), all, func(m *topology.Member) replica { return replica{m, c.nodeName(m.ID), states[m.ID]} })
}

// condition is one word for how a replica is.
func (r replica) condition() string {
	switch {
	case r.state == nil:
		return "unreachable"
	case r.state.StoreAway:
		return "store_away"
	case r.state.MemoryAlarm:
		return "memory_alarm"
	case r.Draining:
		return "draining"
	default:
		return "running"
	}
}

// known is the replica's state, or zeros if it did not answer.
func (r replica) known() *replicaState {
	if r.state == nil {
		return &replicaState{Activity: &activity{}}
	}
	return r.state
}

// node is a replica as RabbitMQ's tools expect it. A replica has no disk, run
// queue or partitions to report, but typed clients insist on those fields.
type node struct {
	Name string `json:"name"`
	versions
	churn
	Type          string   `json:"type"`
	Running       bool     `json:"running"`
	Draining      bool     `json:"being_drained"`
	Uptime        int64    `json:"uptime"`
	Pid           string   `json:"os_pid"`
	Processors    int      `json:"processors"`
	RunQueue      int      `json:"run_queue"`
	Goroutines    int      `json:"proc_used"`
	MaxGoroutines int      `json:"proc_total"`
	FilesOpen     uint64   `json:"fd_used"`
	FilesLimit    uint64   `json:"fd_total"`
	Sockets       int      `json:"sockets_used"`
	MemoryUsed    int64    `json:"mem_used"`
	MemoryLimit   int64    `json:"mem_limit"`
	MemoryAlarm   bool     `json:"mem_alarm"`
	DiskLimit     int      `json:"disk_free_limit"`
	StoreAway     bool     `json:"disk_free_alarm"`
	Partitions    []string `json:"partitions"`
	Plugins       []string `json:"enabled_plugins"`
}

func (c *call) nodes() []node {
	return collect(slices.Values(c.replicas()), func(r replica) bool { return c.selects("node", r.name) }, func(r replica) node {
		s := r.known()
		return node{
			Name: r.name, versions: c.api.versions(), churn: s.Activity.Churn, Type: "disc",
			Running: r.state != nil, Draining: r.Draining, Uptime: max(0, time.Now().UnixMilli()-r.StartedAt),
			Pid: strconv.Itoa(s.Pid), Processors: s.Processors, Goroutines: s.Goroutines,
			FilesOpen: s.FilesOpen, FilesLimit: s.FilesLimit, Sockets: s.Activity.Connections,
			MemoryUsed: s.MemoryUsed, MemoryLimit: s.MemoryLimit, MemoryAlarm: s.MemoryAlarm, StoreAway: s.StoreAway,
			Partitions: []string{}, Plugins: []string{},
		}
	})
}

// replicaForm is a replica in Lepus's own terms.
type replicaForm struct {
	Name        string      `json:"name"`
	State       string      `json:"state"`
	Answering   bool        `json:"answering"`
	Version     string      `json:"version"`
	Address     string      `json:"peer_address"`
	StartedAt   int64       `json:"started_at"`
	Queues      int         `json:"queues"`
	Connections int         `json:"connections"`
	Channels    int         `json:"channels"`
	MemoryUsed  int64       `json:"mem_used"`
	MemoryLimit int64       `json:"mem_limit"`
	Messages    clientStats `json:"message_stats"`
	Listeners   []listener  `json:"listeners,omitempty"`
}

func listReplicas(c *call) error {
	self := c.api.config.Broker.Plane().Self()
	return list(c, collect(slices.Values(c.replicas()), all, func(r replica) replicaForm {
		s := r.known()
		return replicaForm{
			Name: r.name, State: r.condition(), Answering: r.ID == self, Version: r.Version, Address: r.Address, StartedAt: r.StartedAt,
			Queues: declaredQueuesOf(c.view, r.ID), Connections: s.Activity.Connections, Channels: s.Activity.Channels,
			MemoryUsed: s.MemoryUsed, MemoryLimit: s.MemoryLimit, Messages: s.Activity.Messages, Listeners: s.Listeners,
		}
	}))
}

// declaredQueuesOf leaves out the hidden queues of delayed exchanges.
func declaredQueuesOf(view *topology.View, member topology.MemberID) (count int) {
	for q := range view.QueuesOwnedBy(member) {
		if q.Type != topology.Delay {
			count++
		}
	}
	return count
}
