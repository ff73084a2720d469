// Package cluster holds the link between replicas, which carries opaque
// frames, and the pure rules that decide which replicas are alive.
package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// MaxFrameSize is the largest frame that the link carries.
	MaxFrameSize = 160 << 20
	// maxHandshakes bounds the connections that have yet to prove who they are.
	maxHandshakes = 256
	// handshakeTimeout bounds a dial or an accept, up to the first frame.
	handshakeTimeout = 1500 * time.Millisecond
	// A connection that brings no receipt for stallTimeout is dialled anew.
	receiptInterval = time.Second
	stallTimeout    = 3 * time.Second
	// receiptBytes is how much a receiver takes before it sends an early receipt.
	receiptBytes = 512 << 10

	minRedialPause = 5 * time.Millisecond
	maxRedialPause = 250 * time.Millisecond
)

// ID names a member.
type ID uint64

// Lane is one of the independent ordered streams to a peer.
type Lane uint8

// Each lane has its own connection, so Urgent frames never wait behind Bulk ones.
const (
	Bulk Lane = iota
	Urgent
	laneCount
)

// Label travels with a frame. The link gives it no meaning.
type Label struct {
	Kind   uint8
	Number uint64
}

// Peer says where a member listens and which key it holds.
type Peer struct {
	ID          ID
	Address     string
	Fingerprint []byte
}

// Receiver takes what a link learns.
type Receiver interface {
	// Receive is called once for each frame, in order for each peer and lane.
	// It owns frame. It must return once ctx ends, as the peer is being removed.
	Receive(ctx context.Context, from ID, label Label, frame []byte)
	// Vanished reports, perhaps many times, that the peer's process is gone.
	Vanished(peer ID)
}

// Config sets up a Link.
type Config struct {
	// Listen is the address to bind.
	Listen string
	// Advertise is the address that peers dial; empty means the bound one.
	// Without a port it takes the bound port.
	Advertise string
	Receiver  Receiver
	Logger    *slog.Logger
}

// Stats counts a link's traffic. Bytes include frame headers but not TLS.
type Stats struct {
	FramesSent, BytesSent         uint64
	FramesReceived, BytesReceived uint64
	// Reconnects counts connections that replaced a broken one.
	Reconnects uint64
	// QueuedBytes is what peers have yet to give a receipt for.
	QueuedBytes uint64
}

// Link carries frames to and from peers over mutual TLS: exactly once and in
// order within a lane, across reconnects, until the peer is removed.
type Link struct {
	config   Config
	identity identity
	listener net.Listener
	address  string
	ctx      context.Context
	cancel   context.CancelFunc
	running  sync.WaitGroup

	peers atomic.Pointer[map[ID]*peer] // Replaced whole, so that Send takes no shared lock.

	mu      sync.Mutex
	added   chan struct{} // Closed and replaced when a peer is added.
	removed Stats         // The traffic of former peers.
}

type peer struct {
	Peer
	ctx    context.Context
	cancel context.CancelFunc
	out    [laneCount]*outbox
	in     [laneCount]*inbox
}

// Listen makes a new key and starts to accept peers.
func Listen(config Config) (*Link, error) {
	identity, err := newIdentity()
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", config.Listen)
	if err != nil {
		return nil, fmt.Errorf("listen for peers: %w", err)
	}
	address, err := advertisedAddress(config, listener.Addr())
	if err != nil {
		_ = listener.Close()
		return nil, err
	}
	l := &Link{config: config, identity: identity, listener: listener, address: address, added: make(chan struct{})}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	l.peers.Store(&map[ID]*peer{})
	l.running.Go(l.acceptAll)
	return l, nil
}

// Address is where peers should dial this link.
func (l *Link) Address() string { return l.address }

// Fingerprint names this link's key.
func (l *Link) Fingerprint() []byte { return l.identity.fingerprint }

func (l *Link) peer(id ID) *peer { return (*l.peers.Load())[id] }

// Add trusts a peer's key and starts to dial it. A known ID is left as it is.
func (l *Link) Add(to Peer) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() != nil || l.peer(to.ID) != nil {
		return
	}
	p := &peer{Peer: to}
	p.ctx, p.cancel = context.WithCancel(l.ctx)
	for lane := range laneCount {
		p.out[lane], p.in[lane] = newOutbox(), newInbox()
		l.running.Go(func() { l.keepSending(p, lane) })
	}
	peers := maps.Clone(*l.peers.Load())
	peers[to.ID] = p
	l.peers.Store(&peers)
	close(l.added)
	l.added = make(chan struct{})
}

// Remove drops a peer and its undelivered frames. When it returns, no Receive
// for that peer is running or will run.
func (l *Link) Remove(id ID) {
	l.mu.Lock()
	p := l.peer(id)
	if p == nil {
		l.mu.Unlock()
		return
	}
	peers := maps.Clone(*l.peers.Load())
	delete(peers, id)
	l.peers.Store(&peers)
	p.addTo(&l.removed)
	l.removed.QueuedBytes = 0
	l.mu.Unlock()

	p.cancel()
	for _, in := range p.in {
		in.turn <- struct{}{}
	}
}

// Send queues a copy of parts, joined into one frame, and never waits for the
// network. A frame for an unknown peer is dropped. The caller bounds what is
// queued, and must keep a frame within MaxFrameSize.
func (l *Link) Send(to ID, lane Lane, label Label, parts ...[]byte) {
	if p := l.peer(to); p != nil {
		p.out[lane].put(label, parts)
	}
}

// Broadcast sends one frame to every peer.
func (l *Link) Broadcast(lane Lane, label Label, parts ...[]byte) {
	for _, p := range *l.peers.Load() {
		p.out[lane].put(label, parts)
	}
}

// Connected reports whether the lane to a peer has a working connection.
func (l *Link) Connected(to ID, lane Lane) bool {
	p := l.peer(to)
	return p != nil && p.out[lane].connected.Load()
}

// Stats returns the totals since Listen.
func (l *Link) Stats() Stats {
	l.mu.Lock()
	defer l.mu.Unlock()
	stats := l.removed
	for _, p := range *l.peers.Load() {
		p.addTo(&stats)
	}
	return stats
}

func (p *peer) addTo(stats *Stats) {
	for lane := range laneCount {
		p.out[lane].addTo(stats)
		stats.FramesReceived += p.in[lane].frames.Load()
		stats.BytesReceived += p.in[lane].offset.Load()
	}
}

// Close frees the address and waits for every Receive to return.
func (l *Link) Close() {
	l.mu.Lock()
	l.cancel()
	l.mu.Unlock()
	_ = l.listener.Close()
	l.running.Wait()
}

// pause waits for the duration, and reports whether ctx is still live.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-time.After(duration):
		return true
	case <-ctx.Done():
		return false
	}
}

// nudge wakes whoever waits on a channel of capacity one.
func nudge(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
