package topology

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/lepusmq/lepus/codec"
)

// policyKey is a key that a policy may set.
type policyKey struct {
	// noun ends the sentence "... is not a valid".
	noun  string
	valid func(codec.Value) bool
	// merge settles a policy's value against an operator policy's. Without it, operators cannot set the key.
	merge func(policy, operator codec.Value) codec.Value
}

var policyKeys = map[string]policyKey{
	"alternate-exchange":            {"alternate exchange name", isName, nil},
	"consumer-timeout":              {"consumer timeout", atLeast(0), nil},
	"dead-letter-exchange":          {"dead letter exchange name", isName, nil},
	"dead-letter-routing-key":       {"dead letter routing key", isName, nil},
	"dead-letter-strategy":          {"dead letter strategy", among(strategies...), nil},
	"message-ttl":                   {"message TTL", atLeast(0), stricter},
	"expires":                       {"queue expiry", atLeast(1), stricter},
	"max-length":                    {"maximum length", atLeast(0), stricter},
	"max-length-bytes":              {"maximum length in bytes", atLeast(0), stricter},
	"max-in-memory-length":          {"maximum memory in bytes", atLeast(0), stricter},
	"max-in-memory-bytes":           {"maximum memory in bytes", atLeast(0), stricter},
	"queue-mode":                    {"queue-mode value", among(queueModes...), nil},
	"queue-version":                 {"queue-version value", between(1, 2), operatorWins},
	"overflow":                      {"overflow value", among(overflowModes...), operatorWins},
	"delivery-limit":                {"delivery limit", atLeast(math.MinInt64), stricter},
	"max-age":                       {"max age", func(v codec.Value) bool { return isAge(text(v)) }, nil},
	"stream-max-segment-size-bytes": {"segment size", between(0, maxSegmentSize), nil},
	"stream-filter-size-bytes":      {"filter size. Valid range is 16-255", between(minFilterSize, maxFilterSize), nil},

	// These place copies of a queue on nodes, which here is the store's work. They are accepted and have no effect.
	"queue-leader-locator":   {"queue leader locator value", among(locators[:4]...), nil},
	"queue-master-locator":   {"master locator", among(locators...), operatorWins},
	"initial-cluster-size":   {"cluster size", atLeast(0), nil},
	"target-group-size":      {"qq target count value", atLeast(1), higher},
	"ha-mode":                {"ha-mode value", among("all", "exactly", "nodes"), operatorWins},
	"ha-params":              {"ha-params value", isCountOrList, operatorWins},
	"ha-sync-mode":           {"ha-sync-mode value", among("manual", "automatic"), operatorWins},
	"ha-sync-batch-size":     {"ha-sync-batch-size value", atLeast(1), nil},
	"ha-promote-on-shutdown": {"ha-promote-on-shutdown value", among("always", "when-synced"), nil},
	"ha-promote-on-failure":  {"ha-promote-on-failure value", among("always", "when-synced"), nil},
}

func isName(v codec.Value) bool {
	s, ok := v.AsString()
	return ok && len(s) <= MaxNameSize
}

func isCountOrList(v codec.Value) bool { return atLeast(1)(v) || v.Kind() == codec.KindArray }

func atLeast(low int64) func(codec.Value) bool { return between(low, math.MaxInt64) }

func between(low, high int64) func(codec.Value) bool {
	return func(v codec.Value) bool {
		n, ok := v.AsInt()
		return ok && low <= n && n <= high
	}
}

func among(allowed ...string) func(codec.Value) bool {
	return func(v codec.Value) bool {
		s, _ := v.AsString()
		return slices.Contains(allowed, s)
	}
}

func operatorWins(_, operator codec.Value) codec.Value { return operator }

func higher(a, b codec.Value) codec.Value {
	if stricter(a, b) == a {
		return b
	}
	return a
}

func (c SetPolicy) apply(t *txn) Result {
	if err := cmp.Or(t.checkVhost(c.Vhost), checkName("policy", c.Name), checkTableSize(c.Definition)); err != nil {
		return refuse(err)
	}
	p, fault := c.compile()
	if fault != "" {
		return refuse(invalid("Validation failed\n\n%s\n", fault))
	}
	old := t.Policy(c.Vhost, c.Name, c.Operator)
	if old != nil && old.Pattern.source == c.Pattern && old.ApplyTo == p.ApplyTo &&
		old.Priority == p.Priority && old.Definition.Equal(p.Definition) {
		return Result{}
	}
	t.policyTable(c.Operator).Put(scoped{c.Vhost, c.Name}, p)
	t.reapplyPolicy(p)
	return Result{Created: old == nil}
}

func (c SetPolicy) compile() (p *Policy, fault string) {
	pattern, err := CompilePattern(c.Pattern)
	if err != nil {
		return nil, fmt.Sprintf("pattern should be regular expression but is invalid: %v", err)
	}
	p = &Policy{c.Vhost, c.Name, c.Operator, pattern, cmp.Or(c.ApplyTo, "all"), c.Priority, c.Definition.Sorted()}
	if !slices.Contains([]string{"all", "exchanges", "queues", "classic_queues", "quorum_queues", "streams"}, p.ApplyTo) {
		return nil, fmt.Sprintf("apply-to '%s' unrecognised; should be one of: 'queues', 'classic_queues', "+
			" 'quorum_queues', 'streams', 'exchanges', or 'all'", p.ApplyTo)
	}
	return p, p.definitionFault()
}

