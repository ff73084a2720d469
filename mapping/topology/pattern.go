package topology

import (
	"fmt"
	"regexp"
	"strings"
)

// MaxPatternSize is the length of the longest pattern, in bytes.
const MaxPatternSize = 8 << 10

// Pattern is a regular expression of a policy or permission.
//
// It matches in linear time, since one that backtracked could stall every
// replica on the same command. Of Perl's look-around it therefore has only the
// two forms that RabbitMQ's users write: "^(?!a)(?=b)c" and "^((?!a).)*$".
type Pattern struct {
	source string
	tests  []patternTest
}

type patternTest struct {
	expression *regexp.Regexp
	want       bool
}

var neverContains = regexp.MustCompile(`^\^\((?:\?:)?(\(\?!.*\))\.\)\*\$$`)

// CompilePattern parses a pattern.
func CompilePattern(source string) (Pattern, error) {
	if len(source) > MaxPatternSize {
		return Pattern{}, fmt.Errorf("the pattern is longer than %d bytes", MaxPatternSize)
	}
	p := Pattern{source: source}
	for _, part := range splitLookaheads(source) {
		expression, err := regexp.Compile(part.source)
		if err != nil {
			return Pattern{}, err
		}
		p.tests = append(p.tests, patternTest{expression, part.want})
	}
	return p, nil
}

// String returns the pattern as it was written.
func (p Pattern) String() string { return p.source }

// Matches reports whether the pattern is found in name. The empty pattern is found in every name.
func (p Pattern) Matches(name string) bool {
	for _, test := range p.tests {
		if test.expression.MatchString(name) != test.want {
			return false
		}
	}
	return true
}

// Grants is Matches for a permission, where the empty pattern means "^$".
func (p Pattern) Grants(name string) bool {
	if p.source == "" {
		return name == ""
	}
	return p.Matches(name)
}

type patternPart struct {
	source string
	want   bool
}

// splitLookaheads turns a pattern into plain ones that must all match, or not match.
// What it cannot split it leaves whole, for the compiler to refuse.
func splitLookaheads(source string) []patternPart {
	whole := []patternPart{{source, true}}
	if m := neverContains.FindStringSubmatch(source); m != nil && indexOutsideGroups(m[1][1:], ')') == len(m[1])-2 {
		return []patternPart{{"(?:" + m[1][3:], false}}
	}
	rest, anchored := strings.CutPrefix(source, "^")
	if !anchored || indexOutsideGroups(rest, '|') >= 0 {
		return whole
	}
	var parts []patternPart
	for strings.HasPrefix(rest, "(?!") || strings.HasPrefix(rest, "(?=") {
		end := indexOutsideGroups(rest[1:], ')') + 1
		if end == 0 || strings.IndexAny(rest[end+1:], "*+?{") == 0 {
			return whole
		}
		parts = append(parts, patternPart{"^(?:" + rest[3:end+1], rest[2] == '='})
		rest = rest[end+1:]
	}
	return append(parts, patternPart{"^" + rest, true})
}

// indexOutsideGroups finds the first c that is not escaped, in a class or in a group.
func indexOutsideGroups(s string, c byte) int {
	depth, inClass := 0, false
	for i := 0; i < len(s); i++ {
		switch {
		case s[i] == '\\':
			i++
		case inClass:
			inClass = s[i] != ']'
		case s[i] == c && depth == 0:
			return i
		case s[i] == '[':
			inClass = true
		case s[i] == '(':
			depth++
		case s[i] == ')':
			depth--
		}
	}
	return -1
}
