package management

import (
	"reflect"
	"strings"
	"sync"

	"github.com/lepusmq/lepus/codec"
)

// MaxColumns is how many of the names in ?columns= count, those between dots included.
const MaxColumns = 256

// columns is a tree of JSON field names. An empty one takes a whole value.
type columns map[string]columns

func (c *call) columns() columns {
	root, count := columns{}, 0
	for path := range strings.FieldsFuncSeq(c.query.Get("columns"), func(r rune) bool { return r == ',' }) {
		tree := root
		for name := range strings.SplitSeq(path, ".") {
			if count++; count > MaxColumns {
				return root
			}
			if tree[name] == nil {
				tree[name] = columns{}
			}
			tree = tree[name]
		}
	}
	return root
}

// pick returns something whose JSON is that of value with only the wanted fields.
// It reads the typed value by its JSON names, which costs far less than decoding its JSON.
func (wanted columns) pick(value any) any {
	// RabbitMQ does not trim arguments either.
	if _, isTable := value.(codec.Table); isTable || len(wanted) == 0 {
		return value
	}
	v := reflect.Indirect(reflect.ValueOf(value))
	if v.Kind() == reflect.Slice {
		items := make([]any, v.Len())
		for i := range items {
			items[i] = wanted.pick(v.Index(i).Interface())
		}
		return items
	}
	picked := make(map[string]any, len(wanted))
	for name, inner := range wanted {
		if f := field(v, name); f.IsValid() {
			picked[name] = inner.pick(f.Interface())
		}
	}
	return picked
}

// field returns what has a JSON name in a struct, map or table, or the zero Value.
func field(v reflect.Value, name string) reflect.Value {
	if v = plain(v); !v.IsValid() {
		return v
	}
	switch v.Kind() {
	case reflect.Struct:
		if f, ok := fieldsOf(v.Type())[name]; ok {
			if value, err := v.FieldByIndexErr(f.index); err == nil && (!f.optional || !value.IsZero()) {
				return value
			}
		}
	case reflect.Map:
		return v.MapIndex(reflect.ValueOf(name))
	case reflect.Slice:
		table, _ := reflect.TypeAssert[codec.Table](v)
		if value, ok := table.Get(name); ok {
			return reflect.ValueOf(value)
		}
	default:
	}
	return reflect.Value{}
}

// plain follows a pointer, and opens an AMQP value that is a number, text or table.
func plain(v reflect.Value) reflect.Value {
	if v = reflect.Indirect(v); !v.IsValid() || v.Type() != reflect.TypeFor[codec.Value]() {
		return v
	}
	value, _ := reflect.TypeAssert[codec.Value](v)
	if n, ok := value.AsInt(); ok {
		return reflect.ValueOf(n)
	}
	if text, ok := value.AsString(); ok {
		return reflect.ValueOf(text)
	}
	table, _ := value.AsTable()
	return reflect.ValueOf(table)
}

type jsonField struct {
	index    []int
	optional bool
}

// jsonFields caches fieldsOf by type.
var jsonFields sync.Map

func fieldsOf(t reflect.Type) map[string]jsonField {
	if cached, ok := jsonFields.Load(t); ok {
		return cached.(map[string]jsonField)
	}
	fields := map[string]jsonField{}
	for _, f := range reflect.VisibleFields(t) {
		if name, options, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" && name != "-" {
			fields[name] = jsonField{f.Index, strings.HasPrefix(options, "omit")}
		}
	}
	jsonFields.Store(t, fields)
	return fields
}
