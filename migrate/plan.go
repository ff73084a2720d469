package migrate

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/lepusmq/lepus/apiclient"
	"github.com/lepusmq/lepus/mover"
	"github.com/lepusmq/lepus/mover/remote"
)

// survey reads the source, and finds what carries over. It changes nothing.
func (m *migration) survey(ctx context.Context) error {
	all, omitted, err := m.readCatalog(ctx)
	if err != nil {
		return err
	}
	m.catalog, m.report.Omitted = all, omitted
	for _, vhost := range m.config.Vhosts {
		if !slices.ContainsFunc(all["vhosts"], func(e *entry) bool { return e.Name == vhost }) {
			return fmt.Errorf("the source has no vhost %q", vhost)
		}
	}
	if m.config.Definitions {
		for _, section := range sections {
			m.report.Definitions[section] = len(all[section])
		}
		m.noteOtherProtocols()
		if err := m.rehearse(ctx); err != nil {
			return err
		}
	}
	if !m.config.Messages {
		return nil
	}
	m.addQueues(all)
	if err := m.count(ctx); err != nil {
		return err
	}
	return m.noteStayingMessages(ctx)
}

func (m *migration) readCatalog(ctx context.Context) (catalog, []Omission, error) {
	file, err := m.from.Do(ctx, http.MethodGet, "definitions", nil)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the source's definitions: %w", err)
	}
	all, err := parseCatalog(file)
	if err != nil {
		return nil, nil, fmt.Errorf("cannot read the source's definitions: %w", err)
	}
	s := sieve{vhosts: m.config.Vhosts, keptUser: m.to.user, links: m.config.Shovels, toLepus: m.to.isLepus()}
	for _, kind := range m.to.ExchangeTypes {
		s.exchangeTypes = append(s.exchangeTypes, kind.Name)
	}
	kept := s.sift(all)
	return kept, s.omitted, nil
}

// rehearse has the destination check the definitions, which only Lepus can do without applying them.
func (m *migration) rehearse(ctx context.Context) error {
	if !m.to.isLepus() {
		m.report.Warnings = append(m.report.Warnings, "the destination cannot check definitions ahead, and may stop at one that it refuses")
		return nil
	}
	warnings, err := m.submit(ctx, m.catalog, true)
	if refusal, ok := errors.AsType[*apiclient.Error](err); ok && refusal.Status == http.StatusBadRequest {
		m.report.Obstacles = append(m.report.Obstacles, "the destination refuses the definitions: "+refusal.Reason)
		return nil
	}
	m.report.Warnings = append(m.report.Warnings, warnings...)
	return err
}

func (m *migration) submit(ctx context.Context, c catalog, dryRun bool) (warnings []string, err error) {
	file, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	report, err := m.to.ImportDefinitions(ctx, "", file, dryRun)
	if err != nil {
		return nil, fmt.Errorf("cannot import the definitions: %w", err)
	}
	return report.Warnings, nil
}

func (m *migration) noteOtherProtocols() {
	noted := map[string]bool{}
	for _, l := range m.from.Listeners {
		protocol, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(l.Protocol, "https/web-"), "http/web-"), "/")
		if m.to.isLepus() && slices.Contains([]string{"mqtt", "stomp", "stream"}, protocol) && !noted[protocol] {
			noted[protocol] = true
			m.report.omit("clients of the "+protocol+" protocol", "Lepus speaks only AMQP 0-9-1")
		}
	}
}

func (m *migration) addQueues(c catalog) {
	for _, e := range c["queues"] {
		// The last consumer to leave would delete the queue, with whatever an interruption had left in it.
		if key := identity("queues", e.Vhost, e.Name); !e.AutoDelete && m.known[key] == nil {
			q := &Queue{Vhost: e.Vhost, Name: e.Name, Type: e.queueType()}
			m.known[key], m.report.Queues = q, append(m.report.Queues, q)
		}
	}
}

func (m *migration) noteStayingMessages(ctx context.Context) error {
	var queues []struct {
		Vhost, Name string
		Exclusive   bool
		AutoDelete  bool `json:"auto_delete"`
	}
	if err := m.from.get(ctx, "queues?disable_stats=true&columns=vhost,name,exclusive,auto_delete", &queues); err != nil {
		return fmt.Errorf("cannot list the source's queues: %w", err)
	}
	covered := sieve{vhosts: m.config.Vhosts}
	for _, q := range queues {
		switch what := fmt.Sprintf("queue %q in vhost %q", q.Name, q.Vhost); {
		case !covered.covers(q.Vhost):
		case q.Exclusive:
			m.report.omit(what, "it belongs to one connection, whose client declares it again")
		case q.AutoDelete:
			m.report.omit("the messages of "+what, "consuming from an auto-delete queue would delete it")
		}
	}
	for _, e := range m.catalog["exchanges"] {
		if e.Type == "x-delayed-message" {
			m.report.omit("the messages waiting in "+describe("exchanges", e), "they reach their queues when due; --follow moves them then")
		}
	}
	for _, q := range m.report.Queues {
		if q.consumers > 0 && q.Type != "stream" {
			m.report.Warnings = append(m.report.Warnings,
				fmt.Sprintf("queue %q in vhost %q has %d consumers, which keep what they take", q.Name, q.Vhost, q.consumers))
		}
	}
	return nil
}

// count asks the source how many messages each queue has ready. The API's figures are seconds old, so it asks over AMQP.
func (m *migration) count(ctx context.Context) error {
	byVhost := map[string][]*Queue{}
	for _, q := range m.report.Queues {
		byVhost[q.Vhost] = append(byVhost[q.Vhost], q)
	}
	for vhost, queues := range byVhost {
		for len(queues) > 0 {
			var err error
			if queues, err = m.countSome(ctx, vhost, queues); err != nil {
				return fmt.Errorf("cannot read vhost %q of the source over AMQP, for which user %q needs permissions there: %w", vhost, m.from.amqp.User, err)
			}
		}
	}
	return nil
}

// countSome returns the queues after one that is gone, whose refusal has cost it the connection.
func (m *migration) countSome(ctx context.Context, vhost string, queues []*Queue) (rest []*Queue, err error) {
	c, err := remote.Dial(ctx, m.from.in(vhost), connectionName)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	for i, q := range queues {
		messages, consumers, err := c.Count(ctx, q.Name)
		if err != nil && !mover.IsNotFound(err) {
			return nil, err
		}
		if q.Waiting, q.consumers = uint64(messages), consumers; err != nil {
			return queues[i+1:], nil
		}
	}
	return nil, nil
}
