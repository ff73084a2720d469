package codec

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func randomProperties(r *rand.Rand) []byte {
	p := Properties{
		Flags: PropertyFlags(r.Uint32()), ContentType: randomText(r), ContentEncoding: randomText(r), Headers: randomTable(r, 0),
		DeliveryMode: 2, Priority: 7, CorrelationID: randomText(r), ReplyTo: randomText(r), Expiration: randomText(r),
		MessageID: randomText(r), Timestamp: r.Uint64(), Type: randomText(r), UserID: randomText(r), AppID: randomText(r), ClusterID: randomText(r),
	}
	return p.Append(nil)
}

func TestWireOrderOfProperties(t *testing.T) {
	p := Properties{
		Flags: 0xFFFC, ContentType: "a", ContentEncoding: "b", DeliveryMode: 2, Priority: 7, CorrelationID: "c", ReplyTo: "d",
		Expiration: "e", MessageID: "f", Timestamp: 9, Type: "g", UserID: "h", AppID: "i", ClusterID: "j",
	}
	want := "\xff\xfc\x01a\x01b\x00\x00\x00\x00\x02\x07\x01c\x01d\x01e\x01f\x00\x00\x00\x00\x00\x00\x00\x09\x01g\x01h\x01i\x01j"
	if got := string(p.Append(nil)); got != want {
		t.Fatalf("got %q", got)
	}
}

func TestScanningPropertiesAllocatesNothing(t *testing.T) {
	p := Properties{Flags: HasHeaders | HasReplyTo, ReplyTo: "r", Headers: Table{{"t", Array(String("s"))}, {"n", Int16(-5)}}}
	raw, room := p.Append(nil), make([]byte, 0, 100)
	if allocations := testing.AllocsPerRun(10, func() {
		var v PropertyView
		err := v.Scan(raw)
		value, _ := v.Headers.Lookup("n")
		if n, _ := value.AsInt(); err != nil || n != -5 {
			t.Fatal(n, err)
		}
		AppendWithHeader(room, raw, "count", Int64(1))
	}); allocations != 0 {
		t.Fatalf("%v allocations", allocations)
	}
}

func FuzzProperties(f *testing.F) {
	r := rand.New(rand.NewPCG(3, 3))
	for range 40 {
		raw := randomProperties(r)
		if _, err := ParseProperties(raw); err != nil {
			f.Fatal(err)
		}
		f.Add(raw)
		f.Add(raw[:len(raw)-1])
	}
	f.Fuzz(func(t *testing.T, raw []byte) {
		changed := AppendWithHeader(nil, raw, "", Int8(1))
		p, err := ParseProperties(raw)
		if err != nil {
			return
		}
		if again := p.Append(nil); !bytes.Equal(again, raw) {
			t.Fatalf("came back as %q", again)
		}
		p.Flags, p.Headers = p.Flags|HasHeaders, p.Headers.Without("").With("", Int8(1))
		if want := p.Append(nil); !bytes.Equal(changed, want) {
			t.Fatalf("AppendWithHeader gave %q, want %q", changed, want)
		}
	})
}
