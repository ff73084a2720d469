// Command generate writes the codec's method types from its table of methods.
package main

import (
	"fmt"
	"go/format"
	"log"
	"os"
	"strings"
)

// fieldType says how a type of the table is held, written (%s is the value) and read.
type fieldType struct{ goType, zero, encode, decode string }

var fieldTypes = map[string]fieldType{
	"octet":    {"uint8", "0", "append(dst, %s)", "d.octet()"},
	"short":    {"uint16", "0", "binary.BigEndian.AppendUint16(dst, %s)", "d.short()"},
	"long":     {"uint32", "0", "binary.BigEndian.AppendUint32(dst, %s)", "d.long()"},
	"longlong": {"uint64", "0", "binary.BigEndian.AppendUint64(dst, %s)", "d.longlong()"},
	"code":     {"Code", "0", "binary.BigEndian.AppendUint16(dst, uint16(%s))", "Code(d.short())"},
	"method":   {"MethodID", "0", "binary.BigEndian.AppendUint32(dst, uint32(%s))", "MethodID(d.long())"},
	"shortstr": {"string", `""`, "appendShortString(dst, %s)", "d.shortText()"},
	"binary":   {"string", `""`, "appendShortString(dst, %s)", "string(d.shortBytes())"},
	"longstr":  {"string", `""`, "appendLongString(dst, %s)", "string(d.longBytes())"},
	"table":    {"Table", "nil", "AppendTable(dst, %s)", "d.table()"},
	"bit":      {goType: "bool", zero: "false"},
}

type field struct {
	name string
	fieldType
}

func (f field) isBit() bool    { return f.goType == "bool" }
func (f field) reserved() bool { return f.name == "_" }

type method struct {
	name, goName, class, number string
	fields                      []field
}

func main() {
	table, err := os.ReadFile("methods.txt")
	if err != nil {
		log.Fatal(err)
	}
	source, err := generate(string(table))
	if err == nil {
		err = os.WriteFile("methods_generated.go", source, 0o600)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func generate(table string) ([]byte, error) {
	var ids, registry, types strings.Builder
	for line := range strings.Lines(table) {
		columns := strings.Fields(line)
		if len(columns) == 0 || columns[0] == "#" {
			continue
		}
		m, err := parseMethod(columns)
		if err != nil {
			return nil, err
		}
		fmt.Fprintf(&ids, "%sID MethodID = %s<<16 | %s\n", m.goName, m.class, m.number)
		fmt.Fprintf(&registry, "%sID: {%q, func() Method { return new(%[1]s) }},\n", m.goName, m.name)
		fmt.Fprintf(&types, typeTemplate, m.goName, m.name, m.declarations(), m.encoder(), m.decoder())
	}
	return format.Source(fmt.Appendf(nil, fileTemplate, ids.String(), registry.String(), types.String()))
}

const fileTemplate = `// Code generated from methods.txt by internal/generate. DO NOT EDIT.

package codec

import "encoding/binary"

// The id of every method.
const (
%s)

var methods = map[MethodID]methodInfo{
%s}
%s`

const typeTemplate = `
// %[1]s is the method %[2]s.
type %[1]s struct {%[3]s}

// ID returns %[1]sID.
func (*%[1]s) ID() MethodID { return %[1]sID }

func (m *%[1]s) appendFields(dst []byte) []byte {%[4]s return dst }

func (m *%[1]s) decodeFields(d *decoder) {%[5]s}
`

func parseMethod(columns []string) (method, error) {
	if len(columns) < 3 {
		return method{}, fmt.Errorf("%s: a method needs a class id and a method id", columns[0])
	}
	m := method{name: columns[0], class: columns[1], number: columns[2]}
	for word := range strings.FieldsFuncSeq(m.name, func(r rune) bool { return r == '.' || r == '-' }) {
		if word == "ok" {
			word = "OK"
		}
		m.goName += strings.ToUpper(word[:1]) + word[1:]
	}
	for _, column := range columns[3:] {
		name, typeName, _ := strings.Cut(column, ":")
		known, ok := fieldTypes[typeName]
		if !ok {
			return method{}, fmt.Errorf("%s: %s has no known type", m.name, column)
		}
		m.fields = append(m.fields, field{name, known})
	}
	return m, nil
}

// groups puts adjacent bits together, as they share an octet, and every other field alone.
func (m method) groups() [][]field {
	var groups [][]field
	for i, f := range m.fields {
		if i == 0 || !f.isBit() || !m.fields[i-1].isBit() {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], f)
	}
	return groups
}

func (m method) declarations() string {
	var lines []string
	for _, f := range m.fields {
		if !f.reserved() {
			lines = append(lines, f.name+" "+f.goType)
		}
	}
	return block(lines)
}

func (m method) encoder() string {
	var lines []string
	for _, group := range m.groups() {
		if group[0].isBit() {
			lines = append(lines, "dst = appendBits(dst, "+operands(group, "m.", "false")+")")
		} else {
			lines = append(lines, "dst = "+fmt.Sprintf(group[0].encode, operands(group, "m.", group[0].zero)))
		}
	}
	return block(lines)
}

func (m method) decoder() string {
	var lines []string
	for _, group := range m.groups() {
		if group[0].isBit() {
			lines = append(lines, "d.bits("+operands(group, "&m.", "new(bool)")+")")
		} else {
			lines = append(lines, operands(group, "m.", "_")+" = "+group[0].decode)
		}
	}
	return block(lines)
}

func operands(group []field, prefix, ifReserved string) string {
	names := make([]string, len(group))
	for i, f := range group {
		if names[i] = prefix + f.name; f.reserved() {
			names[i] = ifReserved
		}
	}
	return strings.Join(names, ", ")
}

func block(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return "\n" + strings.Join(lines, "\n") + "\n"
}
