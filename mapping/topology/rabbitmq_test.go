package topology

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/integration/testenv"
	"github.com/lepusmq/lepus/mapping/route"
)

var oracleSeed = flag.Uint64("seed", 1, "the seed of the programs that are compared with RabbitMQ")

// oracle plays commands on a view and in a vhost of a real RabbitMQ, and compares the answers.
type oracle struct {
	*cluster
	api, vhost  string
	connections [2]*amqp.Connection
	channels    [2]*amqp.Channel
}

func newOracle(t *testing.T) *oracle {
	t.Parallel()
	server := testenv.RabbitMQ(t)
	o := &oracle{cluster: newCluster(t), api: server.API + "/api/", vhost: testenv.Unique("topology")}
	o.do(PutVhost{Name: o.vhost})
	expect(t, "making the vhost", o.request(http.MethodPut, "vhosts/"+o.vhost, struct{}{}), "")
	t.Cleanup(func() { o.request(http.MethodDelete, "vhosts/"+o.vhost, struct{}{}) })
	for i := range o.connections {
		o.connections[i] = must(amqp.Dial(server.URL + "/" + o.vhost))
		t.Cleanup(func() { _ = o.connections[i].Close() })
	}
	return o
}

// request returns the reason for a refusal.
func (o *oracle) request(method, path string, body any) string {
	request := must(http.NewRequest(method, o.api+path, bytes.NewReader(must(json.Marshal(body)))))
	request.Header.Set("Content-Type", "application/json")
	response := must(http.DefaultClient.Do(request))
	defer response.Body.Close()
	if response.StatusCode < http.StatusBadRequest {
		return ""
	}
	var refusal struct{ Reason string }
	if err := json.NewDecoder(response.Body).Decode(&refusal); err != nil {
		o.t.Fatalf("%s %s: %s: %v", method, path, response.Status, err)
	}
	return refusal.Reason
}

func (o *oracle) channel(connection uint64) *amqp.Channel {
	if ch := o.channels[connection]; ch == nil || ch.IsClosed() {
		o.channels[connection] = must(o.connections[connection].Channel())
	}
	return o.channels[connection]
}

func clientTable(table codec.Table) amqp.Table {
	converted := amqp.Table{}
	for _, f := range table {
		n, _ := f.Value.AsInt()
		x, _ := f.Value.AsFloat()
		converted[f.Name] = map[codec.Kind]any{
			codec.KindInt64: n, codec.KindInt32: int32(n), codec.KindFloat64: x, codec.KindBool: f.Value == codec.Bool(true),
			codec.KindString: text(f.Value), codec.KindBytes: []byte(text(f.Value)),
		}[f.Value.Kind()]
	}
	return converted
}

func (o *oracle) send(command Command) (err error) {
	switch c := command.(type) {
	case DeclareExchange:
		return o.channel(0).ExchangeDeclare(c.Name, c.Type, c.Durable, c.AutoDelete, c.Internal, false, clientTable(c.Arguments))
	case DeleteExchange:
		return o.channel(0).ExchangeDelete(c.Name, c.IfUnused, false)
	case DeclareQueue:
		_, err = o.channel(c.Connection).QueueDeclare(c.Name, c.Durable, c.AutoDelete, c.Exclusive, false, clientTable(c.Arguments))
	case DeleteQueue:
		q := o.QueueByID(c.Queue)
		_, err = o.channel(q.Exclusive.Connection).QueueDelete(q.Name, false, false, false)
	case Bind:
		if c.ToExchange {
			return o.channel(0).ExchangeBind(c.Destination, c.Key, c.Source, false, clientTable(c.Arguments))
		}
		return o.channel(c.Connection).QueueBind(c.Destination, c.Key, c.Source, false, clientTable(c.Arguments))
	case Unbind:
		if c.ToExchange {
			return o.channel(0).ExchangeUnbind(c.Destination, c.Key, c.Source, false, clientTable(c.Arguments))
		}
		return o.channel(c.Connection).QueueUnbind(c.Destination, c.Key, c.Source, clientTable(c.Arguments))
	}
	return err
}

