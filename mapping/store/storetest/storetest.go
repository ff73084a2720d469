// Package storetest holds the one test suite that every store passes, and
// helpers for the tests that a store has of its own.
package storetest

import (
	"bytes"
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/lepusmq/lepus/mapping/store"
)

// patience only ends a test that hangs.
const patience = 2 * time.Minute

// Context returns a context that ends with the test, or when it hangs.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

// Must ends the test if err is not nil.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Entitled always allows a take-over.
func Entitled() bool { return true }

// Open opens a queue log, and closes it when the test ends.
func Open(t testing.TB, logs store.Store, name store.LogName) store.Log {
	t.Helper()
	log, err := logs.OpenQueueLog(Context(t), name, Entitled)
	Must(t, err)
	t.Cleanup(log.Close)
	return log
}

// Answer is the outcome of an append.
type Answer struct {
	Position store.Position
	Err      error
}

// Start appends data, and returns the channel on which the answer comes.
func Start(log store.Log, data []byte) <-chan Answer {
	answer := make(chan Answer, 1)
	log.Append(data, func(position store.Position, err error) {
		answer <- Answer{position, err}
		close(answer) // a second answer panics
	})
	return answer
}

// Await waits for an answer.
func Await(t testing.TB, answer <-chan Answer) Answer {
	t.Helper()
	select {
	case got := <-answer:
		return got
	case <-time.After(patience):
		t.Fatal("an append was never answered")
		return Answer{}
	}
}

// Append stores each of data, several at a time, and returns the records.
func Append(t testing.TB, log store.Log, data ...[]byte) []store.Record {
	t.Helper()
	records := make([]store.Record, len(data))
	answers := make([]<-chan Answer, len(data))
	for i, started := 0, 0; i < len(data); i++ {
		for ; started < min(len(data), i+store.MaxPendingAppends); started++ {
			answers[started] = Start(log, data[started])
		}
		answer := Await(t, answers[i])
		Must(t, answer.Err)
		records[i] = store.Record{Position: answer.Position, Data: data[i]}
	}
	return records
}

// Numbered returns count different short records.
func Numbered(prefix string, count int) [][]byte {
	data := make([][]byte, count)
	for i := range data {
		data[i] = fmt.Appendf(nil, "%s %d", prefix, i)
	}
	return data
}

// Read opens a reader, and closes it when the test ends.
func Read(t testing.TB, log store.Log, from store.Position) store.Reader {
	t.Helper()
	reader, err := log.Read(Context(t), from, 4)
	Must(t, err)
	t.Cleanup(reader.Close)
	return reader
}

// Expect checks that the reader's next records are exactly want.
func Expect(t testing.TB, reader store.Reader, want ...store.Record) {
	t.Helper()
	ctx := Context(t)
	for _, each := range want {
		got, err := reader.Next(ctx)
		Must(t, err)
		expectRecord(t, got, each)
	}
}

// ExpectLast checks the log's newest record.
func ExpectLast(t testing.TB, log store.Log, want store.Record) {
	t.Helper()
	got, found, err := log.Last(Context(t))
	Must(t, err)
	if !found {
		t.Fatalf("no last record, want the one at %v", want.Position)
	}
	expectRecord(t, got, want)
}

func expectRecord(t testing.TB, got, want store.Record) {
	t.Helper()
	if got.Position != want.Position || !bytes.Equal(got.Data, want.Data) {
		t.Fatalf("got %.20q (%d bytes) at %v, want %.20q (%d bytes) at %v",
			got.Data, len(got.Data), got.Position, want.Data, len(want.Data), want.Position)
	}
}
