// Package proxy serves AMQP 0-9-1 connections and channels on top of a
// mapping.Broker, with RabbitMQ's replies.
//
// Each connection has one goroutine, its reader. It handles every frame that a
// read brought, hands publishes and acks on as one batch, and writes the
// replies itself if the socket takes them at once. Deliveries and confirms are
// framed by whichever goroutine has them, and written by the reader that caused
// them or by a goroutine that lives only while there is something to write.
// One clock serves all time-outs.
package proxy

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping"
	"github.com/lepusmq/lepus/mapping/access"
	"github.com/lepusmq/lepus/mapping/topology"
)

// acceptRetry is the pause after a failed accept, as when no file descriptor is free.
const acceptRetry = 50 * time.Millisecond

var errShutdown = codec.Errorf(codec.ConnectionForced, "broker forced connection closure with reason 'shutdown'")

// Server accepts AMQP clients.
type Server struct {
	broker        *mapping.Broker
	authenticator *access.Authenticator
	config        Config
	properties    codec.Table
	ctx           context.Context
	stop          context.CancelFunc
	// clock is the time since the start, as of the last tick.
	clock   atomic.Int64
	readers sync.WaitGroup
	usage   usage
	errands errands
	// uncommitted is the size of all open transactions, and maxUncommitted their share of the memory budget.
	uncommitted    atomic.Int64
	maxUncommitted int64

	// mu is taken before a connection's, never after.
	mu          sync.Mutex
	closed      bool
	listeners   []net.Listener
	connections map[*connection]struct{}
	// surplus counts those of them that are to be refused.
	surplus int
	// past is what connections that have ended did.
	past Stats
}

// NewServer returns a server that runs until Shutdown or Abort. A broker has one at most.
func NewServer(broker *mapping.Broker, authenticator *access.Authenticator, config Config) *Server {
	s := &Server{
		broker: broker, authenticator: authenticator, config: config.withDefaults(),
		connections: map[*connection]struct{}{},
	}
	s.maxUncommitted = broker.Stats().MemoryLimit/8 + int64(s.config.MaxMessageSize)
	s.config.MaxConnections = cmp.Or(config.MaxConnections, int(broker.Stats().MemoryLimit/connectionCost))
	s.properties = serverProperties(s.config)
	s.ctx, s.stop = context.WithCancel(context.Background())
	broker.Plane().Handle(usageService, s.usage.answer)
	context.AfterFunc(s.ctx, broker.Watch(s.closeOrphans))
	go s.keepTime()
	return s
}

// Serve accepts plain connections, or those of a NewTLSListener. It returns nil once the server has
// been stopped, and an error if the listener was closed by someone else.
func (s *Server) Serve(listener net.Listener) error {
	if !s.unlessClosed(func() { s.listeners = append(s.listeners, listener) }) {
		return listener.Close()
	}
	for {
		socket, err := listener.Accept()
		switch {
		case err == nil:
			s.adopt(socket)
		case !s.unlessClosed(func() {}):
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			s.config.Logger.Warn("cannot accept an AMQP connection", "error", err)
			time.Sleep(acceptRetry)
		}
	}
}

func (s *Server) unlessClosed(change func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.closed {
		change()
	}
	return !s.closed
}

func (s *Server) adopt(socket net.Conn) {
	c := newConnection(s, socket)
	admitted := false
	s.unlessClosed(func() { admitted = s.admit(c) })
	if !admitted {
		c.abort(errShutdown)
	}
}

// admit starts a connection, unless there is not even room to refuse it. The caller holds mu.
func (s *Server) admit(c *connection) bool {
	if c.surplus = len(s.connections)-s.surplus >= s.config.MaxConnections; c.surplus {
		if s.surplus >= maxSurplus {
			return false
		}
		s.surplus++
	}
	s.connections[c] = struct{}{}
	s.readers.Go(c.run)
	return true
}

func (s *Server) forget(c *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.connections, c)
	if c.surplus {
		s.surplus--
	}
	c.addStats(&s.past)
}

func (s *Server) snapshot() []*connection {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.AppendSeq(make([]*connection, 0, len(s.connections)), maps.Keys(s.connections))
}

// stopAccepting returns the connections that there are.
func (s *Server) stopAccepting() []*connection {
	s.unlessClosed(func() {
		s.closed = true
		for _, listener := range s.listeners {
			_ = listener.Close()
		}
	})
	return s.snapshot()
}

// Shutdown stops accepting, closes the clients with 320 one after another over
// drainTime, so that they do not all reconnect at once, and waits until they
// are gone. If ctx ends first it drops the rest.
func (s *Server) Shutdown(ctx context.Context, drainTime time.Duration) error {
	defer s.stop()
	start, connections := time.Now(), s.stopAccepting()
	defer context.AfterFunc(ctx, func() {
		s.stop()
		for _, c := range connections {
			c.abort(errShutdown)
		}
	})()
	for i, c := range connections {
		select {
		case <-time.After(time.Until(start.Add(drainTime / time.Duration(len(connections)) * time.Duration(i)))):
		case <-c.ctx.Done():
		}
		c.interrupt(errShutdown)
	}
	s.readers.Wait()
	return ctx.Err()
}

// Abort closes every client with 320 at once. It waits neither for their
// answers nor for the broker, and returns when all connections have ended.
func (s *Server) Abort() {
	for _, c := range s.stopAccepting() {
		c.drop(errShutdown)
	}
	s.stop()
	s.readers.Wait()
}

// CloseConnection closes this replica's connection of that name with 320, and tells whether there is one.
func (s *Server) CloseConnection(name, reason string) bool {
	for _, c := range s.snapshot() {
		if c.name == name {
			c.interrupt(codec.Errorf(codec.ConnectionForced, "%s", reason))
			return true
		}
	}
	return false
}

// closeOrphans closes the connections of deleted users and vhosts.
func (s *Server) closeOrphans(_, _ *topology.View, changes topology.Changes) {
	if len(changes.UsersGone)+len(changes.VhostsGone) == 0 {
		return
	}
	for _, c := range s.snapshot() {
		user, vhost := c.identity()
		if slices.Contains(changes.VhostsGone, vhost) {
			c.interrupt(codec.Errorf(codec.ConnectionForced, "vhost '%s' is deleted", vhost))
		} else if slices.Contains(changes.UsersGone, user) && !c.hasToken.Load() {
			c.interrupt(codec.Errorf(codec.ConnectionForced, "user '%s' is deleted", user))
		}
	}
}
