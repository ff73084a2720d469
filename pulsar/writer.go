package pulsar

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	client "github.com/apache/pulsar-client-go/pulsar"

	"github.com/lepusmq/lepus/mapping/store"
)

// maxPendingSends leaves room above what the contract asks for.
const maxPendingSends = 4 * store.MaxPendingAppends

var errFenced = errors.New("the log was deleted or taken by another writer")

// pendingAppend is an append that has not been answered.
type pendingAppend struct {
	done     func(store.Position, error)
	size     int
	started  time.Time
	sending  bool // the client may still be copying the data
	stored   bool
	position store.Position
}

// writer keeps the order of answers, whatever the producer does: it reports
// some failures inside the call, some out of order, and some by a panic.
type writer struct {
	producer client.Producer
	observe  func(int, time.Duration)
	sendLock sync.Mutex // makes the order of sends that of pending

	mu        sync.Mutex
	pending   []*pendingAppend
	answering bool
	failure   error
	watch     watch
}

func newWriter(observe func(int, time.Duration), inspect func()) *writer {
	return &writer{observe: observe, watch: watch{inspect: inspect}}
}

func (w *writer) disconnect() {
	if w.producer != nil {
		w.producer.Close()
	}
}

func (w *writer) Append(data []byte, done func(store.Position, error)) {
	next := &pendingAppend{done: done, size: len(data), started: time.Now(), sending: true}
	w.sendLock.Lock()
	defer w.sendLock.Unlock()

	w.mu.Lock()
	w.pending = append(w.pending, next)
	failed := w.failure != nil
	w.watch.start()
	w.mu.Unlock()

	if !failed {
		w.send(next, data)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	next.sending = false
	if w.failure != nil {
		go w.answer()
	}
}

func (w *writer) send(next *pendingAppend, data []byte) {
	if len(data) > store.MaxRecordSize {
		w.abandon(fmt.Errorf("a record of %d bytes is too large", len(data)))
		return
	}
	if len(data) == 0 {
		data = nil // the client's readers drop an empty payload as corrupt, but not an absent one
	}
	defer func() {
		if recover() != nil { // the client closed a channel of the fenced producer under us
			w.abandon(errFenced)
		}
	}()
	w.producer.SendAsync(context.Background(), &client.ProducerMessage{Payload: data},
		func(id client.MessageID, _ *client.ProducerMessage, err error) {
			switch {
			case err == nil:
				w.stored(next, positionOf(id))
			case errors.Is(err, client.ErrProducerClosed):
				w.abandon(errFenced)
			default:
				w.abandon(fmt.Errorf("cannot append to %s: %w", w.producer.Topic(), lineError{err}))
			}
		})
}

// stored runs on the goroutine that reads the connection.
func (w *writer) stored(appended *pendingAppend, position store.Position) {
	w.mu.Lock()
	if w.failure == nil {
		appended.stored, appended.position = true, position
		w.watch.noteStored(position, appended.size)
	}
	w.mu.Unlock()
	if w.observe != nil {
		w.observe(appended.size, time.Since(appended.started))
	}
	w.answer()
}

// fail ends appending, and reports whether it was the first to do so.
func (w *writer) fail(cause error) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failure != nil {
		return false
	}
	w.failure = cause
	w.watch.stop()
	go w.answer()
	return true
}

// abandon also closes the producer, which must not send later records again.
func (w *writer) abandon(cause error) {
	if w.fail(cause) {
		closeAll(w.disconnect)
	}
}

// answer calls done for the oldest appends whose outcome is known, from one goroutine at a time.
func (w *writer) answer() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.answering {
		return
	}
	w.answering = true
	for len(w.pending) > 0 {
		oldest, err := w.pending[0], w.failure
		if oldest.stored {
			err = nil
		} else if err == nil || oldest.sending {
			break
		}
		w.pending[0] = nil
		w.pending = w.pending[1:]
		w.mu.Unlock()
		oldest.done(oldest.position, err)
		w.mu.Lock()
	}
	w.answering = false
}
