package control

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/store/memory"
	"github.com/lepusmq/lepus/mapping/topology"
)

const patience = 30 * time.Second

// member is a Plane with a handler that tests can hook into.
type member struct {
	*Plane
	t       testing.TB
	store   *faultyStore
	changed atomic.Pointer[func(*topology.View, topology.Changes)]
	frame   atomic.Pointer[func(topology.MemberID, []byte)]
}

func (m *member) Start(p *Plane) { m.Plane = p }

func (m *member) Changed(_, current *topology.View, changes topology.Changes) {
	if hook := m.changed.Load(); hook != nil {
		(*hook)(current, changes)
	}
}

func (m *member) Frame(from topology.MemberID, frame []byte) {
	if hook := m.frame.Load(); hook != nil {
		(*hook)(from, frame)
	}
}

func (m *member) onChanged(hook func(*topology.View, topology.Changes)) { m.changed.Store(&hook) }
func (m *member) onFrame(hook func(topology.MemberID, []byte))          { m.frame.Store(&hook) }

func tryJoin(ctx context.Context, t testing.TB, from store.Store, config Config) (*member, error) {
	m := &member{t: t, store: &faultyStore{Store: from}}
	config.Store, config.Handler = m.store, m
	config.Logger = slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))
	if config.Listen == "" {
		config.Listen = "127.0.0.1:0"
	}
	plane, err := Join(ctx, config)
	if err == nil {
		t.Cleanup(plane.Close)
	}
	return m, err
}

func joinWith(t testing.TB, from store.Store, config Config) *member {
	t.Helper()
	m, err := tryJoin(bounded(t, patience), t, from, config)
	if err != nil {
		t.Fatal(err)
	}
	m.propose(topology.Bootstrap{})
	return m
}

func join(t testing.TB, from store.Store) *member {
	t.Helper()
	return joinWith(t, from, Config{})
}

func trio(t testing.TB) (logs *memory.Store, a, b, c *member) {
	logs = memory.New()
	return logs, join(t, logs), join(t, logs), join(t, logs)
}

func bounded(t testing.TB, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

// briefly is for calls that are expected to wait for ever.
func briefly(t testing.TB) context.Context { return bounded(t, 100*time.Millisecond) }

func (m *member) propose(command topology.Command) topology.Result {
	m.t.Helper()
	result, err := m.Propose(bounded(m.t, patience), command)
	if err != nil || result.Err != nil {
		m.t.Errorf("%T: %v, %v", command, err, result.Err)
	}
	return result
}

func (m *member) has(queue string) bool { return m.View().Queue("/", queue) != nil }

func declare(name string) topology.DeclareQueue {
	return topology.DeclareQueue{Vhost: "/", Name: name, Durable: true, Connection: 1}
}

// filler is a command of about the given size, which replaces the one before it.
func filler(serial, size int) topology.Command {
	return topology.SetGlobalParameter{Name: "filler", Value: fmt.Appendf(nil, `"%d%s"`, serial, repeated(size))}
}

func repeated(size int) []byte {
	text := make([]byte, size)
	for i := range text {
		text[i] = 'a' + byte(i%23)
	}
	return text
}

func await[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("timed out")
	}
	return value
}

