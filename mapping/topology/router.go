package topology

import (
	"slices"

	"github.com/lepusmq/lepus/mapping/route"
)

// Router finds the queues for messages. Each publishing channel has its own.
// The zero value is ready, and it allocates only to grow. It must be given the
// views of one cluster only, and is not safe for concurrent use.
type Router struct {
	cache   routeCache
	matcher route.Matcher

	// exchanges are those that the message has reached, in order; seen holds the ids of all but the first.
	exchanges []*Exchange
	seen      map[uint64]struct{}
	ids       []QueueID
	queues    []*Queue
}

// Route returns each queue that a message reaches from an exchange of the view, once, oldest first.
// A message that a delayed exchange must hold reaches that exchange's Delay queue.
// The slice is valid until the next call. Log and Consumed of its queues may be out of date.
func (r *Router) Route(view *View, exchange *Exchange, message *route.Message) []*Queue {
	if len(message.ExtraKeys) > 0 {
		r.walk(view, exchange, message, true)
		return r.queues
	}
	version, id := view.RoutingVersion(), exchange.matching.ID
	if queues, found := r.cache.get(version, id, message.RoutingKey); found {
		return queues
	}
	if r.walk(view, exchange, message, true) {
		r.cache.put(version, id, message.RoutingKey, r.queues)
	}
	return r.queues
}

// RouteDelayed is Route for a message whose delay is over. No exchange holds it again.
func (r *Router) RouteDelayed(view *View, exchange *Exchange, message *route.Message) []*Queue {
	r.walk(view, exchange, message, false)
	return r.queues
}

// walk fills r.queues, and reports whether nothing but the routing keys decided.
func (r *Router) walk(view *View, first *Exchange, message *route.Message, mayDelay bool) (byKeyAlone bool) {
	r.exchanges, r.ids, r.queues = append(r.exchanges[:0], first), r.ids[:0], r.queues[:0]
	clear(r.seen)
	byKeyAlone = true
	for done := 0; done < len(r.exchanges); {
		x := r.exchanges[done]
		done++
		byKeyAlone = byKeyAlone && x.matching.ByKeyAlone() && x.DelayQueue == 0
		switch {
		case x.Name == "":
			// As on RabbitMQ, the default exchange routes nothing as another's alternate.
			if x == first {
				r.byName(view, x.Vhost, message)
			}
		case mayDelay && x.DelayQueue != 0 && asksForDelay(message):
			r.ids = append(r.ids, x.DelayQueue)
		default:
			r.follow(view, x, message)
		}
	}
	slices.Sort(r.ids)
	for _, id := range slices.Compact(r.ids) {
		if q := view.QueueByID(id); q != nil {
			r.queues = append(r.queues, q)
		}
	}
	return byKeyAlone
}

func asksForDelay(message *route.Message) bool {
	_, delayed := route.Delay(message.Headers)
	return delayed
}

func (r *Router) byName(view *View, vhost string, message *route.Message) {
	reach := func(name []byte) {
		if q := view.Queue(vhost, route.Borrow(name)); q != nil {
			r.ids = append(r.ids, q.ID)
		}
	}
	reach(message.RoutingKey)
	for _, key := range message.ExtraKeys {
		reach(key)
	}
}

func (r *Router) follow(view *View, x *Exchange, message *route.Message) {
	targets := r.matcher.Match(&view.routes, &x.matching, message)
	if len(targets) == 0 && x.HasAlternate {
		r.reach(view.Exchange(x.Vhost, x.Alternate))
	}
	for _, target := range targets {
		if target.Exchange {
			r.reach(view.exchangesByID.Get(target.ID))
		} else {
			r.ids = append(r.ids, QueueID(target.ID))
		}
	}
}

func (r *Router) reach(x *Exchange) {
	if x == nil || x.matching.ID == r.exchanges[0].matching.ID {
		return
	}
	if _, seen := r.seen[x.matching.ID]; seen {
		return
	}
	if r.seen == nil {
		r.seen = map[uint64]struct{}{}
	}
	r.seen[x.matching.ID] = struct{}{}
	r.exchanges = append(r.exchanges, x)
}
