package cluster

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"
)

var errStranger = errors.New("the key belongs to no member")

// inbox is the receiving end of one lane.
type inbox struct {
	turn    chan struct{} // Full while a connection hands over frames, and after the peer's removal.
	current atomic.Pointer[socket]
	offset  atomic.Uint64
	frames  atomic.Uint64
}

func newInbox() *inbox { return &inbox{turn: make(chan struct{}, 1)} }

func (l *Link) acceptAll() {
	handshakes := make(chan struct{}, maxHandshakes)
	for {
		raw, err := l.listener.Accept()
		if err != nil {
			if !pause(l.ctx, maxRedialPause) {
				return
			}
			l.config.Logger.Warn("cannot accept a peer", "error", err)
			continue
		}
		handshakes <- struct{}{}
		l.running.Go(func() {
			socket := newSocket(raw)
			defer socket.drop()
			conn := tls.Server(socket, l.identity.serverConfig())
			p, lane, err := l.admit(conn, socket)
			<-handshakes
			if err == nil {
				err = l.receiveAll(p, lane, conn, socket)
			}
			l.config.Logger.Debug("a peer connection ended", "from", raw.RemoteAddr(), "error", err)
		})
	}
}

// admit learns who has dialled, and takes the lane's turn from any older connection.
func (l *Link) admit(conn *tls.Conn, socket *socket) (*peer, Lane, error) {
	ctx, cancel := context.WithTimeout(l.ctx, handshakeTimeout)
	defer cancel()
	defer context.AfterFunc(ctx, socket.drop)()

	var hello [2]byte
	if _, err := io.ReadFull(conn, hello[:]); err != nil {
		return nil, 0, err
	}
	version, lane := hello[0], Lane(hello[1])
	if version != protocolVersion || lane >= laneCount {
		return nil, 0, fmt.Errorf("unknown protocol version %d or lane %d", version, lane)
	}
	p, err := l.awaitPeer(ctx, fingerprintOf(conn.ConnectionState().PeerCertificates[0]))
	if err != nil {
		return nil, 0, err
	}
	if older := p.in[lane].current.Swap(socket); older != nil {
		older.drop()
	}
	select {
	case p.in[lane].turn <- struct{}{}:
		return p, lane, nil
	case <-ctx.Done():
		return nil, 0, ctx.Err()
	}
}

// awaitPeer waits, since a newcomer may dial before its join is known here.
func (l *Link) awaitPeer(ctx context.Context, fingerprint []byte) (*peer, error) {
	for {
		l.mu.Lock()
		added := l.added
		l.mu.Unlock()
		for _, p := range *l.peers.Load() {
			if bytes.Equal(p.Fingerprint, fingerprint) {
				return p, nil
			}
		}
		select {
		case <-added:
		case <-ctx.Done():
			return nil, errStranger
		}
	}
}

func (l *Link) receiveAll(p *peer, lane Lane, conn *tls.Conn, socket *socket) error {
	in := p.in[lane]
	defer func() { <-in.turn }()
	ctx, cancel := context.WithCancel(p.ctx)
	defer cancel()
	context.AfterFunc(ctx, socket.drop)

	receiptDue := make(chan struct{}, 1)
	l.running.Go(func() { in.sendReceipts(ctx, conn, receiptDue) })
	socket.bufferReads(socketBufferSize(lane))
	frames := frameReader{from: conn}
	for unreceipted := 0; p.ctx.Err() == nil; {
		label, frame, err := frames.next()
		if err != nil {
			return err
		}
		size := frameHeaderSize + len(frame)
		in.offset.Add(uint64(size))
		in.frames.Add(1)
		if unreceipted += size; unreceipted >= receiptBytes {
			unreceipted = 0
			nudge(receiptDue)
		}
		l.config.Receiver.Receive(p.ctx, p.ID, label, frame)
	}
	return p.ctx.Err()
}

// sendReceipts runs apart from the reader, so that a busy receiver does not look like a dead connection.
func (in *inbox) sendReceipts(ctx context.Context, conn *tls.Conn, due <-chan struct{}) {
	for writeReceipt(conn, in.offset.Load()) == nil {
		// All connections use the same instants, so an idle process wakes less often.
		next := time.Now().Truncate(receiptInterval).Add(receiptInterval)
		select {
		case <-due:
		case <-time.After(min(time.Until(next), receiptInterval)):
		case <-ctx.Done():
			return
		}
	}
}
