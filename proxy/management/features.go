package management

import (
	"net/http"
	"slices"
)

func featureRoutes() []route {
	return []route{
		on("GET feature-flags", anyManager, func(c *call) error { return list(c, featureFlags()) }),
		on("PUT feature-flags/{flag}/enable", administrators, enableFeatureFlag),
		// Lepus keeps what RabbitMQ deprecates, and has no plugins.
		on("GET deprecated-features", anyManager, listNothing),
		on("GET deprecated-features/used", anyManager, listNothing),
		on("GET extensions", anyManager, listNothing),
	}
}

func listNothing(c *call) error { return list(c, []struct{}{}) }

type featureFlag struct {
	Name       string `json:"name"`
	Desc       string `json:"desc"`
	DocURL     string `json:"doc_url"`
	State      string `json:"state"`
	Stability  string `json:"stability"`
	ProvidedBy string `json:"provided_by"`
}

// featureFlags are those of RabbitMQ's flags whose feature Lepus has. They are always on.
func featureFlags() []featureFlag {
	always := func(name, description string) featureFlag {
		return featureFlag{Name: name, Desc: description, State: "enabled", Stability: "required", ProvidedBy: "rabbit"}
	}
	return []featureFlag{
		always("drop_unroutable_metric", "Unroutable messages that are dropped are counted"),
		always("empty_basic_get_metric", "Gets from an empty queue are counted"),
		always("implicit_default_bindings", "The default exchange needs no stored bindings"),
		always("quorum_queue", "Queues of type quorum"),
		always("stream_queue", "Queues of type stream"),
		always("user_limits", "Limits on a user's connections and channels"),
		always("virtual_host_metadata", "Descriptions, tags and default queue types of vhosts"),
	}
}

func enableFeatureFlag(c *call) error {
	if !slices.ContainsFunc(featureFlags(), func(f featureFlag) bool { return f.Name == c.variables["flag"] }) {
		return badRequest("unsupported")
	}
	return c.done(nil)
}

// unsupportedRoutes answer for the parts of RabbitMQ that Lepus does not have, and say why.
func unsupportedRoutes() []route {
	var routes []route
	lacks := func(reason string, rule rule, patterns ...string) {
		refuse := func(*call) error { return &failure{http.StatusNotImplemented, "not_implemented", reason} }
		for _, pattern := range patterns {
			routes = append(routes, on(pattern, rule, refuse))
		}
	}
	lacks("Lepus has no federation", monitors, "GET federation-links", "GET federation-links/{vhost}")
	lacks("Lepus does not speak the stream protocol; streams are read over AMQP 0-9-1", anyManager,
		"GET stream/{kind}", "GET stream/{kind}/{vhost}")
	lacks("Lepus does not speak AMQP 1.0", anyManager, "GET connections/{connection}/sessions")
	lacks("Lepus has no queue replicas or mirrors: the store keeps the copies", vhostUsers, "GET queues/quorum/{vhost}/{queue}/status")
	lacks("Lepus has no queue replicas or mirrors: the store keeps the copies", administrators,
		"POST queues/{vhost}/{queue}/actions",
		"POST queues/quorum/{vhost}/{queue}/replicas/add", "DELETE queues/quorum/{vhost}/{queue}/replicas/delete",
		"POST queues/quorum/replicas/on/{node}/grow", "DELETE queues/quorum/replicas/on/{node}/shrink")
	lacks("Lepus balances queues by itself", administrators, "POST rebalance/queues")
	lacks("Lepus has no deletion protection", administrators,
		"POST vhosts/{vhost}/deletion/protection", "DELETE vhosts/{vhost}/deletion/protection")
	lacks("Lepus never stops a vhost", administrators, "POST vhosts/{vhost}/start/{node}")
	lacks("Lepus has no statistics database to reset", administrators, "DELETE reset", "DELETE reset/{node}")
	lacks("Lepus has no Erlang memory breakdown; see /metrics", monitors,
		"GET nodes/{node}/memory", "GET nodes/{node}/memory/{detail}")
	lacks("Lepus counts logins in /metrics", monitors, "GET auth/attempts/{node}", "GET auth/attempts/{node}/source")
	return routes
}
