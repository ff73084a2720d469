package codec

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// randomMethods returns one of every method.
func randomMethods(r *rand.Rand) (all []Method) {
	for _, id := range slices.Sorted(maps.Keys(methods)) {
		m := methods[id].empty()
		for _, field := range reflect.ValueOf(m).Elem().Fields() {
			switch field.Kind() {
			case reflect.Bool:
				field.SetBool(r.IntN(2) == 0)
			case reflect.String:
				field.SetString(randomText(r))
			case reflect.Slice:
				field.Set(reflect.ValueOf(randomTable(r, 0)))
			default:
				field.SetUint(r.Uint64())
			}
		}
		all = append(all, m)
	}
	return all
}

func payloadOf(m Method) []byte {
	frame := AppendMethod(nil, 1, m)
	return frame[frameHeaderSize : len(frame)-1]
}

func TestMethodsRoundTrip(t *testing.T) {
	r := rand.New(rand.NewPCG(4, 4))
	for range 30 {
		for _, want := range randomMethods(r) {
			var f Frame
			encoded := AppendMethod([]byte("x"), 258, want)[1:]
			if size, err := f.Cut(encoded, 1<<20); err != nil || size != int64(len(encoded)) || f.Channel != 258 || f.Type != FrameMethod {
				t.Fatalf("%v: frame %+v of size %d, %v", want.ID(), f, size, err)
			}
			if got, err := ParseMethod(f.Payload); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("%v: got %+v, %v; want %+v", want.ID(), got, err, want)
			}
			for _, bad := range [][]byte{f.Payload[:r.IntN(len(f.Payload))], append(f.Payload, 0)} {
				if _, err := ParseMethod(bad); !errors.Is(err, ErrMalformed) {
					t.Fatalf("%v with %d bytes of %d: %v", want.ID(), len(bad), len(f.Payload), err)
				}
			}
		}
	}
}

func TestCutFrame(t *testing.T) {
	var f Frame
	whole := AppendFrame(nil, FrameBody, 1, []byte("body"))
	for n := range whole {
		if size, err := f.Cut(whole[:n], 4); size != 0 || err != nil {
			t.Fatalf("%d bytes: %d, %v", n, size, err)
		}
	}
	if size, err := f.Cut([]byte("\x03\x00\x01\xff\xff\xff\xff"), 4); size != 1<<32+7 || !errors.Is(err, ErrFrameTooLarge) {
		t.Fatal(size, err)
	}
	if _, err := f.Cut(append(whole[:len(whole)-1], 0), 4); !errors.Is(err, ErrFrameEnd) {
		t.Fatal(err)
	}
}

func TestFastEncodersAgreeAndAllocateNothing(t *testing.T) {
	body, properties := []byte("0123456789"), []byte{0, 0}
	want := AppendMethod(nil, 300, &BasicAck{DeliveryTag: 1 << 40, Multiple: true})
	want = AppendMethod(want, 300, &BasicDeliver{ConsumerTag: "c", DeliveryTag: 7, Redelivered: true, Exchange: "xx", RoutingKey: "kkk"})
	want = AppendFrame(want, FrameHeader, 300, []byte("\x00\x3c\x00\x00\x00\x00\x00\x00\x00\x00\x00\x0a\x00\x00"))
	want = AppendFrame(AppendFrame(want, FrameBody, 300, body[:6]), FrameBody, 300, body[6:])
	got := make([]byte, 0, AckFrameSize+DeliveryOverhead+FrameOverhead+len("cxxkkk")+len(properties)+len(body))
	allocations := testing.AllocsPerRun(10, func() {
		got = AppendDeliver(AppendAck(got[:0], 300, 1<<40, true), 300, "c", 7, true, []byte("xx"), []byte("kkk"))
		got = AppendContent(got, 300, properties, body, 6+FrameOverhead)
	})
	if !bytes.Equal(got, want) || len(got) != cap(got) || allocations != 0 {
		t.Fatalf("%v allocations, room %d\n got %q\nwant %q", allocations, cap(got), got, want)
	}
}

func TestLongReplyTextsAreCutBetweenCharacters(t *testing.T) {
	text := Errorf(NotFound, "x%s", strings.Repeat("é", 200)).ReplyText()
	if len(text) > MaxShortString || !utf8.ValidString(text) || !strings.HasPrefix(text, "NOT_FOUND - xé") || !strings.HasSuffix(text, "é...") {
		t.Fatal(text)
	}
}

// FuzzMethod also holds the fast decoders to the generated ones.
func FuzzMethod(f *testing.F) {
	for _, m := range randomMethods(rand.New(rand.NewPCG(5, 5))) {
		f.Add(payloadOf(m))
		f.Add(append(payloadOf(m), 1))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		_, _ = new(Frame).Cut(payload, 100)
		new(ContentHeader).Scan(payload)
		m, err := ParseMethod(payload)
		if err == nil {
			if again, err := ParseMethod(payloadOf(m)); err != nil || !reflect.DeepEqual(again, m) {
				t.Fatalf("%+v came back as %+v, %v", m, again, err)
			}
		}
		var fast Method
		var p PublishView
		var s Settlement
		switch id := PeekMethodID(payload); {
		case id == BasicPublishID && p.Scan(payload):
			fast = &BasicPublish{string(p.Exchange), string(p.RoutingKey), p.Mandatory, p.Immediate}
		case id == BasicAckID && s.Scan(payload):
			fast = &BasicAck{s.DeliveryTag, s.Multiple}
		case id == BasicNackID && s.Scan(payload):
			fast = &BasicNack{s.DeliveryTag, s.Multiple, s.Requeue}
		case id == BasicRejectID && s.Scan(payload):
			fast = &BasicReject{s.DeliveryTag, s.Requeue}
		case id != BasicPublishID && id != BasicAckID && id != BasicNackID && id != BasicRejectID:
			return
		}
		if !reflect.DeepEqual(fast, m) {
			t.Fatalf("the fast path read %+v, the generated one %+v", fast, m)
		}
	})
}
