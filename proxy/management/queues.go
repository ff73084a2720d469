package management

import (
	"cmp"
	"context"
	"time"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping"
	"github.com/lepusmq/lepus/mapping/definitions"
	"github.com/lepusmq/lepus/mapping/topology"
)

func queueRoutes() []route {
	return []route{
		on("GET queues", anyManager, listQueues),
		on("GET queues/detailed", anyManager, listQueues),
		on("GET queues/{vhost}", vhostUsers, listQueues),
		on("GET queues/{vhost}/{queue}", vhostUsers, getQueue),
		on("PUT queues/{vhost}/{queue}", vhostUsers, putQueue),
		on("DELETE queues/{vhost}/{queue}", vhostUsers, deleteQueue),
		on("DELETE queues/{vhost}/{queue}/contents", vhostUsers, purgeQueue),
	}
}

type queue struct {
	Name           string      `json:"name"`
	Vhost          string      `json:"vhost"`
	Type           string      `json:"type"`
	Durable        bool        `json:"durable"`
	AutoDelete     bool        `json:"auto_delete"`
	Exclusive      bool        `json:"exclusive"`
	Arguments      codec.Table `json:"arguments"`
	Node           string      `json:"node"`
	State          string      `json:"state"`
	Policy         string      `json:"policy,omitempty"`
	OperatorPolicy string      `json:"operator_policy,omitempty"`
	Definition     codec.Table `json:"effective_policy_definition"`
	DeliveryLimit  *int64      `json:"delivery_limit,omitempty"`
	depth
	Bytes        uint64        `json:"message_bytes"`
	ReadyBytes   uint64        `json:"message_bytes_ready"`
	UnackedBytes uint64        `json:"message_bytes_unacknowledged"`
	Memory       int64         `json:"memory"`
	Consumers    int           `json:"consumers"`
	IdleSince    string        `json:"idle_since,omitempty"`
	Stats        *messageStats `json:"message_stats,omitempty"`
	// ConsumerDetails are told only of a single queue.
	ConsumerDetails []consumer `json:"consumer_details,omitzero"`
}

// depth is how many messages one queue or many hold.
type depth struct {
	Messages uint64 `json:"messages"`
	Ready    uint64 `json:"messages_ready"`
	Unacked  uint64 `json:"messages_unacknowledged"`
}

// queueStats has what the owners know of the queues that are awake, and what the others left in the topology.
type queueStats struct {
	awake map[topology.QueueID]mapping.QueueStats
	// view is no older than awake, so it has the depth of a queue that has just fallen idle.
	view *topology.View
}

func (c *call) queueStats(only ...topology.QueueID) (queueStats, error) {
	ctx, cancel := context.WithTimeout(c.ctx, PeerTimeout)
	defer cancel()
	broker := c.api.config.Broker
	awake, err := broker.QueueStats(ctx, only...)
	return queueStats{awake, broker.View()}, err
}

func (s queueStats) of(q *topology.Queue) mapping.QueueStats {
	if stats, awake := s.awake[q.ID]; awake {
		return stats
	}
	if q.Log.Open {
		q = cmp.Or(s.view.QueueByID(q.ID), q)
	}
	return mapping.QueueStats{Ready: q.Log.Ready, ReadyBytes: q.Log.Bytes}
}

func depthOf(stats *mapping.QueueStats) depth {
	return depth{stats.Ready + stats.Unacked, stats.Ready, stats.Unacked}
}

// totals are the sums over some queues.
type totals struct {
	depth
	stats             messageStats
	queues, consumers int
}

func (t *totals) add(stats mapping.QueueStats) {
	d := depthOf(&stats)
	t.depth = depth{t.Messages + d.Messages, t.Ready + d.Ready, t.Unacked + d.Unacked}
	t.queues++
	t.consumers += len(stats.Consumers)
	if messages := queueMessageStats(&stats); messages != nil {
		accumulate(&t.stats, messages)
	}
}

