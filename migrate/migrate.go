// Package migrate copies definitions and moves messages between two brokers, each RabbitMQ or Lepus.
//
// It keeps no state of its own. A moved message has left its queue at the source, and an import
// can be repeated, so an interrupted migration is resumed by running it again.
package migrate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lepusmq/lepus/apiclient"
	"github.com/lepusmq/lepus/mover"
)

const (
	// ownPrefix starts the names of what a migration makes at the destination.
	ownPrefix      = "lepus-migrate-"
	connectionName = "lepus migrate"

	// A migration that follows looks for messages, and for new definitions, so often.
	followInterval  = 500 * time.Millisecond
	refreshInterval = 10 * time.Second
	cleanUpTimeout  = 10 * time.Second
)

// ErrIncomplete says that a migration has left messages at the source, or cannot start. Its report says why.
var ErrIncomplete = errors.New("the migration is not complete")

// Config describes a migration.
type Config struct {
	From, To Endpoint
	// Vhosts is empty for all.
	Vhosts []string
	// Definitions and Messages are what it takes. Shovels adds shovels and bridges to the definitions.
	Definitions, Messages, Shovels bool
	DryRun                         bool
	// Follow goes on moving messages until the context ends.
	Follow bool
	// Parallel is how many queues are moved at once, and Prefetch how many messages of each are under way.
	Parallel int
	Prefetch uint16
	// Patience is how long a queue may fail before it is given up.
	Patience time.Duration
	// Progress is called about once a second while messages move, and Warn for each fault that is retried.
	Progress func(Progress)
	Warn     func(text string)
}

// Progress is how far a migration has come.
type Progress struct {
	// Waiting is what the current pass over the queues has yet to move.
	Moved, Waiting uint64
	Active         int
}

type migration struct {
	config   Config
	from, to *broker
	report   *Report
	catalog  catalog
	known    map[string]*Queue
	// granted holds the vhosts in which the carrier has permissions.
	granted map[string]bool

	mu     sync.Mutex
	active map[*mover.Mover]struct{}
	// moved counts the messages of movers that have ended, and goal those that will have moved after this pass.
	moved, goal uint64
}

// Run migrates. The report is not nil once both brokers have been surveyed, even with an error.
func Run(ctx context.Context, config Config) (*Report, error) {
	m := &migration{config: config, known: map[string]*Queue{}, granted: map[string]bool{}, active: map[*mover.Mover]struct{}{}}
	var err error
	if m.from, err = connect(ctx, config.From); err != nil {
		return nil, fmt.Errorf("source: %w", err)
	}
	if m.to, err = connect(ctx, config.To); err != nil {
		return nil, fmt.Errorf("destination: %w", err)
	}
	m.report = &Report{Source: m.from.String(), Destination: m.to.String(), DryRun: config.DryRun, Definitions: map[string]int{}}
	if err := m.survey(ctx); err != nil {
		return nil, err
	}
	if len(m.report.Obstacles) > 0 {
		m.report.DryRun = true
		return m.report, ErrIncomplete
	}
	if config.DryRun {
		return m.report, nil
	}
	dismiss, err := m.engageCarrier(ctx)
	if err != nil {
		return nil, err
	}
	defer dismiss()
	if config.Definitions {
		if err := m.copyDefinitions(ctx, m.catalog); err != nil {
			return nil, err
		}
	}
	if !config.Messages {
		return m.report, nil
	}
	return m.report, m.moveMessages(ctx)
}

func (m *migration) copyDefinitions(ctx context.Context, c catalog) error {
	if err := m.forgetBookmarks(ctx, c); err != nil {
		return err
	}
	_, err := m.submit(ctx, c, false)
	return err
}

// engageCarrier makes the user who publishes at the destination. Only an impersonator can keep the user_id of others.
func (m *migration) engageCarrier(ctx context.Context) (dismiss func(), err error) {
	name, password := ownName(append([]string{m.from.address, m.to.address}, m.config.Vhosts...)...), rand.Text()
	path := apiclient.Path("users", name)
	if _, err := m.to.Do(ctx, http.MethodPut, path, fmt.Appendf(nil, `{"password":%q,"tags":"impersonator"}`, password)); err != nil {
		return nil, fmt.Errorf("cannot make a user at the destination: %w", err)
	}
	dismiss = func() { m.remove(ctx, path) }
	if _, err = m.from.Do(ctx, http.MethodGet, path, nil); err == nil {
		err = errors.New("the source and the destination are the same cluster")
	}
	if !apiclient.IsNotFound(err) {
		dismiss()
		return nil, err
	}
	m.to.amqp.User, m.to.amqp.Password, m.to.amqp.PasswordFile, m.to.amqp.External = name, password, "", false
	return dismiss, nil
}

