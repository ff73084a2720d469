package codec

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

// ErrNull reports a JSON null, which RabbitMQ refuses as a field value.
var ErrNull = errors.New("null_not_allowed")

// MarshalJSON writes an object, as RabbitMQ's management API does. Wire types are lost.
func (t Table) MarshalJSON() ([]byte, error) { return json.Marshal(t.plain()) }

// MarshalJSON writes v as RabbitMQ's management API does.
func (v Value) MarshalJSON() ([]byte, error) { return json.Marshal(v.plain()) }

func (t Table) plain() map[string]any {
	fields := make(map[string]any, len(t))
	for _, f := range t {
		fields[f.Name] = f.Value.plain()
	}
	return fields
}

func (v Value) plain() any {
	switch v.Kind() {
	case KindVoid:
		return "undefined"
	case KindBool:
		return v.bits != 0
	case KindTimestamp:
		return v.bits
	case KindDecimal:
		scale, digits, _ := v.AsDecimal()
		return json.Number(fmt.Sprintf("%d.%d", scale, digits)) // Odd, but it is what RabbitMQ shows.
	case KindFloat32, KindFloat64:
		f, _ := v.AsFloat()
		return plainFloat(f)
	case KindString, KindBytes:
		if !utf8.ValidString(v.data) {
			return "Not UTF-8, base64 is: " + base64.StdEncoding.EncodeToString([]byte(v.data))
		}
		return v.data
	case KindTable:
		return decodeFields(v.data).plain()
	case KindArray:
		values, _ := v.AsArray()
		items := make([]any, len(values))
		for i, item := range values {
			items[i] = item.plain()
		}
		return items
	default:
		n, _ := v.AsInt()
		return n
	}
}

// plainFloat keeps a whole number a double when it is read back.
func plainFloat(f float64) any {
	digits := fmt.Sprint(f)
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return digits
	case strings.ContainsAny(digits, ".e"):
		return json.Number(digits)
	default:
		return json.Number(digits + ".0")
	}
}

// UnmarshalJSON reads an object into fields sorted by name. Like RabbitMQ, it takes [] for {}.
func (t *Table) UnmarshalJSON(data []byte) error {
	if string(data) == "null" {
		return nil
	}
	var v Value
	if err := v.UnmarshalJSON(data); err != nil {
		return err
	}
	fields, ok := v.AsTable()
	if !ok && v != Array() {
		return fmt.Errorf("expected an object, got a value of type %s", v.Kind())
	}
	*t = fields
	return nil
}

// UnmarshalJSON reads whole numbers as long, other numbers as double and strings as longstr.
func (v *Value) UnmarshalJSON(data []byte) error {
	d := json.NewDecoder(bytes.NewReader(data))
	d.UseNumber()
	var plain any
	err := d.Decode(&plain)
	if err == nil {
		*v, err = valueOf(plain, 1)
	}
	return err
}

func valueOf(plain any, depth int) (Value, error) {
	switch plain := plain.(type) {
	case bool:
		return Bool(plain), nil
	case string:
		return String(plain), nil
	case json.Number:
		if n, err := plain.Int64(); err == nil {
			return Int64(n), nil
		}
		f, err := plain.Float64()
		return Float64(f), err
	case []any:
		items, err := valuesOf(plain, depth)
		return Array(items...), err
	case map[string]any:
		return tableOf(plain, depth)
	default:
		return Value{}, ErrNull
	}
}

func valuesOf(plain []any, depth int) (items []Value, err error) {
	if depth > MaxDepth {
		return nil, ErrTooDeep
	}
	items = make([]Value, len(plain))
	for i, item := range plain {
		if items[i], err = valueOf(item, depth+1); err != nil {
			return nil, err
		}
	}
	return items, nil
}

func tableOf(plain map[string]any, depth int) (Value, error) {
	if depth > MaxDepth {
		return Value{}, ErrTooDeep
	}
	t := make(Table, 0, len(plain))
	for _, name := range slices.Sorted(maps.Keys(plain)) {
		if len(name) > MaxShortString {
			return Value{}, fmt.Errorf("a field name is longer than %d bytes", MaxShortString)
		}
		value, err := valueOf(plain[name], depth+1)
		if err != nil {
			return Value{}, err
		}
		t = append(t, Field{name, value})
	}
	return TableValue(t), nil
}
