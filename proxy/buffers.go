package proxy

import (
	"math/bits"
	"sync"
	"unsafe"
)

const (
	smallestBufferShift = 11
	smallestBuffer      = 1 << smallestBufferShift
	// chunkSize is the largest buffer for reading or writing. It holds any frame.
	chunkSize = 256 << 10
)

// pools hold buffers of each power of two up to 16 MiB. They keep a pointer to
// the first byte, because a slice would need an allocation of its own.
var pools [14]sync.Pool

func sizeClass(size int) int { return bits.Len(uint(max(size, 1)-1) >> smallestBufferShift) }

// takeBuffer returns an empty buffer with room for size bytes.
func takeBuffer(size int) []byte {
	class := sizeClass(size)
	if class >= len(pools) {
		return make([]byte, 0, size)
	}
	if first, ok := pools[class].Get().(*byte); ok {
		return unsafe.Slice(first, smallestBuffer<<class)[:0]
	}
	return make([]byte, 0, smallestBuffer<<class)
}

func releaseBuffer(buffer []byte) {
	if class := sizeClass(cap(buffer)); class < len(pools) && cap(buffer) == smallestBuffer<<class {
		pools[class].Put(unsafe.SliceData(buffer))
	}
}

// moveBuffer returns the content of buffer in one with room for size bytes in all.
func moveBuffer(buffer []byte, size int) []byte {
	moved := append(takeBuffer(size), buffer...)
	releaseBuffer(buffer)
	return moved
}
