package codec

import (
	"slices"
	"strings"
)

// Field is a named value.
type Field struct {
	Name  string
	Value Value
}

// Table is a field table in wire order. Its methods never change it.
type Table []Field

// Get returns the first value with the given name.
func (t Table) Get(name string) (Value, bool) {
	if i := t.index(name); i >= 0 {
		return t[i].Value, true
	}
	return Value{}, false
}

func (t Table) index(name string) int {
	return slices.IndexFunc(t, func(f Field) bool { return f.Name == name })
}

// With returns a table in which name has the value: in its old place, or else last.
func (t Table) With(name string, value Value) Table {
	i := t.index(name)
	if i < 0 {
		return append(slices.Clip(t), Field{name, value})
	}
	changed := slices.Clone(t)
	changed[i].Value = value
	return changed
}

// Without returns a table that lacks the named fields.
func (t Table) Without(names ...string) Table {
	return slices.DeleteFunc(slices.Clone(t), func(f Field) bool { return slices.Contains(names, f.Name) })
}

// Sorted returns the fields in order of name. Nested tables stay as they are.
func (t Table) Sorted() Table {
	sorted := slices.Clone(t)
	slices.SortStableFunc(sorted, func(a, b Field) int { return strings.Compare(a.Name, b.Name) })
	return sorted
}

// Equal tells whether both tables have equal fields in the same order.
func (t Table) Equal(other Table) bool {
	return slices.EqualFunc(t, other, func(a, b Field) bool { return a.Name == b.Name && a.Value.Equal(b.Value) })
}

// AppendFields encodes the fields with no length before them, which is a RawTable.
func (t Table) AppendFields(dst []byte) []byte {
	for _, f := range t {
		dst = f.Value.Append(appendShortString(dst, f.Name))
	}
	return dst
}

// AppendTable encodes t as on the wire: four bytes of length, then the fields.
func AppendTable(dst []byte, t Table) []byte {
	return patchLength(t.AppendFields(append(dst, 0, 0, 0, 0)), len(dst))
}

// ParseTable decodes exactly what AppendTable wrote. The result shares nothing with encoded.
func ParseTable(encoded []byte) (Table, error) {
	d := decoder{rest: encoded}
	t := d.table()
	return t, d.finish()
}

// MarshalBinary is AppendTable, for encoders such as gob.
func (t Table) MarshalBinary() ([]byte, error) { return AppendTable(nil, t), nil }

// UnmarshalBinary is ParseTable, for decoders such as gob.
func (t *Table) UnmarshalBinary(encoded []byte) (err error) {
	*t, err = ParseTable(encoded)
	return err
}

// decodeFields decodes well-formed fields. Names and values point into data.
func decodeFields(data string) Table {
	var t Table
	for len(data) > 0 {
		var name, value string
		name, value, data = cutField(data)
		t = append(t, Field{name, decodeValue(value)})
	}
	return t
}
