package definitions

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/lepusmq/lepus/mapping/access"
	"github.com/lepusmq/lepus/mapping/topology"
)

// Log is the replicated topology, as a *control.Plane offers it.
type Log interface {
	Self() topology.MemberID
	View() *topology.View
	Propose(context.Context, topology.Command) (topology.Result, error)
}

// Options adjust an import.
type Options struct {
	// Vhost, if set, receives all queues, exchanges, bindings, policies and
	// parameters, whichever vhost they name, and the rest is left out.
	Vhost      string
	Components Components
	// By is who imports, or nil for the server itself.
	By *access.Principal
}

func (o Options) principal() *access.Principal { return cmp.Or(o.By, access.Internal()) }

// Report tells what an import left out or kept, and what will have no effect.
type Report struct {
	Warnings []string `json:"warnings"`
}

// Log writes each warning to a logger.
func (r *Report) Log(logger *slog.Logger) {
	for _, warning := range r.Warnings {
		logger.Warn("definitions", "warning", warning)
	}
}

// Import applies all of a document or, if an entry is at fault, none of it and
// returns an *Error. It deletes nothing, and a repeat changes nothing.
func Import(ctx context.Context, log Log, d *Document, options Options) (*Report, error) {
	p, err := planImport(log, d, options)
	if err != nil {
		return nil, err
	}
	return p.propose(ctx, log)
}

// Check returns what Import would, and changes nothing.
func Check(log Log, d *Document, options Options) (*Report, error) {
	p, err := planImport(log, d, options)
	if err != nil {
		return nil, err
	}
	result, _ := p.view.Try(p.sender, topology.Batch{Commands: p.commands})
	return p.report(result)
}

func planImport(log Log, d *Document, options Options) (*plan, error) {
	p, err := newPlan(log.Self(), log.View(), d, options, false)
	if len(d.Delete.Queues)+len(d.Delete.Exchanges)+len(d.Delete.Vhosts) > 0 {
		p.warnings = append(p.warnings, "delete: left out, since only managed definitions delete")
	}
	return p, err
}

func (p *plan) propose(ctx context.Context, log Log) (*Report, error) {
	result, err := log.Propose(ctx, topology.Batch{Commands: p.commands})
	if err != nil {
		return nil, err
	}
	return p.report(result)
}

// CreatorRights returns the command by which, as in RabbitMQ, a user who makes a vhost
// may do everything there. There is none for a token or the server.
func CreatorRights(view *topology.View, by *access.Principal, vhost string) []topology.Command {
	if by == nil || by.FromToken() || view.User(by.Name) == nil {
		return nil
	}
	return []topology.Command{topology.SetPermission{User: by.Name, Vhost: vhost, Configure: ".*", Write: ".*", Read: ".*"}}
}
