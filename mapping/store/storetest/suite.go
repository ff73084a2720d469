package storetest

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lepusmq/lepus/mapping/store"
)

// Factory makes an empty place for logs, and returns a way to open a store on
// it. The suite closes each store before it opens the next on the same place.
type Factory func(t *testing.T) (open func() store.Store)

// fixture is one test's store.
type fixture struct {
	*testing.T
	store.Store
	ctx  context.Context
	open func() store.Store
}

var orders = store.LogName{Label: "orders", Queue: 1}

// Run checks a store against the contracts of package store.
func Run(t *testing.T, factory Factory) {
	for name, test := range map[string]func(*fixture){
		"an empty log":             emptyLog,
		"answers come in order":    answersInOrder,
		"records of every size":    everySize,
		"reading from a position":  readFromPosition,
		"a reader follows the log": readerFollows,
		"trimming":                 trimming,
		"taking a log over":        takeOver,
		"closing a log":            closing,
		"listing and deleting":     listAndDelete,
		"many command writers":     manyCommandWriters,
		"reopening the store":      reopening,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := &fixture{T: t, ctx: Context(t), open: factory(t)}
			f.Store = f.open()
			t.Cleanup(func() { Must(t, f.Close()) })
			test(f)
		})
	}
}

func (f *fixture) commandLog() store.Log {
	log, err := f.OpenCommandLog(f.ctx)
	Must(f, err)
	f.Cleanup(log.Close)
	return log
}

func (f *fixture) expectRefused(log store.Log) {
	f.Helper()
	if answer := Await(f, Start(log, []byte("refused"))); answer.Err == nil {
		f.Fatalf("an append was stored at %v, want an error", answer.Position)
	}
}

func (f *fixture) expectError(err, want error) {
	f.Helper()
	if !errors.Is(err, want) {
		f.Fatalf("got the error %v, want %v", err, want)
	}
}

func (f *fixture) expectEmpty(log store.Log) {
	f.Helper()
	if record, found, err := log.Last(f.ctx); found || err != nil {
		f.Fatalf("Last gave %v, %v, %v on an empty log", record, found, err)
	}
}

func (f *fixture) expectNothingMore(reader store.Reader) {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.ctx, 50*time.Millisecond)
	defer cancel()
	_, err := reader.Next(ctx)
	f.expectError(err, context.DeadlineExceeded)
}

func emptyLog(f *fixture) {
	for _, log := range []store.Log{Open(f, f, orders), f.commandLog()} {
		f.expectEmpty(log)
		f.expectNothingMore(Read(f, log, store.Position{}))
	}
}

func answersInOrder(f *fixture) {
	log := Open(f, f, orders)
	var appending sync.Mutex // an answer from inside Append would deadlock
	order := make(chan int, store.MaxPendingAppends)
	answers := make([]Answer, store.MaxPendingAppends)
	appending.Lock()
	for i, data := range Numbered("record", len(answers)) {
		log.Append(data, func(position store.Position, err error) {
			appending.Lock()
			defer appending.Unlock()
			answers[i] = Answer{position, err}
			order <- i
		})
	}
	appending.Unlock()
	var previous store.Position
	for want := range answers {
		if got := <-order; got != want || answers[want].Err != nil || !previous.Before(answers[want].Position) {
			f.Fatalf("answer %d was for append %d, with %v after %v", want, got, answers[got], previous)
		}
		previous = answers[want].Position
	}
}

func everySize(f *fixture) {
	log, random := Open(f, f, orders), rand.NewChaCha8([32]byte{1})
	var data [][]byte
	for _, size := range []int{0, 1, 2047, 2048, 5000, 512 << 10, store.MaxRecordSize, 3} {
		data = append(data, make([]byte, size))
		_, _ = random.Read(data[len(data)-1]) // never fails
	}
	records := Append(f, log, data...)
	Expect(f, Read(f, log, store.Position{}), records...)

	tooLarge, after := Start(log, make([]byte, store.MaxRecordSize+1)), Start(log, []byte("after"))
	if Await(f, tooLarge).Err == nil || Await(f, after).Err == nil {
		f.Fatal("a record that is too large, or the one after it, was stored")
	}
	ExpectLast(f, Open(f, f, orders), records[len(records)-1])
}

