package control

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/store/memory"
	"github.com/lepusmq/lepus/mapping/topology"
)

func kindOf(data []byte) recordKind {
	h, _, _ := parseFixed[header](data)
	return h.Kind
}

func awaitTrim(t *testing.T, logs store.Store) {
	t.Helper()
	eventually(t, "the log is trimmed", func() bool { return kept(t, logs)[0].Kind == kindCut })
}

func TestLogStaysBoundedUnderHeartbeatsAndChurn(t *testing.T) {
	t.Parallel()
	logs, a, b, c := trio(t)
	members := []*member{a, b, c}
	for round := range 8 {
		for i := range 600 {
			if m := members[i%3]; i%10 == 0 {
				queue := m.propose(declare("q")).Queue
				m.propose(topology.DeleteQueue{Queue: queue.ID})
			} else {
				m.propose(topology.Heartbeat{})
			}
		}
		members[0].propose(declare(fmt.Sprint("kept", round)))
		members[0].Close()
		members = append(members[1:], join(t, logs))
	}
	requireAgreement(t, members...)
	eventually(t, "the log is short", func() bool { return len(kept(t, logs)) <= minSnapshotBacklog/recordOverhead })
	if count := members[2].View().QueueCount(); count != 8 {
		t.Errorf("the newest member knows %d queues", count)
	}
}

func TestLargeSnapshotIsSplitAndWhatFollowsItsCutIsReplayed(t *testing.T) {
	t.Parallel()
	logs, a, b, _ := trio(t)
	var parts gate
	parts.shut()
	writing := make(chan struct{}, 16)
	a.store.intercept(func(data []byte, _ func([]byte)) error {
		if kindOf(data) == kindSnapshot {
			writing <- struct{}{}
			parts.pass(t.Context())
		}
		return nil
	})
	b.propose(filler(0, 3*maxPartSize))
	await(t, writing)
	a.propose(declare("meanwhile"))
	parts.open()
	awaitTrim(t, logs)
	if len(writing) != 3 {
		t.Errorf("the snapshot took %d records", 1+len(writing))
	}
	newcomer := join(t, logs)
	requireAgreement(t, a, b, newcomer)
	if !newcomer.has("meanwhile") {
		t.Error("the newcomer has missed a command")
	}
}

func TestHalfWrittenSnapshotIsNeitherUsedNorTrimmedTo(t *testing.T) {
	t.Parallel()
	for _, diesBefore := range []recordKind{kindSnapshot, kindSeal} {
		logs := memory.New()
		m := join(t, logs)
		m.propose(filler(0, minSnapshotBacklog))
		awaitTrim(t, logs)
		m.store.intercept(func(data []byte, _ func([]byte)) error {
			if h, _, _ := parseFixed[header](data); h.Kind == diesBefore && h.Part == h.Parts-1 {
				m.end(ErrClosed)
				return errInjected
			}
			return nil
		})
		_, _ = m.Propose(t.Context(), filler(1, 2*maxPartSize))
		await(t, m.ctx.Done())
		m.Close()
		if got := join(t, logs).View().GlobalParameter("filler"); len(got.Value) < 2*maxPartSize {
			t.Errorf("the newcomer has a value of %d bytes", len(got.Value))
		}
	}
}

func TestCutInsideASplitCommandGivesNoSnapshot(t *testing.T) {
	t.Parallel()
	logs, a, b, _ := trio(t)
	var cutting, secondPart gate
	cutting.shut()
	secondPart.shut()
	held := make(chan struct{}, 16)
	hold := func(data []byte, _ func([]byte)) error {
		if h, _, _ := parseFixed[header](data); h.Kind == kindCut {
			held <- struct{}{}
			cutting.pass(t.Context())
		} else if h.Kind == kindCommands && h.Part == 1 {
			held <- struct{}{}
			secondPart.pass(t.Context())
		}
		return nil
	}
	a.store.intercept(hold)
	b.store.intercept(hold)
	a.propose(filler(0, minSnapshotBacklog))
	await(t, held)
	_, _ = b.Propose(briefly(t), filler(1, maxPartSize))
	await(t, held)
	cutting.open()
	eventually(t, "the cut is stored", func() bool {
		return slices.ContainsFunc(kept(t, logs), func(r record) bool { return r.Kind == kindCut })
	})
	eventually(t, "the snapshot is given up", func() bool { return !a.snapshotting.Load() })
	if a.Stats().Snapshots != 0 {
		t.Fatal("a snapshot would have lost half a command")
	}
	secondPart.open()
	awaitTrim(t, logs)
	requireAgreement(t, a, b, join(t, logs))
}

func TestLateCutOfAFormerMemberDoesNotEndSnapshots(t *testing.T) {
	t.Parallel()
	logs := memory.New()
	m := join(t, logs)
	var late sync.Once
	m.store.intercept(func(data []byte, keep func([]byte)) error {
		if kindOf(data) == kindSeal {
			late.Do(func() { keep(encodeRecord(header{Kind: kindCut, Writer: 1, Serial: 1}, nil)) })
		}
		return nil
	})
	m.propose(filler(0, minSnapshotBacklog))
	awaitTrim(t, logs)
	m.propose(filler(1, minSnapshotBacklog))
	eventually(t, "another snapshot is stored", func() bool { return m.Stats().Snapshots > 1 })
}

