package differential

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/lepusmq/lepus/codec"
)

func table(name string, value codec.Value) codec.Table {
	return codec.Table{{Name: name, Value: value}}
}

// String is also what gets compared. It leaves out only the order of table fields and the times of deaths.
func (p packet) String() string {
	words := append([]string{p.method.ID().String()}, describeFields(reflect.ValueOf(p.method).Elem())...)
	if p.method.ID().HasContent() {
		words = append(append(words, fmt.Sprintf("Body=%q", p.body)), describeFields(reflect.ValueOf(p.properties))...)
	}
	return strings.ReplaceAll(strings.Join(words, " "), mark, "")
}

func describeFields(structure reflect.Value) []string {
	var words []string
	for field, value := range structure.Fields() {
		if value.IsZero() {
			continue
		}
		switch typed := value.Interface().(type) {
		case codec.PropertyFlags: // the properties themselves follow
		case codec.Table:
			if len(typed) > 0 {
				words = append(words, field.Name+"="+describeTable(typed))
			}
		case bool:
			words = append(words, field.Name)
		case string:
			words = append(words, fmt.Sprintf("%s=%q", field.Name, typed))
		default:
			words = append(words, fmt.Sprintf("%s=%v", field.Name, typed))
		}
	}
	return words
}

func describeTable(fields codec.Table) string {
	var words []string
	for _, field := range fields.Sorted() {
		words = append(words, field.Name+":"+describeValue(field.Value))
	}
	return "{" + strings.Join(words, " ") + "}"
}

func describeValue(value codec.Value) string {
	if fields, ok := value.AsTable(); ok {
		return describeTable(fields)
	}
	if items, ok := value.AsArray(); ok {
		var words []string
		for _, item := range items {
			words = append(words, describeValue(item))
		}
		return "[" + strings.Join(words, " ") + "]"
	}
	if value.Kind() == codec.KindTimestamp {
		return "timestamp"
	}
	text, err := json.Marshal(value)
	if err != nil {
		return err.Error()
	}
	if value.Kind() == codec.KindString {
		return string(text)
	}
	return fmt.Sprintf("%v(%s)", value.Kind(), text)
}
