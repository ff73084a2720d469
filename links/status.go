package links

import "github.com/lepusmq/lepus/mover"

// Terminated is the state of a link that makes no more attempts until it is restarted or changed.
const Terminated mover.State = "terminated"

// Status is a link as the replica that runs it sees it. The counts start when it does.
type Status struct {
	Key
	mover.Status
}

// Statuses describes the links that run on this replica.
func (r *Runner) Statuses() []Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	statuses := make([]Status, 0, len(r.workers))
	for key, w := range r.workers {
		if w.life.Err() != nil {
			continue
		}
		status := Status{Key: key, Status: mover.Status{State: mover.Starting}}
		if w.mover != nil {
			status.Status = w.mover.Status()
		}
		if w.fault != nil {
			status.State, status.Reason, status.Since = Terminated, w.fault.Error(), w.failedAt
		}
		statuses = append(statuses, status)
	}
	return statuses
}
