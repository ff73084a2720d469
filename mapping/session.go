package mapping

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"strings"
	"sync/atomic"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/access"
	"github.com/lepusmq/lepus/mapping/control"
	"github.com/lepusmq/lepus/mapping/topology"
)

// errStopped is what clients see when their replica leaves the cluster under them.
var errStopped = codec.Errorf(codec.ConnectionForced, "broker forced connection closure with reason 'shutdown'")

func asClientError(err error) error {
	if errors.Is(err, control.ErrEvicted) || errors.Is(err, control.ErrClosed) {
		return errStopped
	}
	return err
}

// Session is one connection, or one HTTP request. It checks permissions, and
// its refusals are *codec.Error. It and its channels are used from one goroutine.
type Session struct {
	broker    *Broker
	id        uint64
	principal atomic.Pointer[access.Principal]
	vhost     string
	name      string

	hasExclusiveQueues bool
	// published lists the ports that were published to since the last Admit.
	published        []*port
	remoteReplyBytes int
	reservations     atomic.Int64
}

// OpenSession starts a session for a principal that has been let into the vhost.
func (b *Broker) OpenSession(principal *access.Principal, vhost, connectionName string) *Session {
	s := &Session{broker: b, id: b.lastID.Add(1), vhost: vhost, name: connectionName}
	s.principal.Store(principal)
	return s
}

// SetPrincipal takes a renewed token.
func (s *Session) SetPrincipal(principal *access.Principal) { s.principal.Store(principal) }

// Close deletes the session's exclusive queues, even if ctx ends first.
func (s *Session) Close(ctx context.Context) {
	if !s.hasExclusiveQueues {
		return
	}
	b, done := s.broker, make(chan struct{})
	go func() {
		defer close(done)
		count := uint64(0)
		for range b.View().ExclusiveQueues(s.exclusive()) {
			count++
		}
		// If this fails the replica is leaving, which deletes them too.
		if _, err := b.plane.Propose(b.ctx, topology.CloseConnection{Connection: s.id}); err == nil {
			b.counters.queuesDeleted.Add(count)
		}
	}()
	_, _ = await(ctx, b, done)
}

func (s *Session) exclusive() topology.Exclusive {
	return topology.Exclusive{Member: s.broker.self, Connection: s.id}
}

func (s *Session) check(kind access.Kind, name string, permission access.Permission) error {
	return s.principal.Load().Check(s.broker.View(), s.vhost, kind, name, permission)
}

func (s *Session) propose(ctx context.Context, command topology.Command) (topology.Result, error) {
	result, err := s.broker.plane.Propose(ctx, command)
	if err == nil && result.Err != nil {
		return result, result.Err
	}
	return result, asClientError(err)
}

// firstError returns the first refusal among checks that have all been made.
func firstError(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

var lineBreaks = strings.NewReplacer("\r", "", "\n", "")

// stripLineBreaks cleans a name as RabbitMQ does when it declares, binds and deletes.
func stripLineBreaks(name string) string { return lineBreaks.Replace(name) }

func generatedQueueName() string {
	var random [16]byte
	_, _ = rand.Read(random[:])
	return "amq.gen-" + base64.RawURLEncoding.EncodeToString(random[:])
}
