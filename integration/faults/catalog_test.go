//go:build linux

package faults

import (
	"net/http"
	"slices"
	"syscall"
	"time"

	"github.com/lepusmq/lepus/bench/relay"
)

const (
	handOverPause = 500 * time.Millisecond
	killPause     = 2 * time.Second
	silencePause  = 10 * time.Second
	// pulsarPause is allowed on top of the time that Pulsar is away.
	pulsarPause = 3 * time.Second
	restartTime = 5 * time.Second
	starvation  = 2 * time.Second
)

var (
	terminations = []fault{
		{name: "sigterm", pause: handOverPause, orderly: true, inject: func(tr *trial) { tr.terminate(1) }},
		{name: "rolling-restart", pause: handOverPause, orderly: true, inject: func(tr *trial) { tr.terminate(len(tr.nodes)) }},
	}
	kills = []fault{
		{name: "sigkill", pause: killPause, inject: func(tr *trial) { tr.killInTurn(1) }},
		{name: "sigkill-two", pause: killPause, inject: func(tr *trial) { tr.killInTurn(2) }},
	}
	silences = []fault{
		{name: "frozen", pause: silencePause, inject: (*trial).freeze},
		{name: "cut-from-peers", pause: silencePause, inject: func(tr *trial) { tr.cutPeers(true, true) }},
		{name: "cannot-send-to-peers", pause: silencePause, inject: func(tr *trial) { tr.cutPeers(true, false) }},
		{name: "cannot-hear-peers", pause: silencePause, inject: func(tr *trial) { tr.cutPeers(false, true) }},
		{name: "cut-from-pulsar", pause: silencePause, inject: (*trial).cutPulsar},
	}
	pulsarKilled   = fault{name: "pulsar-killed", pause: pulsarPause, inject: (*trial).killPulsar}
	pulsarFrozen   = fault{name: "pulsar-frozen", pause: pulsarPause, inject: (*trial).freezePulsar}
	topicsUnloaded = fault{name: "topics-unloaded", pause: pulsarPause, inject: (*trial).unloadTopics}
	allKilled      = fault{name: "all-killed", inject: (*trial).killAll}
	starved        = fault{name: "starved", pause: starvation + time.Second, orderly: true, inject: (*trial).starve}

	catalog = slices.Concat(terminations, kills, silences, []fault{pulsarKilled, pulsarFrozen, topicsUnloaded, allKilled, starved})
)

func (tr *trial) terminate(count int) {
	for _, n := range tr.chooseVictims(count) {
		n.Signal(syscall.SIGTERM)
		if !n.turnsUnready() {
			tr.t.Errorf("replica %d ended without failing its readiness check", n.index)
		}
		check(tr.t, n.Wait())
		n.kill()
		n.start(tr.t)
		awaitProgress(tr.t, tr.load, time.Second/2)
	}
}

func (n *node) turnsUnready() bool {
	prober := http.Client{Timeout: patience}
	for deadline := time.Now().Add(patience); n.Running() && time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if response, err := prober.Get(n.MetricsURL() + "/readyz"); err == nil {
			response.Body.Close()
			if response.StatusCode != http.StatusOK {
				return true
			}
		}
	}
	return false
}

// killInTurn lets the survivors recover with no help from a successor.
func (tr *trial) killInTurn(count int) {
	victims := tr.chooseVictims(count)
	for _, n := range victims {
		n.kill()
		awaitProgress(tr.t, tr.load, time.Second/2)
	}
	for _, n := range victims {
		n.start(tr.t)
	}
}

func (tr *trial) freeze() {
	victim := tr.chooseVictims(1)[0]
	victim.Freeze()
	tr.outage()
	victim.Thaw()
}

// starve has no victim: the replica must not be evicted.
func (tr *trial) starve() {
	n := tr.shuffled()[0]
	n.Freeze()
	time.Sleep(starvation)
	n.Thaw()
}

func (tr *trial) cutPeers(outgoing, incoming bool) {
	victim := tr.chooseVictims(1)[0]
	var valves []*relay.Valve
	for _, peer := range tr.nodes {
		if outgoing {
			valves = append(valves, &victim.to[peer.index])
		}
		if incoming {
			valves = append(valves, &peer.to[victim.index])
		}
	}
	tr.cut(valves...)
}

func (tr *trial) cutPulsar() {
	victim := tr.chooseVictims(1)[0]
	tr.cut(&victim.broker, &victim.admin)
}

func (tr *trial) cut(valves ...*relay.Valve) {
	for _, valve := range valves {
		valve.Shut()
		defer valve.Open()
	}
	tr.outage()
}

func (tr *trial) killPulsar() {
	killed := time.Now()
	tr.pulsar.Restart(tr.t)
	tr.pause += time.Since(killed)
}

func (tr *trial) freezePulsar() {
	tr.pulsar.Freeze()
	tr.pause += tr.outage()
	tr.pulsar.Thaw()
}

func (tr *trial) unloadTopics() {
	began := time.Now()
	tr.pulsar.Unload(tr.t, tr.namespace)
	tr.pause += time.Since(began)
}

func (tr *trial) killAll() {
	nodes := tr.chooseVictims(len(tr.nodes))
	var exclusive []string
	for _, n := range nodes {
		queue, err := openChannel(tr.t, n.AMQPURL()).QueueDeclare("", false, false, true, false, nil)
		check(tr.t, err)
		exclusive = append(exclusive, queue.Name)
	}
	for _, n := range nodes {
		n.Freeze() // so that none sees another die
	}
	for _, n := range nodes {
		n.kill()
	}
	restarted := time.Now()
	nodes[0].start(tr.t)
	awaitProgress(tr.t, tr.load, 0)
	checkLimit(tr.t, "from the first restart until every queue serves", time.Since(restarted), restartTime)
	for _, queue := range exclusive {
		awaitQueueGone(tr.t, nodes[0].AMQPURL(), queue)
	}
	for _, n := range nodes[1:] {
		n.start(tr.t)
	}
}
