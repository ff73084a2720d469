package management

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"iter"
	"net/url"
	"strings"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping"
	"github.com/lepusmq/lepus/mapping/definitions"
	"github.com/lepusmq/lepus/mapping/topology"
)

func bindingRoutes() []route {
	routes := []route{
		on("GET bindings", anyManager, listBindings),
		on("GET bindings/{vhost}", vhostUsers, listBindings),
		on("GET exchanges/{vhost}/{source}/bindings/source", vhostUsers, listBindingsFrom),
		on("GET exchanges/{vhost}/{destination}/bindings/destination", vhostUsers, towards(true).list),
		on("GET queues/{vhost}/{destination}/bindings", vhostUsers, towards(false).list),
	}
	for letter, t := range map[string]towards{"q": false, "e": true} {
		between := " bindings/{vhost}/e/{source}/" + letter + "/{destination}"
		routes = append(routes,
			on("GET"+between, vhostUsers, t.list),
			on("POST"+between, vhostUsers, t.bind),
			on("GET"+between+"/{key}", vhostUsers, t.get),
			on("DELETE"+between+"/{key}", vhostUsers, t.unbind))
	}
	return routes
}

type binding struct {
	definitions.Binding
	PropertiesKey string `json:"properties_key"`
}

func bindingOf(b *topology.Binding) binding {
	return binding{definitions.BindingOf(b), propertiesKey(b.Key, b.Arguments)}
}

// propertiesKey tells a binding from the others between the same two ends.
func propertiesKey(key string, arguments codec.Table) string {
	escaped := strings.ReplaceAll(url.QueryEscape(key), "~", "%7E")
	if len(arguments) == 0 {
		return cmp.Or(escaped, "~")
	}
	return escaped + "~" + argumentsHash(arguments)
}

func argumentsHash(arguments codec.Table) string {
	if len(arguments) == 0 {
		return ""
	}
	const size = 6
	sum := sha256.Sum256(codec.AppendTable(nil, arguments.Sorted()))
	return base64.RawURLEncoding.EncodeToString(sum[:size])
}

// hasPropertiesKey compares the decoded routing key, since some tools write the key without escapes.
func hasPropertiesKey(b *topology.Binding, propertiesKey string) bool {
	escaped, hash, _ := strings.Cut(propertiesKey, "~")
	key, err := url.QueryUnescape(escaped)
	return err == nil && key == b.Key && hash == argumentsHash(b.Arguments)
}

// defaultBinding is the binding that the default exchange implies.
func defaultBinding(q *topology.Queue) *topology.Binding {
	return &topology.Binding{Vhost: q.Vhost, Destination: q.Name, Key: q.Name}
}

func defaultBindings(queues iter.Seq[*topology.Queue], covers func(string) bool) []binding {
	return collect(queues,
		func(q *topology.Queue) bool { return covers(q.Vhost) },
		func(q *topology.Queue) binding { return bindingOf(defaultBinding(q)) })
}

func listBindings(c *call) error {
	covers, err := c.scope(c.reaches)
	if err != nil {
		return err
	}
	explicit := collect(c.view.Bindings(), func(b *topology.Binding) bool { return covers(b.Vhost) }, bindingOf)
	return list(c, append(defaultBindings(c.view.Queues(), covers), explicit...))
}

func listBindingsFrom(c *call) error {
	if !c.pathPairExists() {
		return errNotFound
	}
	if source := c.exchangeName("source"); source != "" {
		return list(c, collect(c.view.BindingsFrom(c.vhost, source), all, bindingOf))
	}
	return list(c, defaultBindings(c.view.QueuesIn(c.vhost), all))
}

// towards serves the bindings whose destination is an exchange (true) or a queue (false).
type towards bool

func (t towards) destination(c *call) string {
	if t {
		return c.exchangeName("destination")
	}
	return c.variables["destination"]
}

// selected returns the bindings to the path's destination, with its source and properties key if it has them.
func (t towards) selected(c *call) []*topology.Binding {
	keep := func(b *topology.Binding) bool {
		key, hasKey := c.variables["key"]
		return (c.variables["source"] == "" || b.Source == c.exchangeName("source")) && (!hasKey || hasPropertiesKey(b, key))
	}
	var implied []*topology.Binding
	if queue := c.view.Queue(c.vhost, t.destination(c)); !bool(t) && queue != nil && keep(defaultBinding(queue)) {
		implied = append(implied, defaultBinding(queue))
	}
	return append(implied, collect(c.view.BindingsTo(c.vhost, t.destination(c), bool(t)), keep, same)...)
}

func (t towards) forms(c *call) []binding {
	var forms []binding
	for _, b := range t.selected(c) {
		forms = append(forms, bindingOf(b))
	}
	return forms
}

func (t towards) list(c *call) error {
	if !c.pathPairExists() {
		return errNotFound
	}
	return list(c, t.forms(c))
}

func (t towards) get(c *call) error { return replyFirst(c, t.forms(c)) }

func (t towards) request(c *call, key string, arguments codec.Table) mapping.Binding {
	return mapping.Binding{Source: c.exchangeName("source"), Destination: t.destination(c), ToExchange: bool(t), Key: key, Arguments: arguments}
}

func (t towards) bind(c *call) error {
	session, err := c.session()
	if err != nil {
		return err
	}
	var body definitions.Binding
	if err := decode(c, &body); err != nil {
		return err
	}
	if err := definitions.CheckNames(body.RoutingKey); err != nil {
		return invalid(err)
	}
	if err := session.Bind(c.ctx, t.request(c, body.RoutingKey, body.Arguments)); err != nil {
		return err
	}
	c.w.Header().Set("Location", url.QueryEscape(c.variables["destination"])+"/"+url.QueryEscape(propertiesKey(body.RoutingKey, body.Arguments)))
	return c.stored(true)
}

func (t towards) unbind(c *call) error {
	found := t.selected(c)
	if len(found) == 0 {
		return errNotFound
	}
	session, err := c.session()
	if err != nil {
		return err
	}
	return c.done(session.Unbind(c.ctx, t.request(c, found[0].Key, found[0].Arguments)))
}
