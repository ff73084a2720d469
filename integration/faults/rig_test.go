//go:build linux

package faults

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"slices"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/lepusmq/lepus/bench/relay"
	"github.com/lepusmq/lepus/integration/pulsarproc"
	"github.com/lepusmq/lepus/integration/testenv"
)

const clusterSize = 3

// rig is a cluster in which every path from a replica, to a peer or to Pulsar, can be cut.
type rig struct {
	nodes     []*node
	namespace string
	// store is nil on the embedded store.
	store *testenv.PulsarServer
	// pulsar is set if the rig has a Pulsar of its own, which it may harm.
	pulsar *pulsarproc.Server
	random *rand.Rand
	// varyOutages makes some outages end around the time of an eviction.
	varyOutages bool
}

type node struct {
	*testenv.Replica
	index int
	// to holds, for each node, the valve on what this one sends to it.
	to            []relay.Valve
	broker, admin relay.Valve
	peerPath      relay.Config
	peerRelay     *relay.Relay
}

// startRig starts replicas on pulsar, or one on the embedded store if that is nil.
func startRig(t *testing.T, pulsar *testenv.PulsarServer, size int, namespace string) *rig {
	t.Helper()
	r := &rig{store: pulsar, namespace: namespace, random: rand.New(rand.NewPCG(*seed, 0))}
	for i := range size {
		n := &node{index: i, to: make([]relay.Valve, size)}
		n.peerPath = relay.Config{Listen: testenv.FreeAddress(t), Target: testenv.FreeAddress(t), Valves: r.valvesInto(n)}
		args := []string{"--peer-listen", n.peerPath.Target, "--peer-advertise", n.peerPath.Listen}
		if pulsar != nil {
			// A standalone Pulsar tells its clients to keep to the address that they came by.
			relayed := testenv.PulsarServer{URL: relayURL(t, pulsar.URL, &n.broker), AdminURL: relayURL(t, pulsar.AdminURL, &n.admin)}
			args = append(args, relayed.Flags(namespace)...)
		}
		n.Replica = testenv.NewReplica(t, args...)
		t.Cleanup(n.kill)
		r.nodes = append(r.nodes, n)
	}
	for _, n := range r.nodes {
		n.start(t)
	}
	return r
}

func startOnSharedPulsar(t *testing.T, size int) *rig {
	t.Helper()
	pulsar := testenv.Pulsar(t)
	return startRig(t, &pulsar, size, pulsar.Namespace(t))
}

func startOnOwnPulsar(t *testing.T) *rig {
	t.Helper()
	pulsar := pulsarproc.Start(t)
	r := startRig(t, &pulsar.PulsarServer, clusterSize, "public/faults")
	r.pulsar = pulsar
	return r
}

func relayURL(t *testing.T, target string, valve *relay.Valve) string {
	t.Helper()
	address, err := url.Parse(target)
	check(t, err)
	path, err := relay.Start(relay.Config{Target: address.Host, Valves: func(net.Addr) (_, _ *relay.Valve) { return valve, valve }})
	check(t, err)
	t.Cleanup(path.Close)
	address.Host = path.Addr().String()
	return address.String()
}

// valvesInto tells apart the peers that dial a node, since all come from one address.
func (r *rig) valvesInto(target *node) func(net.Addr) (_, _ *relay.Valve) {
	return func(client net.Addr) (_, _ *relay.Valve) {
		const attempts = 3 // the kernel's list of sockets is no snapshot
		for range attempts {
			if from := r.dialer(client.(*net.TCPAddr).Port); from != nil {
				return &from.to[target.index], &target.to[from.index]
			}
		}
		stranger := new(relay.Valve)
		stranger.Shut()
		return stranger, stranger
	}
}

// dialer finds the replica that holds a socket with the given local port.
func (r *rig) dialer(port int) *node {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return nil
	}
	sockets, _ := proc.NetTCP() //nolint:staticcheck // netlink is quicker, but this runs once for a peer connection
	for _, socket := range sockets {
		if socket.LocalPort != uint64(port) {
			continue
		}
		for _, n := range r.nodes {
			if !n.Running() {
				continue
			}
			if process, err := proc.Proc(n.Pid()); err == nil {
				if files, _ := process.FileDescriptorTargets(); slices.Contains(files, fmt.Sprintf("socket:[%d]", socket.Inode)) {
					return n
				}
			}
		}
	}
	return nil
}

func (n *node) start(t *testing.T) {
	t.Helper()
	var err error
	n.peerRelay, err = relay.Start(n.peerPath)
	check(t, err)
	n.Start(t)
}

// kill takes the relay down with the process, so that peers are refused as they would be without it.
func (n *node) kill() {
	n.Kill()
	if n.peerRelay != nil {
		n.peerRelay.Close()
	}
}

func (r *rig) urls() []string {
	var urls []string
	for _, n := range r.nodes {
		urls = append(urls, n.AMQPURL())
	}
	return urls
}

func (r *rig) awaitReady(t *testing.T) {
	t.Helper()
	for _, n := range r.nodes {
		check(t, n.WaitReady())
	}
}

// shuffled returns the nodes in the seed's order.
func (r *rig) shuffled() []*node {
	nodes := slices.Clone(r.nodes)
	r.random.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	return nodes
}
