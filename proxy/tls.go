package proxy

import (
	"crypto/tls"
	"net"
	"os"
	"sync"
)

const (
	// tlsRecord is the most that crypto/tls reads or writes in one call.
	tlsRecord = 16 << 10
	// gatherSize bounds the records that leave in one system call.
	gatherSize = 128 << 10
)

// NewTLSListener is tls.NewListener for a Server, whose batches then span many TLS records.
func NewTLSListener(inner net.Listener, config *tls.Config) net.Listener {
	return tlsListener{inner, config}
}

type tlsListener struct {
	net.Listener
	config *tls.Config
}

func (l tlsListener) Accept() (net.Conn, error) {
	tcp, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	under := &carrier{Conn: tcp, raw: newRawSocket(tcp)}
	return &secureSocket{tls.Server(under, l.config), under}, nil
}

// secureSocket is a TLS connection that reads all that has arrived, and writes in large pieces.
type secureSocket struct {
	*tls.Conn
	under *carrier
}

func (s *secureSocket) Read(into []byte) (int, error) {
	n, err := s.Conn.Read(into)
	if n < smallBatch {
		return n, err
	}
	s.under.impatient = true
	for err == nil && n < len(into) {
		var more int
		more, err = s.Conn.Read(into[n:])
		n += more
	}
	if s.under.impatient = false; os.IsTimeout(err) {
		return n, nil
	}
	return n, err
}

func (s *secureSocket) Write(data []byte) (int, error) {
	if len(data) <= tlsRecord {
		return s.Conn.Write(data)
	}
	s.under.gather()
	n, err := s.Conn.Write(data)
	if flushErr := s.under.endGathering(); err == nil && flushErr != nil {
		return 0, flushErr
	}
	return n, err
}

// carrier is the socket beneath TLS.
type carrier struct {
	net.Conn
	raw *rawSocket
	// impatient makes a read time out in place of waiting, which TLS survives. It belongs to the reader.
	impatient bool

	// mu is needed since TLS also writes from the reader, and when it is closed.
	mu sync.Mutex
	// gathered is nil while writes go straight out.
	gathered []byte
}

func (c *carrier) Read(into []byte) (int, error) {
	if !c.impatient {
		return c.Conn.Read(into)
	}
	if n := c.raw.tryRead(into); n > 0 {
		return n, nil
	}
	return 0, os.ErrDeadlineExceeded
}

func (c *carrier) Write(record []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.gathered == nil {
		return c.Conn.Write(record)
	}
	if len(c.gathered)+len(record) > cap(c.gathered) {
		_, err := c.Conn.Write(c.gathered)
		if c.gathered = c.gathered[:0]; err != nil {
			return 0, err
		}
	}
	c.gathered = append(c.gathered, record...)
	return len(record), nil
}

func (c *carrier) gather() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.gathered = takeBuffer(gatherSize)
}

func (c *carrier) endGathering() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := c.Conn.Write(c.gathered)
	releaseBuffer(c.gathered)
	c.gathered = nil
	return err
}
