// Package relay forwards TCP connections over a path that can be slowed or cut.
package relay

import (
	"context"
	"net"
	"sync"
	"time"
)

const (
	chunkSize = 64 << 10
	// maxChunksInFlight bounds what one direction of a connection holds.
	maxChunksInFlight = 256
	dialTimeout       = 5 * time.Second
)

// Config describes a path.
type Config struct {
	// Listen is the address to accept on; the default is a free loopback port.
	Listen string
	// Target is the address to forward to.
	Target string
	// Delay is added to each round trip, half in each direction. It does not
	// limit throughput.
	Delay time.Duration
	// Valves, if set, chooses the valves of a new connection.
	Valves func(client net.Addr) (toTarget, toClient *Valve)
}

// Relay is a running path.
type Relay struct {
	config   Config
	listener net.Listener
	cancel   context.CancelFunc
	running  sync.WaitGroup
}

// Start listens and forwards until Close.
func Start(config Config) (*Relay, error) {
	if config.Listen == "" {
		config.Listen = "127.0.0.1:0"
	}
	listener, err := net.Listen("tcp", config.Listen)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	r := &Relay{config: config, listener: listener, cancel: cancel}
	r.running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			r.running.Go(func() { r.forward(ctx, client) })
		}
	})
	return r, nil
}

// Addr is where the relay accepts.
func (r *Relay) Addr() *net.TCPAddr {
	address, _ := r.listener.Addr().(*net.TCPAddr)
	return address
}

// Close refuses new connections and drops the open ones.
func (r *Relay) Close() {
	_ = r.listener.Close()
	r.cancel()
	r.running.Wait()
}

func (r *Relay) forward(ctx context.Context, client net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = client.Close() })
	var toTarget, toClient *Valve
	if r.config.Valves != nil {
		toTarget, toClient = r.config.Valves(client.RemoteAddr())
	}
	if !toTarget.pass(ctx.Done()) {
		return
	}
	dialer := net.Dialer{Timeout: dialTimeout}
	target, err := dialer.DialContext(ctx, "tcp", r.config.Target)
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { _ = target.Close() })
	var directions sync.WaitGroup
	directions.Go(func() { r.carry(ctx, client, target, toTarget) })
	directions.Go(func() { r.carry(ctx, target, client, toClient) })
	directions.Wait()
}

type chunk struct {
	buffer *[chunkSize]byte
	length int
	due    time.Time
}

var buffers = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// carry copies one direction, and then passes on its end.
func (r *Relay) carry(ctx context.Context, from, to net.Conn, valve *Valve) {
	chunks := make(chan chunk, maxChunksInFlight)
	go r.read(from, chunks)
	for c := range chunks {
		time.Sleep(time.Until(c.due))
		if valve.pass(ctx.Done()) {
			if _, err := to.Write(c.buffer[:c.length]); err != nil {
				_ = from.Close()
			}
		}
		buffers.Put(c.buffer)
	}
	if tcp, ok := to.(*net.TCPConn); ok && valve.pass(ctx.Done()) {
		_ = tcp.CloseWrite()
	}
}

func (r *Relay) read(from net.Conn, chunks chan<- chunk) {
	defer close(chunks)
	for {
		buffer, _ := buffers.Get().(*[chunkSize]byte)
		n, err := from.Read(buffer[:])
		if n > 0 {
			chunks <- chunk{buffer, n, time.Now().Add(r.config.Delay / 2)}
		}
		if err != nil {
			return
		}
	}
}
