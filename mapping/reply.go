package mapping

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"strings"
	"sync"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/control"
	"github.com/lepusmq/lepus/mapping/message"
	"github.com/lepusmq/lepus/mapping/topology"
)

// Direct reply-to needs no queue: the address names the replica and the consumer.
const (
	replyQueue         = "amq.rabbitmq.reply-to"
	replyQueuePrefix   = replyQueue + "."
	replyExistsService = "reply-exists"

	// maxReplyBacklog is how many bytes of replies may wait for a socket before
	// further ones are dropped, and for the link before their sender waits.
	maxReplyBacklog = 4 << 20
)

// A replyToken is random, so that only those who were given an address can use it.
type replyToken [2]uint64

type replyAddress struct {
	Member topology.MemberID
	Token  replyToken
}

func (a replyAddress) name() []byte {
	raw, _ := binary.Append(nil, binary.LittleEndian, a)
	return base64.RawURLEncoding.AppendEncode([]byte(replyQueuePrefix), raw)
}

func parseReplyAddress(name string) (address replyAddress, ok bool) {
	raw, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(name, replyQueuePrefix))
	if err != nil || len(raw) != 3*8 {
		return replyAddress{}, false
	}
	order := binary.LittleEndian
	return replyAddress{topology.MemberID(order.Uint64(raw)), replyToken{order.Uint64(raw[8:]), order.Uint64(raw[16:])}}, true
}

// replies finds this replica's reply consumers by their tokens.
type replies struct{ byToken sync.Map }

// replyState is a reply consumer's order and backlog.
type replyState struct {
	token replyToken
	// order is held while a reply is delivered, so that none follows a cancel.
	order sync.Mutex

	mu        sync.Mutex
	unwritten []int
	backlog   int
}

func (c *Channel) consumeReplies(sub Subscription, sink Sink) (*Consumer, error) {
	switch {
	case !sub.NoAck:
		return nil, codec.Errorf(codec.PreconditionFailed, "reply consumer cannot acknowledge")
	case c.reply != nil:
		return nil, codec.Errorf(codec.PreconditionFailed, "reply consumer already set")
	}
	b := c.session.broker
	address := replyAddress{Member: b.self}
	if err := binary.Read(rand.Reader, binary.LittleEndian, &address.Token); err != nil {
		return nil, err
	}
	c.reply = &Consumer{sink: sink, replyAddress: address.name(), replies: &replyState{token: address.Token}}
	sink.Started(c.reply)
	b.replies.byToken.Store(address.Token, c.reply)
	return c.reply, nil
}

func (c *Channel) cancelReplyConsumer() {
	state := c.reply.replies
	c.session.broker.replies.byToken.Delete(state.token)
	state.order.Lock()
	defer state.order.Unlock()
	c.reply.cancelled.Store(true)
	c.reply = nil
}

type stagedReply struct {
	to    replyAddress
	entry message.Entry
}

// addReply stages a reply. As on RabbitMQ, one whose consumer is gone is dropped and confirmed.
func (s *stage) addReply(fields *message.Fields) {
	if to, ok := parseReplyAddress(string(fields.RoutingKey)); ok {
		entry := message.Append(nil, fields)
		s.replies, s.replyBytes = append(s.replies, stagedReply{to, entry}), s.replyBytes+len(entry)
	}
	s.skip()
}

func (s *Session) sendReplies(replies []stagedReply) {
	b := s.broker
	for _, reply := range replies {
		if reply.to.Member == b.self {
			_ = b.replies.deliver(reply.to.Token, reply.entry) // It was encoded here, so it is well-formed.
			continue
		}
		b.plane.Send(reply.to.Member, appendFrameHeader(nil, frameReply, reply.to.Token[0], reply.to.Token[1]), reply.entry)
		s.remoteReplyBytes += len(reply.entry)
	}
}

func (r *replies) deliver(token replyToken, entry []byte) error {
	if count, err := message.Count(entry); err != nil || count != 1 {
		return errBadFrame
	}
	found, ok := r.byToken.Load(token)
	if !ok {
		return nil
	}
	c := found.(*Consumer)
	c.replies.order.Lock()
	defer c.replies.order.Unlock()
	if !c.cancelled.Load() && c.replies.admit(len(entry)) {
		c.sink.Deliver(c, []message.Delivery{{Entry: entry}})
	}
	return nil
}

func (s *replyState) admit(size int) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.backlog > maxReplyBacklog {
		return false
	}
	s.unwritten, s.backlog = append(s.unwritten, size), s.backlog+size
	return true
}

func (s *replyState) written(count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	count = min(count, len(s.unwritten))
	for _, size := range s.unwritten[:count] {
		s.backlog -= size
	}
	s.unwritten = s.unwritten[count:]
}

// declareReplyQueue tells a responder whether its caller is still there.
func (s *Session) declareReplyQueue(ctx context.Context, name string) (QueueStatus, error) {
	status := QueueStatus{Name: name, Consumers: 1}
	if name == replyQueue {
		return status, nil
	}
	if address, ok := parseReplyAddress(name); ok {
		exists, err := s.broker.plane.Call(ctx, address.Member, replyExistsService, []byte(name))
		if len(exists) > 0 || err != nil && !errors.Is(err, control.ErrMemberGone) {
			return status, asClientError(err)
		}
	}
	return QueueStatus{}, topology.QueueNotFound(s.vhost, name)
}

// serveReplyExists echoes the address of a consumer that exists.
func (b *Broker) serveReplyExists(_ context.Context, name []byte) ([]byte, error) {
	address, _ := parseReplyAddress(string(name))
	if _, exists := b.replies.byToken.Load(address.Token); exists {
		return name, nil
	}
	return nil, nil
}
