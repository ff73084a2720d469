//go:build !linux

package proxy

import "net"

// rawSocket can do nothing here: every write goes through the writer goroutine,
// and a client that dies while the reader waits is noticed when a heartbeat fails.
type rawSocket struct{}

func newRawSocket(net.Conn) *rawSocket { return nil }

func (*rawSocket) tryWrite([]byte) int { return 0 }

func (*rawSocket) tryRead([]byte) int { return 0 }

func (*rawSocket) probe() (state socketState, known bool) { return state, false }
