package pulsar

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/lepusmq/lepus/integration/pulsarproc"
	"github.com/lepusmq/lepus/integration/testenv"
	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/store/storetest"
)

// load appends numbered records, four at a time, and reads them back as they come.
type load struct {
	t   *testing.T
	log store.Log

	mu       sync.Mutex
	answered []store.Position // by number
	read     map[store.Position]uint64
}

func startLoad(t *testing.T, log store.Log) *load {
	l := &load{t: t, log: log, read: map[store.Position]uint64{}}
	reader := storetest.Read(t, log, store.Position{})
	var running sync.WaitGroup
	running.Go(l.write)
	running.Go(func() { l.follow(reader) })
	t.Cleanup(running.Wait)
	return l
}

func (l *load) write() {
	window := make(chan struct{}, 4)
	for number := uint64(0); ; number++ {
		select {
		case window <- struct{}{}:
		case <-l.t.Context().Done():
			return
		}
		l.log.Append(binary.BigEndian.AppendUint64(nil, number), func(position store.Position, err error) {
			l.mu.Lock()
			defer l.mu.Unlock()
			if err == nil {
				l.answered = append(l.answered, position)
				time.AfterFunc(2*time.Millisecond, func() { <-window })
			} else if l.t.Context().Err() == nil {
				l.t.Errorf("append %d: %v", number, err)
			}
		})
	}
}

// follow allows repeats, but no number before those below it.
func (l *load) follow(reader store.Reader) {
	var previous store.Position
	for next := uint64(0); ; {
		record, err := reader.Next(l.t.Context())
		if l.t.Context().Err() != nil {
			return
		}
		if err != nil || !previous.Before(record.Position) || binary.BigEndian.Uint64(record.Data) > next {
			l.t.Errorf("read %v, %v after %v, want a number up to %d", record, err, previous, next)
			return
		}
		number := binary.BigEndian.Uint64(record.Data)
		previous, next = record.Position, max(next, number+1)
		l.mu.Lock()
		l.read[record.Position] = number
		l.mu.Unlock()
	}
}

func (l *load) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.answered)
}

// expectProgress waits for new answers, and checks that every answered record was read where its answer said.
func (l *load) expectProgress() {
	l.t.Helper()
	target := l.count() + 20
	eventually(l.t, "appends were answered and read", func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.t.Failed() || len(l.answered) > target && l.read[l.answered[target]] != 0
	})
	if l.t.Failed() {
		l.t.FailNow()
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for number, position := range l.answered[:target] {
		if got, found := l.read[position]; !found || got != uint64(number) {
			l.t.Fatalf("record %d was answered with %v, where the reader saw %d, %v", number, position, got, found)
		}
	}
}

func TestFaultsLoseNothing(t *testing.T) {
	t.Parallel()
	server := pulsarproc.Start(t)
	config := configFor(t, server.PulsarServer, "lepus/default")
	logs := open(t, config)
	commands, err := logs.OpenCommandLog(t.Context())
	storetest.Must(t, err)
	loads := []*load{startLoad(t, commands), startLoad(t, storetest.Open(t, logs, orders))}

	idleName := store.LogName{Queue: 2}
	deposed := storetest.Open(t, open(t, config), idleName)
	idle := storetest.Open(t, logs, idleName)
	kept := storetest.Append(t, idle, storetest.Numbered("idle", 10)...)[9]
	storetest.Must(t, idle.Trim(t.Context(), kept.Position))

	recovers := func(fault string) {
		started := time.Now()
		for _, each := range loads {
			each.expectProgress()
		}
		t.Logf("writing and reading again %v after %s", time.Since(started).Round(time.Millisecond), fault)
	}
	recovers("the start")
	for range 3 {
		server.Unload(t, config.Namespace)
		recovers("an unload")
	}

	server.Freeze()
	expectCallsEndWithTheirContext(t, logs, idle, kept.Position)
	time.Sleep(operationTimeout)
	server.Thaw()
	recovers("a freeze")

	// Now the freeze meets the producers as they reconnect.
	server.Unload(t, config.Namespace)
	server.Freeze()
	time.Sleep(2*operationTimeout + time.Second)
	server.Thaw()
	recovers("a freeze during a move")

	server.Kill()
	expectCallsEndWithTheirContext(t, logs, idle, kept.Position)
	server.Restart(t)
	recovers("a restart")

	storetest.ExpectLast(t, idle, kept)
	storetest.Must(t, idle.Trim(t.Context(), storetest.Append(t, idle, []byte("later"))[0].Position))
	if storetest.Await(t, storetest.Start(deposed, []byte("deposed"))).Err == nil {
		t.Fatal("a deposed writer came back")
	}
	for _, each := range loads { // from the disk this time
		reader := storetest.Read(t, each.log, store.Position{})
		for number := range each.count() {
			each.expectStored(reader, number)
		}
	}
}

