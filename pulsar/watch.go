package pulsar

import (
	"context"
	"errors"
	"time"

	"github.com/lepusmq/lepus/mapping/store"
)

const (
	// watchInterval is how often a log that is being written is inspected.
	watchInterval = 3 * time.Second
	// maxStrikes is how many inspections in a row may find an append unanswered by a broker that is there.
	maxStrikes = 3
	// maxQuietLedgerSize is how much a ledger may hold and stay open once its log is quiet.
	maxQuietLedgerSize = 4 << 20
)

var errStuck = errors.New("the Pulsar broker answers, but has stopped storing this log's records")

// watch notices a log that has stored nothing for a while. The writer's lock guards it.
type watch struct {
	inspect    func()
	timer      *time.Timer // nil while there is nothing to watch
	stopped    bool
	progressed bool // since the last inspection
	strikes    int
	ledger     uint64
	ledgerSize int
}

func (w *watch) start() {
	if w.timer == nil && !w.stopped {
		w.timer = time.AfterFunc(watchInterval, w.inspect)
	}
}

func (w *watch) stop() {
	w.stopped = true
	if w.timer != nil {
		w.timer.Stop()
	}
}

func (w *watch) noteStored(position store.Position, size int) {
	if position.Segment != w.ledger {
		w.ledger, w.ledgerSize = position.Segment, 0
	}
	w.ledgerSize += size
	w.progressed, w.strikes = true, 0
}

func (l *log) inspect() {
	l.mu.Lock()
	silent := !l.watch.progressed && !l.watch.stopped
	waiting, large := len(l.pending) > 0, l.watch.ledgerSize > maxQuietLedgerSize
	l.watch.progressed = false
	l.mu.Unlock()

	switch {
	case silent && waiting:
		l.checkStuck()
	case silent && large:
		l.endLedger()
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.watch.timer = nil
	if !silent || len(l.pending) > 0 || l.watch.progressed {
		l.watch.start()
	}
}

// checkStuck tells an outage, which is waited out, from a producer that the
// client has silently forgotten, as it does after some refusals.
func (l *log) checkStuck() {
	ctx, cancel := context.WithTimeout(l.lifetime, watchInterval)
	defer cancel()
	_, _, err := l.cursor.last(ctx)

	l.mu.Lock()
	if l.watch.strikes++; l.watch.progressed || err != nil && !isFinal(err) {
		l.watch.strikes = 0
	}
	stuck := l.watch.strikes >= maxStrikes
	l.mu.Unlock()
	if stuck {
		l.abandon(errStuck)
	}
}

// endLedger lets Pulsar free a queue that goes idle. Pulsar frees only whole
// ledgers, and the newest record is always kept, so the queue's closing record
// must not share a ledger with gigabytes of settled ones.
func (l *log) endLedger() {
	if err := l.topic.unload(l.lifetime); err != nil && l.lifetime.Err() == nil && !isFinal(err) {
		l.owner.trouble.note("cannot unload " + l.topic.url() + ": " + err.Error())
	}
}
