package cluster

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

const simulationStep = 50 * time.Millisecond

// world runs members' liveness rules against a model of the log and of a
// network that delays, repeats, reorders and loses messages. After every step
// it checks that no member serves once the log has removed it.
type world struct {
	t      *testing.T
	seed   uint64
	random *rand.Rand
	now    Instant
	lossy  bool

	nodes    []*node
	log      []entry
	inFlight []packet
	cut      map[[2]ID]bool
}

type entryKind int

const (
	entryJoin entryKind = iota
	entryHeartbeat
	entryLeave
	entryEvict
)

// entry is a command. The log holds only those that took effect.
type entry struct {
	kind     entryKind
	sender   ID
	number   uint64
	eviction Eviction
	due      Instant
}

type packet struct {
	from, to ID
	due      Instant
	deliver  func(*node)
}

type node struct {
	id                       ID
	rules                    *Liveness
	frozen, dead, cutFromLog bool

	startedAt, nextTick, nextRead Instant
	number                        uint64
	appending                     []entry
	read                          int
	knows                         []ID
	learnedAt                     Instant // When it learned that it was out.

	// These are the log's own view of the member.
	joined                    bool
	removedAt                 Instant
	lastNumber, lastHeartbeat uint64
}

func newWorld(t *testing.T, seed uint64, members int) *world {
	w := &world{t: t, seed: seed, random: rand.New(rand.NewPCG(seed, 0)), now: time.Hour, cut: map[[2]ID]bool{}}
	for range members {
		w.add()
		w.run(w.upTo(time.Second) + 500*time.Millisecond)
	}
	w.run(time.Second + w.upTo(time.Second))
	return w
}

func (w *world) upTo(limit time.Duration) time.Duration {
	return time.Duration(w.random.Int64N(int64(limit)))
}

func (w *world) anyNode() *node { return w.nodes[w.random.IntN(len(w.nodes))] }

func (w *world) node(id ID) *node { return w.nodes[id-1] }

func (w *world) add() *node {
	n := &node{id: ID(len(w.nodes) + 1), startedAt: w.now}
	w.nodes = append(w.nodes, n)
	w.append(n, entry{kind: entryJoin})
	return n
}

func (w *world) isolate(n *node, inbound, outbound bool) {
	for other := ID(1); other <= ID(len(w.nodes)+1); other++ {
		w.cut[[2]ID{other, n.id}], w.cut[[2]ID{n.id, other}] = inbound, outbound
	}
}

func (w *world) heal() {
	clear(w.cut)
	for _, n := range w.nodes {
		n.frozen, n.cutFromLog = false, false
	}
}

func (w *world) serving(n *node) bool {
	return n.rules != nil && !n.dead && n.learnedAt == 0 && w.now < n.rules.LeaseEnd()
}

func (w *world) require(ok bool, what string, n *node) {
	if !ok {
		w.t.Fatalf("member %d of %d %s; replay with -seed %d", n.id, len(w.nodes), what, w.seed)
	}
}

func (w *world) run(duration time.Duration) {
	for end := w.now + duration; w.now+simulationStep <= end; {
		w.now += simulationStep
		w.deliver()
		for _, n := range w.nodes {
			if !n.dead && !n.frozen {
				w.step(n)
			}
		}
		for _, n := range w.nodes {
			w.require(n.removedAt == 0 || !w.serving(n), "serves after its removal", n)
		}
	}
}

func (w *world) send(from, to ID, deliver func(*node)) {
	copies := 1
	if w.lossy {
		copies = []int{0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 3}[w.random.IntN(16)]
	}
	for range copies {
		w.inFlight = append(w.inFlight, packet{from: from, to: to, due: w.now + w.upTo(150*time.Millisecond), deliver: deliver})
	}
}

func (w *world) deliver() {
	packets := w.inFlight
	w.inFlight = make([]packet, 0, len(packets))
	for _, p := range packets {
		switch to := w.node(p.to); {
		case w.cut[[2]ID{p.from, p.to}] || to.dead || to.rules == nil:
		case w.now < p.due || to.frozen:
			w.inFlight = append(w.inFlight, p)
		case to.learnedAt == 0:
			p.deliver(to)
		}
	}
}

