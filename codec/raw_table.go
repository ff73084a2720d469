package codec

import "iter"

// MaxDepth is how deep tables and arrays may nest.
const MaxDepth = 128

// RawTable is the encoded fields of a table, without the length before them.
// Its methods allocate nothing, Decode apart, and stop at a malformed field.
type RawTable []byte

// RawValue is one encoded value, type tag first, that points into a RawTable.
type RawValue []byte

// Validate checks every field, at every depth.
func (t RawTable) Validate() error { return validate(t, KindTable, 1) }

// Lookup returns the first value with the given name.
func (t RawTable) Lookup(name string) (RawValue, bool) {
	for fieldName, value := range t.All() {
		if string(fieldName) == name {
			return value, true
		}
	}
	return nil, false
}

// All yields the name and value of each field.
func (t RawTable) All() iter.Seq2[[]byte, RawValue] {
	return func(yield func([]byte, RawValue) bool) {
		for rest := []byte(t); len(rest) > 0; {
			var name, value []byte
			if name, value, rest = cutField(rest); len(value) == 0 || !yield(name, value) {
				return
			}
		}
	}
}

// Decode returns a copy of the fields, or nil if any is malformed.
func (t RawTable) Decode() Table {
	if t.Validate() != nil {
		return nil
	}
	return decodeFields(string(t))
}

// Kind returns the type of v.
func (v RawValue) Kind() Kind { return kindOfTag[v[0]] }

// Value decodes a value of a validated table. Only strings, binaries, arrays and tables allocate.
func (v RawValue) Value() Value { return decodeValue(v) }

// AsInt returns the number in a value of any integer kind.
func (v RawValue) AsInt() (int64, bool) {
	if !v.Kind().IsInt() {
		return 0, false
	}
	return v.Value().AsInt()
}

// AsString returns the text of a longstr.
func (v RawValue) AsString() ([]byte, bool) {
	if v.Kind() != KindString {
		return nil, false
	}
	return v[5:], true
}

// Items yields the elements of an array, and nothing for any other kind.
func (v RawValue) Items() iter.Seq[RawValue] {
	return func(yield func(RawValue) bool) {
		if v.Kind() != KindArray {
			return
		}
		for rest := v[5:]; len(rest) > 0; {
			var item RawValue
			if item, rest = cutValue(rest); len(item) == 0 || !yield(item) {
				return
			}
		}
	}
}

// cutValue splits off the value with which data starts. The value is empty if it is malformed.
func cutValue[T text](data T) (value, rest T) {
	if len(data) == 0 || kindOfTag[data[0]] == kindInvalid {
		return value, rest
	}
	var size uint64
	switch width := kinds[kindOfTag[data[0]]].width; {
	case width != lengthPrefixed:
		size = uint64(1 + width)
	case len(data) < 5:
		return value, rest
	default:
		size = 5 + bigEndian(data[1:5])
	}
	if size > uint64(len(data)) {
		return value, rest
	}
	return data[:size], data[size:]
}

// cutField is cutValue for a name and its value. Data is not empty.
func cutField[T text](data T) (name, value, rest T) {
	end := 1 + int(data[0])
	if end > len(data) {
		return name, value, rest
	}
	value, rest = cutValue(data[end:])
	return data[1:end], value, rest
}

func validate(content []byte, container Kind, depth int) error {
	if depth > MaxDepth {
		return ErrTooDeep
	}
	for len(content) > 0 {
		var value []byte
		if container == KindTable {
			_, value, content = cutField(content)
		} else {
			value, content = cutValue(content)
		}
		if len(value) == 0 {
			return ErrMalformed
		}
		if kind := kindOfTag[value[0]]; kind == KindTable || kind == KindArray {
			if err := validate(value[5:], kind, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}
