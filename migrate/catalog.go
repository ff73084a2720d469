package migrate

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/lepusmq/lepus/codec"
)

// sections are those of a definitions file that a migration copies.
var sections = []string{
	"vhosts", "users", "permissions", "topic_permissions", "policies", "parameters", "global_parameters", "exchanges", "queues", "bindings",
}

// entry is one object of a definitions file. It is copied as the bytes that it is, and these fields only decide whether.
type entry struct {
	raw json.RawMessage

	Name, Vhost, User, Component, Type, Source, Destination string

	DestinationType string      `json:"destination_type"`
	AutoDelete      bool        `json:"auto_delete"`
	Arguments       codec.Table `json:"arguments"`
}

func (e *entry) UnmarshalJSON(data []byte) error {
	type fields entry
	e.raw = bytes.Clone(data)
	return json.Unmarshal(data, (*fields)(e))
}

func (e *entry) MarshalJSON() ([]byte, error) { return e.raw, nil }

func (e *entry) queueType() string {
	if argument, found := e.Arguments.Get("x-queue-type"); found && argument.String() != "undefined" {
		return argument.String()
	}
	if e.Type == "quorum" || e.Type == "stream" {
		return e.Type
	}
	return "classic"
}

// catalog is the entries of a definitions file, by section.
type catalog map[string][]*entry

func parseCatalog(file []byte) (catalog, error) {
	var whole map[string]json.RawMessage
	if err := json.Unmarshal(file, &whole); err != nil {
		return nil, err
	}
	c := catalog{}
	for _, section := range sections {
		var entries []*entry
		if raw := whole[section]; raw != nil {
			if err := json.Unmarshal(raw, &entries); err != nil {
				return nil, fmt.Errorf("%s: %w", section, err)
			}
		}
		c[section] = slices.DeleteFunc(append([]*entry{}, entries...), func(e *entry) bool { return e == nil })
	}
	return c, nil
}

// Omission is something that does not carry over.
type Omission struct {
	What   string `json:"what"`
	Reason string `json:"reason"`
}

// sieve decides what of a catalog is copied.
type sieve struct {
	// vhosts is empty for all.
	vhosts        []string
	exchangeTypes []string
	// keptUser is who the migration logs in to the destination as.
	keptUser         string
	links, toLepus   bool
	omitted          []Omission
	lacking, invited map[string]bool
}

func (s *sieve) sift(all catalog) catalog {
	s.lacking, s.invited = map[string]bool{}, map[string]bool{}
	for _, permission := range slices.Concat(all["permissions"], all["topic_permissions"]) {
		s.invited[permission.User] = s.invited[permission.User] || s.covers(permission.Vhost)
	}
	kept := catalog{}
	for _, section := range sections { // Bindings come after what they bind.
		kept[section] = []*entry{}
		for _, e := range all[section] {
			if !s.concerns(section, e) {
				continue
			}
			if reason := s.objection(section, e); reason != "" {
				s.lacking[identity(section, e.Vhost, e.Name)] = true
				s.omitted = append(s.omitted, Omission{describe(section, e), reason})
			} else {
				kept[section] = append(kept[section], e)
			}
		}
	}
	return kept
}

func identity(section, vhost, name string) string { return section + "\x00" + vhost + "\x00" + name }

func (s *sieve) covers(vhost string) bool {
	return len(s.vhosts) == 0 || slices.Contains(s.vhosts, vhost)
}

// concerns is false for what was not asked for, belongs to a server, or is left from a migration.
func (s *sieve) concerns(section string, e *entry) bool {
	if slices.ContainsFunc([]string{e.Name, e.User, e.Source}, func(name string) bool { return strings.HasPrefix(name, ownPrefix) }) {
		return false
	}
	switch section {
	case "vhosts":
		return s.covers(e.Name)
	case "users":
		return len(s.vhosts) == 0 || s.invited[e.Name]
	case "global_parameters":
		return len(s.vhosts) == 0 && !strings.HasPrefix(e.Name, "internal_") &&
			!slices.Contains([]string{"cluster_name", "cluster_tags", "imported_definition_hash"}, e.Name)
	}
	return s.covers(e.Vhost)
}

func (s *sieve) objection(section string, e *entry) string {
	switch {
	case section == "users" && e.Name == s.keptUser:
		return "the migration logs in to the destination as this user, who keeps the password and tags that it has there"
	case section == "parameters":
		return s.objectionToParameter(e.Component)
	case section == "exchanges" && !slices.Contains(s.exchangeTypes, e.Type):
		return "the destination has no exchange type " + e.Type
	case section == "queues" && strings.HasPrefix(e.Name, "amq."):
		return "only a server can name a queue so"
	case section == "queues" && !slices.Contains([]string{"classic", "quorum", "stream"}, e.queueType()):
		return "the destination has no queue type " + e.queueType()
	case section == "bindings" && (s.lacking[identity("exchanges", e.Vhost, e.Source)] || s.lacking[identity(e.DestinationType+"s", e.Vhost, e.Destination)]):
		return "one of its ends does not carry over"
	}
	return ""
}

func (s *sieve) objectionToParameter(component string) string {
	switch {
	case component == "vhost-limits" || component == "operator_policy":
		return ""
	case component == "shovel" || component == "pulsar-bridge" && s.toLepus:
		if s.links {
			return ""
		}
		return "it would run on both brokers at once; copy it with --shovels"
	case strings.HasPrefix(component, "federation") && s.toLepus:
		return "Lepus has no federation; a shovel can do its work"
	}
	return "the destination may have nothing that acts on it"
}

func describe(section string, e *entry) string {
	switch section {
	case "users":
		return fmt.Sprintf("user %q", e.Name)
	case "parameters":
		return fmt.Sprintf("%s %q in vhost %q", e.Component, e.Name, e.Vhost)
	case "bindings":
		return fmt.Sprintf("binding from %q to %q in vhost %q", e.Source, e.Destination, e.Vhost)
	}
	return fmt.Sprintf("%s %q in vhost %q", strings.TrimSuffix(section, "s"), e.Name, e.Vhost)
}

// without returns the entries that earlier does not have in just that form, or nil if there are none.
func (c catalog) without(earlier catalog) catalog {
	rest, count := catalog{}, 0
	for _, section := range sections {
		known := map[string]bool{}
		for _, e := range earlier[section] {
			known[string(e.raw)] = true
		}
		rest[section] = slices.DeleteFunc(append([]*entry{}, c[section]...), func(e *entry) bool { return known[string(e.raw)] })
		count += len(rest[section])
	}
	if count == 0 {
		return nil
	}
	return rest
}
