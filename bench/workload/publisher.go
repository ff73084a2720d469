package workload

import (
	"errors"
	"fmt"
	"math"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/lepusmq/lepus/bench/client"
	"github.com/lepusmq/lepus/bench/payload"
)

var errNacked = errors.New("the server nacked a publish")

// window follows confirms, which may be cumulative or out of order.
type window struct {
	sent, answered uint64 // every publish up to answered is confirmed
	early          []bool // a ring of those confirmed beyond it
}

func (w *window) full() bool { return w.sent-w.answered == uint64(len(w.early)) }

func (w *window) confirm(tag uint64, multiple bool) error {
	size := uint64(len(w.early))
	if tag > w.sent || !multiple && (tag <= w.answered || w.early[tag%size]) {
		return fmt.Errorf("the server confirmed publish %d, which was not waiting", tag)
	}
	if !multiple {
		w.early[tag%size] = true
	}
	for next := (w.answered + 1) % size; w.answered < w.sent && (w.early[next] || multiple && w.answered < tag); {
		w.early[next] = false
		w.answered++
		if next++; next == size {
			next = 0
		}
	}
	return nil
}

// publisher sends on some of a run's routes in turn. It reads only when its
// window is full, so one goroutine does all.
type publisher struct {
	run         *run
	client      client.Client
	firstStream int
	routes      []route
	limit       uint64
	window      window
	head        [payload.StampSize]byte
}

func (r *run) openPublishers() ([]*publisher, error) {
	routes := r.plan.routes
	each, mode := len(routes), client.Confirms
	if r.publisherPerRoute {
		each = 1
	}
	if r.transactions {
		mode = client.Transactions
	}
	limit := max(1, r.messageLimit()/uint64(len(routes)/each))
	var publishers []*publisher
	for first := 0; first < len(routes); first += each {
		c, err := r.open(r.server.Publish, mode)
		if err != nil {
			return nil, err
		}
		publishers = append(publishers, &publisher{
			run: r, client: c, firstStream: first, routes: routes[first : first+each],
			limit: limit, window: window{early: make([]bool, r.window)},
		})
	}
	return publishers, nil
}

// messageLimit is how many messages the run may publish.
func (r *run) messageLimit() uint64 {
	limit := min(r.options.MaxBytes/int64(r.size*len(r.plan.routes[0].queues)), math.MaxUint32-1)
	if r.maxMessages > 0 {
		limit = min(limit, int64(r.maxMessages))
	}
	return uint64(max(1, limit))
}

// publish runs the publishers until all they sent is confirmed, and returns the deliveries that are due.
func (r *run) publish(publishers []*publisher) (deliveries int64, err error) {
	defer r.startClock()()
	var group errgroup.Group
	for _, p := range publishers {
		group.Go(func() error {
			err := p.send()
			if err != nil {
				r.fail(err)
			}
			return err
		})
	}
	err = group.Wait()
	for _, p := range publishers {
		deliveries += int64(p.window.sent) * int64(len(p.routes[0].queues))
	}
	return deliveries, err
}

func (p *publisher) send() error {
	r, start := p.run, time.Now()
	var stamp payload.Stamp
	for turn := 0; p.window.sent < p.limit && !r.timeUp.Load(); {
		if p.window.full() {
			if err := p.awaitAnswer(); err != nil {
				return err
			}
			continue
		}
		if r.pace > 0 {
			if err := p.awaitTurn(start); err != nil {
				return err
			}
			stamp.Time = r.now()
		}
		stamp.Stream = uint32(p.firstStream + turn)
		filler := r.bodies.Parts(stamp, &p.head)
		if err := p.client.Publish(&p.routes[turn].to, p.head[:], filler); err != nil {
			return err
		}
		p.window.sent++
		if turn++; turn == len(p.routes) {
			turn = 0
			stamp.Sequence++
		}
	}
	for p.window.answered < p.window.sent {
		if err := p.awaitAnswer(); err != nil {
			return err
		}
	}
	return nil
}

func (p *publisher) awaitTurn(start time.Time) error {
	due := start.Add(time.Duration(p.window.sent) * time.Second / time.Duration(p.run.pace))
	err := p.client.Flush()
	time.Sleep(time.Until(due))
	return err
}

func (p *publisher) awaitAnswer() error {
	if p.run.transactions {
		if err := p.client.Commit(); err != nil {
			return err
		}
	}
	event, err := p.client.Next()
	switch {
	case err != nil:
		return err
	case event.Kind == client.Committed:
		return p.window.confirm(p.window.sent, true)
	case event.Kind == client.Confirmed:
		return p.window.confirm(event.Tag, event.Multiple)
	}
	return errNacked
}
