package cluster

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
)

const chunkSize = 64 << 10

type chunk [chunkSize]byte

var spareChunks = sync.Pool{New: func() any { return new(chunk) }}

// outbox keeps the bytes of one lane until the peer has given a receipt for
// them. Offsets count from the lane's first byte.
type outbox struct {
	wake       chan struct{}
	connected  atomic.Bool
	reconnects atomic.Uint64

	mu        sync.Mutex
	chunks    []*chunk // The first one holds the byte at offset receipted.
	receipted uint64
	end       uint64
	frames    uint64
}

func newOutbox() *outbox { return &outbox{wake: make(chan struct{}, 1)} }

func (o *outbox) put(label Label, parts [][]byte) {
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	if size > MaxFrameSize {
		panic(fmt.Sprintf("cluster: a frame of %d bytes is over the limit of %d", size, MaxFrameSize))
	}
	header := frameHeader(size, label)

	o.mu.Lock()
	o.write(header[:])
	for _, part := range parts {
		o.write(part)
	}
	o.frames++
	o.mu.Unlock()
	nudge(o.wake)
}

func (o *outbox) write(data []byte) {
	for len(data) > 0 {
		used := o.end % chunkSize
		if used == 0 {
			o.chunks = append(o.chunks, spareChunks.Get().(*chunk))
		}
		copied := copy(o.chunks[len(o.chunks)-1][used:], data)
		o.end += uint64(copied)
		data = data[copied:]
	}
}

// from returns some of the bytes that start at offset; they stay valid until released.
func (o *outbox) from(offset uint64) []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	if offset < o.receipted || offset >= o.end {
		return nil
	}
	rest := o.chunks[offset/chunkSize-o.receipted/chunkSize][offset%chunkSize:]
	return rest[:min(uint64(len(rest)), o.end-offset)]
}

// release forgets the bytes before offset.
func (o *outbox) release(offset uint64) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if offset < o.receipted || offset > o.end {
		return fmt.Errorf("a receipt for byte %d is outside %d to %d", offset, o.receipted, o.end)
	}
	done := int(offset/chunkSize - o.receipted/chunkSize)
	for _, spare := range o.chunks[:done] {
		spareChunks.Put(spare)
	}
	o.chunks = slices.Delete(o.chunks, 0, done)
	o.receipted = offset
	return nil
}

func (o *outbox) addTo(stats *Stats) {
	o.mu.Lock()
	defer o.mu.Unlock()
	stats.FramesSent += o.frames
	stats.BytesSent += o.end
	stats.QueuedBytes += o.end - o.receipted
	stats.Reconnects += o.reconnects.Load()
}