func (l *load) expectStored(reader store.Reader, number int) {
	l.mu.Lock()
	position := l.answered[number]
	l.mu.Unlock()
	for {
		record, err := reader.Next(l.t.Context())
		storetest.Must(l.t, err)
		if !record.Position.Before(position) {
			if record.Position != position || binary.BigEndian.Uint64(record.Data) != uint64(number) {
				l.t.Fatalf("record %d is gone from %v", number, position)
			}
			return
		}
	}
}

func expectCallsEndWithTheirContext(t *testing.T, logs *Store, log store.Log, keep store.Position) {
	t.Helper()
	other := store.LogName{Queue: 99}
	for name, call := range map[string]func(context.Context) error{
		"open":   func(ctx context.Context) error { return second(logs.OpenQueueLog(ctx, other, storetest.Entitled)) },
		"list":   func(ctx context.Context) error { return second(logs.ListQueueLogs(ctx)) },
		"delete": func(ctx context.Context) error { return logs.DeleteQueueLog(ctx, other) },
		"trim":   func(ctx context.Context) error { return log.Trim(ctx, keep) },
		"last":   func(ctx context.Context) error { _, _, err := log.Last(ctx); return err },
		"next":   func(ctx context.Context) error { return second(storetest.Read(t, log, keep).Next(ctx)) },
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		if err := call(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%s gave %v while Pulsar is away, want the context's error", name, err)
		}
		cancel()
	}
}

func TestAFrozenOwnerIsInNobodysWay(t *testing.T) {
	const variable = "LEPUS_TEST_FROZEN_NAMESPACE"
	if namespace := os.Getenv(variable); namespace != "" {
		log := storetest.Open(t, open(t, configFor(t, testenv.Pulsar(t), namespace)), orders)
		storetest.Append(t, log, storetest.Numbered("old", 10)...)
		fmt.Println("ready")
		_, err := io.ReadAll(os.Stdin)
		storetest.Must(t, err)
		if storetest.Await(t, storetest.Start(log, []byte("woken"))).Err == nil {
			t.Fatal("the woken owner stored a record")
		}
		return
	}
	t.Parallel()
	config := freshConfig(t)
	owner := exec.CommandContext(storetest.Context(t), os.Args[0], "-test.run=^"+t.Name()+"$")
	owner.Env = append(os.Environ(), variable+"="+config.Namespace)
	wake, err := owner.StdinPipe()
	storetest.Must(t, err)
	output, err := owner.StdoutPipe()
	storetest.Must(t, err)
	storetest.Must(t, owner.Start())
	if line, err := bufio.NewReader(output).ReadString('\n'); line != "ready\n" {
		t.Fatalf("the owner said %q, %v", line, err)
	}
	storetest.Must(t, owner.Process.Signal(syscall.SIGSTOP))

	logs, started := open(t, config), time.Now()
	log := storetest.Open(t, logs, orders)
	t.Logf("took the log over in %v", time.Since(started).Round(time.Millisecond))
	last := storetest.Append(t, log, []byte("new"))[0]
	storetest.Must(t, log.Trim(t.Context(), last.Position))
	eventually(t, "the backlog fell", func() bool { return keptOf(t, logs).Cursors[subscriptionName].Backlog == 1 })
	log.Close()

	storetest.Must(t, errors.Join(owner.Process.Signal(syscall.SIGCONT), wake.Close(), owner.Wait()))
	storetest.ExpectLast(t, storetest.Open(t, logs, orders), last)
}

func second[T any](_ T, err error) error { return err }
