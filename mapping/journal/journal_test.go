package journal

import (
	"bytes"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/store/memory"
)

var testLog = store.LogName{Label: "q", Queue: 1}

type writer struct {
	*Journal
	stored   chan store.Position
	replayed [][]byte
}

func open(t *testing.T, s store.Store, term uint64) (*writer, error) {
	w := &writer{stored: make(chan store.Position, 1024)}
	config := Config{
		Store: s, Name: testLog, Term: term, Entitled: func() bool { return true },
		Stored: func(at store.Position) { w.stored <- at }, Readers: NewReaders(2), Logger: slog.New(slog.DiscardHandler),
	}
	var err error
	w.Journal, err = Open(t.Context(), config, func(record store.Record) error {
		w.replayed = append(w.replayed, record.Data)
		return nil
	})
	if err == nil {
		t.Cleanup(w.Close)
	}
	return w, err
}

func mustOpen(t *testing.T, s store.Store, term uint64) *writer {
	t.Helper()
	w, err := open(t, s, term)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func (w *writer) write(data string, hasCheckpoint bool) store.Position {
	w.Append(append(NewRecord(len(data)), data...), hasCheckpoint)
	return <-w.stored
}

func (w *writer) readAll(t *testing.T, from store.Position, count int) (all [][]byte) {
	t.Helper()
	for after := (store.Position{}); len(all) < count; after = from {
		records, err := w.Read(from, after)
		if err != nil {
			t.Fatal(err)
		}
		for _, record := range records {
			all, from = append(all, record.Data), record.Position
		}
	}
	return all
}

func joined(records [][]byte) string { return string(bytes.Join(records, []byte(" "))) }

// appendRaw writes to the log behind the journal's back.
func appendRaw(t *testing.T, s store.Store, entries ...[]byte) {
	t.Helper()
	log, err := s.OpenQueueLog(t.Context(), testLog, func() bool { return true })
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	for _, entry := range entries {
		done := make(chan error, 1)
		log.Append(entry, func(_ store.Position, err error) { done <- err })
		if err := <-done; err != nil {
			t.Fatal(err)
		}
	}
}

func rawPart(number uint64, flags byte, data string) []byte {
	entry := append(make([]byte, headerSize), data...)
	(&header{flags: flags, term: 1, number: number}).put(entry)
	return entry
}

func TestRecordsOfAnySizeComeBackOnceAndInOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	w := mustOpen(t, memory.New(), 1)
	var want [][]byte
	for i := range 200 {
		size := []int{1, 300, partSize, partSize + 1, 3 * partSize}[max(random.IntN(40)-35, i%2)]
		want = append(want, bytes.Repeat([]byte{byte(i)}, size))
		w.Append(append(NewRecord(size), want[i]...), false)
	}
	first := <-w.stored
	for range len(want) - 1 {
		<-w.stored
	}
	if got := w.readAll(t, first, len(want)); !slices.EqualFunc(got, want, bytes.Equal) {
		t.Fatal("the records differ")
	}
}

func TestRecoveryStartsAtARecentCheckpointThatTrimKeeps(t *testing.T) {
	s := memory.New()
	w := mustOpen(t, s, 1)
	w.write("a", true)
	w.write("b", false)
	w.write("c", true)
	w.write("d", false)
	w.Trim(w.write("e", true))
	w.AwaitTrim()
	w.Close()
	if got := joined(mustOpen(t, s, 2).replayed); got != "c d e" {
		t.Fatalf("replayed %q", got)
	}
}

func TestRecoverySeesPastARepeatAndDropsAnUnfinishedRecord(t *testing.T) {
	const whole = flagFirst | flagLast
	s := memory.New()
	appendRaw(t, s, rawPart(1, whole|flagCheckpoint, "a"), rawPart(2, whole, "b"), rawPart(3, flagFirst, "half"),
		rawPart(1, whole|flagCheckpoint, "a"))
	w := mustOpen(t, s, 2)
	w.write("c", false)
	if replayed, read := joined(w.replayed), joined(w.readAll(t, store.Position{}, 3)); replayed != "a b" || read != "a b c" {
		t.Fatalf("replayed %q and read %q", replayed, read)
	}
}

func TestOpenRefusesWhatItCannotTrust(t *testing.T) {
	const whole = flagFirst | flagLast
	future := rawPart(1, whole, "a")
	future[0] = formatVersion + 1
	for want, entries := range map[string][][]byte{
		"format version 2":   {future},
		"number 3 follows 1": {rawPart(1, whole, "a"), rawPart(3, whole, "c")},
		"too short":          {{formatVersion}},
	} {
		s := memory.New()
		appendRaw(t, s, entries...)
		if _, err := open(t, s, 2); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnOlderTermCannotOpen(t *testing.T) {
	s := memory.New()
	newer := mustOpen(t, s, 2)
	newer.write("a", true)
	newer.Close()
	if _, err := open(t, s, 1); !errors.Is(err, ErrDeposed) {
		t.Fatalf("got %v", err)
	}
}

func TestAFencedWriterThatIsStillTheNewestGoesOn(t *testing.T) {
	s := memory.New()
	w := mustOpen(t, s, 2)
	first := w.write("a", true)
	if _, err := open(t, s, 1); !errors.Is(err, ErrDeposed) {
		t.Fatalf("got %v", err)
	}
	w.write("b", false)
	if got := joined(w.readAll(t, first, 2)); got != "a b" {
		t.Fatalf("read %q", got)
	}
}

func FuzzAssembler(f *testing.F) {
	f.Add(rawPart(1, flagFirst, "a"), rawPart(2, flagLast, "b"))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		var parts assembler
		for _, entry := range [][]byte{first, second, second} {
			before := parts.last.number
			if _, complete, _ := parts.add(store.Record{Data: entry}); complete && parts.last.number <= before {
				t.Fatal("a repeat completed a record")
			}
		}
	})
}
