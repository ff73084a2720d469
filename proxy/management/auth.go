package management

import (
	"errors"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"

	"github.com/lepusmq/lepus/mapping/access"
)

// authenticate finds the caller, who needs one of the tags that open the API.
func (c *call) authenticate() (err error) {
	authenticator := c.api.config.Authenticator
	c.view = c.api.config.Broker.View()
	scheme, token, _ := strings.Cut(c.r.Header.Get("Authorization"), " ")
	if name, password, ok := c.r.BasicAuth(); ok {
		c.user, err = authenticator.Password(c.ctx, c.view, c.r.RemoteAddr, name, password)
	} else if strings.EqualFold(scheme, "Bearer") {
		c.user, err = authenticator.Token(c.ctx, c.r.RemoteAddr, token)
	} else {
		err = access.ErrRefused
	}
	switch {
	case errors.Is(err, access.ErrLoopbackOnly), err == nil && c.user.Name == access.Guest && rebound(c.r):
		return unauthorised("User can only log in via localhost")
	case err != nil:
		// A page that asks for the password itself does not want the browser's dialog.
		if c.r.Header.Get("X-Requested-With") == "" {
			c.w.Header().Set("WWW-Authenticate", `Basic realm="RabbitMQ Management"`)
		}
		return &failure{http.StatusUnauthorized, "not_authorized", "Not_Authorized"}
	case !c.user.HasTag(access.TagManagement, access.TagPolicymaker, access.TagMonitoring, access.TagAdministrator):
		return unauthorised("Not management user")
	}
	return nil
}

// rebound reports whether a request reached loopback under a foreign name. A web page
// can point its own name there, and everybody knows the guest's password.
func rebound(r *http.Request) bool {
	local, ok := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if !ok || !local.IP.IsLoopback() {
		return false
	}
	host := strings.ToLower((&url.URL{Host: r.Host}).Hostname())
	if _, err := netip.ParseAddr(host); err == nil || host == "localhost" || strings.HasSuffix(host, ".localhost") {
		return false
	}
	own, _ := os.Hostname()
	return !strings.EqualFold(host, own)
}

// rule refuses a caller who may not use a route.
type rule func(*call) error

const refusedObject = "User not authorised to access object"

// anyManager admits all who may use the API. Their handlers show each only its own share.
func anyManager(*call) error { return nil }

func monitors(c *call) error { return require(c.isMonitor(), "Not monitor user") }

func administrators(c *call) error { return require(c.isAdministrator(), "Not administrator user") }

// vhostUsers admits those who can reach the path's vhost, if it names one.
func vhostUsers(c *call) error {
	return require(c.reachesPath(), "User not authorised to access virtual host")
}

// vhostWatchers also admits monitors.
func vhostWatchers(c *call) error {
	if c.isMonitor() {
		return nil
	}
	return vhostUsers(c)
}

func policymakers(c *call) error {
	return require(c.user.HasTag(access.TagPolicymaker, access.TagAdministrator) && c.reachesPath(), refusedObject)
}

func require(allowed bool, refusal string) error {
	if allowed {
		return nil
	}
	return unauthorised(refusal)
}

func (c *call) isAdministrator() bool { return c.user.HasTag(access.TagAdministrator) }

func (c *call) isMonitor() bool { return c.user.HasTag(access.TagMonitoring, access.TagAdministrator) }

// reaches reports whether the caller may see what is in a vhost.
func (c *call) reaches(vhost string) bool {
	return c.isAdministrator() || c.user.CheckVhost(c.view, vhost) == nil
}

// watches reports whether the caller may see a vhost's totals and clients.
func (c *call) watches(vhost string) bool { return c.isMonitor() || c.reaches(vhost) }

// reachesPath lets a missing vhost pass, for the handler to answer 404.
func (c *call) reachesPath() bool { return c.view.Vhost(c.vhost) == nil || c.reaches(c.vhost) }

// scope returns the test for the vhosts that a listing covers: those that pass
// visible, and only the path's if it names one.
func (c *call) scope(visible func(vhost string) bool) (func(vhost string) bool, error) {
	if c.vhost != "" && c.view.Vhost(c.vhost) == nil {
		return nil, errNotFound
	}
	covered := map[string]bool{}
	for vhost := range c.view.Vhosts() {
		if (c.vhost == "" || c.vhost == vhost.Name) && visible(vhost.Name) {
			covered[vhost.Name] = true
		}
	}
	return func(vhost string) bool { return covered[vhost] }, nil
}

// ownerOr refuses a connection or channel of another user, unless the caller is privileged.
func (c *call) ownerOr(privileged bool, owner string) error {
	return require(privileged || owner == c.user.Name, refusedObject)
}
