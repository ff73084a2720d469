package topology

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/lepusmq/lepus/codec"
)

// RabbitMQ's reply texts show values as Erlang prints them, and clients match on those texts.

// content returns what is in a string or binary.
func content(v codec.Value) (string, bool) {
	if b, ok := v.AsBytes(); ok {
		return string(b), true
	}
	return v.AsString()
}

// text prints strings as they are, and all else as a term.
func text(v codec.Value) string {
	if s, ok := content(v); ok {
		return s
	}
	return term(v)
}

func term(v codec.Value) string {
	if s, ok := content(v); ok {
		return binaryTerm(s)
	}
	if f, ok := v.AsFloat(); ok {
		return floatTerm(f)
	}
	if seconds, ok := v.AsTimestamp(); ok {
		return strconv.FormatUint(seconds, 10)
	}
	if scale, digits, ok := v.AsDecimal(); ok {
		return fmt.Sprintf("{%d,%d}", scale, digits)
	}
	if items, ok := v.AsArray(); ok {
		return listTerm(items, func(item codec.Value) string { return fmt.Sprintf("{%s,%s}", item.Kind(), term(item)) })
	}
	if table, ok := v.AsTable(); ok {
		return listTerm(table, func(f codec.Field) string {
			return fmt.Sprintf("{%s,%s,%s}", binaryTerm(f.Name), f.Value.Kind(), term(f.Value))
		})
	}
	if v.Kind() == codec.KindVoid {
		return "undefined"
	}
	return v.String()
}

func listTerm[T any](items []T, show func(T) string) string {
	terms := make([]string, len(items))
	for i, item := range items {
		terms[i] = show(item)
	}
	return "[" + strings.Join(terms, ",") + "]"
}

var termEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`, "\r", `\r`, "\t", `\t`)

func stringTerm(s string) string { return `"` + termEscapes.Replace(s) + `"` }

func binaryTerm(s string) string {
	if s == "" {
		return "<<>>"
	}
	return "<<" + stringTerm(s) + ">>"
}

// floatTerm prints the shorter of the plain and the scientific form, always with a point.
func floatTerm(f float64) string {
	withPoint := func(digits string) string {
		if strings.Contains(digits, ".") {
			return digits
		}
		return digits + ".0"
	}
	plain := withPoint(strconv.FormatFloat(f, 'f', -1, 64))
	mantissa, exponent, _ := strings.Cut(strconv.FormatFloat(f, 'e', -1, 64), "e")
	power, err := strconv.Atoi(exponent)
	if scientific := withPoint(mantissa) + "e" + strconv.Itoa(power); err == nil && len(scientific) < len(plain) {
		return scientific
	}
	return plain
}

var bareAtom = regexp.MustCompile(`^[a-z]\w*$`)

func atomTerm(name string) string {
	if bareAtom.MatchString(name) {
		return name
	}
	return quoted(name)
}
