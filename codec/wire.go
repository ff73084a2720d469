package codec

import "encoding/binary"

// MaxShortString is the longest name, key or tag. Longer ones are cut when encoded.
const MaxShortString = 255

type text interface{ ~string | ~[]byte }

func appendShortString[T text](dst []byte, s T) []byte {
	s = s[:min(len(s), MaxShortString)]
	return append(append(dst, byte(len(s))), s...)
}

func appendLongString[T text](dst []byte, s T) []byte {
	return append(binary.BigEndian.AppendUint32(dst, uint32(len(s))), s...)
}

// patchLength fills in the four bytes at dst[at:] with the length of what follows them.
func patchLength(dst []byte, at int) []byte {
	binary.BigEndian.PutUint32(dst[at:], uint32(len(dst)-at-4))
	return dst
}

func bigEndian[T text](b T) uint64 {
	var n uint64
	for i := range len(b) {
		n = n<<8 | uint64(b[i])
	}
	return n
}

// decoder reads fields in order. After a fault it yields zeros, so that a
// caller checks once, at the end.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) fail(err error) {
	if d.rest = nil; d.err == nil {
		d.err = err
	}
}

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.rest)) {
		d.fail(ErrMalformed)
		return nil
	}
	taken := d.rest[:n:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) octet() uint8     { return uint8(bigEndian(d.take(1))) }
func (d *decoder) short() uint16    { return uint16(bigEndian(d.take(2))) }
func (d *decoder) long() uint32     { return uint32(bigEndian(d.take(4))) }
func (d *decoder) longlong() uint64 { return bigEndian(d.take(8)) }

func (d *decoder) shortBytes() []byte { return d.take(uint64(d.octet())) }
func (d *decoder) longBytes() []byte  { return d.take(uint64(d.long())) }

func (d *decoder) rawTable() RawTable {
	raw := RawTable(d.longBytes())
	if err := raw.Validate(); err != nil {
		d.fail(err)
		return nil
	}
	return raw
}

func (d *decoder) table() Table { return d.rawTable().Decode() }

// finish returns the first fault. Bytes left over are one.
func (d *decoder) finish() error {
	if d.err == nil && len(d.rest) > 0 {
		return ErrMalformed
	}
	return d.err
}
