package mapping

import (
	"bytes"
	"slices"

	"github.com/lepusmq/lepus/codec"
)

// hidden is what a message carries for Lepus alone: the routing keys that its
// sender added, which count again when it is dead-lettered, and when a delay ends.
type hidden struct {
	cc, bcc [][]byte
	hasBCC  bool
	// due is in Unix nanoseconds.
	due int64
}

// extraKeysOf reads the CC and BCC headers.
func extraKeysOf(headers codec.RawTable) (h hidden, err error) {
	for name, value := range headers.All() {
		keys := &h.cc
		switch string(name) {
		case "CC":
		case "BCC":
			keys, h.hasBCC = &h.bcc, true
		default:
			continue
		}
		if value.Kind() != codec.KindArray {
			return hidden{}, codec.Errorf(codec.PreconditionFailed,
				"invalid message: {unacceptable_type_in_header,%q,%s}", string(name), value.Kind())
		}
		for item := range value.Items() {
			if key, isText := item.AsString(); isText {
				*keys = append(*keys, key)
			}
		}
	}
	return h, nil
}

func parseHidden(encoded []byte) hidden {
	if len(encoded) == 0 || codec.RawTable(encoded).Validate() != nil {
		return hidden{}
	}
	h, _ := extraKeysOf(encoded)
	if due, found := codec.RawTable(encoded).Lookup("due"); found {
		h.due, _ = due.AsInt()
	}
	return h
}

func (h *hidden) all() [][]byte { return slices.Concat(h.cc, h.bcc) }

// shownKeys are the routing keys that x-death lists: as on RabbitMQ, all but the first match of each BCC key.
func (h *hidden) shownKeys(routingKey []byte) [][]byte {
	keys := append([][]byte{routingKey}, h.all()...)
	for _, secret := range h.bcc {
		i := slices.IndexFunc(keys, func(key []byte) bool { return bytes.Equal(key, secret) })
		keys = slices.Delete(keys, i, i+1)
	}
	return keys
}

func (h *hidden) encode() []byte {
	var table codec.Table
	if len(h.cc) > 0 {
		table = append(table, codec.Field{Name: "CC", Value: stringArray(h.cc...)})
	}
	if len(h.bcc) > 0 {
		table = append(table, codec.Field{Name: "BCC", Value: stringArray(h.bcc...)})
	}
	if h.due != 0 {
		table = append(table, codec.Field{Name: "due", Value: codec.Int64(h.due)})
	}
	return table.AppendFields(nil)
}

func stringArray(texts ...[]byte) codec.Value {
	items := make([]codec.Value, len(texts))
	for i, text := range texts {
		items[i] = codec.String(string(text))
	}
	return codec.Array(items...)
}
