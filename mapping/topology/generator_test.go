package topology

import (
	"math/rand/v2"
	"slices"

	"github.com/lepusmq/lepus/codec"
)

// generator makes commands from so few names that they often meet.
type generator struct{ *rand.Rand }

func newGenerator(seed uint64) generator { return generator{rand.New(rand.NewPCG(seed, 0))} }

func pick[T any](g generator, from ...T) T { return from[g.IntN(len(from))] }

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }
func (g generator) vhost() string    { return pick(g, "/", "/", "/", "/", "v\xff") }
func (g generator) user() string     { return pick(g, "u", "\x00w") }
func (g generator) queue() string    { return pick(g, "q1", "q2", "q3", "q4", "\xc3(") }
func (g generator) exchange() string { return pick(g, "x1", "x2", "x3", "x4", "amq.topic") }
func (g generator) key() string      { return pick(g, "", "1", "2", "q1", "a.b", "a.*", "#") }

func (g generator) some(fields ...codec.Field) (chosen codec.Table) {
	for _, i := range g.Perm(len(fields)) {
		if g.oneIn(4) {
			chosen = append(chosen, fields[i])
		}
	}
	return chosen
}

func field(name string, value codec.Value) codec.Field { return codec.Field{Name: name, Value: value} }
func number(name string, n int64) codec.Field          { return field(name, codec.Int64(n)) }
func str(name, s string) codec.Field                   { return field(name, codec.String(s)) }

func (g generator) headers() codec.Table {
	return g.some(number("a", 1), str("b", pick(g, "1", "2")), field("x-c", codec.Void()), number("x-delay", 5))
}

func (g generator) bind(vhost string) Bind {
	b := Bind{Vhost: vhost, Source: g.exchange(), Destination: g.queue(), Key: g.key(), Connection: g.Uint64N(2)}
	if g.oneIn(3) {
		b.Destination, b.ToExchange = g.exchange(), true
	}
	if g.oneIn(3) {
		b.Arguments = append(g.headers(), g.some(str("x-match", "any"))...)
	}
	return b
}

func (g generator) routingCommand(v *View, types ...string) Command {
	switch vhost := g.vhost(); g.IntN(14) {
	case 0, 1, 2:
		return DeclareExchange{Vhost: vhost, Name: g.exchange(), Type: pick(g, types...), AutoDelete: g.oneIn(3),
			Arguments: append(g.some(str(argAlternate, pick(g, g.exchange(), ""))), str("x-delayed-type", "topic"))}
	case 3, 4, 5:
		return DeclareQueue{Vhost: vhost, Name: g.queue(), Durable: true, Exclusive: g.oneIn(5), Spread: g.oneIn(2), Connection: g.Uint64N(2),
			Arguments: g.some(number("x-max-length", 3), str(argQueueType, "quorum"), str("\xfe", "\xfd"))}
	case 6:
		return DeleteExchange{vhost, g.exchange(), g.oneIn(2)}
	case 7:
		b := *pick(g, append(slices.Collect(v.Bindings()), &Binding{})...)
		return Unbind{Vhost: b.Vhost, Source: b.Source, Destination: b.Destination, ToExchange: b.ToExchange, Key: b.Key, Arguments: b.Arguments}
	default:
		return g.bind(vhost)
	}
}

func (g generator) ownershipCommand(v *View) Command {
	q := pick(g, append(slices.Collect(v.QueuesByID()), &Queue{})...)
	term := pick(g, q.Term, q.Term, 0, 1)
	return pick[Command](g,
		OpenLane{q.ID, term, uint8(g.IntN(3))}, ParkQueue{q.ID, term, g.Uint64N(2), 7, -1}, MarkConsumed{q.ID}, DeleteQueue{q.ID, term},
		MoveQueues{[]Move{{Queue: q.ID, Term: term, To: g.member(v)}, {Queue: q.ID + 1, Term: 1}}}, CloseConnection{g.Uint64N(2)},
	)
}

func (g generator) operatorCommand() Command {
	vhost, user, name, value := g.vhost(), g.user(), pick(g, "p1", "p2"), []byte(pick(g, `1`, `"a"`, `{`))
	if g.oneIn(3) {
		return SetPolicy{vhost, name, g.oneIn(3), pick(g, "", "1", "^(?!q2)"), pick(g, "", "queues", "quorum_queues"), g.Int64N(2),
			append(g.some(number("delivery-limit", 2), str(argAlternate, g.exchange())), number("max-length", g.Int64N(5)))}
	}
	return pick[Command](g,
		Bootstrap{[]PutUser{{Name: user}}}, PutVhost{Name: vhost}, PutVhost{vhost, "d", []string{"t"}, "quorum"}, DeleteVhost{"v\xff"},
		SetVhostLimit{vhost, LimitQueues, 4, g.oneIn(2)}, SetUserLimit{user, LimitChannels, 1, g.oneIn(2)},
		PutUser{user, value, HashMD5, []string{"monitoring"}, g.oneIn(2)}, PutUser{Name: user}, DeleteUser{user},
		SetPermission{user, vhost, name, "", ".*"}, ClearPermission{user, vhost},
		SetTopicPermission{user, vhost, name, "^{username}", ""}, ClearTopicPermission{user, vhost, name, g.oneIn(2)},
		ClearPolicy{vhost, name, g.oneIn(3)}, SetParameter{"shovel", vhost, name, value}, ClearParameter{"shovel", vhost, name},
		SetGlobalParameter{name, value}, ClearGlobalParameter{name}, SetClusterName{name},
	)
}

func (g generator) member(v *View) MemberID {
	if members := v.Members(); len(members) > 0 && !g.oneIn(20) {
		return pick(g, members...).ID
	}
	return MemberID(g.IntN(200))
}

func (g generator) command(v *View) Command {
	switch n := g.IntN(30); {
	case n < 16:
		return g.routingCommand(v, ExchangeTypes()...)
	case n < 20:
		return g.ownershipCommand(v)
	case n < 27:
		return g.operatorCommand()
	case n < 28:
		return Batch{[]Command{g.routingCommand(v, "topic"), g.operatorCommand(), g.ownershipCommand(v)}}
	}
	return pick[Command](g, Heartbeat{}, Drain{}, Leave{}, Evict{g.member(v), g.Uint64N(9), g.oneIn(2)}, RaiseLevel{g.Uint32N(3)})
}

func (g generator) envelope(v *View) Envelope {
	if len(v.Members()) < 3 && g.oneIn(8) {
		return Envelope{MemberID(g.IntN(200)), 1, Join{Name: "n", Fingerprint: []byte{1}, MaxLevel: MaxLevel}}
	}
	e := Envelope{g.member(v), 1, g.command(v)}
	if m := v.Member(e.Sender); m != nil && !g.oneIn(30) {
		e.Number += m.LastNumber
	}
	return e
}
