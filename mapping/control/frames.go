package control

import (
	"context"

	"github.com/lepusmq/lepus/mapping/cluster"
	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/topology"
)

// MaxFrameSize is the largest frame that Send takes.
const MaxFrameSize = cluster.MaxFrameSize

// The kinds of frame. On the bulk lane, a label's Number is the revision that
// the sender had shown.
const (
	frameData uint8 = iota + 1
	frameApplied
	frameRequest
	frameReply
	frameFlush

	// These take the urgent lane.
	framePing
	framePong
	frameRecord
	frameResigned
)

// Send copies parts into one frame for another member, and never blocks. The
// frame is handed over exactly once and in order, unless either member is
// removed, and only after the receiver has run Changed for all that View shows
// here now. The caller does the flow control, and keeps within MaxFrameSize.
func (p *Plane) Send(to topology.MemberID, parts ...[]byte) {
	if to == p.self {
		panic("control: a member cannot send frames to itself")
	}
	p.sendInOrder(to, frameData, parts...)
}

func (p *Plane) sendInOrder(to topology.MemberID, kind uint8, parts ...[]byte) {
	p.link.Send(cluster.ID(to), cluster.Bulk, cluster.Label{Kind: kind, Number: p.progress.shown.Load()}, parts...)
}

// receiver keeps the link's callbacks out of the Plane's methods.
type receiver struct{ *Plane }

// Vanished implements cluster.Receiver.
func (r receiver) Vanished(peer cluster.ID) { r.evictVanished(peer) }

// Receive implements cluster.Receiver.
func (r receiver) Receive(ctx context.Context, from cluster.ID, label cluster.Label, frame []byte) {
	var err error
	switch label.Kind {
	case frameData, frameRequest, frameReply, frameFlush:
		if r.caughtUp(ctx, label.Number) {
			err = r.receiveInOrder(topology.MemberID(from), label.Kind, frame)
		}
	case frameApplied:
		if ctx.Err() == nil {
			r.progress.peerReached(topology.MemberID(from), label.Number)
		}
	case framePing:
		err = r.answerPing(from, frame)
	case framePong:
		err = r.takePong(from, frame)
	case frameRecord:
		var stored store.Record
		if stored.Position, stored.Data, err = parseFixed[store.Position](frame); err == nil {
			r.offer(stored)
		}
	case frameResigned:
		r.evictVanished(from)
	default:
		r.config.Logger.Error("a replica sent an unknown kind of frame", "member", from, "kind", label.Kind)
	}
	if err != nil {
		r.config.Logger.Error("a replica sent a damaged frame", "member", from, "kind", label.Kind, "error", err)
	}
}

// caughtUp waits for the revision, and reports whether both members are still in the cluster.
func (r receiver) caughtUp(ctx context.Context, revision uint64) bool {
	if r.progress.handled.Load() >= revision {
		return r.ctx.Err() == nil
	}
	return r.awaitHandled(ctx, revision) == nil && ctx.Err() == nil
}

func (r receiver) receiveInOrder(from topology.MemberID, kind uint8, frame []byte) error {
	if kind == frameData {
		r.config.Handler.Frame(from, frame)
		return nil
	}
	head, rest, err := parseFixed[callHeader](frame)
	if err != nil {
		return err
	}
	switch kind {
	case frameRequest:
		r.serveCall(from, head, rest)
	case frameFlush:
		r.reply(from, head.ID, nil, nil)
	case frameReply:
		r.calls.finish(head, rest)
	}
	return nil
}
