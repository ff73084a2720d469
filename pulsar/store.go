// Package pulsar is the store on Apache Pulsar.
//
// A log is a topic. Its writer is a producer, exclusive for a queue's log. One
// subscription, whose consumer never receives, marks what Pulsar must keep.
// Records are read through readers, which that subscription knows nothing of.
// While Pulsar is away, calls wait for it until their context ends.
package pulsar

import (
	"context"
	"fmt"
	"sync"
	"time"

	client "github.com/apache/pulsar-client-go/pulsar"

	"github.com/lepusmq/lepus/mapping/store"
)

const (
	startTimeout = 30 * time.Second
	// maxConcurrentOpens keeps a burst of opens and deletes from running into timeouts.
	maxConcurrentOpens = 32
)

// Store keeps logs in one Pulsar namespace.
type Store struct {
	*access
	// The command log has connections of its own, so that heartbeats do not wait behind messages.
	commands, queues, queueWrites client.Client
	slots                         chan struct{}
	lifetime                      lifetime

	mu   sync.Mutex
	logs map[*log]struct{}
}

// Open connects to Pulsar, makes the namespace if it is absent, and pins its
// policies. It does not wait for a Pulsar that is down.
func Open(ctx context.Context, config Config) (*Store, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	s, err := newStore(ctx, config)
	if err != nil {
		return nil, err
	}
	if err = s.admin.prepareNamespace(ctx, s.Namespace); err == nil {
		err = s.connect(ctx)
	}
	if err != nil {
		go s.Close() // it may wait for longer than ctx
		return nil, err
	}
	s.trouble.logTo(s.Logger)
	return s, nil
}

func newStore(ctx context.Context, config Config) (*Store, error) {
	access, err := newAccess(ctx, config)
	if err != nil {
		return nil, err
	}
	return &Store{
		access:   access,
		slots:    make(chan struct{}, maxConcurrentOpens),
		lifetime: newLifetime(context.Background()),
		logs:     map[*log]struct{}{},
	}, nil
}

func (s *Store) connect(ctx context.Context) (err error) {
	for each, timeout := range map[*client.Client]time.Duration{
		&s.commands: operationTimeout, &s.queues: operationTimeout, &s.queueWrites: attachTimeout,
	} {
		if *each, err = await(ctx, func() (client.Client, error) { return s.newClient(timeout) }, discard); err != nil {
			return err
		}
	}
	return s.checkBroker(ctx, s.commands)
}

func (s *Store) exclusiveTopic(name string) topic {
	return topic{path: s.Namespace + "/" + name, admin: s.admin, client: s.queues, writes: s.queueWrites}
}

func (s *Store) queueTopic(name store.LogName) topic { return s.exclusiveTopic(queueTopicName(name)) }

// OpenCommandLog implements store.Store.
func (s *Store) OpenCommandLog(ctx context.Context) (store.Log, error) {
	opened := s.newLog(topic{path: s.Namespace + "/" + commandTopicName, admin: s.admin, client: s.commands, writes: s.commands})
	return s.finishOpening(opened, s.lifetime.retry(ctx, func(ctx context.Context) error {
		return opened.attach(ctx, client.ProducerAccessModeShared)
	}))
}

// OpenQueueLog implements store.Store.
func (s *Store) OpenQueueLog(ctx context.Context, name store.LogName, entitled func() bool) (store.Log, error) {
	opened := s.newLog(s.queueTopic(name))
	return s.finishOpening(opened, s.inTurn(ctx, func(ctx context.Context) error {
		return opened.takeOver(ctx, entitled)
	}))
}

func (s *Store) finishOpening(opened *log, err error) (store.Log, error) {
	if err != nil {
		closeAll(opened.Close)
		return nil, fmt.Errorf("cannot open %s: %w", opened.topic.url(), lineError{err})
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lifetime.Err() != nil {
		closeAll(opened.Close)
		return nil, store.ErrClosed
	}
	s.logs[opened] = struct{}{}
	return opened, nil
}

func (s *Store) forget(closed *log) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.logs, closed)
}

// inTurn retries attempt, and lets only so many attempts run at once.
func (s *Store) inTurn(ctx context.Context, attempt func(context.Context) error) error {
	return s.lifetime.retry(ctx, func(ctx context.Context) error {
		select {
		case s.slots <- struct{}{}:
			defer func() { <-s.slots }()
			return attempt(ctx)
		case <-ctx.Done():
			return ctx.Err()
		}
	})
}

// ListQueueLogs implements store.Store.
func (s *Store) ListQueueLogs(ctx context.Context) (logs []store.LogName, err error) {
	var topics []string
	err = s.lifetime.retry(ctx, func(ctx context.Context) (err error) {
		topics, err = s.admin.topicNames(ctx, s.Namespace)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot list the topics of %s: %w", s.Namespace, err)
	}
	for _, topic := range topics {
		if name, ok := parseQueueTopicName(topic); ok {
			logs = append(logs, name)
		}
	}
	return logs, nil
}

// DeleteQueueLog implements store.Store.
func (s *Store) DeleteQueueLog(ctx context.Context, name store.LogName) error {
	topic := s.queueTopic(name)
	if err := s.inTurn(ctx, topic.delete); err != nil {
		return fmt.Errorf("cannot delete %s: %w", topic.url(), err)
	}
	return nil
}

// Close closes every log, and the connections.
func (s *Store) Close() error {
	s.trouble.logTo(nil)
	s.mu.Lock()
	s.lifetime.end(store.ErrClosed)
	var logs, clients []func()
	for open := range s.logs {
		logs = append(logs, open.Close)
	}
	s.mu.Unlock()
	closeAndWait(logs...)
	for _, each := range []client.Client{s.commands, s.queues, s.queueWrites} {
		if each != nil {
			clients = append(clients, each.Close)
		}
	}
	closeAndWait(clients...)
	s.admin.http.CloseIdleConnections()
	return nil
}
