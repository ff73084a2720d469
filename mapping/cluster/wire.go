package cluster

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"sync"
)

// A connection carries one lane in one direction. The dialler sends the
// protocol version and the lane, then frames. The other side sends receipts:
// the number of the lane's bytes that it has handed over, always whole frames.
// Its first receipt tells the dialler where to resume.
const (
	protocolVersion = 1
	// A frame's header holds its size (4 bytes), Kind (1) and Number (8).
	frameHeaderSize = 13
	receiptSize     = 8
)

func frameHeader(size int, label Label) (header [frameHeaderSize]byte) {
	binary.BigEndian.PutUint32(header[:], uint32(size))
	header[4] = label.Kind
	binary.BigEndian.PutUint64(header[5:], label.Number)
	return header
}

// frameReader keeps its header buffer, which would otherwise be allocated for each frame.
type frameReader struct {
	from   io.Reader
	header [frameHeaderSize]byte
}

func (r *frameReader) next() (Label, []byte, error) {
	if _, err := io.ReadFull(r.from, r.header[:]); err != nil {
		return Label{}, nil, err
	}
	size := binary.BigEndian.Uint32(r.header[:])
	if size > MaxFrameSize {
		return Label{}, nil, fmt.Errorf("a frame of %d bytes is over the limit of %d", size, MaxFrameSize)
	}
	frame := make([]byte, size)
	_, err := io.ReadFull(r.from, frame)
	return Label{Kind: r.header[4], Number: binary.BigEndian.Uint64(r.header[5:])}, frame, err
}

func writeReceipt(to io.Writer, offset uint64) error {
	_, err := to.Write(binary.BigEndian.AppendUint64(nil, offset))
	return err
}

func readReceipt(from io.Reader) (uint64, error) {
	var receipt [receiptSize]byte
	_, err := io.ReadFull(from, receipt[:])
	return binary.BigEndian.Uint64(receipt[:]), err
}

// socketBufferSize is how much of a lane one system call moves.
func socketBufferSize(lane Lane) int {
	if lane == Bulk {
		return 128 << 10
	}
	return 4 << 10
}

// socket lies beneath TLS, which by itself makes a system call for every 16 KiB.
type socket struct {
	net.Conn
	reader io.Reader

	mu     sync.Mutex // TLS also writes from inside Read.
	writer *bufio.Writer
}

func newSocket(conn net.Conn) *socket { return &socket{Conn: conn, reader: conn} }

// bufferReads must not run at the same time as Read.
func (s *socket) bufferReads(size int) { s.reader = bufio.NewReaderSize(s.Conn, size) }

// bufferWrites holds later writes until flush. It must not run at the same time as Write.
func (s *socket) bufferWrites(size int) { s.writer = bufio.NewWriterSize(s.Conn, size) }

func (s *socket) Read(into []byte) (int, error) { return s.reader.Read(into) }

func (s *socket) Write(data []byte) (int, error) {
	if s.writer == nil {
		return s.Conn.Write(data)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writer.Write(data)
}

func (s *socket) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.writer.Flush()
}

// drop closes without TLS's farewell, which could wait on a frozen peer.
func (s *socket) drop() { _ = s.Close() }
