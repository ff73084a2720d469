package management

import (
	"errors"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping"
	"github.com/lepusmq/lepus/mapping/access"
	"github.com/lepusmq/lepus/mapping/message"
)

// MaxMoveCount is the most messages that one request moves.
const MaxMoveCount = 1000

func moveRoutes() []route {
	return []route{on("POST queues/{vhost}/{queue}/move", vhostUsers, moveMessages)}
}

type moveReport struct {
	Moved int `json:"moved"`
	// Skipped counts the messages that stayed, by reason.
	Skipped map[string]int `json:"skipped"`
	// Remaining is how many ready messages were not looked at.
	Remaining uint32 `json:"remaining"`
}

// moveMessages moves messages to a queue, or each back to the one that dead-lettered it.
// A message leaves its queue only once the other has stored it.
func moveMessages(c *call) error {
	body := struct {
		Count       number `json:"count"`
		Destination string `json:"destination"`
	}{Count: MaxMoveCount}
	if err := decode(c, &body); err != nil {
		return err
	}
	if err := body.Count.within("count", 1, MaxMoveCount); err != nil {
		return err
	}
	session, err := c.queueSession()
	if err != nil {
		return err
	}
	if err := c.user.Check(c.view, c.vhost, access.Exchange, "", access.Write); err != nil {
		return err
	}
	if body.Destination != "" && c.view.Queue(c.vhost, body.Destination) == nil {
		return badRequest("no queue '%s' in vhost '%s'", body.Destination, c.vhost)
	}
	// The server publishes, since only it may keep the user_id of another user.
	source, target := c.channel(session), c.channel(c.sessionAs(access.Internal()))
	// Taking all first keeps a message that is dead-lettered again at once from going round.
	taken, err := c.take(source, int(body.Count))
	if err != nil {
		return err
	}
	report := moveReport{Skipped: map[string]int{}}
	for i := range taken {
		report.Remaining = taken[i].Remaining
		reason, err := c.forward(target, taken[i].Delivery.Entry, body.Destination)
		if err != nil {
			return err
		}
		if reason != "" {
			report.Skipped[reason]++
			continue
		}
		settle(source, &taken[i], message.Ack)
		source.Flush()
		report.Moved++
	}
	return reply(c, report)
}

// forward publishes a message to one queue, or says why it stays.
func (c *call) forward(target *mapping.Channel, entry message.Entry, destination string) (reason string, err error) {
	_, _, rawProperties, body := entry.Parts()
	properties, err := codec.ParseProperties(rawProperties)
	if err != nil {
		return "", err
	}
	if destination == "" {
		destination = lastDeathQueue(properties.Headers)
	}
	if destination == "" || len(destination) > codec.MaxShortString {
		return "not a dead letter", nil
	}
	properties.Headers = properties.Headers.Without(copyHeaders...)
	routed, accepted, err := target.PublishAndWait(c.ctx, &mapping.Publishing{
		RoutingKey: []byte(destination), Properties: properties.Append(nil), Body: body,
	})
	switch refusal, refused := errors.AsType[*codec.Error](err); {
	case refused && !refusal.Code.ClosesConnection():
		return refusal.Explanation(), nil
	case !routed:
		return "its queue is gone", err
	case !accepted:
		return "its queue is full", err
	}
	return "", err
}

// lastDeathQueue reads x-death, whose first entry is the latest.
func lastDeathQueue(headers codec.Table) string {
	header, _ := headers.Get("x-death")
	deaths, _ := header.AsArray()
	if len(deaths) == 0 {
		return ""
	}
	death, _ := deaths[0].AsTable()
	queue, _ := death.Get("queue")
	name, _ := queue.AsString()
	return name
}