// remove deletes something that the migration has made at the destination, even if ctx has ended.
func (m *migration) remove(ctx context.Context, path string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanUpTimeout)
	defer cancel()
	if _, err := m.to.Do(ctx, http.MethodDelete, path, nil); err != nil && !apiclient.IsNotFound(err) {
		m.config.Warn(fmt.Sprintf("cannot delete %s at the destination: %v", path, err))
	}
}

func (m *migration) moveMessages(ctx context.Context) error {
	watching, stopWatching := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() { m.showProgress(watching) })
	m.pass(ctx)
	if m.config.Follow {
		m.follow(ctx)
	}
	stopWatching()
	watcher.Wait()

	counting, cancel := context.WithTimeout(context.WithoutCancel(ctx), RequestTimeout)
	defer cancel()
	if err := m.count(counting); err != nil {
		return err
	}
	left := false
	for _, q := range m.report.Queues {
		if q.Type == "stream" && q.copied {
			q.Waiting = 0 // It keeps what has been copied.
		}
		left = left || q.Waiting > 0 || q.Error != ""
	}
	if left {
		return fmt.Errorf("%w: run it again to move the rest", ErrIncomplete)
	}
	return nil
}

// follow makes pass after pass. A broker that is away for a while does not end it.
func (m *migration) follow(ctx context.Context) {
	for refreshed, last := time.Now(), ""; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(followInterval):
		}
		var err error
		if time.Since(refreshed) > refreshInterval {
			refreshed, err = time.Now(), m.refresh(ctx)
		}
		if err = errors.Join(err, m.count(ctx)); err != nil && ctx.Err() == nil && err.Error() != last {
			last = err.Error()
			m.config.Warn(last)
		}
		m.pass(ctx)
	}
}

// refresh copies what is new or changed at the source, and so leaves other changes at the destination alone.
func (m *migration) refresh(ctx context.Context) error {
	current, _, err := m.readCatalog(ctx)
	if err != nil {
		return err
	}
	if news := current.without(m.catalog); news != nil && m.config.Definitions {
		if err := m.copyDefinitions(ctx, news); err != nil {
			return err
		}
	}
	m.catalog = current
	m.addQueues(current)
	return nil
}

// pass moves what each queue held when it was last counted.
func (m *migration) pass(ctx context.Context) {
	// RabbitMQ counts a stream's messages only now and then, so each stream is looked into.
	due := slices.DeleteFunc(slices.Clone(m.report.Queues), func(q *Queue) bool { return q.Waiting == 0 && q.Type != "stream" })
	m.mu.Lock()
	m.goal = m.moved
	for _, q := range due {
		if !q.copied {
			m.goal += q.Waiting
		}
	}
	m.mu.Unlock()
	var group errgroup.Group
	group.SetLimit(m.config.Parallel)
	for _, q := range due {
		granted := m.grant(ctx, q.Vhost)
		group.Go(func() error {
			err := granted
			if err == nil {
				err = m.moveQueue(ctx, q)
			}
			if ctx.Err() == nil {
				if q.Error = ""; err != nil {
					q.Error = strings.Join(strings.Fields(err.Error()), " ")
				}
			}
			return nil
		})
	}
	_ = group.Wait() // Each queue keeps its own error.
}

func (m *migration) grant(ctx context.Context, vhost string) error {
	if m.granted[vhost] {
		return nil
	}
	err := m.to.Grant(ctx, vhost, m.to.amqp.User, apiclient.Permission{Configure: ".*", Write: ".*", Read: ".*"})
	m.granted[vhost] = err == nil
	return err
}

func (m *migration) showProgress(ctx context.Context) {
	var last Progress
	for ticks := time.Tick(time.Second); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		m.mu.Lock()
		now := Progress{Moved: m.moved, Active: len(m.active)}
		for active := range m.active {
			now.Moved += active.Status().Moved
		}
		now.Waiting = max(m.goal, now.Moved) - now.Moved
		m.mu.Unlock()
		if now.Moved != last.Moved || now.Waiting > 0 {
			m.config.Progress(now)
		}
		last = now
	}
}
