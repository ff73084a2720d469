package proxy

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// rawSocket does what net.Conn cannot. A nil one can do nothing.
type rawSocket struct {
	conn syscall.RawConn
	// write is made once, and passes data and written through these fields, so that a write does not allocate.
	write   func(fd uintptr) bool
	data    []byte
	written int
}

func newRawSocket(socket net.Conn) *rawSocket {
	tcp, ok := socket.(*net.TCPConn)
	if !ok {
		return nil
	}
	conn, err := tcp.SyscallConn()
	if err != nil {
		return nil
	}
	s := &rawSocket{conn: conn}
	s.write = func(fd uintptr) bool {
		s.written, _ = unix.Write(int(fd), s.data)
		return true
	}
	return s
}

// tryWrite writes what fits without waiting. An error is left for the next ordinary write to find.
func (s *rawSocket) tryWrite(data []byte) int {
	if s == nil {
		return 0
	}
	s.data, s.written = data, 0
	_ = s.conn.Write(s.write)
	s.data = nil
	return max(s.written, 0)
}

// tryRead reads what has arrived. An error, or the end, is left for the next ordinary read to find.
func (s *rawSocket) tryRead(into []byte) (n int) {
	if s != nil {
		_ = s.conn.Read(func(fd uintptr) bool {
			n, _ = unix.Read(int(fd), into)
			return true
		})
	}
	return max(n, 0)
}

// probe looks at the socket without reading it.
func (s *rawSocket) probe() (state socketState, known bool) {
	if s == nil {
		return state, false
	}
	_ = s.conn.Control(func(fd uintptr) {
		events := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLRDHUP}}
		if _, err := unix.Poll(events, 0); err != nil {
			return
		}
		unread, err := unix.IoctlGetInt(int(fd), unix.SIOCINQ)
		state, known = socketState{unread: unread, hungUp: events[0].Revents != 0}, err == nil
	})
	return state, known
}
