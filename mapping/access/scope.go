package access

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// grant is a scope of the form permission:vhost/name or permission:vhost/name/key.
type grant struct {
	permission  Permission
	vhost, name wildcard
	key         wildcard // nil if the scope has no routing key
}

// wildcard holds the literal parts between the stars of a pattern.
type wildcard []string

const vhostVariable = "{vhost}"

var scopeVariable = regexp.MustCompile(`\{[^{}]+\}`)

// parseGrant reads a scope without its prefix. claim gives the value of a
// variable such as {sub}, which is literal text even if it holds a star or slash.
func parseGrant(scope string, claim func(name string) (string, bool)) (grant, bool) {
	verb, resource, _ := strings.Cut(scope, ":")
	permission := slices.Index(permissionNames[:], verb)
	fields := strings.Split(resource, "/")
	if permission < 0 || len(fields) < 2 || len(fields) > 3 {
		return grant{}, false
	}
	var parsed [3]wildcard
	for i, field := range fields {
		var ok bool
		if parsed[i], ok = parseWildcard(field, claim); !ok {
			return grant{}, false
		}
	}
	return grant{Permission(permission), parsed[0], parsed[1], parsed[2]}, true
}

func parseWildcard(pattern string, claim func(name string) (string, bool)) (parts wildcard, ok bool) {
	ok = true
	for part := range strings.SplitSeq(pattern, "*") {
		literal, err := url.QueryUnescape(part)
		if err != nil {
			return nil, false
		}
		parts = append(parts, scopeVariable.ReplaceAllStringFunc(literal, func(variable string) string {
			if variable == vhostVariable {
				return variable
			}
			value, found := claim(strings.Trim(variable, "{}"))
			ok = ok && found
			return value
		}))
	}
	return parts, ok
}

func (w wildcard) matches(subject, vhost string) bool {
	for i, part := range w {
		part = strings.ReplaceAll(part, vhostVariable, vhost)
		var found bool
		switch {
		case len(w) == 1:
			return subject == part
		case i == len(w)-1:
			return strings.HasSuffix(subject, part)
		case i == 0:
			subject, found = strings.CutPrefix(subject, part)
		default:
			_, subject, found = strings.Cut(subject, part)
		}
		if !found {
			break
		}
	}
	return false
}

func (g grant) covers(vhost, name string, permission Permission) bool {
	return g.permission == permission && g.vhost.matches(vhost, vhost) && g.name.matches(name, vhost)
}
