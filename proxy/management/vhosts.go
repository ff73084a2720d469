package management

import (
	"github.com/lepusmq/lepus/mapping/definitions"
	"github.com/lepusmq/lepus/mapping/topology"
)

func vhostRoutes() []route {
	return []route{
		on("GET vhosts", anyManager, listVhosts),
		on("GET vhosts/{vhost}", administrators, getVhost),
		on("PUT vhosts/{vhost}", administrators, putVhost),
		on("DELETE vhosts/{vhost}", administrators, deleteVhost),
	}
}

type vhost struct {
	Name string `json:"name"`
	definitions.VhostDetails
	Metadata     definitions.VhostDetails `json:"metadata"`
	Tracing      bool                     `json:"tracing"`
	ClusterState map[string]string        `json:"cluster_state"`
	depth
	Stats messageStats `json:"message_stats,omitzero"`
}

func (c *call) vhosts() ([]vhost, error) {
	covers, err := c.scope(c.watches)
	if err != nil {
		return nil, err
	}
	stats, err := c.queueStats()
	if err != nil {
		return nil, err
	}
	running := map[string]string{}
	for _, member := range c.view.Members() {
		running[c.nodeName(member.ID)] = "running"
	}
	return collect(c.view.Vhosts(), func(v *topology.Vhost) bool { return covers(v.Name) }, func(v *topology.Vhost) vhost {
		var sum totals
		for q := range c.view.QueuesIn(v.Name) {
			sum.add(stats.of(q))
		}
		details := definitions.VhostOf(v).VhostDetails
		return vhost{Name: v.Name, VhostDetails: details, Metadata: details, ClusterState: running, depth: sum.depth, Stats: sum.stats}
	}), nil
}

func listVhosts(c *call) error {
	vhosts, err := c.vhosts()
	if err != nil {
		return err
	}
	return list(c, vhosts)
}

func getVhost(c *call) error {
	vhosts, err := c.vhosts()
	if err != nil {
		return err
	}
	return replyFirst(c, vhosts)
}

// putVhost resets what is not given, as RabbitMQ does.
func putVhost(c *call) error {
	var body struct {
		definitions.VhostDetails
		Tracing flag `json:"tracing"`
	}
	if err := decode(c, &body); err != nil {
		return err
	}
	if body.Tracing {
		return badRequest("Lepus has no tracing")
	}
	commands := []topology.Command{definitions.Vhost{Name: c.vhost, VhostDetails: body.VhostDetails}.Command(nil)}
	existed := c.view.Vhost(c.vhost) != nil
	if !existed {
		commands = append(commands, definitions.CreatorRights(c.view, c.user, c.vhost)...)
	}
	return c.put(existed, commands...)
}

func deleteVhost(c *call) error {
	return c.change(c.view.Vhost(c.vhost) != nil, topology.DeleteVhost{Name: c.vhost})
}