func TestTrimWaitsForASlowMember(t *testing.T) {
	t.Parallel()
	logs, a, b, _ := trio(t)
	b.store.reads.shut()
	if _, err := a.ProposeLocal(t.Context(), filler(0, maxShortcutSize)); err != nil {
		t.Fatal(err)
	}
	eventually(t, "a snapshot is stored", func() bool { return a.Stats().Snapshots == 1 })
	requireWaits(t, "the barrier", a.Barrier(briefly(t)))
	if !kept(t, logs)[0].Founding {
		t.Fatal("the log was trimmed under a member")
	}
	b.store.reads.open()
	awaitTrim(t, logs)
	requireAgreement(t, a, b)
}

func TestNewcomerFindsTheSnapshotWhenTheLastRecordPointsToAnOlderOne(t *testing.T) {
	t.Parallel()
	logs := memory.New()
	m := join(t, logs)
	m.propose(declare("q"))
	m.propose(filler(0, minSnapshotBacklog))
	awaitTrim(t, logs)
	m.Close()
	put(openLog(t, logs), encodeRecord(header{Kind: kindCommands, Base: store.Position{Segment: 1}}, nil))
	if !join(t, logs).has("q") {
		t.Error("the queue is lost")
	}
}

func TestDamagedLogIsRefused(t *testing.T) {
	t.Parallel()
	for want, damage := range map[string]func(store.Log){
		"no whole snapshot": func(log store.Log) {
			_ = log.Trim(t.Context(), put(log, encodeRecord(header{Kind: kindCommands}, nil)))
		},
		"format version is 9": func(log store.Log) { put(log, []byte{9}) },
		"header is damaged":   func(log store.Log) { put(log, encodeRecord(header{Kind: 99}, nil)) },
		"cut short":           func(log store.Log) { put(log, encodeRecord(header{Kind: kindCommands}, []byte{5, 1})) },
		"match its hash": func(log store.Log) {
			at := put(log, encodeRecord(header{Kind: kindCut}, nil))
			put(log, encodeRecord(header{Kind: kindSnapshot}, topology.New().Snapshot()))
			put(log, encodeRecord(header{Kind: kindSeal, Base: at}, appendFixed(nil, seal{})))
		},
	} {
		logs := memory.New()
		join(t, logs).Close()
		damage(openLog(t, logs))
		before, _, _ := openLog(t, logs).Last(t.Context())
		if _, err := tryJoin(t.Context(), t, logs, Config{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
		if after, _, _ := openLog(t, logs).Last(t.Context()); after.Position != before.Position {
			t.Errorf("%s: the log was written to", want)
		}
	}
}

func TestMemberStopsAtARecordThatItCannotRead(t *testing.T) {
	t.Parallel()
	logs := memory.New()
	m := join(t, logs)
	put(openLog(t, logs), []byte{9})
	await(t, m.Evicted())
	if m.Serving() || !strings.Contains(m.Err().Error(), "format version is 9") {
		t.Errorf("serving: %v, %v", m.Serving(), m.Err())
	}
}

func TestMemberThatHasDivergedLeaves(t *testing.T) {
	t.Parallel()
	logs, a, b, c := trio(t)
	empty := encodeRecord(header{Kind: kindCommands}, nil)
	forged, _ := topology.Envelope{Sender: c.Self(), Number: 1 << 40, Command: topology.Heartbeat{}}.Encode()
	b.store.misread.Store(&[2][]byte{empty, encodeRecord(header{Kind: kindCommands}, appendEnvelope(nil, forged))})
	put(openLog(t, logs), empty)
	eventually(t, "it has diverged", func() bool { return b.View().Member(c.Self()).LastNumber == 1<<40 })
	a.propose(filler(0, minSnapshotBacklog))
	await(t, b.Evicted())
	if !errors.Is(b.Err(), errDiverged) {
		t.Error(b.Err())
	}
	requireAgreement(t, a, c)
}

func FuzzRecord(f *testing.F) {
	joined, _ := topology.Envelope{Sender: 1, Number: 1, Command: topology.Join{MaxLevel: topology.MaxLevel}}.Encode()
	f.Add(encodeRecord(header{Kind: kindCommands, Founding: true}, appendEnvelope(nil, joined)), encodeRecord(header{Kind: kindCut}, nil))
	f.Add(encodeRecord(header{Kind: kindSnapshot}, []byte{1}), encodeRecord(header{Kind: kindSeal, Base: store.Position{Segment: 1}}, nil))
	f.Fuzz(func(t *testing.T, first, second []byte) {
		h := &history{partial: assembler{}, unsealed: map[bodyID][]byte{}}
		for entry, data := range [][]byte{first, second} {
			r, err := parseRecord(store.Record{Position: store.Position{Segment: 1, Entry: uint64(entry)}, Data: data})
			if err != nil {
				return
			}
			h.add(r)
		}
		if s, err := h.replay(); err == nil && (s.view == nil || s.position != h.end) {
			t.Errorf("replayed to %+v", s)
		}
	})
}
