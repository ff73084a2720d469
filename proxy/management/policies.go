package management

import (
	"github.com/lepusmq/lepus/mapping/definitions"
	"github.com/lepusmq/lepus/mapping/topology"
)

func policyRoutes() []route {
	var routes []route
	for _, p := range []policies{{"policies", false, policymakers}, {"operator-policies", true, administrators}} {
		routes = append(routes,
			on("GET "+p.path, anyManager, p.list),
			on("GET "+p.path+"/{vhost}", vhostUsers, p.list),
			on("GET "+p.path+"/{vhost}/{policy}", p.editors, p.get),
			on("PUT "+p.path+"/{vhost}/{policy}", p.editors, p.put),
			on("DELETE "+p.path+"/{vhost}/{policy}", p.editors, p.delete))
	}
	return routes
}

// policies serves one of the two kinds of policy.
type policies struct {
	path     string
	operator bool
	editors  rule
}

func (p policies) find(c *call) *topology.Policy {
	return c.view.Policy(c.vhost, c.variables["policy"], p.operator)
}

func (p policies) list(c *call) error {
	covers, err := c.scope(c.reaches)
	if err != nil {
		return err
	}
	return list(c, collect(c.view.Policies(p.operator), func(p *topology.Policy) bool { return covers(p.Vhost) }, definitions.PolicyOf))
}

func (p policies) get(c *call) error { return replyFound(c, p.find(c), definitions.PolicyOf) }

func (p policies) put(c *call) error {
	if err := c.needVhost(); err != nil {
		return err
	}
	policy := definitions.Policy{Vhost: c.vhost, Name: c.variables["policy"]}
	if err := decode(c, &policy.Rule, "pattern", "definition"); err != nil {
		return err
	}
	command, err := policy.Command(p.operator)
	if err != nil {
		return invalid(err)
	}
	return c.put(p.find(c) != nil, command)
}

func (p policies) delete(c *call) error {
	return c.change(p.find(c) != nil, topology.ClearPolicy{Vhost: c.vhost, Name: c.variables["policy"], Operator: p.operator})
}