func readFromPosition(f *fixture) {
	log := Open(f, f, orders)
	records := Append(f, log, Numbered("record", 40)...)
	for _, start := range []int{0, 1, 16, 39} {
		reader := Read(f, log, records[start].Position)
		Expect(f, reader, records[start:]...)
		f.expectNothingMore(reader)
	}
	last, _, err := log.Last(f.ctx)
	Must(f, err)
	clear(last.Data) // it is ours to change
	ExpectLast(f, log, records[39])
}

func readerFollows(f *fixture) {
	log := Open(f, f, orders)
	reader := Read(f, log, store.Position{})
	for range 3 {
		f.expectNothingMore(reader)
		answer := Start(log, []byte("news"))
		got, err := reader.Next(f.ctx)
		Must(f, err)
		expectRecord(f, got, store.Record{Position: Await(f, answer).Position, Data: []byte("news")})
	}
	time.AfterFunc(10*time.Millisecond, reader.Close)
	_, err := reader.Next(f.ctx)
	f.expectError(err, store.ErrClosed)
}

func trimming(f *fixture) {
	log := Open(f, f, orders)
	records := Append(f, log, Numbered("record", 60)...)
	for _, keep := range []int{0, 35, 20, 35} { // an older mark changes nothing
		Must(f, log.Trim(f.ctx, records[keep].Position))
	}
	Expect(f, Read(f, log, records[35].Position), records[35:]...)

	// What is trimmed may stay for a while, but never shows with a gap.
	for _, from := range []store.Position{{}, records[10].Position} {
		var first store.Record
		reader, err := log.Read(f.ctx, from, 4)
		if err == nil {
			f.Cleanup(reader.Close)
			first, err = reader.Next(f.ctx)
		}
		exact := from != store.Position{}
		if exact && errors.Is(err, store.ErrTrimmed) {
			continue
		}
		Must(f, err)
		index := slices.IndexFunc(records, func(each store.Record) bool { return each.Position == first.Position })
		if index < 0 || index > 35 || exact && index != 10 {
			f.Fatalf("reading from %v started at %v", from, first.Position)
		}
		Expect(f, reader, records[index+1:]...)
	}

	Must(f, log.Trim(f.ctx, records[59].Position))
	log.Close()
	ExpectLast(f, Open(f, f, orders), records[59])
}

func takeOver(f *fixture) {
	old := Open(f, f, orders)
	records := Append(f, old, []byte("first"))
	if _, err := f.OpenQueueLog(f.ctx, orders, func() bool { return false }); err == nil {
		f.Fatal("the log was taken by a writer that is not entitled")
	}
	records = append(records, Append(f, old, []byte("second"))...)

	next := Open(f, f, orders)
	f.expectRefused(old)
	ExpectLast(f, next, records[1])
	records = append(records, Append(f, next, []byte("third"))...)
	next.Close()
	f.expectRefused(old) // although the log is free
	old.Close()

	free, err := f.OpenQueueLog(f.ctx, orders, func() bool { return false })
	Must(f, err)
	defer free.Close()
	reader := Read(f, free, store.Position{})
	Expect(f, reader, records...)
	f.expectNothingMore(reader)
}

