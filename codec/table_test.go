package codec

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
)

func randomText(r *rand.Rand) string {
	return strings.Repeat(string(rune('a'+r.IntN(26))), r.IntN(5)*r.IntN(60))
}

func randomValue(r *rand.Rand, depth int) Value {
	n := r.Uint64()
	switch r.IntN(8) + depth {
	case 0:
		return TableValue(randomTable(r, depth+r.IntN(2)))
	case 1:
		return Array(randomValue(r, depth), randomValue(r, depth+1))
	}
	values := []Value{
		Void(), Bool(n&1 == 0), Int8(int8(n)), Uint8(uint8(n)), Int16(int16(n)), Uint16(uint16(n)), Int32(int32(n)), Uint32(uint32(n)),
		Int64(int64(n)), Float32(math.Float32frombits(uint32(n))), Float64(math.Float64frombits(n)), Float64(math.NaN()),
		Decimal(uint8(n), uint32(n>>8)), Timestamp(n), String(randomText(r)), Bytes([]byte{0xFF, byte(n)}), Array(),
	}
	return values[r.IntN(len(values))]
}

func randomTable(r *rand.Rand, depth int) (t Table) {
	for range r.IntN(6) {
		t = append(t, Field{randomText(r), randomValue(r, depth)})
	}
	return t
}

func TestTablesRoundTrip(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 1))
	for range 500 {
		want := randomTable(r, 0)
		encoded := AppendTable(nil, want)
		if got, err := ParseTable(encoded); err != nil || !got.Equal(want) {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
		for _, f := range want {
			first, _ := want.Get(f.Name)
			if raw, ok := RawTable(encoded[4:]).Lookup(f.Name); !ok || raw.Value() != first {
				t.Fatalf("Lookup(%q) = %v, want %v", f.Name, raw, first)
			}
		}
		if _, err := ParseTable(encoded[:r.IntN(len(encoded))]); !errors.Is(err, ErrMalformed) {
			t.Fatalf("a cut table gave %v", err)
		}
	}
}

func TestWireFormOfEachKind(t *testing.T) {
	for _, c := range []struct {
		value            Value
		wire, kind, json string
	}{
		{Void(), "V", "void", `"undefined"`},
		{Bool(true), "t\x01", "bool", "true"},
		{Int8(-2), "b\xfe", "byte", "-2"},
		{Uint8(254), "B\xfe", "unsignedbyte", "254"},
		{Int16(-2), "s\xff\xfe", "short", "-2"},
		{Uint16(65534), "u\xff\xfe", "unsignedshort", "65534"},
		{Int32(-2), "I\xff\xff\xff\xfe", "signedint", "-2"},
		{Uint32(4294967294), "i\xff\xff\xff\xfe", "unsignedint", "4294967294"},
		{Int64(-2), "l\xff\xff\xff\xff\xff\xff\xff\xfe", "long", "-2"},
		{Float32(1.5), "f\x3f\xc0\x00\x00", "float", "1.5"},
		{Float64(2), "d\x40\x00\x00\x00\x00\x00\x00\x00", "double", "2.0"},
		{Decimal(2, 314), "D\x02\x00\x00\x01\x3a", "decimal", "2.314"},
		{Timestamp(1), "T\x00\x00\x00\x00\x00\x00\x00\x01", "timestamp", "1"},
		{String("é"), "S\x00\x00\x00\x02é", "longstr", `"é"`},
		{Bytes([]byte{0xff}), "x\x00\x00\x00\x01\xff", "binary", `"Not UTF-8, base64 is: /w=="`},
		{Array(Bool(false)), "A\x00\x00\x00\x02t\x00", "array", "[false]"},
		{TableValue(Table{{"a", Int8(1)}}), "F\x00\x00\x00\x04\x01ab\x01", "table", `{"a":1}`},
	} {
		text, err := json.Marshal(c.value)
		if wire := string(c.value.Append(nil)); wire != c.wire || c.value.Kind().String() != c.kind || string(text) != c.json || err != nil {
			t.Errorf("got %q, %s, %s, %v; want %+v", wire, c.value.Kind(), text, err, c)
		}
	}
}

func TestDepthIsLimited(t *testing.T) {
	for _, wrap := range []func(Value) Value{
		func(v Value) Value { return Array(v) },
		func(v Value) Value { return TableValue(Table{{"", v}}) },
	} {
		v := Bool(true)
		for depth := 1; depth <= MaxDepth+1; depth, v = depth+1, wrap(v) {
			table := Table{{"a", v}}
			_, err := ParseTable(AppendTable(nil, table))
			text, _ := json.Marshal(table)
			jsonErr := json.Unmarshal(text, new(Table))
			if tooDeep := depth > MaxDepth; errors.Is(err, ErrTooDeep) != tooDeep || errors.Is(jsonErr, ErrTooDeep) != tooDeep {
				t.Fatalf("depth %d: %v, and from JSON %v", depth, err, jsonErr)
			}
		}
	}
}

func TestTableFromJSON(t *testing.T) {
	var got Table
	if err := json.Unmarshal([]byte(`{"n":9007199254740993,"f":1.0,"a":[true,"x"],"t":{}}`), &got); err != nil {
		t.Fatal(err)
	}
	if want := (Table{{"a", Array(Bool(true), String("x"))}, {"f", Float64(1)}, {"n", Int64(9007199254740993)}, {"t", TableValue(nil)}}); !got.Equal(want) {
		t.Fatalf("got %v", got)
	}
	if err := json.Unmarshal([]byte(`[]`), &got); err != nil || len(got) != 0 {
		t.Fatalf("[] gave %v, %v", got, err)
	}
	for _, bad := range []string{`{"a":null}`, `[1]`, `"text"`, `{"a":1e999}`, `{"` + strings.Repeat("n", 256) + `":1}`} {
		if json.Unmarshal([]byte(bad), &got) == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}

func TestTableMethodsLeaveTheTableAlone(t *testing.T) {
	original := append(make(Table, 0, 8), Field{"b", Int8(1)}, Field{"a", Int8(2)})
	added, other := original.With("c", Void()), original.With("d", Void())
	changed, without, sorted := original.With("b", Int8(3)), original.Without("b"), original.Sorted()
	if !original.Equal(Table{{"b", Int8(1)}, {"a", Int8(2)}}) || added[2].Name != "c" || other[2].Name != "d" ||
		changed[0].Value != Int8(3) || !without.Equal(original[1:]) || sorted[0].Name != "a" {
		t.Fatal(original, added, other, changed, without, sorted)
	}
}

func FuzzParseTable(f *testing.F) {
	r := rand.New(rand.NewPCG(2, 2))
	for range 20 {
		f.Add(randomTable(r, 0).AppendFields(nil))
	}
	f.Add([]byte("\x01aL12345678\x01bt\x07"))
	f.Fuzz(func(t *testing.T, fields []byte) {
		RawTable(fields).Lookup("absent")
		if RawTable(fields).Validate() != nil {
			return
		}
		table := RawTable(fields).Decode()
		if again := table.AppendFields(nil); !bytes.Equal(again, fields) {
			t.Fatalf("came back as %q", again)
		}
		if _, err := json.Marshal(table); err != nil {
			t.Fatal(err)
		}
	})
}
