package workload

import (
	"fmt"
	"strconv"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/bench/client"
)

const (
	routedQueues    = 20
	holdMillis      = 10
	delayedExchange = "x-delayed-message"
)

// plan is the topology of a run, and the ways through it.
type plan struct {
	// name is the exchange's name, and starts each queue's.
	name      string
	queueType string
	count     int

	exchangeType      string // empty: only the default exchange is used
	exchangeArguments amqp.Table
	queues            []plannedQueue
	bindings          []plannedBinding
	routes            []route
}

type plannedQueue struct {
	name       string
	arguments  amqp.Table
	unconsumed bool
}

type plannedBinding struct {
	queue     int
	key       string
	arguments amqp.Table
}

// route is one kind of message. Its index is the stream in its stamps.
type route struct {
	to client.Destination
	// queues are those at which the message must arrive.
	queues []int
}

func (p *plan) addQueue() int {
	index := len(p.queues)
	p.queues = append(p.queues, plannedQueue{name: p.name + "." + strconv.Itoa(index), arguments: amqp.Table{"x-queue-type": p.queueType}})
	return index
}

func (p *plan) addRoute(to client.Destination, queues ...int) {
	p.routes = append(p.routes, route{to, queues})
}

func oneQueue(p *plan) {
	queue := p.addQueue()
	p.addRoute(client.Destination{Key: p.queues[queue].name}, queue)
}

func separateQueues(p *plan) {
	for range p.count {
		oneQueue(p)
	}
}

func onlyExchange(p *plan) { p.exchangeType = amqp.ExchangeDirect }

func fanOut(p *plan) {
	p.exchangeType = amqp.ExchangeFanout
	queues := make([]int, p.count)
	for i := range queues {
		queues[i] = p.addQueue()
		p.bindings = append(p.bindings, plannedBinding{queue: i})
	}
	p.addRoute(client.Destination{Exchange: p.name}, queues...)
}

// spreadBindings makes count bindings over a few queues, each with a message that matches it alone.
func (p *plan) spreadBindings(describe func(i int) (plannedBinding, client.Destination)) {
	for range min(routedQueues, p.count) {
		p.addQueue()
	}
	for i := range p.count {
		binding, to := describe(i)
		binding.queue, to.Exchange = i%routedQueues, p.name
		p.bindings = append(p.bindings, binding)
		p.addRoute(to, binding.queue)
	}
}

func topicBindings(p *plan) {
	p.exchangeType = amqp.ExchangeTopic
	patterns := []string{"region%d.item%d.*.*", "region%d.item%d.#", "*.item%[2]d.*.created"}
	p.spreadBindings(func(i int) (plannedBinding, client.Destination) {
		return plannedBinding{key: fmt.Sprintf(patterns[i%len(patterns)], i%50, i)},
			client.Destination{Key: fmt.Sprintf("region%d.item%d.order.created", i%50, i)}
	})
}

func headerBindings(p *plan) {
	p.exchangeType = amqp.ExchangeHeaders
	p.spreadBindings(func(i int) (plannedBinding, client.Destination) {
		region, item := int64(i%10), int64(i/10)
		return plannedBinding{arguments: amqp.Table{"x-match": "all", "region": region, "item": item}},
			client.Destination{Headers: map[string]int64{"region": region, "item": item, "other": 1}}
	})
}

func priorityLevels(p *plan) {
	const levels = 10
	queue := p.addQueue()
	if p.queueType == "classic" { // quorum queues have priorities unasked
		p.queues[queue].arguments["x-max-priority"] = levels - 1
	}
	for priority := range uint8(levels) {
		p.addRoute(client.Destination{Key: p.queues[queue].name, Priority: priority}, queue)
	}
}

func expiringQueue(p *plan) {
	first, second := p.addQueue(), p.addQueue()
	source := &p.queues[first]
	source.unconsumed = true
	source.arguments["x-message-ttl"] = holdMillis
	source.arguments["x-dead-letter-exchange"] = ""
	source.arguments["x-dead-letter-routing-key"] = p.queues[second].name
	p.addRoute(client.Destination{Key: source.name}, second)
}

func delayingExchange(p *plan) {
	p.exchangeType, p.exchangeArguments = delayedExchange, amqp.Table{"x-delayed-type": amqp.ExchangeFanout}
	queue := p.addQueue()
	p.bindings = append(p.bindings, plannedBinding{queue: queue})
	p.addRoute(client.Destination{Exchange: p.name, Headers: map[string]int64{"x-delay": holdMillis}}, queue)
}