func (c *call) queueOf(q *topology.Queue, known queueStats) queue {
	stats := known.of(q)
	form := queue{
		Name: q.Name, Vhost: q.Vhost, Type: q.Type.String(), Durable: q.Durable, AutoDelete: q.AutoDelete, Exclusive: q.IsExclusive(),
		Arguments: q.Arguments, Node: c.nodeName(q.Owner), State: "running",
		Policy: q.Policy, OperatorPolicy: q.OperatorPolicy, Definition: q.Definition,
		depth: depthOf(&stats), Bytes: stats.ReadyBytes + stats.UnackedBytes, ReadyBytes: stats.ReadyBytes, UnackedBytes: stats.UnackedBytes,
		Memory: stats.Memory, Consumers: len(stats.Consumers), Stats: queueMessageStats(&stats),
	}
	if q.Settings.DeliveryLimit >= 0 {
		form.DeliveryLimit = &q.Settings.DeliveryLimit
	}
	if !stats.IdleSince.IsZero() {
		form.IdleSince = stats.IdleSince.UTC().Format(time.RFC3339)
	}
	return form
}

func (c *call) queuesIn(covers func(vhost string) bool) []*topology.Queue {
	return collect(c.view.Queues(), func(q *topology.Queue) bool { return covers(q.Vhost) }, same)
}

func (c *call) pathQueue() *topology.Queue { return c.view.Queue(c.vhost, c.variables["queue"]) }

func listQueues(c *call) error {
	covers, err := c.scope(c.reaches)
	if err != nil {
		return err
	}
	stats, err := c.queueStats()
	if err != nil {
		return err
	}
	queues := c.queuesIn(covers)
	forms := make([]queue, len(queues))
	for i, q := range queues {
		forms[i] = c.queueOf(q, stats)
	}
	return list(c, forms)
}

func getQueue(c *call) error {
	q := c.pathQueue()
	if q == nil {
		return errNotFound
	}
	stats, err := c.queueStats(q.ID)
	if err != nil {
		return err
	}
	form := c.queueOf(q, stats)
	form.ConsumerDetails = c.consumersOf(stats, q)
	return reply(c, form)
}

// declaration is the body of a PUT of a queue or exchange.
type declaration struct {
	Type       string      `json:"type"`
	Durable    flag        `json:"durable"`
	AutoDelete flag        `json:"auto_delete"`
	Internal   flag        `json:"internal"`
	Arguments  codec.Table `json:"arguments"`
}

func (c *call) declaration(name string) (*mapping.Session, declaration, error) {
	var body declaration
	session, err := c.session()
	if err == nil {
		err = invalid(definitions.CheckNames(name))
	}
	if err == nil {
		err = decode(c, &body)
	}
	return session, body, err
}

func putQueue(c *call) error {
	name := c.variables["queue"]
	session, body, err := c.declaration(name)
	if err != nil {
		return err
	}
	status, err := session.DeclareQueue(c.ctx, mapping.QueueDeclaration{
		Name: name, Durable: bool(body.Durable), AutoDelete: bool(body.AutoDelete), Arguments: body.Arguments,
	})
	if err != nil {
		return err
	}
	return c.stored(status.Created)
}

// sessionFor opens a session to act on an object, or answers 404 if that does not exist.
func (c *call) sessionFor(exists bool) (*mapping.Session, error) {
	if !exists {
		return nil, errNotFound
	}
	return c.session()
}

func (c *call) asks(parameter string) bool { return c.query.Get(parameter) == "true" }

func deleteQueue(c *call) error {
	session, err := c.sessionFor(c.pathQueue() != nil)
	if err == nil {
		_, err = session.DeleteQueue(c.ctx, c.variables["queue"], c.asks("if-unused"), c.asks("if-empty"))
	}
	return c.done(err)
}

func purgeQueue(c *call) error {
	session, err := c.sessionFor(c.pathQueue() != nil)
	if err == nil {
		_, err = session.PurgeQueue(c.ctx, c.variables["queue"])
	}
	return c.done(err)
}