func eventually(t testing.TB, what string, met func() bool) {
	t.Helper()
	for end := time.Now().Add(patience); !met(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func requireAgreement(t testing.TB, members ...*member) {
	t.Helper()
	eventually(t, "all have the same state", func() bool {
		for _, m := range members {
			if m.View().Hash() != members[0].View().Hash() {
				return false
			}
		}
		return true
	})
	for _, m := range members {
		if m.Err() != nil {
			t.Fatal(m.Err())
		}
	}
}

func requireWaits(t testing.TB, what string, err error) {
	t.Helper()
	if !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("%s did not wait: %v", what, err)
	}
}

// gate holds up whoever passes while it is shut.
type gate struct{ opened atomic.Pointer[chan struct{}] }

func (g *gate) shut() { g.opened.Store(new(make(chan struct{}))) }

func (g *gate) open() {
	if opened := g.opened.Swap(nil); opened != nil {
		close(*opened)
	}
}

func (g *gate) pass(ctx context.Context) {
	if opened := g.opened.Load(); opened != nil {
		select {
		case <-*opened:
		case <-ctx.Done():
		}
	}
}

// faultyStore is one member's path to the command log.
type faultyStore struct {
	store.Store
	writes, reads gate
	// misread holds a record, and what is read in its place.
	misread atomic.Pointer[[2][]byte]
	// onAppend may fail an append. It stores the data, or not, by calling keep.
	onAppend atomic.Pointer[func(data []byte, keep func([]byte)) error]
}

func (s *faultyStore) cut()  { s.writes.shut(); s.reads.shut() }
func (s *faultyStore) heal() { s.writes.open(); s.reads.open() }

func (s *faultyStore) intercept(hook func(data []byte, keep func([]byte)) error) {
	s.onAppend.Store(&hook)
}

func (s *faultyStore) OpenCommandLog(ctx context.Context) (store.Log, error) {
	log, err := s.Store.OpenCommandLog(ctx)
	open, closeLog := context.WithCancel(context.Background())
	return &faultyLog{Log: log, store: s, open: open, close: closeLog}, err
}

type faultyLog struct {
	store.Log
	store *faultyStore
	open  context.Context
	close func()
}

func (l *faultyLog) Close() {
	l.Log.Close()
	l.close()
}

func (l *faultyLog) Append(data []byte, done func(store.Position, error)) {
	go func() {
		l.store.writes.pass(l.open)
		if hook := l.store.onAppend.Load(); hook != nil {
			if err := (*hook)(data, func(data []byte) { put(l.Log, data) }); err != nil {
				done(store.Position{}, err)
				return
			}
		}
		l.Log.Append(data, done)
	}()
}

func (l *faultyLog) Read(ctx context.Context, from store.Position, prefetch int) (store.Reader, error) {
	reader, err := l.Log.Read(ctx, from, prefetch)
	return faultyReader{reader, l.store}, err
}

type faultyReader struct {
	store.Reader
	store *faultyStore
}

func (r faultyReader) Next(ctx context.Context) (store.Record, error) {
	next, err := r.Reader.Next(ctx)
	r.store.reads.pass(ctx)
	if swap := r.store.misread.Load(); swap != nil && bytes.Equal(next.Data, swap[0]) {
		next.Data = swap[1]
	}
	return next, err
}

func put(log store.Log, data []byte) store.Position {
	stored := make(chan store.Position)
	log.Append(data, func(at store.Position, _ error) { stored <- at })
	return <-stored
}

func openLog(t testing.TB, from store.Store) store.Log {
	t.Helper()
	log, err := from.OpenCommandLog(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(log.Close)
	return log
}

// kept returns what the log holds.
func kept(t testing.TB, from store.Store) (records []record) {
	t.Helper()
	log := openLog(t, from)
	reader, err := log.Read(t.Context(), store.Position{}, readAhead)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	last, _, err := log.Last(t.Context())
	for stored := (store.Record{}); err == nil && stored.Position.Before(last.Position); {
		if stored, err = reader.Next(t.Context()); err == nil {
			var r record
			r, err = parseRecord(stored)
			records = append(records, r)
		}
	}
	if errors.Is(err, store.ErrTrimmed) {
		return kept(t, from)
	} else if err != nil {
		t.Fatal(err)
	}
	return records
}

// relay stands in front of a member's link, and can swallow what is sent to it.
type relay struct {
	gate
	config Config
}

func newRelay(t *testing.T, target string) *relay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	r := &relay{config: Config{Listen: target, Advertise: listener.Addr().String()}}
	go func() {
		for {
			from, err := listener.Accept()
			if err != nil {
				return
			}
			go r.carry(t.Context(), from, target)
		}
	}()
	return r
}

func (r *relay) carry(ctx context.Context, from net.Conn, target string) {
	defer from.Close()
	r.pass(ctx)
	to, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer to.Close()
	go func() { _, _ = io.Copy(from, to) }()
	buffer := make([]byte, 32<<10)
	for err == nil {
		var n int
		n, err = from.Read(buffer)
		r.pass(ctx)
		_, _ = to.Write(buffer[:n])
	}
}

// together runs tests that mostly wait all at once, whatever the number of cores.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	t.Parallel()
	var running sync.WaitGroup
	for name, test := range tests {
		running.Go(func() { t.Run(name, test) })
	}
	running.Wait()
}
