package definitions

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/topology"
)

// MaxWarnings is how many warnings a report spells out.
const MaxWarnings = 200

// place is an entry of a file.
type place struct {
	section string
	index   int
	name    string
}

func (p place) String() string {
	if p.index < 0 {
		return fmt.Sprintf("%s %q", p.section, p.name)
	}
	return fmt.Sprintf("%s[%d] %q", p.section, p.index, p.name)
}

// plan is a document turned into commands, for one view.
type plan struct {
	sender  topology.MemberID
	view    *topology.View
	options Options
	// managed makes the file the whole truth about what it names.
	managed bool

	commands []topology.Command
	// places has the entry behind each command.
	places []place
	// present are the declarations that are left out because the object exists.
	present  []topology.Command
	warnings []string
}

func newPlan(sender topology.MemberID, view *topology.View, d *Document, options Options, managed bool) (*plan, error) {
	p := &plan{sender: sender, view: view, options: options, managed: managed, warnings: slices.Clone(d.warnings)}
	var err error
	if options.Vhost == "" {
		err = p.addClusterWide(d)
	} else if len(d.Users)+len(d.Vhosts)+len(d.Permissions)+len(d.TopicPermissions)+len(d.GlobalParameters) > 0 {
		p.warnings = append(p.warnings, "users, vhosts, permissions and global parameters are left out of an import into one vhost")
	}
	// Policies come before queues, so that each queue is matched once.
	return p, firstError(err,
		each("parameters", d.Parameters, p.addParameter),
		each("policies", d.Policies, p.addPolicy),
		each("exchanges", d.Exchanges, p.addExchange),
		each("queues", d.Queues, p.addQueue),
		each("bindings", d.Bindings, p.addBinding))
}

func (p *plan) addClusterWide(d *Document) error {
	return firstError(
		each("users", d.Users, p.addUser),
		each("vhosts", d.Vhosts, p.addVhost),
		each("permissions", d.Permissions, func(at place, permission Permission) error {
			command, err := permission.Command()
			p.add(at, command)
			return err
		}),
		each("topic_permissions", d.TopicPermissions, func(at place, permission TopicPermission) error {
			command, err := permission.Command()
			p.add(at, command)
			return err
		}),
		each("global_parameters", d.GlobalParameters, p.addGlobalParameter))
}

func firstError(errs ...error) error {
	for _, err := range errs {
		if err != nil {
			return err
		}
	}
	return nil
}

// entry is an element of a section.
type entry interface {
	// label is what an error calls the entry. It is empty if a name is missing.
	label() string
}

func (u User) label() string            { return u.Name }
func (v Vhost) label() string           { return v.Name }
func (p Permission) label() string      { return p.User }
func (p TopicPermission) label() string { return p.User }
func (p Parameter) label() string       { return p.Name }
func (p Policy) label() string          { return p.Name }
func (q Queue) label() string           { return q.Name }
func (e Exchange) label() string        { return e.Name }
func (b Binding) label() string         { return b.Source + " -> " + b.Destination }
func (r Reference) label() string       { return r.Name }

func each[T entry](section string, entries []T, add func(place, T) error) error {
	for i, e := range entries {
		at := place{section, i, e.label()}
		err := errors.New("it has no name")
		if at.name != "" {
			err = add(at, e)
		}
		if err != nil {
			return &Error{Entry: at.String(), Reason: err.Error()}
		}
	}
	return nil
}

func (p *plan) add(at place, commands ...topology.Command) {
	for _, command := range commands {
		p.commands, p.places = append(p.commands, command), append(p.places, at)
	}
}

func (p *plan) warn(at place, format string, args ...any) {
	p.warnings = append(p.warnings, at.String()+": "+fmt.Sprintf(format, args...))
}

// locate sets the vhost of an entry to the one that is imported into.
func (p *plan) locate(vhost *string) error {
	if p.options.Vhost != "" {
		*vhost = p.options.Vhost
	}
	if *vhost == "" {
		return errors.New("it names no vhost: add one, or import a single vhost's export into a vhost")
	}
	return nil
}

func (p *plan) addUser(at place, user User) error {
	command, err := user.Command(p.view)
	if err != nil {
		return err
	}
	limits, err := limitCommands(user.Limits, func(name string, value int64) topology.Command {
		return topology.SetUserLimit{User: user.Name, Name: name, Value: value}
	})
	p.add(at, command)
	p.add(at, limits...)
	return err
}

func (p *plan) addVhost(at place, vhost Vhost) error {
	old := p.view.Vhost(vhost.Name)
	if p.managed {
		p.add(at, vhost.Command(nil))
	} else {
		p.add(at, vhost.Command(old))
	}
	if old == nil {
		p.add(at, CreatorRights(p.view, p.options.By, vhost.Name)...)
	}
	if vhost.Tracing || vhost.Protected || vhost.Metadata.Protected {
		p.warn(at, "Lepus has neither tracing nor deletion protection")
	}
	limits, err := vhostLimitCommands(vhost.Name, vhost.Limits)
	p.add(at, limits...)
	return err
}

func (p *plan) addGlobalParameter(at place, parameter Parameter) error {
	if IsInternal(parameter.Name) {
		return nil
	}
	command, err := parameter.GlobalCommand()
	p.add(at, command)
	return err
}