func (w *world) append(n *node, e entry) {
	n.number++
	e.sender, e.number, e.due = n.id, n.number, w.now+w.upTo(100*time.Millisecond)
	n.appending = append(n.appending, e)
	if w.lossy && w.random.IntN(8) == 0 {
		n.appending = append(n.appending, e)
	}
}

func (w *world) step(n *node) {
	for !n.cutFromLog && len(n.appending) > 0 && n.appending[0].due <= w.now {
		w.store(n.appending[0])
		n.appending = n.appending[1:]
	}
	if !n.cutFromLog && n.nextRead <= w.now {
		n.nextRead = w.now + w.upTo(100*time.Millisecond)
		for ; n.read < len(w.log); n.read++ {
			w.apply(n, w.log[n.read])
		}
	}
	if n.rules != nil && n.learnedAt == 0 && n.nextTick <= w.now {
		n.nextTick = w.now + TickInterval
		w.tick(n)
	}
}

// store is the topology's part: it ignores repeats, non-members and voided evictions.
func (w *world) store(e entry) {
	sender := w.node(e.sender)
	if e.number <= sender.lastNumber || sender.removedAt != 0 {
		return
	}
	sender.lastNumber = e.number
	switch e.kind {
	case entryJoin, entryHeartbeat:
		sender.joined, sender.lastHeartbeat = true, e.number
	case entryLeave:
		e.eviction.Member, sender.removedAt = e.sender, w.now
	case entryEvict:
		target := w.node(e.eviction.Member)
		if target.removedAt != 0 || !e.eviction.Certain && target.lastHeartbeat > e.eviction.LastHeartbeat {
			return
		}
		target.removedAt = w.now
	}
	w.log = append(w.log, e)
}

func (w *world) apply(n *node, e entry) {
	gone := e.eviction.Member
	switch {
	case gone == n.id && n.learnedAt == 0:
		n.learnedAt = w.now
	case gone != 0:
		n.knows = slices.DeleteFunc(n.knows, func(id ID) bool { return id == gone })
		if n.rules != nil {
			n.rules.Removed(gone)
		}
	case e.sender == n.id && e.kind == entryJoin:
		n.rules = NewLiveness(uint64(n.id), n.startedAt, w.now)
		for _, earlier := range w.log[:n.read] {
			if earlier.eviction.Member == 0 && slices.Contains(n.knows, earlier.sender) {
				n.rules.Seen(earlier.sender, uint64(earlier.sender), earlier.number)
			}
		}
	case e.sender == n.id:
		n.rules.ReadBack(w.now)
	default:
		if e.kind == entryJoin {
			n.knows = append(n.knows, e.sender)
		}
		if n.rules != nil {
			n.rules.Seen(e.sender, uint64(e.sender), e.number)
		}
	}
}

func (w *world) tick(n *node) {
	duties := n.rules.Tick(w.now)
	if duties.Heartbeat {
		w.append(n, entry{kind: entryHeartbeat})
	}
	for _, eviction := range duties.Evictions {
		w.append(n, entry{kind: entryEvict, eviction: eviction})
	}
	if duties.Resign != "" {
		n.learnedAt = w.now
		w.append(n, entry{kind: entryLeave})
	}
	for _, id := range n.knows {
		if duties.Ping != nil {
			w.ping(n, id, *duties.Ping)
		}
		if duties.Resign != "" {
			w.inFlight = append(w.inFlight, packet{from: n.id, to: id, deliver: func(peer *node) { w.vanished(peer, n.id) }})
		}
		if w.node(id).dead && !w.cut[[2]ID{n.id, id}] {
			w.vanished(n, id)
		}
	}
}

func (w *world) ping(from *node, to ID, ping Ping) {
	w.send(from.id, to, func(peer *node) {
		if pong, due := peer.rules.Pinged(from.id, ping, w.now); due {
			w.send(to, from.id, func(*node) { from.rules.Ponged(to, pong, w.now) })
		}
	})
}

func (w *world) vanished(judge *node, id ID) {
	if eviction, due := judge.rules.Vanished(id); due {
		w.append(judge, entry{kind: entryEvict, eviction: eviction})
	}
}
