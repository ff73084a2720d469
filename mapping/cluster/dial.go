package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"syscall"
	"time"
)

// Vanished reports whether a dial failed in a way that shows the peer's
// process to be gone: nothing listens at its address, or something else does.
func Vanished(err error) bool {
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return notTLS || errors.Is(err, errWrongKey) || errors.Is(err, syscall.ECONNREFUSED)
}

// Probe checks that the peer answers at its address with its key. The peer
// need not know this link yet.
func (l *Link) Probe(ctx context.Context, to Peer) error {
	_, socket, err := l.dial(ctx, to)
	if err == nil {
		socket.drop()
	}
	return err
}

func (l *Link) dial(ctx context.Context, to Peer) (*tls.Conn, *socket, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", to.Address)
	if err != nil {
		return nil, nil, err
	}
	socket := newSocket(raw)
	conn := tls.Client(socket, l.identity.clientConfig(to.Fingerprint))
	if err := conn.HandshakeContext(ctx); err != nil {
		socket.drop()
		return nil, nil, err
	}
	return conn, socket, nil
}

// keepSending holds a connection to the peer for as long as it is one.
func (l *Link) keepSending(p *peer, lane Lane) {
	out := p.out[lane]
	wasConnected := false
	for wait := minRedialPause; ; wait = min(2*wait, maxRedialPause) {
		s, err := l.connect(p, lane)
		if err == nil {
			if wasConnected {
				out.reconnects.Add(1)
			}
			wasConnected, wait = true, minRedialPause
			err = s.run(p.ctx)
		} else if Vanished(err) && p.ctx.Err() == nil {
			l.config.Receiver.Vanished(p.ID)
		}
		if !pause(p.ctx, wait) {
			return
		}
		l.config.Logger.Debug("dialling a peer again", "member", p.ID, "address", p.Address, "error", err)
	}
}

// sender moves an outbox through one connection.
type sender struct {
	conn   *tls.Conn
	socket *socket
	out    *outbox
	offset uint64
}

func (l *Link) connect(p *peer, lane Lane) (*sender, error) {
	conn, socket, err := l.dial(p.ctx, p.Peer)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(p.ctx, socket.drop)()
	s := &sender{conn: conn, socket: socket, out: p.out[lane]}
	if _, err = conn.Write([]byte{protocolVersion, byte(lane)}); err == nil {
		s.offset, err = s.takeReceipt()
	}
	if err != nil {
		socket.drop()
		return nil, err
	}
	socket.bufferWrites(socketBufferSize(lane))
	return s, nil
}

func (s *sender) takeReceipt() (uint64, error) {
	if err := s.socket.SetReadDeadline(time.Now().Add(stallTimeout)); err != nil {
		return 0, err
	}
	offset, err := readReceipt(s.conn)
	if err != nil {
		return 0, err
	}
	return offset, s.out.release(offset)
}

// run returns why the connection ended.
func (s *sender) run(ctx context.Context) error {
	s.out.connected.Store(true)
	defer s.out.connected.Store(false)
	ctx, fail := context.WithCancelCause(ctx)
	context.AfterFunc(ctx, s.socket.drop)
	written := make(chan struct{})
	go func() {
		defer close(written)
		fail(s.writeAll(ctx))
	}()
	for ctx.Err() == nil {
		if _, err := s.takeReceipt(); err != nil {
			fail(err)
		}
	}
	<-written
	return context.Cause(ctx)
}

// writeAll flushes only when there is nothing more to write, so frames that
// come together share a system call and a lone one waits for no timer.
func (s *sender) writeAll(ctx context.Context) error {
	for {
		for data := s.out.from(s.offset); len(data) > 0; data = s.out.from(s.offset) {
			if _, err := s.conn.Write(data); err != nil {
				return err
			}
			s.offset += uint64(len(data))
		}
		if err := s.socket.flush(); err != nil {
			return err
		}
		select {
		case <-s.out.wake:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