func (p *plan) addParameter(at place, parameter Parameter) error {
	if err := p.locate(&parameter.Vhost); err != nil {
		return err
	}
	commands, err := p.options.Components.Set(p.view, p.options.principal(), parameter)
	if errors.Is(err, ErrUnknownComponent) {
		p.warn(at, "left out: %v", err)
		return nil
	}
	for _, command := range commands {
		if policy, ok := command.(topology.SetPolicy); ok {
			p.warnOfIdleKeys(at, policy.Definition)
		}
	}
	p.add(at, commands...)
	return err
}

func (p *plan) addPolicy(at place, policy Policy) error {
	if err := p.locate(&policy.Vhost); err != nil {
		return err
	}
	p.warnOfIdleKeys(at, policy.Definition)
	given := len(policy.Definition)
	if policy.Definition = policy.Definition.Without(pluginKeys...); given > 0 && len(policy.Definition) == 0 {
		return nil
	}
	command, err := policy.Command(false)
	p.add(at, command)
	return err
}

// pluginKeys are the policy keys of RabbitMQ's plugins, which the topology refuses.
var pluginKeys = []string{"federation-upstream", "federation-upstream-set", "federation-upstream-pattern", "shards-per-node", "routing-key"}

// activeKeys are the policy keys that change what Lepus does. It accepts RabbitMQ's others.
var activeKeys = []string{
	"alternate-exchange", "consumer-timeout", "dead-letter-exchange", "dead-letter-routing-key", "dead-letter-strategy",
	"delivery-limit", "expires", "max-age", "max-length", "max-length-bytes", "message-ttl", "overflow",
}

func (p *plan) warnOfIdleKeys(at place, definition codec.Table) {
	var idle []string
	for _, field := range definition {
		if !slices.Contains(activeKeys, field.Name) {
			idle = append(idle, field.Name)
		}
	}
	if len(idle) > 0 {
		p.warn(at, "no effect in Lepus: %s", strings.Join(idle, ", "))
	}
}

// reserved reports whether a name is one that only a server gives.
func reserved(name string) bool { return strings.HasPrefix(name, "amq.") }

// everyVhostHas reports whether an exchange is made with each vhost.
func everyVhostHas(exchange string) bool {
	return slices.Contains([]string{"", "amq.direct", "amq.fanout", "amq.headers", "amq.match", "amq.topic", "amq.rabbitmq.trace"}, exchange)
}

func (p *plan) addExchange(at place, exchange Exchange) error {
	if err := firstError(p.locate(&exchange.Vhost), CheckNames(exchange.Name)); err != nil {
		return err
	}
	if !reserved(exchange.Name) {
		p.declare(at, exchange.command(), p.view.Exchange(exchange.Vhost, exchange.Name) != nil)
	} else if !everyVhostHas(exchange.Name) {
		p.warn(at, "left out: names that start with amq. are reserved")
	}
	return nil
}

func (p *plan) addQueue(at place, queue Queue) error {
	if err := firstError(p.locate(&queue.Vhost), CheckNames(queue.Name)); err != nil {
		return err
	}
	if reserved(queue.Name) {
		p.warn(at, "left out: names that start with amq. are reserved")
		return nil
	}
	p.declare(at, queue.command(), p.view.Queue(queue.Vhost, queue.Name) != nil)
	return nil
}

// declare leaves an existing queue or exchange as it is, as RabbitMQ does, but tells if it differs.
func (p *plan) declare(at place, declaration topology.Command, exists bool) {
	if !exists {
		p.add(at, declaration)
		return
	}
	p.present = append(p.present, declaration)
	if result, _ := p.view.Try(p.sender, declaration); result.Err != nil {
		p.warn(at, "the existing one is kept: %s", result.Err.Explanation())
	}
}

func (p *plan) addBinding(at place, binding Binding) error {
	if err := p.locate(&binding.Vhost); err != nil {
		return err
	}
	command, err := binding.command()
	switch {
	case err != nil:
		return err
	case command.Source == "" && !command.ToExchange && command.Key == command.Destination:
		// Every queue has this binding.
	case p.leftOut(command.Vhost, command.Source, true) || p.leftOut(command.Vhost, command.Destination, command.ToExchange):
		p.warn(at, "left out, like the amq. queue or exchange that it names")
	default:
		p.add(at, command)
	}
	return nil
}

// leftOut reports whether a binding's end is one that RabbitMQ made, and Lepus will not have.
func (p *plan) leftOut(vhost, name string, exchange bool) bool {
	if exchange {
		return reserved(name) && !everyVhostHas(name)
	}
	return reserved(name) && p.view.Queue(vhost, name) == nil
}

// report turns the result of the plan's batch into a report, or an error that names the entry at fault.
func (p *plan) report(result topology.Result) (*Report, error) {
	if result.Ignored {
		return nil, result.Err
	}
	if result.Err != nil {
		reason := strings.Join(strings.Fields(result.Err.Explanation()), " ")
		return nil, &Error{Entry: p.places[result.Index].String(), Reason: reason}
	}
	warnings := append([]string{}, p.warnings[:min(len(p.warnings), MaxWarnings)]...)
	if more := len(p.warnings) - MaxWarnings; more > 0 {
		warnings = append(warnings, fmt.Sprintf("and %d more warnings", more))
	}
	return &Report{Warnings: warnings}, nil
}
