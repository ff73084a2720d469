package codec

import (
	"math"
	"strconv"
)

// Value is one value of a table or array. It is immutable and comparable, and
// keeps its wire type. The zero Value is void.
type Value struct {
	data string // A string's bytes, or the encoded content of an array or table.
	bits uint64 // The wire bits of a fixed-width kind.
	tag  byte   // Zero for void.
}

func fixed(kind Kind, bits uint64) Value { return Value{tag: kinds[kind].tag, bits: bits} }
func sized(kind Kind, data string) Value { return Value{tag: kinds[kind].tag, data: data} }

// Void returns the value that holds nothing.
func Void() Value { return Value{} }

// Bool returns a bool.
func Bool(b bool) Value { return fixed(KindBool, uint64(bit(b))) }

// Int8 returns a byte.
func Int8(n int8) Value { return fixed(KindInt8, uint64(uint8(n))) }

// Uint8 returns an unsignedbyte.
func Uint8(n uint8) Value { return fixed(KindUint8, uint64(n)) }

// Int16 returns a short.
func Int16(n int16) Value { return fixed(KindInt16, uint64(uint16(n))) }

// Uint16 returns an unsignedshort.
func Uint16(n uint16) Value { return fixed(KindUint16, uint64(n)) }

// Int32 returns a signedint.
func Int32(n int32) Value { return fixed(KindInt32, uint64(uint32(n))) }

// Uint32 returns an unsignedint.
func Uint32(n uint32) Value { return fixed(KindUint32, uint64(n)) }

// Int64 returns a long.
func Int64(n int64) Value { return fixed(KindInt64, uint64(n)) }

// Float32 returns a float.
func Float32(f float32) Value { return fixed(KindFloat32, uint64(math.Float32bits(f))) }

// Float64 returns a double.
func Float64(f float64) Value { return fixed(KindFloat64, math.Float64bits(f)) }

// Decimal returns the decimal with the given digits, scale of which follow the point.
func Decimal(scale uint8, digits uint32) Value {
	return fixed(KindDecimal, uint64(scale)<<32|uint64(digits))
}

// Timestamp returns a timestamp, in seconds since 1970.
func Timestamp(seconds uint64) Value { return fixed(KindTimestamp, seconds) }

// String returns a longstr.
func String(s string) Value { return sized(KindString, s) }

// Bytes returns a binary, which holds a copy of b.
func Bytes(b []byte) Value { return sized(KindBytes, string(b)) }

// Array returns an array.
func Array(items ...Value) Value {
	var data []byte
	for _, item := range items {
		data = item.Append(data)
	}
	return sized(KindArray, string(data))
}

// TableValue returns a nested table.
func TableValue(t Table) Value { return sized(KindTable, string(t.AppendFields(nil))) }

func bit(b bool) byte {
	if b {
		return 1
	}
	return 0
}

// Kind returns the type of v.
func (v Value) Kind() Kind {
	if v.tag == 0 {
		return KindVoid
	}
	return kindOfTag[v.tag]
}

// Equal tells whether both values have the same kind and content.
func (v Value) Equal(other Value) bool {
	return v.Kind() == other.Kind() && v.bits == other.bits && v.data == other.data
}

// AsInt returns the number in a value of any integer kind.
func (v Value) AsInt() (int64, bool) {
	switch kind := v.Kind(); kind {
	case KindInt8:
		return int64(int8(v.bits)), true
	case KindInt16:
		return int64(int16(v.bits)), true
	case KindInt32:
		return int64(int32(v.bits)), true
	default:
		if !kind.IsInt() {
			return 0, false
		}
		return int64(v.bits), true
	}
}

// AsFloat returns the number in a float or double.
func (v Value) AsFloat() (float64, bool) {
	if v.Kind() == KindFloat32 {
		return float64(math.Float32frombits(uint32(v.bits))), true
	}
	bits, ok := v.bitsOf(KindFloat64)
	return math.Float64frombits(bits), ok
}

// AsBool returns the truth in a bool.
func (v Value) AsBool() (value, ok bool) {
	bits, ok := v.bitsOf(KindBool)
	return bits != 0, ok
}

// AsDecimal returns what Decimal was given.
func (v Value) AsDecimal() (scale uint8, digits uint32, ok bool) {
	bits, ok := v.bitsOf(KindDecimal)
	return uint8(bits >> 32), uint32(bits), ok
}

// AsTimestamp returns the seconds in a timestamp.
func (v Value) AsTimestamp() (uint64, bool) { return v.bitsOf(KindTimestamp) }

// AsString returns the text of a longstr.
func (v Value) AsString() (string, bool) { return v.dataOf(KindString) }

// AsBytes returns a copy of the content of a binary.
func (v Value) AsBytes() ([]byte, bool) {
	data, ok := v.dataOf(KindBytes)
	return []byte(data), ok
}

// AsTable decodes a nested table.
func (v Value) AsTable() (Table, bool) {
	data, ok := v.dataOf(KindTable)
	return decodeFields(data), ok
}

// AsArray decodes an array.
func (v Value) AsArray() ([]Value, bool) {
	data, ok := v.dataOf(KindArray)
	var items []Value
	for len(data) > 0 {
		var item string
		item, data = cutValue(data)
		items = append(items, decodeValue(item))
	}
	return items, ok
}

func (v Value) bitsOf(kind Kind) (uint64, bool) {
	if v.Kind() != kind {
		return 0, false
	}
	return v.bits, true
}

func (v Value) dataOf(kind Kind) (string, bool) {
	if v.Kind() != kind {
		return "", false
	}
	return v.data, true
}

// Append encodes v, type tag first, at the end of dst.
func (v Value) Append(dst []byte) []byte {
	if v.tag == 0 {
		return append(dst, kinds[KindVoid].tag)
	}
	dst = append(dst, v.tag)
	width := kinds[v.Kind()].width
	if width == lengthPrefixed {
		return appendLongString(dst, v.data)
	}
	for i := width - 1; i >= 0; i-- {
		dst = append(dst, byte(v.bits>>(8*i)))
	}
	return dst
}

// String returns v for people to read: text as it is, all else as JSON.
func (v Value) String() string {
	if kind := v.Kind(); kind == KindString || kind == KindBytes {
		return v.data
	}
	encoded, err := v.MarshalJSON()
	if err != nil {
		return strconv.Quote(v.data)
	}
	return string(encoded)
}

// decodeValue decodes exactly one well-formed value.
func decodeValue[T text](encoded T) Value {
	kind := kindOfTag[encoded[0]]
	switch {
	case kind == KindVoid:
		return Value{}
	case kinds[kind].width == lengthPrefixed:
		return Value{tag: encoded[0], data: string(encoded[5:])}
	default:
		return Value{tag: encoded[0], bits: bigEndian(encoded[1:])}
	}
}
