package topology

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/route"
)

// cluster applies commands to a view in which members 1 and 2 have joined, and the vhost "/" exists.
type cluster struct {
	*View
	t       testing.TB
	changes Changes
}

func newCluster(t testing.TB) *cluster {
	c := &cluster{View: New(), t: t}
	c.from(1, Join{MaxLevel: 2})
	c.from(2, Join{MaxLevel: 1})
	c.do(Bootstrap{[]PutUser{{Name: "guest"}}})
	return c
}

func (c *cluster) from(sender MemberID, command Command) (result Result) {
	e := Envelope{sender, 1, command}
	if m := c.Member(sender); m != nil {
		e.Number += m.LastNumber
	}
	c.View, result, c.changes = c.Apply(e)
	return result
}

// do applies commands from member 1 that must succeed, and returns the queue of the last.
func (c *cluster) do(commands ...Command) (q *Queue) {
	c.t.Helper()
	for _, command := range commands {
		result := c.from(1, command)
		if result.Err != nil {
			c.t.Fatalf("%T: %v", command, result.Err)
		}
		q = result.Queue
	}
	return q
}

func queue(name string, arguments ...codec.Field) DeclareQueue {
	return DeclareQueue{Vhost: "/", Name: name, Durable: true, Arguments: arguments}
}

func exchange(name, kind string, arguments ...codec.Field) DeclareExchange {
	return DeclareExchange{Vhost: "/", Name: name, Type: kind, Arguments: arguments}
}

func bind(source, destination, key string, arguments ...codec.Field) Bind {
	return Bind{Vhost: "/", Source: source, Destination: destination, Key: key, Arguments: arguments}
}

func policy(name string, priority int64, definition ...codec.Field) SetPolicy {
	return SetPolicy{Vhost: "/", Name: name, Priority: priority, Definition: definition}
}

