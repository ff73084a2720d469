package relay

import "sync"

// Valve stops and resumes one direction of any number of connections. A shut
// valve is a silent network: nothing passes, not even a close, and nothing is
// lost. The zero Valve is open, and so is a nil one.
type Valve struct {
	mu     sync.Mutex
	opened chan struct{} // nil while open
}

// Shut holds back all traffic until Open.
func (v *Valve) Shut() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.opened == nil {
		v.opened = make(chan struct{})
	}
}

// Open lets traffic pass, beginning with what was held back.
func (v *Valve) Open() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.opened != nil {
		close(v.opened)
		v.opened = nil
	}
}

// pass waits until the valve is open, and reports false if done comes first.
func (v *Valve) pass(done <-chan struct{}) bool {
	if v == nil {
		return true
	}
	v.mu.Lock()
	opened := v.opened
	v.mu.Unlock()
	if opened == nil {
		return true
	}
	select {
	case <-opened:
		return true
	case <-done:
		return false
	}
}
