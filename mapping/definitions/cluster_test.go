package definitions

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/lepusmq/lepus/mapping/topology"
)

// sharedLog is a topology that its members change without a store.
type sharedLog struct {
	view    *topology.View
	members map[topology.MemberID]*member
	// writes counts the proposals that changed something.
	writes int
}

type member struct {
	*sharedLog
	id       topology.MemberID
	services map[string]func(context.Context, []byte) ([]byte, error)
}

func newCluster(t testing.TB) *member {
	first := (&sharedLog{view: topology.New(), members: map[topology.MemberID]*member{}}).join(t)
	first.must(t, topology.Bootstrap{})
	return first
}

func (l *sharedLog) join(t testing.TB) *member {
	m := &member{l, topology.MemberID(len(l.members) + 1), map[string]func(context.Context, []byte) ([]byte, error){}}
	l.members[m.id] = m
	m.must(t, topology.Join{Name: "replica", MaxLevel: topology.MaxLevel})
	return m
}

func (m *member) Self() topology.MemberID { return m.id }
func (m *member) View() *topology.View    { return m.view }

func (m *member) Propose(_ context.Context, command topology.Command) (topology.Result, error) {
	result, changes := m.view.Try(m.id, command)
	if changes {
		m.writes++
		m.view, result, _ = m.view.Apply(topology.Envelope{Sender: m.id, Number: uint64(m.writes), Command: command})
	}
	return result, nil
}

func (m *member) Handle(service string, serve func(context.Context, []byte) ([]byte, error)) {
	m.services[service] = serve
}

func (m *member) Call(ctx context.Context, to topology.MemberID, service string, request []byte) ([]byte, error) {
	if serve := m.members[to].services[service]; serve != nil {
		return serve(ctx, request)
	}
	return nil, errors.New("no such service")
}

func (m *member) must(t testing.TB, commands ...topology.Command) {
	t.Helper()
	for _, command := range commands {
		if result, _ := m.Propose(t.Context(), command); result.Err != nil {
			t.Fatalf("%+v: %v", command, result.Err)
		}
	}
}

func (m *member) tryImport(t testing.TB, file string, options Options) (*Report, error) {
	d, err := Parse([]byte(file))
	if err != nil {
		return nil, err
	}
	return Import(t.Context(), m, d, options)
}

func (m *member) mustImport(t testing.TB, file string, options Options) []string {
	t.Helper()
	report, err := m.tryImport(t, file, options)
	if err != nil {
		t.Fatal(err)
	}
	return report.Warnings
}

func (m *member) export() string { return string(encode(Export(m.view))) }

// wantWarnings checks that there is one warning for each part, which holds it.
func wantWarnings(t *testing.T, got []string, parts ...string) {
	t.Helper()
	if !slices.EqualFunc(got, parts, strings.Contains) {
		t.Errorf("warnings are %q, want %q", got, parts)
	}
}
