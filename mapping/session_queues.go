package mapping

import (
	"context"
	"errors"
	"math"
	"strings"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/access"
	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mapping/queue"
	"github.com/lepusmq/lepus/mapping/topology"
)

// QueueDeclaration is the arguments of queue.declare.
type QueueDeclaration struct {
	Name                                    string
	Passive, Durable, Exclusive, AutoDelete bool
	Arguments                               codec.Table
}

// QueueStatus answers a declaration.
type QueueStatus struct {
	Name                string
	Messages, Consumers uint32
	Created             bool
}

func clampCount(count uint64) uint32 { return uint32(min(count, math.MaxUint32)) }

// DeclareQueue makes a queue, or checks the one that exists and counts its messages.
func (s *Session) DeclareQueue(ctx context.Context, d QueueDeclaration) (QueueStatus, error) {
	d.Name = stripLineBreaks(d.Name)
	if strings.HasPrefix(d.Name, replyQueue) {
		return s.declareReplyQueue(ctx, d.Name)
	}
	// The queue can be deleted between the declaration and the count.
	for {
		q, created, err := s.declareQueue(ctx, d)
		if err != nil {
			return QueueStatus{}, err
		}
		status := QueueStatus{Name: q.Name, Created: created}
		if created {
			return status, nil
		}
		if idle := s.broker.idleHere(q.ID); idle != nil {
			status.Messages = clampCount(idle.Log.Ready)
			return status, nil
		}
		reply, err := s.ask(ctx, q, queue.Op{Kind: queue.OpStatus})
		if err != nil || reply.Refusal != queue.Gone {
			status.Messages, status.Consumers = clampCount(reply.Amount), reply.Consumers
			return status, err
		}
	}
}

// idleHere returns a queue of this replica's of which the topology tells all there is to know.
func (b *Broker) idleHere(id topology.QueueID) *topology.Queue {
	if b.owners.find(id) != nil || b.ports.find(id) != nil {
		return nil
	}
	if q := b.View().QueueByID(id); q != nil && q.Owner == b.self && q.Term == 1 && !hasOwnWork(q) {
		return q
	}
	return nil
}

func (s *Session) declareQueue(ctx context.Context, d QueueDeclaration) (q *topology.Queue, created bool, err error) {
	b := s.broker
	if d.Passive {
		if q, err = s.findQueue(d.Name); err != nil {
			return nil, false, err
		}
		return q, false, asClientError(b.plane.Barrier(ctx))
	}
	command := topology.DeclareQueue{
		Vhost: s.vhost, Name: d.Name, Durable: d.Durable, Exclusive: d.Exclusive, AutoDelete: d.AutoDelete,
		Arguments: d.Arguments, Connection: s.id, ServerNamed: d.Name == "",
	}
	if command.ServerNamed {
		command.Name = generatedQueueName()
	}
	err = s.check(access.Queue, command.Name, access.Configure)
	if exchange, named := stringArgument(d.Arguments, "x-dead-letter-exchange"); named && b.View().Queue(s.vhost, command.Name) == nil {
		err = firstError(err, s.check(access.Queue, command.Name, access.Read), s.check(access.Exchange, exchange, access.Write))
	}
	if err != nil {
		return nil, false, err
	}
	s.hasExclusiveQueues = s.hasExclusiveQueues || d.Exclusive
	b.counters.queuesDeclared.Add(1)
	result, err := s.propose(ctx, command)
	if result.Created {
		b.counters.queuesCreated.Add(1)
	}
	return result.Queue, result.Created, err
}

// findQueue returns a queue that exists and is not another connection's.
func (s *Session) findQueue(name string) (*topology.Queue, error) {
	q := s.broker.View().Queue(s.vhost, name)
	if q == nil {
		return nil, topology.QueueNotFound(s.vhost, name)
	}
	if err := q.CheckAccess(s.exclusive()); err != nil {
		return nil, err
	}
	return q, nil
}

func (s *Session) findReadable(name string) (*topology.Queue, error) {
	if err := s.check(access.Queue, name, access.Read); err != nil {
		return nil, err
	}
	return s.findQueue(name)
}