func closing(f *fixture) {
	log := Open(f, f, orders)
	reader := Read(f, log, store.Position{})
	data := Numbered("record", store.MaxPendingAppends)
	var answers []<-chan Answer
	for _, each := range data {
		answers = append(answers, Start(log, each))
	}
	log.Close()
	var stored []store.Record
	for i, pending := range answers {
		if answer := Await(f, pending); answer.Err == nil {
			if len(stored) != i {
				f.Fatalf("append %d succeeded after append %d had failed", i, len(stored))
			}
			stored = append(stored, store.Record{Position: answer.Position, Data: data[i]})
		}
	}
	f.expectError(Await(f, Start(log, []byte("late"))).Err, store.ErrClosed)
	_, _, err := log.Last(f.ctx)
	f.expectError(err, store.ErrClosed)
	_, err = log.Read(f.ctx, store.Position{}, 1)
	f.expectError(err, store.ErrClosed)
	_, err = reader.Next(f.ctx)
	f.expectError(err, store.ErrClosed)
	f.expectError(log.Trim(f.ctx, store.Position{Segment: 1, Entry: 1}), store.ErrClosed)
	Expect(f, Read(f, Open(f, f, orders), store.Position{}), stored...)
}

func listAndDelete(f *fixture) {
	labels := []string{"", "partition", "a/b?c#d%2F e", "x-partition-1", "__x-DLQ", "\x00\xffé..", "TopicNotFound", strings.Repeat("é", 127)}
	names := []store.LogName{{Queue: math.MaxUint64, Lane: 255}, {Queue: math.MaxUint64}}
	for i, label := range labels {
		names = append(names, store.LogName{Label: label, Queue: uint64(i)})
	}
	f.commandLog()
	var logs []store.Log
	for _, name := range names {
		logs = append(logs, Open(f, f, name))
		Append(f, logs[len(logs)-1], []byte("record"))
	}
	listed, err := f.ListQueueLogs(f.ctx)
	Must(f, err)
	if len(listed) != len(names) {
		f.Fatalf("listed %v, want %v", listed, names)
	}
	for _, name := range listed {
		if !slices.ContainsFunc(names, func(each store.LogName) bool { return each.Queue == name.Queue && each.Lane == name.Lane }) {
			f.Fatalf("listed %v, which was never opened", name)
		}
		Must(f, f.DeleteQueueLog(f.ctx, name))
	}
	f.expectRefused(logs[0])
	Must(f, f.DeleteQueueLog(f.ctx, names[0]))
	if listed, err = f.ListQueueLogs(f.ctx); err != nil || len(listed) != 0 {
		f.Fatalf("listed %v, %v after deleting everything", listed, err)
	}
	f.expectEmpty(Open(f, f, names[0]))
}

func manyCommandWriters(f *fixture) {
	logs := []store.Log{f.commandLog(), f.commandLog(), f.commandLog()}
	var answers []<-chan Answer
	data := Numbered("command", 60)
	for i, each := range data {
		answers = append(answers, Start(logs[i%len(logs)], each))
	}
	var records []store.Record
	for i, pending := range answers {
		answer := Await(f, pending)
		Must(f, answer.Err)
		records = append(records, store.Record{Position: answer.Position, Data: data[i]})
	}
	slices.SortFunc(records, func(a, b store.Record) int {
		if a.Position.Before(b.Position) {
			return -1
		}
		return 1
	})
	for i, log := range logs {
		Expect(f, Read(f, log, store.Position{}), records...)
		ExpectLast(f, log, records[len(records)-1])
		Must(f, log.Trim(f.ctx, records[0].Position))
		if i > 0 {
			logs[i-1].Close() // which must not disturb the others
		}
	}
}

func reopening(f *fixture) {
	log := Open(f, f, orders)
	queued := Append(f, log, Numbered("record", 5)...)
	commands := Append(f, f.commandLog(), Numbered("command", 5)...)
	Must(f, f.Close())
	f.expectRefused(log)

	f.Store = f.open()
	log = Open(f, f, orders)
	queued = append(queued, Append(f, log, []byte("later"))...)
	Expect(f, Read(f, log, store.Position{}), queued...)
	Expect(f, Read(f, f.commandLog(), store.Position{}), commands...)
}
