package proxy

import "sync"

const (
	// smallBatch is the largest read that counts as one-at-a-time traffic.
	smallBatch = 2 << 10
	// maxErrands bounds the writes that one reader does for others, and so how long they wait for it.
	maxErrands = 4
)

// errands let a reader write the deliveries and confirms that its flush causes on other connections.
// Starting a goroutine for them, and waking a thread for it, would be a third of the cost of a
// remote procedure call. Bulk traffic does not come here: it gains more from a second core.
type errands struct {
	mu sync.Mutex
	// flushing counts the readers that will look at waiting in a moment.
	flushing int
	waiting  [maxErrands]*connection
	count    int
}

// offer tells whether some reader will write for c, whose writer's role the caller has claimed.
func (e *errands) offer(c *connection) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.flushing == 0 || e.count == maxErrands {
		return false
	}
	e.waiting[e.count] = c
	e.count++
	return true
}

// runAfter calls flush, which must not block, and then does the writes that were offered meanwhile.
func (e *errands) runAfter(flush func()) {
	e.mu.Lock()
	e.flushing++
	e.mu.Unlock()
	defer e.run()
	flush()
}

func (e *errands) run() {
	e.mu.Lock()
	waiting, count := e.waiting, e.count
	clear(e.waiting[:])
	e.flushing, e.count = e.flushing-1, 0
	e.mu.Unlock()
	for _, c := range waiting[:count] {
		c.locked(c.out.rotate)
		c.writeAtOnce()
	}
}
