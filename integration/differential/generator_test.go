package differential

import (
	"fmt"
	"math/rand/v2"

	"github.com/lepusmq/lepus/codec"
)

// A move makes the packets of a step on g.at, or none if it does not suit that channel now.
type move func(g *generator) []packet

// theme is a kind of program. Keeping features apart lets a short program reach deep into them.
type theme struct {
	name    string
	queues  int
	quorum  bool // its queues are quorum queues
	limits  bool // lengths, TTL 0, priorities and dead-lettering
	compete bool // several consumers on a queue
	moves   []weighted
}

type weighted struct {
	weight int
	move   move
}

var themes = []theme{
	{name: "topology", queues: 5, moves: []weighted{
		{6, declareExchange}, {1, deleteExchange}, {14, bind}, {3, unbind}, {6, declareQueue}, {3, redeclareQueue}, {2, deleteQueue},
		{22, publish}, {8, get}, {6, consume}, {3, cancel}, {3, settle}, {1, purge}, {2, chooseMode},
		{4, misuse}, {1, closeChannel}, {1, closeConnection},
	}},
	{name: "limits", queues: 3, limits: true, moves: []weighted{
		{4, declareQueue}, {1, declareExchange}, {3, bind}, {20, publish}, {12, get}, {6, consume}, {2, cancel}, {36, settle},
		{6, setPrefetch}, {3, chooseMode}, {2, recoverAll}, {1, purge}, {1, misuse}, {2, closeChannel},
	}},
	{name: "consumers", queues: 2, compete: true, moves: []weighted{
		{3, declareQueue}, {16, publish}, {3, get}, {9, consume}, {3, cancel}, {40, settle}, {9, setPrefetch},
		{1, chooseMode}, {2, recoverAll}, {1, deleteQueue}, {1, misuse}, {2, closeChannel}, {1, closeConnection},
	}},
	{name: "quorum", queues: 2, quorum: true, limits: true, moves: []weighted{
		{4, declareQueue}, {24, publish}, {8, get}, {7, consume}, {2, cancel}, {40, settle},
		{6, setPrefetch}, {6, chooseMode}, {2, recoverAll}, {1, purge}, {2, closeChannel},
	}},
}

type generator struct {
	model
	theme
	random *rand.Rand
	at     place
	serial int
}

func newGenerator(t theme, seed uint64) *generator {
	return &generator{model: newModel(), theme: t, random: rand.New(rand.NewPCG(seed, 0))}
}

func (g *generator) next() step {
	var lots []move
	for _, w := range g.moves {
		for range w.weight {
			lots = append(lots, w.move)
		}
	}
	for {
		g.at = pick(g, places...)
		if packets := pick(g, lots...)(g); len(packets) > 0 {
			return step{at: g.at, packets: packets, probes: g.probes(packets[0].method)}
		}
	}
}

// probes go through the acting connection where they may, so that they follow the step on its way to each queue.
func (g *generator) probes(first codec.Method) []probe {
	var probes []probe
	for _, q := range g.model.queues {
		p := probe{queue: q.declare.Queue, connection: g.at.connection, quorum: q.quorum}
		if q.declare.Exclusive {
			p.connection = q.home
			p.doomed = q.home == g.at.connection && endsConnection(first)
		}
		probes = append(probes, p)
	}
	return probes
}

func (g *generator) channel() *channelModel { return g.channels[g.at] }

func (g *generator) chance(percent int) bool { return g.random.IntN(100) < percent }

// fresh never repeats a name, and later ones sort later.
func (g *generator) fresh(prefix string) string {
	g.serial++
	return fmt.Sprintf("%s%03d", prefix, g.serial)
}

// pick returns one of the choices, or the zero value if there is none.
func pick[T any](g *generator, choices ...T) (choice T) {
	if len(choices) > 0 {
		choice = choices[g.random.IntN(len(choices))]
	}
	return choice
}

func send(methods ...codec.Method) []packet {
	packets := make([]packet, len(methods))
	for i, method := range methods {
		packets[i].method = method
	}
	return packets
}