// ask sends a queue's owner an operation, and waits for the reply.
func (s *Session) ask(ctx context.Context, q *topology.Queue, op queue.Op) (outcome, error) {
	p := s.broker.acquirePort(q.ID)
	if p == nil {
		return outcome{Reply: queue.Reply{Event: queue.Event{Refusal: queue.Gone}}}, nil
	}
	defer p.release()
	return p.call(ctx, op, nil, nil)
}

// refusalOf words an owner's refusal as RabbitMQ does.
func refusalOf(q *topology.Queue, reply outcome) error {
	switch reply.Refusal {
	case queue.Gone:
		return topology.QueueNotFound(q.Vhost, q.Name)
	case queue.InExclusiveUse:
		return codec.Errorf(codec.AccessRefused, "%s in exclusive use", q)
	case queue.InUse:
		return codec.Errorf(codec.PreconditionFailed, "%s in use", q)
	case queue.NotEmpty:
		return codec.Errorf(codec.PreconditionFailed, "%s not empty", q)
	default:
		return nil
	}
}

// DeleteQueue removes a queue, and returns how many messages were ready. One that is absent is no error.
func (s *Session) DeleteQueue(ctx context.Context, name string, ifUnused, ifEmpty bool) (uint32, error) {
	name = stripLineBreaks(name)
	if err := s.check(access.Queue, name, access.Configure); err != nil {
		return 0, err
	}
	// A queue that moves after it was sealed runs again, and must be asked again.
	for s.broker.View().Queue(s.vhost, name) != nil {
		q, err := s.findQueue(name)
		if refusal := (*codec.Error)(nil); errors.As(err, &refusal) && refusal.Code == codec.NotFound {
			break
		}
		if err == nil {
			err = checkConditions(q, ifUnused, ifEmpty)
		}
		if err != nil {
			return 0, err
		}
		conditional := q.Type == topology.Classic
		reply, err := s.ask(ctx, q, queue.Op{Kind: queue.OpSeal, IfUnused: ifUnused && conditional, IfEmpty: ifEmpty && conditional})
		switch {
		case err != nil || reply.deleted:
			return clampCount(reply.Amount), err
		case reply.Refusal == queue.Gone:
			return 0, asClientError(s.broker.plane.Barrier(ctx))
		case !reply.Sealed:
			return 0, refusalOf(q, reply)
		case s.broker.plane.Err() != nil:
			return 0, errStopped
		}
	}
	return 0, asClientError(s.broker.plane.Barrier(ctx))
}

func checkConditions(q *topology.Queue, ifUnused, ifEmpty bool) error {
	if q.Type != topology.Quorum || !ifUnused && !ifEmpty {
		return nil
	}
	flag := "if-empty"
	if ifUnused {
		flag = "if-unused"
	}
	return codec.Errorf(codec.NotImplemented,
		"cannot delete %s. queue.delete operations with %s flag set are not supported by quorum queues", q, flag)
}

// PurgeQueue drops the ready messages, and returns how many they were.
func (s *Session) PurgeQueue(ctx context.Context, name string) (uint32, error) {
	q, err := s.findReadable(name)
	if err != nil {
		return 0, err
	}
	if q.Type == topology.Stream {
		return 0, codec.Errorf(codec.NotImplemented, "queue.purge not supported by stream queues %s", q)
	}
	reply, err := s.ask(ctx, q, queue.Op{Kind: queue.OpPurge})
	return clampCount(reply.Amount), firstError(err, refusalOf(q, reply))
}

// Browse returns ready messages and leaves them where they are. It may return
// fewer than there are, once they amount to some megabytes.
func (s *Session) Browse(ctx context.Context, name string, skip, limit int) ([]message.Delivery, error) {
	q, err := s.findReadable(name)
	if err != nil {
		return nil, err
	}
	reply, err := s.ask(ctx, q, queue.Op{Kind: queue.OpBrowse, Amount: uint64(max(skip, 0)), Count: clampCount(uint64(max(limit, 0)))})
	addDeliveryHeaders(q.Type, reply.Deliveries, nil)
	return reply.Deliveries, firstError(err, refusalOf(q, reply))
}
