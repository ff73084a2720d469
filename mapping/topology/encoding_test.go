package topology

import (
	"bytes"
	"encoding/hex"
	"errors"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/lepusmq/lepus/codec"
)

var update = flag.Bool("update", false, "write testdata/level1.txt anew, which is right only before its format is released")

// TestStoredLogReplays fails if a change would make replicas of two releases read or apply one log differently.
func TestStoredLogReplays(t *testing.T) {
	const path = "testdata/level1.txt"
	if *update {
		if err := os.WriteFile(path, sampleLog(), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	lines := strings.Fields(string(must(os.ReadFile(path))))
	view := New()
	for _, line := range lines[:len(lines)-1] {
		view, _, _ = view.Apply(must(DecodeEnvelope(must(hex.DecodeString(line)))))
	}
	stored := must(hex.DecodeString(lines[len(lines)-1]))
	expect(t, "replay gives the stored snapshot", bytes.Equal(view.Snapshot(), stored), true)
	expect(t, "hash after loading", must(Restore(stored)).Hash(), view.Hash())
}

// sampleLog is a few envelopes of every kind, one a line, and then the snapshot after them.
func sampleLog() []byte {
	var log []byte
	g, view, counts := newGenerator(7), New(), map[uint8]int{}
	for range 20000 {
		e := g.envelope(view)
		kind := must(storeCommand(e.Command)).Kind
		next, result, _ := view.Apply(e)
		_, rejoins := e.Command.(Join)
		if result.Err == nil && (counts[kind] < 4 || rejoins) {
			counts[kind]++
			view, log = next, append(hex.AppendEncode(log, must(e.Encode())), '\n')
		}
	}
	return append(hex.AppendEncode(log, view.Snapshot()), '\n')
}

func TestUnknownFormatsAreRefused(t *testing.T) {
	newer := func(data []byte) []byte { return slices.Concat([]byte{formatVersion + 1}, data[1:]) }
	_, version := DecodeEnvelope(newer(must(Envelope{1, 1, Leave{}}.Encode())))
	_, kind := DecodeEnvelope(must(marshal(storedEnvelope{Command: storedCommand{Kind: 255}})))
	_, snapshotVersion := Restore(newer(New().Snapshot()))
	_, level := Restore(must(marshal(&snapshot{Counters: counters{Level: MaxLevel + 1}})))
	for i, err := range []error{version, kind, snapshotVersion, level} {
		if !errors.Is(err, ErrFormat) {
			t.Errorf("case %d: %v", i, err)
		}
	}
}

func TestWhatCannotBeReadIsNotWritten(t *testing.T) {
	deep := codec.Void()
	for range codec.MaxDepth + 1 {
		deep = codec.Array(deep)
	}
	for _, command := range []Command{nil, &Leave{}, Batch{[]Command{Batch{}}}, queue("q", field("deep", deep))} {
		if _, err := (Envelope{1, 1, command}).Encode(); err == nil {
			t.Errorf("%T was encoded", command)
		}
	}
}

func FuzzEnvelope(f *testing.F) {
	g, view := newGenerator(3), New()
	for range 200 {
		e := g.envelope(view)
		f.Add(must(e.Encode()))
		view, _, _ = view.Apply(e)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		e, err := DecodeEnvelope(data)
		if err != nil {
			return
		}
		next, _, _ := view.Apply(Envelope{view.Members()[0].ID, 1 << 40, e.Command})
		expect(t, "fault", stateFault(next), "")
		expect(t, "hash after loading", must(Restore(next.Snapshot())).Hash(), next.Hash())
	})
}

func FuzzSnapshot(f *testing.F) {
	g, view := newGenerator(4), New()
	for step := range 300 {
		if view, _, _ = view.Apply(g.envelope(view)); step%60 == 0 {
			f.Add(view.Snapshot())
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if view, err := Restore(data); err == nil {
			expect(t, "hash after loading", must(Restore(view.Snapshot())).Hash(), view.Hash())
		}
	})
}

func FuzzPattern(f *testing.F) {
	f.Add(`^(?!amq\.)(?=[)a]).*`, "a")
	f.Add(`^((?!a|b).)*$`, "c")
	f.Fuzz(func(t *testing.T, source, name string) {
		if p, err := CompilePattern(source); err == nil && source != "" {
			expect(t, "Grants", p.Grants(name), p.Matches(name))
		}
	})
}
