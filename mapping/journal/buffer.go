package journal

import (
	"math/bits"
	"sync"
)

// Records of up to 1<<largestClass bytes use recycled buffers.
const (
	smallestClass = 10
	largestClass  = 20
	// slack leaves room for a small checkpoint.
	slack = 256
)

var buffers [largestClass + 1]sync.Pool

// NewRecord returns a buffer to which a record of about size bytes is appended for Journal.Append.
func NewRecord(size int) []byte {
	size += headerSize + slack
	class := max(bits.Len(uint(size-1)), smallestClass)
	if class > largestClass {
		return make([]byte, headerSize, size)
	}
	if buffer, ok := buffers[class].Get().(*[]byte); ok {
		return (*buffer)[:headerSize]
	}
	return make([]byte, headerSize, 1<<class)
}

func recycle(buffer []byte) {
	if class := bits.Len(uint(cap(buffer))) - 1; class >= smallestClass && class <= largestClass {
		buffers[class].Put(&buffer)
	}
}
