package proxy

import "io"

// input is a read buffer that grows when a read fills it, so that only busy connections have large ones.
type input struct {
	buffer []byte
	// used is how much of buffer has been handled.
	used int
}

func (in *input) unread() []byte { return in.buffer[in.used:] }

func (in *input) fill(from io.Reader) (int, error) {
	size := cap(in.buffer)
	if len(in.buffer) == size {
		size = min(max(4*size, smallestBuffer), chunkSize)
	}
	in.resize(size)
	n, err := from.Read(in.buffer[len(in.buffer):cap(in.buffer)])
	in.buffer = in.buffer[:len(in.buffer)+n]
	return n, err
}

// shrink leaves just enough room to read on.
func (in *input) shrink() { in.resize(len(in.unread()) + 1) }

func (in *input) resize(size int) {
	if in.used > 0 {
		in.buffer, in.used = append(in.buffer[:0], in.unread()...), 0
	}
	if in.buffer == nil || sizeClass(size) != sizeClass(cap(in.buffer)) {
		in.buffer = moveBuffer(in.buffer, size)
	}
}
