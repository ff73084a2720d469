package management

import (
	"net/http"

	"github.com/lepusmq/lepus/mapping/topology"
)

func limitRoutes() []route {
	return []route{
		on("GET vhost-limits", anyManager, listVhostLimits),
		on("GET vhost-limits/{vhost}", vhostWatchers, listVhostLimits),
		on("PUT vhost-limits/{vhost}/{limit}", administrators, setVhostLimit),
		on("DELETE vhost-limits/{vhost}/{limit}", administrators, setVhostLimit),
		on("GET user-limits", anyManager, listUserLimits),
		on("GET user-limits/{user}", anyManager, listUserLimits),
		on("PUT user-limits/{user}/{limit}", administrators, setUserLimit),
		on("DELETE user-limits/{user}/{limit}", administrators, setUserLimit),
	}
}

type limits struct {
	Vhost string          `json:"vhost,omitempty"`
	User  string          `json:"user,omitempty"`
	Value topology.Limits `json:"value"`
}

func listVhostLimits(c *call) error {
	return list(c, collect(c.view.Vhosts(),
		func(v *topology.Vhost) bool {
			return len(v.Limits) > 0 && c.selects("vhost", v.Name) && c.watches(v.Name)
		},
		func(v *topology.Vhost) limits { return limits{Vhost: v.Name, Value: v.Limits} }))
}

// listUserLimits shows other users only to monitors. RabbitMQ shows them to all.
func listUserLimits(c *call) error {
	return list(c, collect(c.view.Users(),
		func(u *topology.User) bool {
			return len(u.Limits) > 0 && c.selects("user", u.Name) && (c.isMonitor() || u.Name == c.user.Name)
		},
		func(u *topology.User) limits { return limits{User: u.Name, Value: u.Limits} }))
}

// limitChange returns the value that a PUT sets, or that a DELETE clears it.
func (c *call) limitChange() (value int64, cleared bool, err error) {
	if c.r.Method == http.MethodDelete {
		return 0, true, nil
	}
	var body struct{ Value number }
	err = decode(c, &body, "value")
	return int64(body.Value), false, err
}

func setVhostLimit(c *call) error {
	if err := c.needVhost(); err != nil {
		return err
	}
	value, cleared, err := c.limitChange()
	if err != nil {
		return err
	}
	return c.done(c.propose(topology.SetVhostLimit{Vhost: c.vhost, Name: c.variables["limit"], Value: value, Clear: cleared}))
}

func setUserLimit(c *call) error {
	if c.pathUser() == nil {
		return notFound("user_not_found")
	}
	value, cleared, err := c.limitChange()
	if err != nil {
		return err
	}
	return c.done(c.propose(topology.SetUserLimit{User: c.variables["user"], Name: c.variables["limit"], Value: value, Clear: cleared}))
}
