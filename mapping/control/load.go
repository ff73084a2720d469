package control

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/topology"
)

var errNoStart = errors.New("it has lost its first records and holds no whole snapshot")

// load rebuilds the state up to the log's last record.
func load(ctx context.Context, log store.Log) (*state, error) {
	stored, found, err := log.Last(ctx)
	if err != nil || !found {
		return newState(), err
	}
	last, err := parseRecord(stored)
	if err != nil {
		return nil, err
	}
	history, err := scan(ctx, log, last.Base, last.position)
	if errors.Is(err, store.ErrTrimmed) {
		// The last record's writer had not yet seen the newest snapshot.
		history, err = scan(ctx, log, store.Position{}, last.position)
	}
	if err != nil {
		return nil, err
	}
	s, err := history.replay()
	if errors.Is(err, errNoStart) && last.position.Before(history.end) {
		return nil, store.ErrTrimmed // The log has moved on past what was its last record.
	}
	return s, err
}

// history is the newest whole snapshot in a stretch of the log, and the records after its cut.
type history struct {
	start, end store.Position
	founded    bool // The stretch starts with the log's first record.
	records    []record

	partial  assembler
	unsealed map[bodyID][]byte
	snapshot []byte
	seal     record
}

func scan(ctx context.Context, log store.Log, from, to store.Position) (*history, error) {
	reader, err := log.Read(ctx, from, readAhead)
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	h := &history{partial: assembler{}, unsealed: map[bodyID][]byte{}}
	for h.end.Before(to) {
		stored, err := reader.Next(ctx)
		if err != nil {
			return nil, err
		}
		r, err := parseRecord(stored)
		if err != nil {
			return nil, err
		}
		h.add(r)
	}
	return h, nil
}

func (h *history) add(r record) {
	if h.start == (store.Position{}) {
		h.start, h.founded = r.position, r.Founding
	}
	h.end = r.position
	if r.Kind == kindSnapshot {
		if body, whole := h.partial.add(r); whole {
			h.unsealed[r.bodyID()] = body
		}
		return
	}
	h.records = append(h.records, r)
	body, whole := h.unsealed[r.bodyID()]
	if r.Kind != kindSeal || !whole {
		return
	}
	delete(h.unsealed, r.bodyID())
	if !r.Base.Before(h.start) && h.seal.Base.Before(r.Base) {
		h.snapshot, h.seal = body, r
		h.records = slices.DeleteFunc(h.records, func(kept record) bool { return !r.Base.Before(kept.position) })
	}
}

func (h *history) replay() (*state, error) {
	s := newState()
	if h.snapshot != nil {
		if err := h.restore(s); err != nil {
			return nil, unreadable(h.seal.position, err)
		}
	} else if !h.founded {
		return nil, errNoStart
	}
	for _, r := range h.records {
		if err := s.apply(r, func(step) {}); err != nil {
			return nil, err
		}
	}
	s.position = h.end
	return s, nil
}

func (h *history) restore(s *state) error {
	sealed, _, err := parseFixed[seal](h.seal.body)
	if err != nil {
		return err
	}
	if sha256.Sum256(h.snapshot) != sealed.Hash {
		return errors.New("the snapshot does not match its hash")
	}
	if s.view, err = topology.Restore(h.snapshot); err != nil {
		return fmt.Errorf("restore the snapshot: %w", err)
	}
	s.revision, s.base, s.baseSize = sealed.Revision, h.seal.Base, len(h.snapshot)
	return nil
}