func expect[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func TestResentEnvelopesAreIgnored(t *testing.T) {
	c := newCluster(t)
	c.do(exchange("x", "direct"))
	deletion := Envelope{1, c.Member(1).LastNumber + 1, DeleteExchange{Vhost: "/", Name: "x"}}
	c.View, _, _ = c.Apply(deletion)
	c.from(2, exchange("x", "direct"))
	c.do(Evict{Member: 2, Certain: true})
	for _, e := range []Envelope{deletion, {2, 9, deletion.Command}, {2, 1, Join{MaxLevel: 1}}, {0, 1, Join{MaxLevel: 1}}} {
		if next, result, _ := c.Apply(e); next != c.View || !result.Ignored || result.Err == nil {
			t.Errorf("%+v gave %+v", e, result)
		}
	}
}

func TestQueuesOutliveTheirOwners(t *testing.T) {
	c := newCluster(t)
	c.from(3, Join{MaxLevel: 1})
	c.do(queue("a"), queue("b"), queue("c"), queue("d"), DeclareQueue{Vhost: "/", Name: "mine", Exclusive: true})
	expect(t, "declared on member 1", c.OwnedCount(1), 5)

	seen := c.Member(1).LastHeartbeat
	c.do(Heartbeat{})
	expect(t, "eviction voided", c.from(2, Evict{Member: 1, LastHeartbeat: seen}).Err != nil, true)
	expect(t, "eviction", c.from(2, Evict{Member: 1, LastHeartbeat: c.Member(1).LastHeartbeat}).Err, nil)
	expect(t, "exclusive queue", c.Queue("/", "mine"), nil)
	expect(t, "spread", [2]int{c.OwnedCount(2), c.OwnedCount(3)}, [2]int{2, 2})
	a := c.Queue("/", "a")
	expect(t, "term", a.Term, 2)
	for _, stale := range []Command{OpenLane{a.ID, 1, 0}, ParkQueue{Queue: a.ID, Term: 1}, DeleteQueue{a.ID, 1}, MoveQueues{[]Move{{Queue: a.ID, Term: 1}}}} {
		expect(t, fmt.Sprintf("%T of an old term refused", stale), c.from(2, stale).Err != nil, true)
	}

	c.from(2, Drain{})
	expect(t, "owner if declared while draining", c.from(2, queue("e")).Queue.Owner, 3)
	expect(t, "owner if moved to one that drains", c.from(2, MoveQueues{[]Move{{Queue: a.ID, Term: 2, To: 2}}}).Queue.Owner, 3)
	c.from(3, Leave{})
	expect(t, "on the last member", c.OwnedCount(2), 5)
	c.from(2, Leave{})
	expect(t, "orphans", c.OwnedCount(0), 5)
	c.from(4, Join{MaxLevel: 1})
	expect(t, "adopted", c.OwnedCount(4), 5)
}

func TestCloseConnectionDeletesOnlyItsQueues(t *testing.T) {
	c := newCluster(t)
	c.do(queue("shared"), DeclareQueue{Vhost: "/", Name: "zero", Exclusive: true}, DeclareQueue{Vhost: "/", Name: "one", Exclusive: true, Connection: 1})
	c.from(2, DeclareQueue{Vhost: "/", Name: "elsewhere", Exclusive: true})
	c.do(CloseConnection{0})
	expect(t, "left", names(slices.Collect(c.Queues())), "elsewhere one shared")
}

func names(queues []*Queue) string {
	return strings.Join(convert(slices.Values(queues), 0, func(q *Queue) string { return q.Name }), " ")
}

func TestLogStateAndHeartbeatsKeepTheRoutingVersion(t *testing.T) {
	c := newCluster(t)
	id := c.do(queue("q")).ID
	version := c.RoutingVersion()
	q := c.do(OpenLane{id, 1, 5}, OpenLane{id, 1, 0}, Heartbeat{}, MarkConsumed{id}, ParkQueue{id, 1, 2, 3, 4})
	expect(t, "state", fmt.Sprint(q.Log, q.Consumed), "{[0 5] false 2 3 4} true")
	expect(t, "version", c.RoutingVersion(), version)
}

func TestLevelRisesOnlyWhenAllSupportIt(t *testing.T) {
	c := newCluster(t)
	expect(t, "refused", c.from(1, RaiseLevel{2}).Err != nil, true)
	c.from(2, Leave{})
	c.do(RaiseLevel{2})
	expect(t, "level", c.Level(), 2)
	expect(t, "old replica refused", c.from(3, Join{MaxLevel: 1}).Err != nil && c.Member(3) == nil, true)
}

func TestBootstrapAppliesOnce(t *testing.T) {
	c := newCluster(t)
	expect(t, "may configure", c.Permission("guest", "/").Configure.Grants("q"), true)
	c.do(DeleteUser{"guest"}, DeleteVhost{"/"}, Bootstrap{[]PutUser{{Name: "guest"}}})
	expect(t, "all gone", c.User("guest") == nil && c.Vhost("/") == nil && c.ExchangeCount() == 0, true)
}

func TestBatchIsAllOrNothing(t *testing.T) {
	c := newCluster(t)
	result := c.from(1, Batch{[]Command{queue("q"), bind("amq.direct", "q", ""), bind("absent", "q", "")}})
	expect(t, "index", result.Index, 2)
	expect(t, "error", result.Err.Text, "NOT_FOUND - no exchange 'absent' in vhost '/'")
	expect(t, "made", c.QueueCount()+c.BindingCount()+len(c.changes.Queues), 0)
}

func TestDelayedExchange(t *testing.T) {
	c := newCluster(t)
	c.do(exchange("later", delayedType, str("x-delayed-type", "direct")), queue("q"), bind("later", "q", "k"))
	x, router := c.Exchange("/", "later"), new(Router)
	now := &route.Message{RoutingKey: []byte("k")}
	later := &route.Message{RoutingKey: []byte("k"), Headers: codec.Table{number("x-delay", 9)}.AppendFields(nil)}
	expect(t, "no delay", names(router.Route(c.View, x, now)), "q")
	expect(t, "delay", router.Route(c.View, x, later)[0], c.QueueByID(x.DelayQueue))
	expect(t, "due", names(router.RouteDelayed(c.View, x, later)), "q")
	expect(t, "listed", names(slices.Collect(c.Queues())), "q")
	c.do(DeleteExchange{Vhost: "/", Name: "later"})
	expect(t, "delay queue", c.QueueByID(x.DelayQueue), nil)
}

func TestSettingsFollowPolicies(t *testing.T) {
	c := newCluster(t)
	arguments := []codec.Field{number("x-message-ttl", 50), number("x-max-length", 5), str("x-overflow", "drop-head"), str(argDeadLetterExchange, "")}
	c.do(queue("classic", arguments...), queue("quorum", append(arguments, str(argQueueType, "quorum"), number("x-delivery-limit", -1))...),
		queue("stream", str(argQueueType, "stream"), str("x-max-age", "1h"), number("x-max-length-bytes", 1)))
	operator := policy("operator", 0, number("message-ttl", 30), number("expires", 1<<62))
	operator.Operator = true
	c.do(operator,
		policy("low", 1, number("message-ttl", 40), number("max-length", 9), str("overflow", "reject-publish"),
			str("dead-letter-exchange", "dlx"), str("dead-letter-routing-key", "k"), str("ha-mode", "all")),
		policy("not for classic", 2, number("delivery-limit", 3), str("overflow", "reject-publish"), str("dead-letter-strategy", "at-least-once")),
		policy("only for streams", 3, str("max-age", "2D"), number("max-length-bytes", 7)))

	expect(t, "classic", c.Queue("/", "classic").Settings, Settings{
		MessageTTL: 30, Expires: maxTime, MaxLength: 5, MaxLengthBytes: -1, DeliveryLimit: -1, ConsumerTimeout: -1, MaxAge: -1,
		HasDeadLetterExchange: true, DeadLetterKey: "k", HasDeadLetterKey: true,
	})
	expect(t, "quorum", c.Queue("/", "quorum").Settings, Settings{
		MessageTTL: 30, Expires: maxTime, MaxLength: 5, MaxLengthBytes: -1, DeliveryLimit: 3, ConsumerTimeout: -1, MaxAge: -1,
		HasDeadLetterExchange: true, DeadLetterAtLeastOnce: true, Overflow: RejectPublish,
	})
	expect(t, "stream", c.Queue("/", "stream").Settings, Settings{
		MessageTTL: -1, Expires: -1, MaxLength: -1, MaxLengthBytes: 7, DeliveryLimit: -1, ConsumerTimeout: -1, MaxAge: 2 * day,
	})
	c.do(ClearPolicy{"/", "operator", true})
	expect(t, "changed queues", len(c.changes.Queues), 2)
	expect(t, "TTL without the operator", c.Queue("/", "classic").Settings.MessageTTL, 40)
}

func TestDefaultQueueTypeHoldsWhereItCan(t *testing.T) {
	c := newCluster(t)
	c.do(PutVhost{Name: "/", DefaultQueueType: "quorum"})
	expect(t, "durable", c.do(queue("a")).Type, Quorum)
	expect(t, "transient", c.do(DeclareQueue{Vhost: "/", Name: "b"}).Type, Classic)
	expect(t, "exclusive", c.do(DeclareQueue{Vhost: "/", Name: "amq.gen-1", ServerNamed: true, Durable: true, Exclusive: true}).Type, Classic)
}

// These have no counterpart on a plain RabbitMQ, or cannot be sent to it.
func TestOwnRefusals(t *testing.T) {
	long := strings.Repeat("n", MaxNameSize+1)
	for want, command := range map[string]Command{
		"queue name must be":             queue(long),
		"exchange name must be":          exchange(long, "direct"),
		"binding key must not be longer": bind("amq.direct", "q", long),
		"must not be greater than":       bind("hash", "q", "99999999999999999999"),
		"routing_key_too_long":           queue("r", str(argDeadLetterExchange, ""), str(argDeadLetterKey, long)),
		"arguments exceed":               queue("r", make(codec.Table, MaxArguments+1)...),
		"must be an existing exchange":   exchange("x", delayedType),
		"queue limit in vhost '/' (1)":   queue("r"),
		"vhost 'v' not found":            DeclareQueue{Vhost: "v", Name: "q"},
		"invalid_regexp":                 SetPermission{"guest", "/", "(", "", ""},
		"unsupported hashing algorithm":  PutUser{Name: "u", Algorithm: "crc"},
		"must be JSON":                   SetParameter{"shovel", "/", "s", []byte("{")},
		"cannot be set as a parameter":   SetParameter{"vhost-limits", "/", "limits", []byte("{}")},
		"unknown limit":                  SetUserLimit{User: "guest", Name: LimitQueues},
		"a batch cannot hold":            Batch{[]Command{Leave{}}},
	} {
		c := newCluster(t)
		c.do(queue("q"), exchange("hash", "x-consistent-hash"), SetVhostLimit{Vhost: "/", Name: LimitQueues, Value: 1})
		if err := c.from(1, command).Err; err == nil || !strings.Contains(err.Text, want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestPatterns(t *testing.T) {
	all := []string{"", "amq.gen", "my.amq.x", "tmp", "jobs"}
	for source, want := range map[string]string{
		``:                      ",amq.gen,my.amq.x,tmp,jobs",
		`^j|p$`:                 "tmp,jobs",
		`^(?!amq\.).*`:          ",my.amq.x,tmp,jobs",
		`^(?!(amq|my)\.|t).+`:   "jobs",
		`^(?![)a])(?=.*m)[a-z]`: "my.amq.x,tmp",
		`^((?!amq|tmp).)*$`:     ",jobs",
	} {
		p := must(CompilePattern(source))
		got := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return !p.Matches(name) })
		expect(t, source, strings.Join(got, ","), want)
	}
	for _, source := range []string{`(?!a)b`, `^(?!a)b|c`, `^(?!a)*b`, `^(?!a`, `^((?!a)(b).)*$`, `(a)\1`} {
		if _, err := CompilePattern(source); err == nil {
			t.Errorf("%s compiles", source)
		}
	}
	expect(t, "the empty pattern grants", Pattern{}.Grants("q"), false)
}
