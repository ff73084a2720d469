package management

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// route is one method on one pattern, such as "queues/{vhost}/{queue}".
//
// http.ServeMux cannot serve here: it takes the vhost %2F for a trailing slash.
type route struct {
	method   string
	segments []string
	rule     rule
	handle   func(*call) error
}

// on makes a route from "METHOD pattern". Where two fit a path, the earlier wins.
func on(pattern string, rule rule, handle func(*call) error) route {
	method, path, _ := strings.Cut(pattern, " ")
	return route{method, strings.Split(path, "/"), rule, handle}
}

func isVariable(segment string) bool { return strings.HasPrefix(segment, "{") }

func (r route) fits(segments []string) bool {
	return slices.EqualFunc(r.segments, segments, func(pattern, segment string) bool {
		return pattern == segment || isVariable(pattern) && segment != ""
	})
}

// match finds the request's route, and sets the call's variables.
func (c *call) match(path string) (route, error) {
	segments := strings.Split(strings.TrimSuffix(path, "/"), "/")
	for i, escaped := range segments {
		segments[i], _ = url.PathUnescape(escaped) // The server has refused bad escapes.
	}
	var allowed []string
	for _, r := range c.api.routes {
		if !r.fits(segments) {
			continue
		}
		if r.method != c.r.Method && (r.method != http.MethodGet || c.r.Method != http.MethodHead) {
			allowed = append(allowed, r.method)
			continue
		}
		c.variables = map[string]string{}
		for i, pattern := range r.segments {
			if isVariable(pattern) {
				c.variables[strings.Trim(pattern, "{}")] = segments[i]
			}
		}
		c.vhost = c.variables["vhost"]
		return r, nil
	}
	if allowed == nil {
		return route{}, errNotFound
	}
	c.w.Header().Set("Allow", strings.Join(allowed, ", "))
	return route{}, &failure{http.StatusMethodNotAllowed, "method_not_allowed", "Use " + strings.Join(allowed, " or ")}
}
