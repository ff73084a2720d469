package management

import (
	"cmp"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping"
	"github.com/lepusmq/lepus/mapping/definitions"
	routing "github.com/lepusmq/lepus/mapping/route"
	"github.com/lepusmq/lepus/mapping/topology"
)

func exchangeRoutes() []route {
	return []route{
		on("GET exchanges", anyManager, listExchanges),
		on("GET exchanges/{vhost}", vhostUsers, listExchanges),
		on("GET exchanges/{vhost}/{exchange}", vhostUsers, getExchange),
		on("PUT exchanges/{vhost}/{exchange}", vhostUsers, putExchange),
		on("DELETE exchanges/{vhost}/{exchange}", vhostUsers, deleteExchange),
		on("POST exchanges/{vhost}/{exchange}/route", vhostUsers, probeExchange),
	}
}

type exchange struct {
	definitions.Exchange
	Policy string `json:"policy,omitempty"`
	// Delayed counts the waiting messages of a single x-delayed-message exchange.
	Delayed *uint64 `json:"messages_delayed,omitempty"`
}

func exchangeOf(e *topology.Exchange) exchange {
	return exchange{Exchange: definitions.ExchangeOf(e), Policy: e.Policy}
}

// exchangeName reads a variable of the path, where the default exchange is called amq.default.
func (c *call) exchangeName(variable string) string {
	if name := c.variables[variable]; name != "amq.default" {
		return name
	}
	return ""
}

func (c *call) pathExchange() *topology.Exchange {
	return c.view.Exchange(c.vhost, c.exchangeName("exchange"))
}

func listExchanges(c *call) error {
	covers, err := c.scope(c.reaches)
	if err != nil {
		return err
	}
	return list(c, collect(c.view.Exchanges(), func(e *topology.Exchange) bool { return covers(e.Vhost) }, exchangeOf))
}

func getExchange(c *call) error {
	e := c.pathExchange()
	if e == nil {
		return errNotFound
	}
	form := exchangeOf(e)
	if waiting := c.view.QueueByID(e.DelayQueue); waiting != nil {
		stats, err := c.queueStats(waiting.ID)
		if err != nil {
			return err
		}
		form.Delayed = new(depthOf(new(stats.of(waiting))).Messages)
	}
	return reply(c, form)
}

func putExchange(c *call) error {
	name := c.exchangeName("exchange")
	session, body, err := c.declaration(name)
	if err != nil {
		return err
	}
	created, err := session.DeclareExchange(c.ctx, mapping.ExchangeDeclaration{
		Name: name, Type: cmp.Or(body.Type, "direct"), Durable: bool(body.Durable), AutoDelete: bool(body.AutoDelete),
		Internal: bool(body.Internal), Arguments: body.Arguments,
	})
	if err != nil {
		return err
	}
	return c.stored(created)
}

func deleteExchange(c *call) error {
	session, err := c.sessionFor(c.pathExchange() != nil)
	if err == nil {
		err = session.DeleteExchange(c.ctx, c.exchangeName("exchange"), c.asks("if-unused"))
	}
	return c.done(err)
}

// destinations are where a message would go.
type destinations struct {
	Queues []string `json:"queues"`
	// DelayedBy names the delayed exchanges that would hold it first.
	DelayedBy []string `json:"delayed_by"`
}

// probeExchange routes a message without publishing it.
func probeExchange(c *call) error {
	exchange := c.pathExchange()
	if exchange == nil {
		return errNotFound
	}
	var body publication
	if err := decode(c, &body); err != nil {
		return err
	}
	p := codec.Properties(body.Properties)
	message := routing.Message{
		RoutingKey: []byte(body.RoutingKey), Headers: p.Headers.AppendFields(nil), ExtraKeys: extraKeys(p.Headers),
		MessageID: []byte(p.MessageID), CorrelationID: []byte(p.CorrelationID), Timestamp: p.Timestamp,
	}
	found := destinations{[]string{}, []string{}}
	for _, q := range new(topology.Router).Route(c.view, exchange, &message) {
		if q.Type == topology.Delay {
			found.DelayedBy = append(found.DelayedBy, q.Name)
		} else {
			found.Queues = append(found.Queues, q.Name)
		}
	}
	return reply(c, found)
}

// copyHeaders hold further routing keys.
var copyHeaders = []string{"CC", "BCC"}

func extraKeys(headers codec.Table) (keys [][]byte) {
	for _, name := range copyHeaders {
		header, _ := headers.Get(name)
		values, _ := header.AsArray()
		for _, value := range values {
			if key, ok := value.AsString(); ok {
				keys = append(keys, []byte(key))
			}
		}
	}
	return keys
}