func (o *oracle) compare(what any, ours *codec.Error, theirs error) {
	o.t.Helper()
	var got, want string
	if ours != nil {
		got = fmt.Sprintf("%d %s", ours.Code, ours.ReplyText())
	}
	if refusal, ok := errors.AsType[*amqp.Error](theirs); ok {
		want = fmt.Sprintf("%d %s", refusal.Code, refusal.Reason)
	}
	if got != want {
		o.t.Errorf("%+v\n    Lepus: %s\n RabbitMQ: %s", what, got, want)
	}
	if (got == "") != (want == "") {
		o.t.FailNow()
	}
}

func (o *oracle) play(command Command) {
	o.t.Helper()
	theirs := o.send(command)
	o.compare(command, o.from(1, command).Err, theirs)
}

var oddValues = []codec.Value{
	codec.Int64(-1), codec.Int64(0), codec.Int32(1), codec.Int64(1), codec.Int32(256), codec.Int64(MaxExpiry + 1), codec.Float64(1.5),
	codec.Bool(true), codec.Void(), codec.Bytes([]byte("1D")), codec.String("0D"), codec.String("1D"), codec.String("lazy"),
	codec.String("reject-publish"), codec.String("at-least-once"), codec.String("balanced"),
}

func TestQueueDeclarationsAgreeWithRabbitMQ(t *testing.T) {
	o, g := newOracle(t), newGenerator(*oracleSeed)
	names := slices.Concat(rulesOf[Classic].arguments, rulesOf[Quorum].arguments, rulesOf[Stream].arguments)
	for range 700 {
		kind := pick(g, "classic", "quorum", "stream")
		c := DeclareQueue{
			Vhost: o.vhost, Name: pick(g, kind, kind, "classic", "amq.q"), Connection: g.Uint64N(2),
			Durable: !g.oneIn(8), AutoDelete: g.oneIn(10), Exclusive: g.oneIn(10), Arguments: codec.Table{str(argQueueType, kind)},
		}
		// One argument at most is at fault, as the client sends them in no fixed order.
		c.Arguments = c.Arguments.With(pick(g, names...), pick(g, oddValues...))
		if age, ok := word(c.Arguments, "x-max-age"); ok && age[0] > '9' {
			continue // RabbitMQ crashes the connection on an age without digits; Lepus answers 406.
		}
		if kind != "classic" && g.oneIn(2) {
			c.Name, c.Durable = "never made", false
		}
		o.play(c)
		if q := o.Queue(o.vhost, "classic"); q != nil && g.oneIn(3) {
			o.play(DeleteQueue{Queue: q.ID})
		}
	}
}

func TestConsumerArgumentsAgreeWithRabbitMQ(t *testing.T) {
	o := newOracle(t)
	for _, kind := range []string{"classic", "stream"} {
		o.play(DeclareQueue{Vhost: o.vhost, Name: kind, Durable: true, Arguments: codec.Table{str(argQueueType, kind)}})
		for _, name := range []string{"x-priority", "x-stream-offset"} {
			for _, value := range []codec.Value{codec.Int32(1), codec.String("first"), codec.String("1h"), codec.String("1w")} {
				arguments, ch := codec.Table{field(name, value)}, o.channel(0)
				err := ch.Qos(1, 0, false)
				if err == nil {
					_, err = ch.Consume(kind, "", false, false, false, false, clientTable(arguments))
				}
				o.compare(arguments, o.Queue(o.vhost, kind).CheckConsumerArguments(arguments), err)
			}
		}
	}
}

