package control

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/topology"
)

const (
	// MaxCallSize is the size of the largest request or reply.
	MaxCallSize = 128 << 20
	// maxServedCalls is how many calls from other members may run at once.
	maxServedCalls = 1024
	// maxCallTime is when the context of a call from another member ends.
	maxCallTime = time.Minute
)

var (
	errCallTooLarge = fmt.Errorf("a request or reply between replicas is over the limit of %d bytes", MaxCallSize)
	errTooManyCalls = fmt.Errorf("the replica is already answering %d requests", maxServedCalls)
)

// Service answers the requests of Call. Each runs on a goroutine of its own.
type Service = func(ctx context.Context, request []byte) ([]byte, error)

// callHeader starts a request, where the service's name, a zero byte and the
// data follow, or a reply, where the data or the error's text does.
type callHeader struct {
	ID     uint64
	Failed bool
	// Code is that of a *codec.Error.
	Code codec.Code
}

type answer struct {
	data []byte
	err  error
}

type call struct {
	member   topology.MemberID
	answered chan answer
}

type calls struct {
	serving chan struct{}

	mu       sync.Mutex
	services map[string]Service
	waiting  map[uint64]*call
	lastID   uint64
}

// Handle makes this member answer calls to a service.
func (p *Plane) Handle(service string, serve Service) {
	p.calls.mu.Lock()
	defer p.calls.mu.Unlock()
	p.calls.services[service] = serve
}

// Call asks a service of one member, which may be this one. Requests and
// replies are ordered with frames. A *codec.Error keeps its type.
func (p *Plane) Call(ctx context.Context, member topology.MemberID, service string, request []byte) ([]byte, error) {
	if len(service)+len(request) > MaxCallSize {
		return nil, errCallTooLarge
	}
	if member == p.self {
		return p.calls.run(ctx, service, request)
	}
	return p.roundTrip(ctx, member, frameRequest, append([]byte(service), 0), request)
}

// CallAll asks every member at once, this one too. It returns the replies that
// it got, even with an error. A member that leaves meanwhile is left out.
func (p *Plane) CallAll(ctx context.Context, service string, request []byte) (map[topology.MemberID][]byte, error) {
	return p.askAll(func(member topology.MemberID) ([]byte, error) { return p.Call(ctx, member, service, request) })
}

// Flush returns when every peer has handled all frames sent to it so far, or is out.
func (p *Plane) Flush(ctx context.Context) error {
	_, err := p.askAll(func(member topology.MemberID) ([]byte, error) {
		if member == p.self {
			return nil, p.Err()
		}
		return p.roundTrip(ctx, member, frameFlush, nil, nil)
	})
	return err
}

func (p *Plane) askAll(ask func(topology.MemberID) ([]byte, error)) (map[topology.MemberID][]byte, error) {
	members := p.View().Members()
	answers := make([]answer, len(members))
	var asking sync.WaitGroup
	for i, member := range members {
		asking.Go(func() { answers[i].data, answers[i].err = ask(member.ID) })
	}
	asking.Wait()

	replies := make(map[topology.MemberID][]byte, len(members))
	var failure error
	for i, member := range members {
		if err := answers[i].err; err == nil {
			replies[member.ID] = answers[i].data
		} else if failure == nil && !errors.Is(err, ErrMemberGone) {
			failure = fmt.Errorf("replica %q: %w", member.Name, err)
		}
	}
	return replies, failure
}

func (p *Plane) roundTrip(ctx context.Context, member topology.MemberID, kind uint8, name, request []byte) ([]byte, error) {
	id, answered := p.calls.begin(member)
	defer p.calls.forget(id)
	// A member that is removed after this check fails the call that has just begun.
	if p.View().Member(member) == nil {
		return nil, ErrMemberGone
	}
	p.sendInOrder(member, kind, appendFixed(nil, callHeader{ID: id}), name, request)
	got, err := receive(ctx, p, answered)
	if err != nil {
		return nil, err
	}
	return got.data, got.err
}

func (p *Plane) serveCall(from topology.MemberID, head callHeader, rest []byte) {
	service, request, _ := bytes.Cut(rest, []byte{0})
	select {
	case p.calls.serving <- struct{}{}:
	default:
		p.reply(from, head.ID, nil, errTooManyCalls)
		return
	}
	p.running.Go(func() {
		defer func() { <-p.calls.serving }()
		ctx, cancel := context.WithTimeout(p.ctx, maxCallTime)
		defer cancel()
		data, err := p.calls.run(ctx, string(service), request)
		if p.ctx.Err() == nil { // Otherwise the caller hears of this member's removal.
			p.reply(from, head.ID, data, err)
		}
	})
}

func (p *Plane) reply(to topology.MemberID, id uint64, data []byte, err error) {
	if len(data) > MaxCallSize {
		err = errCallTooLarge
	}
	head := callHeader{ID: id, Failed: err != nil}
	if refusal, is := errors.AsType[*codec.Error](err); is {
		head.Code, data = refusal.Code, []byte(refusal.Text)
	} else if err != nil {
		data = []byte(err.Error())
	}
	p.sendInOrder(to, frameReply, appendFixed(nil, head), data)
}

func (c *calls) run(ctx context.Context, service string, request []byte) ([]byte, error) {
	c.mu.Lock()
	serve := c.services[service]
	c.mu.Unlock()
	if serve == nil {
		return nil, fmt.Errorf("the replica has no service %q", service)
	}
	return serve(ctx, request)
}

func (c *calls) begin(member topology.MemberID) (uint64, <-chan answer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastID++
	waiting := &call{member: member, answered: make(chan answer, 1)}
	c.waiting[c.lastID] = waiting
	return c.lastID, waiting.answered
}

func (c *calls) forget(id uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.waiting, id)
}

func (c *calls) finish(head callHeader, data []byte) {
	got := answer{data: data}
	if head.Code != 0 {
		got = answer{err: &codec.Error{Code: head.Code, Text: string(data)}}
	} else if head.Failed {
		got = answer{err: errors.New(string(data))}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if waiting := c.waiting[head.ID]; waiting != nil {
		delete(c.waiting, head.ID)
		waiting.answered <- got
	}
}

func (c *calls) failAll(member topology.MemberID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for id, waiting := range c.waiting {
		if waiting.member == member {
			delete(c.waiting, id)
			waiting.answered <- answer{err: ErrMemberGone}
		}
	}
}
