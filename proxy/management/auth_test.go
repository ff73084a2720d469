package management

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// These say, apart from the routes' own rules, who besides administrators may use a route.
// A route that none of them matches is for administrators alone.
var (
	forManagement = regexp.MustCompile(`^(GET (overview|version|cluster-name|whoami|vhosts|extensions|feature-flags|(operator-)?policies(/{vhost})?|` +
		`(deprecated-features|health|aliveness-test|consumers|channels|stream|vhost-limits|user-limits|queues/quorum).*|vhosts/{vhost}/(connections|channels))|` +
		`\w+ (exchanges.*|bindings.*|connections(/{connection}.*)?|queues(/detailed|/{vhost}(/{(queue|destination)}(/(contents|get|messages|move|bindings))?)?)?))$`)
	forPolicymakers = regexp.MustCompile(`^\w+ (policies/|parameters|global-parameters|shovels/vhost/)`)
	forMonitors     = regexp.MustCompile(`^GET (nodes|replicas|connections/username|federation-links|shovels(/{vhost})?$|bridges|auth/attempts)`)
)

func (r route) String() string { return r.method + " " + strings.Join(r.segments, "/") }

// example fills a route's variables.
func (r route) example(vhost string) string {
	return regexp.MustCompile(`{\w+}`).ReplaceAllString(strings.ReplaceAll(r.String(), "{vhost}", vhost), "x")
}

func TestEveryRouteRefusesStrangers(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, r := range f.api.routes {
		if got := f.do("", r.example("open")); got.status != http.StatusUnauthorized || !strings.HasPrefix(got.header.Get("WWW-Authenticate"), "Basic") {
			t.Errorf("%s without credentials gave %+v", r, got)
		}
		f.want(http.StatusUnauthorized, "Not management user", "impersonator", r.example("open"))
	}
	f.want(http.StatusUnauthorized, "Not_Authorized", "nobody", "GET overview")
	f.want(http.StatusUnauthorized, "Not_Authorized", "", "GET overview", "Authorization", "Bearer a.b.c")
	if got := f.do("", "GET overview", "X-Requested-With", "fetch"); got.status != http.StatusUnauthorized || got.header.Get("WWW-Authenticate") != "" {
		t.Errorf("a script's request gave %+v", got)
	}
}

func TestEveryRouteChecksTags(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for user, more := range map[string]*regexp.Regexp{"management": forManagement, "policymaker": forPolicymakers, "monitoring": forMonitors} {
		for _, r := range f.api.routes {
			allowed := forManagement.MatchString(r.String()) || more.MatchString(r.String())
			if got := f.do(user, r.example("open")); (got.status != http.StatusUnauthorized) != allowed {
				t.Errorf("%s as %s gave %d %.100s", r, user, got.status, got.body)
			}
		}
	}
}

func TestEveryRouteKeepsOtherVhostsClosed(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	watchable := regexp.MustCompile(`^GET (vhosts|vhost-limits|consumers|federation-links|shovels|bridges)`)
	before := f.do("admin", "GET definitions/closed").body
	for _, user := range []string{"management", "policymaker", "monitoring"} {
		for _, r := range f.api.routes {
			if user == "monitoring" && watchable.MatchString(r.String()) {
				continue
			}
			got := f.do(user, r.example("closed"))
			revealsNothing := got.body == "[]" || got.status == http.StatusNotImplemented
			if slices.Contains(r.segments, "{vhost}") && got.status != http.StatusUnauthorized && !revealsNothing || strings.Contains(got.body, `"closed"`) {
				t.Errorf("%s as %s gave %d %.100s", r, user, got.status, got.body)
			}
		}
	}
	f.want(http.StatusOK, before, "admin", "GET definitions/closed")
	f.want(http.StatusOK, "[]", "management", "GET user-limits")
}

func TestPermissionsBindAdministratorsToo(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, line := range []string{
		"PUT queues/open/q", "DELETE queues/open/x", "DELETE queues/open/x/contents", "GET queues/open/x/messages", "POST queues/open/x/move",
		"PUT exchanges/open/e", "DELETE exchanges/open/x", "POST exchanges/open/x/publish", "POST bindings/open/e/x/q/x",
	} {
		f.want(http.StatusUnauthorized, "Access refused", "guest", line)
	}
	f.want(http.StatusCreated, "", "guest", `PUT permissions/open/guest {"configure":".*","write":".*","read":""}`)
	f.want(http.StatusUnauthorized, "Access refused", "guest", "GET queues/open/x/messages")
}

func TestOtherSitesCanChangeNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for _, r := range f.api.routes {
		if r.method != http.MethodGet {
			f.want(http.StatusForbidden, "other sites", "admin", r.example("open"), "Origin", "https://elsewhere.example")
			f.want(http.StatusForbidden, "other sites", "admin", r.example("open"), "Sec-Fetch-Site", "same-site")
		}
	}
	f.want(http.StatusCreated, "", "admin", "PUT queues/open/q", "Origin", f.server.URL, "Sec-Fetch-Site", "same-origin")
	// Only the header changes: each of these goes to the test's own server.
	f.want(http.StatusUnauthorized, "via localhost", "guest", "GET whoami", "Host", "elsewhere.example:15672")
	f.want(http.StatusOK, "guest", "guest", "GET whoami", "Host", "localhost:15672")
	f.want(http.StatusOK, "admin", "admin", "GET whoami", "Host", "elsewhere.example:15672")
}