func TestPolicyValidationAgreesWithRabbitMQ(t *testing.T) {
	o := newOracle(t)
	for _, name := range []string{"expires", "overflow", "delivery-limit", "alternate-exchange", "queue-version", "target-group-size", "nonsense"} {
		for _, value := range []codec.Value{codec.Int64(0), codec.Int64(2), codec.String("drop-head")} {
			for path, operator := range map[string]bool{"policies/": false, "operator-policies/": true} {
				c := SetPolicy{Vhost: o.vhost, Name: "p", Operator: operator, Pattern: "^$", Definition: codec.Table{field(name, value)}}
				var ours string
				if err := o.from(1, c).Err; err != nil {
					ours = err.Explanation()
				}
				theirs := o.request(http.MethodPut, path+o.vhost+"/p", map[string]any{"pattern": c.Pattern, "definition": c.Definition})
				expect(t, fmt.Sprint(c), ours, theirs)
			}
		}
	}
}

func TestBindingAndRoutingAgreeWithRabbitMQ(t *testing.T) {
	o, g := newOracle(t), newGenerator(*oracleSeed)
	o.play(DeclareExchange{Vhost: o.vhost, Name: "hash", Type: "x-consistent-hash"})
	var router Router
	for range 500 {
		exchangeName := func() string { return pick(g, g.exchange(), g.exchange(), g.exchange(), g.exchange(), "", "amq.x") }
		b := g.bind(o.vhost)
		b.Arguments = append(b.Arguments.Without("x-match"), g.some(field("x-match", pick(g, codec.String("any"), codec.String("all-with-x"), oddValues[2], oddValues[12])))...)
		if b.Destination[0] > 'z' {
			b.Destination, b.Source, b.Key = "q1", "hash", pick(g, "0", "a")
		}
		switch bound := slices.Collect(o.BindingsIn(o.vhost)); {
		case g.oneIn(4):
			o.play(DeclareExchange{Vhost: o.vhost, Name: exchangeName(), Type: pick(g, "direct", "fanout", "topic", "headers", "x-unheard-of"),
				AutoDelete: g.oneIn(3), Arguments: g.some(field(argAlternate, pick(g, codec.String(g.exchange()), codec.String(""), codec.Int32(1))))})
		case g.oneIn(8):
			o.play(DeclareQueue{Vhost: o.vhost, Name: pick(g, "q1", "q2", "q3", "q4"), Durable: true, Exclusive: g.oneIn(4), Connection: b.Connection})
		case g.oneIn(12):
			o.play(DeleteExchange{o.vhost, exchangeName(), g.oneIn(2)})
		case g.oneIn(20) && o.Queue(o.vhost, b.Destination) != nil:
			o.play(DeleteQueue{Queue: o.Queue(o.vhost, b.Destination).ID})
		case g.oneIn(4) && len(bound) > 0:
			old := pick(g, bound...)
			o.play(Unbind{Vhost: o.vhost, Source: old.Source, Destination: old.Destination, ToExchange: old.ToExchange, Key: old.Key, Arguments: old.Arguments})
		default:
			o.play(b)
		}
		if x := o.Exchange(o.vhost, exchangeName()); x != nil {
			o.publish(&router, x, g.key(), g.headers())
		}
	}
}

func (o *oracle) publish(router *Router, x *Exchange, key string, headers codec.Table) {
	ch := o.channel(0)
	err := ch.Confirm(false)
	if err != nil || !must(ch.PublishWithDeferredConfirm(x.Name, key, false, false, amqp.Publishing{Headers: clientTable(headers)})).Wait() {
		o.t.Fatalf("RabbitMQ took no message for %s: %v", x, err)
	}
	var theirs []*Queue
	for q := range o.QueuesByID() {
		if must(o.channel(q.Exclusive.Connection).QueuePurge(q.Name, false)) > 0 {
			theirs = append(theirs, q)
		}
	}
	ours := router.Route(o.View, x, &route.Message{RoutingKey: []byte(key), Headers: headers.AppendFields(nil)})
	expect(o.t, fmt.Sprintf("key %q and headers %v on %s", key, headers, x), names(ours), names(theirs))
}
