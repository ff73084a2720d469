package definitions

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/lepusmq/lepus/mapping/topology"
)

const (
	// PollInterval is how often a Manager should look at its files. Kubernetes swaps
	// symbolic links above them, which a look notices and a file watch may not.
	PollInterval = time.Second
	// askTimeout is how long the other replicas have to say which version they hold.
	askTimeout     = 5 * time.Second
	versionService = "definitions.version"
)

// Cluster is a Log whose members can ask each other, as a *control.Plane is.
type Cluster interface {
	Log
	Handle(service string, handler func(ctx context.Context, request []byte) ([]byte, error))
	Call(ctx context.Context, member topology.MemberID, service string, request []byte) ([]byte, error)
}

// ManagerConfig sets up a Manager.
type ManagerConfig struct {
	Cluster Cluster
	// Path is the managed definitions file.
	Path string
	// Revision counts if the file has none of its own.
	Revision   uint64
	Components Components
	Logger     *slog.Logger
}

// Manager keeps the topology in step with a file that every replica has mounted.
//
// Replicas see a new file at different times, and must not undo each other. So
// a higher revision than the applied one is applied at once, and any other change
// only when all replicas hold it. That is how a rollback arrives: Helm brings
// back the old file with its old revision.
type Manager struct {
	config ManagerConfig
	// held is the version that this replica last read.
	held atomic.Pointer[Version]
	// file and parsed spare the parsing of a file that has not changed.
	file   []byte
	parsed *Document
	// record and applied do the same for the manifest.
	record  *topology.Parameter
	applied Version
}

// NewManager returns a manager that answers the other replicas. Call its Sync at start, and then every PollInterval.
func NewManager(config ManagerConfig) *Manager {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	m := &Manager{config: config}
	config.Cluster.Handle(versionService, func(context.Context, []byte) ([]byte, error) { return encode(m.held.Load()), nil })
	return m
}

// Sync reads the file, and applies it if its turn has come. A faulty file changes nothing. Calls must not overlap.
func (m *Manager) Sync(ctx context.Context) error {
	if err := m.sync(ctx); err != nil {
		return fmt.Errorf("%s: %w", m.config.Path, err)
	}
	return nil
}

func (m *Manager) sync(ctx context.Context) error {
	d, version, err := m.read()
	if err != nil {
		m.held.Store(nil)
		return err
	}
	m.held.Store(&version)
	if due, err := m.due(ctx, version); !due {
		return err
	}
	report, err := Reconcile(ctx, m.config.Cluster, d, version, m.config.Components)
	if _, faulty := errors.AsType[*Error](err); faulty {
		// Another replica may have been first, and removed what this one meant to.
		if due, err := m.due(ctx, version); !due {
			return err
		}
	}
	if err != nil {
		return err
	}
	m.config.Logger.Info("managed definitions applied", "revision", version.Revision)
	report.Log(m.config.Logger)
	return nil
}

func (m *Manager) read() (*Document, Version, error) {
	file, err := readFile(m.config.Path)
	if err != nil {
		return nil, Version{}, err
	}
	if m.parsed == nil || !bytes.Equal(file, m.file) {
		if m.parsed, err = Parse(file); err != nil {
			return nil, Version{}, err
		}
		m.file = file
	}
	d, err := m.parsed.withPasswords(filepath.Dir(m.config.Path))
	if err != nil {
		return nil, Version{}, err
	}
	digest := sha256.New()
	digest.Write(file)
	digest.Write(encode(d.Users))
	return d, Version{Revision: *cmp.Or(d.Revision, &m.config.Revision), Digest: hex.EncodeToString(digest.Sum(nil))}, nil
}

func (m *Manager) due(ctx context.Context, version Version) (bool, error) {
	view := m.config.Cluster.View()
	if record := view.GlobalParameter(manifestParameter); record == nil {
		return true, nil
	} else if record != m.record {
		last, err := readManifest(view)
		if err != nil {
			return false, err
		}
		m.record, m.applied = record, last.Version
	}
	return version != m.applied && (version.Revision > m.applied.Revision || m.allHold(ctx, view, version)), nil
}

func (m *Manager) allHold(ctx context.Context, view *topology.View, version Version) bool {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	for _, member := range view.Members() {
		if held, err := m.config.Cluster.Call(ctx, member.ID, versionService, nil); err != nil || !bytes.Equal(held, encode(version)) {
			return false
		}
	}
	return true
}
