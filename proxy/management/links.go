package management

import (
	"cmp"
	"time"

	"github.com/lepusmq/lepus/links"
	"github.com/lepusmq/lepus/mapping/topology"
	"github.com/lepusmq/lepus/mover"
)

var (
	linksService   = service[struct{}, []links.Status]{"management.links"}
	restartService = service[links.Key, bool]{"management.restart-link"}
)

func linkRoutes() []route {
	return []route{
		on("GET shovels", monitors, listShovels),
		on("GET shovels/{vhost}", monitors, listShovels),
		// Here RabbitMQ answers with the parameter, whose URIs hold passwords.
		on("GET shovels/vhost/{vhost}/{name}", policymakers, ofComponent(links.ShovelComponent, getParameter)),
		on("DELETE shovels/vhost/{vhost}/{name}", policymakers, ofComponent(links.ShovelComponent, deleteParameter)),
		on("DELETE shovels/vhost/{vhost}/{name}/restart", policymakers, ofComponent(links.ShovelComponent, restartLink)),

		on("GET bridges", monitors, listBridges),
		on("GET bridges/{vhost}", monitors, listBridges),
		on("POST bridges/{vhost}/{name}/restart", administrators, ofComponent(links.BridgeComponent, restartLink)),
	}
}

func (a *API) answerForLinks() {
	if runner := a.config.Links; runner != nil {
		linksService.answer(a, func(struct{}) []links.Status { return runner.Statuses() })
		restartService.answer(a, runner.Restart)
	}
}

// ofComponent serves a path that implies a parameter's component.
func ofComponent(component string, handle func(*call) error) func(*call) error {
	return func(c *call) error {
		c.variables["component"] = component
		return handle(c)
	}
}

func restartLink(c *call) error {
	key := links.Key{Component: c.variables["component"], Vhost: c.vhost, Name: c.variables["name"]}
	if c.view.Parameter(key.Component, key.Vhost, key.Name) == nil {
		return errNotFound
	}
	// A link that no replica has restarted is just starting.
	_, err := restartService.ask(c, key)
	return c.done(err)
}

// linkStatus is what shovels and bridges have in common.
type linkStatus struct {
	Name      string      `json:"name"`
	Vhost     string      `json:"vhost"`
	Node      string      `json:"node"`
	State     mover.State `json:"state"`
	Reason    string      `json:"reason,omitempty"`
	Timestamp string      `json:"timestamp"`
	Forwarded uint64      `json:"forwarded"`
	Pending   int         `json:"pending"`
}

// listLinks answers with the form of each link of a component. One that no replica tells of is starting.
func listLinks[Form any](c *call, component string, form func(*topology.Parameter, linkStatus, mover.Status) Form) error {
	covers, err := c.scope(c.watches)
	if err != nil {
		return err
	}
	answers, _ := linksService.ask(c, struct{}{})
	known := map[links.Key]mover.Status{}
	for _, statuses := range answers {
		for _, status := range statuses {
			known[status.Key] = status.Status
		}
	}
	return list(c, collect(c.view.Parameters(),
		func(p *topology.Parameter) bool { return p.Component == component && covers(p.Vhost) },
		func(p *topology.Parameter) Form {
			key := links.Key{Component: component, Vhost: p.Vhost, Name: p.Name}
			status := known[key]
			return form(p, linkStatus{
				Name: p.Name, Vhost: p.Vhost, Node: c.nodeName(links.Holder(c.view, key)),
				State: cmp.Or(status.State, mover.Starting), Reason: status.Reason, Forwarded: status.Moved, Pending: status.Pending,
				Timestamp: cmp.Or(status.Since, time.Now()).UTC().Format(time.DateTime),
			}, status)
		}))
}

type shovelStatus struct {
	linkStatus
	Type          string  `json:"type"`
	BlockedStatus string  `json:"blocked_status"`
	SrcURI        string  `json:"src_uri"`
	SrcProtocol   string  `json:"src_protocol"`
	SrcQueue      string  `json:"src_queue,omitempty"`
	SrcExchange   *string `json:"src_exchange,omitempty"`
	SrcKey        string  `json:"src_exchange_key,omitempty"`
	DestURI       string  `json:"dest_uri"`
	DestProtocol  string  `json:"dest_protocol"`
	DestQueue     string  `json:"dest_queue,omitempty"`
	DestExchange  *string `json:"dest_exchange,omitempty"`
	DestKey       *string `json:"dest_exchange_key,omitempty"`
}

func listShovels(c *call) error {
	return listLinks(c, links.ShovelComponent, func(p *topology.Parameter, common linkStatus, _ mover.Status) shovelStatus {
		status := shovelStatus{linkStatus: common, Type: "dynamic", BlockedStatus: "running"}
		switch common.State { // RabbitMQ has only starting, running and terminated.
		case mover.Blocked:
			status.State, status.BlockedStatus = mover.Running, "blocked"
		case mover.Failing:
			status.State = links.Terminated
		}
		if s, err := links.ParseShovel(p); err == nil {
			status.SrcURI, status.SrcProtocol = s.SourceURIs[0].String(), cmp.Or(s.SourceProtocol, "amqp091")
			status.SrcQueue, status.SrcExchange, status.SrcKey = s.SourceQueue, s.SourceExchange, s.SourceKey
			status.DestURI, status.DestProtocol = s.DestinationURIs[0].String(), cmp.Or(s.DestinationProtocol, "amqp091")
			status.DestQueue, status.DestExchange, status.DestKey = s.DestinationQueue, s.DestinationExchange, s.DestinationKey
		}
		return status
	})
}

type bridgeStatus struct {
	linkStatus
	links.Bridge
	Looped uint64 `json:"looped"`
	// Unrouted has a name of its own, since unroutable is a setting.
	Unrouted uint64 `json:"unrouted"`
}

func listBridges(c *call) error {
	return listLinks(c, links.BridgeComponent, func(p *topology.Parameter, common linkStatus, status mover.Status) bridgeStatus {
		bridge, _ := c.api.config.Links.ParseBridge(p) // A fault shows as the reason.
		return bridgeStatus{linkStatus: common, Bridge: *bridge, Looped: status.Dropped, Unrouted: status.Unroutable}
	})
}