func (p *Policy) definitionFault() string {
	if len(p.Definition) == 0 {
		return "no policy provided"
	}
	var unknown codec.Table
	for i, field := range p.Definition {
		switch key, known := policyKeys[field.Name]; {
		case i > 0 && field.Name == p.Definition[i-1].Name:
			return fmt.Sprintf("[%s] duplicate keys not allowed", binaryTerm(field.Name))
		case !known || p.Operator && key.merge == nil:
			unknown = append(unknown, field)
		case !key.valid(field.Value):
			return fmt.Sprintf("%s is not a valid %s", term(field.Value), key.noun)
		}
	}
	if len(unknown) == 0 {
		return ""
	}
	pair := func(f codec.Field) string { return fmt.Sprintf("{%s,%s}", binaryTerm(f.Name), term(f.Value)) }
	return listTerm(unknown, pair) + " are not recognised policy settings"
}

func (c ClearPolicy) apply(t *txn) Result {
	p := t.Policy(c.Vhost, c.Name, c.Operator)
	if p == nil {
		return refuse(missing("policy", c.Name))
	}
	t.policyTable(c.Operator).Delete(scoped{c.Vhost, c.Name})
	t.reapplyPolicy(p)
	return Result{}
}

// reapplyPolicy chooses anew for all that a changed policy governed or could govern.
func (t *txn) reapplyPolicy(p *Policy) {
	t.changed = true
	for _, q := range slices.Collect(t.QueuesIn(p.Vhost)) {
		if q.Policy != p.Name && q.OperatorPolicy != p.Name && !p.fitsQueue(q) {
			continue
		}
		next := *q
		t.governQueue(&next)
		if next.Policy != q.Policy || next.OperatorPolicy != q.OperatorPolicy || !next.Definition.Equal(q.Definition) {
			t.replaceQueue(q, &next)
			t.routingChanged()
		}
	}
	for _, x := range slices.Collect(t.ExchangesIn(p.Vhost)) {
		if !p.Operator && (x.Policy == p.Name || p.fitsExchange(x)) {
			next := *x
			t.governExchange(&next)
			t.putExchange(&next)
		}
	}
}

func (p *Policy) fitsQueue(q *Queue) bool {
	rules := &rulesOf[q.Type]
	foreign := func(f codec.Field) bool { return slices.Contains(rules.foreignPolicyKeys, f.Name) }
	return q.Type != Delay && (p.ApplyTo == "all" || p.ApplyTo == "queues" || p.ApplyTo == rules.applyTo) &&
		p.Pattern.Matches(q.Name) && !slices.ContainsFunc(p.Definition, foreign)
}

func (p *Policy) fitsExchange(x *Exchange) bool {
	return (p.ApplyTo == "all" || p.ApplyTo == "exchanges") && p.Pattern.Matches(x.Name)
}

// bestPolicy names the fitting policy of highest priority, and of those the first by name.
func (v *View) bestPolicy(vhost string, operator bool, fits func(*Policy) bool) string {
	var best *Policy
	for p := range inVhost(v.policyTable(operator), vhost) {
		if (best == nil || p.Priority > best.Priority) && fits(p) {
			best = p
		}
	}
	if best == nil {
		return ""
	}
	return best.Name
}

func (v *View) governQueue(q *Queue) {
	fits := func(p *Policy) bool { return p.fitsQueue(q) }
	q.Policy, q.OperatorPolicy = v.bestPolicy(q.Vhost, false, fits), v.bestPolicy(q.Vhost, true, fits)
	v.deriveSettings(q)
}

// deriveSettings fills in what follows from a queue's arguments and the names of its policies.
func (v *View) deriveSettings(q *Queue) {
	q.Definition = mergeDefinitions(v.definition(q.Vhost, q.Policy, false), v.definition(q.Vhost, q.OperatorPolicy, true))
	q.Settings = settingsOf(q)
}

func (v *View) governExchange(x *Exchange) {
	x.Policy = v.bestPolicy(x.Vhost, false, func(p *Policy) bool { return p.fitsExchange(x) })
	x.Definition = v.definition(x.Vhost, x.Policy, false)
	if x.Alternate, x.HasAlternate = word(x.Arguments, argAlternate); !x.HasAlternate {
		x.Alternate, x.HasAlternate = word(x.Definition, argAlternate)
	}
}

func (v *View) definition(vhost, policy string, operator bool) codec.Table {
	if p := v.Policy(vhost, policy, operator); p != nil {
		return p.Definition
	}
	return nil
}

func mergeDefinitions(policy, operator codec.Table) codec.Table {
	if len(policy) == 0 {
		return operator
	}
	if len(operator) == 0 {
		return policy
	}
	for _, field := range operator {
		if own, found := policy.Get(field.Name); found {
			field.Value = policyKeys[field.Name].merge(own, field.Value)
		}
		policy = policy.With(field.Name, field.Value)
	}
	return policy.Sorted()
}
