package payload

import (
	"bytes"
	"compress/flate"
	"testing"
)

func newSource(t *testing.T, size int) *Source {
	t.Helper()
	source, err := NewSource(size)
	if err != nil {
		t.Fatal(err)
	}
	return source
}

func TestEveryChangeToABodyIsNoticed(t *testing.T) {
	source, stamp := newSource(t, 100), Stamp{Stream: 3, Sequence: 70000, Time: 12345}
	body := source.Body(stamp)
	if got, err := source.Verify(body); err != nil || got != stamp {
		t.Fatalf("got %v, %v", got, err)
	}
	for bit := range 8 * len(body) {
		flipped := bytes.Clone(body)
		flipped[bit/8] ^= 1 << (bit % 8)
		if _, err := source.Verify(flipped); err == nil {
			t.Errorf("bit %d may be flipped", bit)
		}
		if _, err := source.Verify(body[:bit/8]); err == nil {
			t.Errorf("the body may be cut to %d bytes", bit/8)
		}
	}
	if _, err := newSource(t, 100).Verify(body); err == nil {
		t.Error("another source accepts the body")
	}
}

func TestBodiesDoNotCompress(t *testing.T) {
	source := newSource(t, 1024)
	var packed bytes.Buffer
	packer, _ := flate.NewWriter(&packed, flate.DefaultCompression)
	for sequence := range uint32(500) {
		_, _ = packer.Write(source.Body(Stamp{Sequence: sequence}))
	}
	if err := packer.Close(); err != nil || packed.Len() < 500*1000 {
		t.Fatalf("500 KiB became %d bytes, %v", packed.Len(), err)
	}
}
