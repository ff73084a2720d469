package topology

import (
	"slices"

	"github.com/lepusmq/lepus/codec"
)

// Apply returns the view after an envelope, the answer for its sender, and what changed.
// It reads nothing but its arguments, so every replica gets the same.
func (v *View) Apply(e Envelope) (*View, Result, Changes) {
	t, result := v.run(e)
	if result.Ignored {
		return v, result, Changes{}
	}
	if result.Err != nil {
		t = v.begin(e)
	}
	if sender := t.Member(e.Sender); sender != nil {
		counted := *sender
		counted.LastNumber = e.Number
		t.members.Put(e.Sender, &counted)
	}
	return t.View, result, t.changesSince(v)
}

// Try tells what Apply would answer to a sender's next command, and whether anything would change.
func (v *View) Try(sender MemberID, command Command) (result Result, changes bool) {
	e := Envelope{Sender: sender, Number: 1, Command: command}
	if m := v.Member(sender); m != nil {
		e.Number += m.LastNumber
	}
	t, result := v.run(e)
	return result, result.Err == nil && t.changed
}

func (v *View) run(e Envelope) (*txn, Result) {
	if err := v.admit(e); err != nil {
		return nil, Result{Err: err, Ignored: true}
	}
	t := v.begin(e)
	return t, e.Command.apply(t)
}

func (v *View) admit(e Envelope) *codec.Error {
	_, joins := e.Command.(Join)
	switch sender := v.Member(e.Sender); {
	case e.Command == nil:
		return codec.Errorf(codec.InternalError, "the envelope holds no command")
	case sender != nil && (joins || e.Number <= sender.LastNumber):
		return codec.Errorf(codec.InternalError, "the command is a repeat")
	case sender == nil && (!joins || e.Sender == 0 || slices.Contains(v.departed, e.Sender)):
		return codec.Errorf(codec.ConnectionForced, "this replica is not a member of the cluster")
	}
	return nil
}

// txn is a fork of a view that one envelope writes to. A refused command's txn
// is dropped, so a command may write before it has checked everything.
type txn struct {
	*View
	sender MemberID
	number uint64

	changed, rerouted bool
	changes           Changes
	touched           []QueueID
}

func (v *View) begin(e Envelope) *txn {
	return &txn{View: &View{v.counters, v.fork(), v.departed}, sender: e.Sender, number: e.Number}
}

func (t *txn) serial() uint64 {
	t.counters.NextSerial++
	return t.counters.NextSerial - 1
}

func (t *txn) routingChanged() {
	if !t.rerouted {
		t.counters.RoutingVersion++
	}
	t.changed, t.rerouted = true, true
}

func (t *txn) accessChanged()     { t.changed, t.changes.AccessChanged = true, true }
func (t *txn) parametersChanged() { t.changed, t.changes.ParametersChanged = true, true }
func (t *txn) membersChanged()    { t.changed, t.changes.MembersChanged = true, true }

func (t *txn) changesSince(before *View) Changes {
	slices.Sort(t.touched)
	for _, id := range slices.Compact(t.touched) {
		if change := (QueueChange{before.QueueByID(id), t.QueueByID(id)}); change.Old != change.New {
			t.changes.Queues = append(t.changes.Queues, change)
		}
	}
	return t.changes
}

func (c Batch) apply(t *txn) Result {
	for i, command := range c.Commands {
		if !fitsInBatch(command) {
			return Result{Err: invalid("a batch cannot hold a command of type %T", command), Index: i}
		}
		if result := command.apply(t); result.Err != nil {
			return Result{Err: result.Err, Index: i}
		}
	}
	return Result{}
}

func fitsInBatch(command Command) bool {
	switch command.(type) {
	case nil, Batch, Join, Heartbeat, Drain, Leave, Evict, RaiseLevel:
		return false
	}
	return true
}
