// Package access decides who a client is and what it may do, by RabbitMQ's rules.
package access

import (
	"fmt"
	"slices"
	"time"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/topology"
)

// Permission is one of the three rights on a queue or exchange.
type Permission uint8

// The permissions.
const (
	Configure Permission = iota
	Write
	Read
)

var permissionNames = [...]string{Configure: "configure", Write: "write", Read: "read"}

func (p Permission) String() string { return permissionNames[p] }

// Kind is the kind of a resource, as refusals name it.
type Kind string

// The kinds of resource.
const (
	Queue    Kind = "queue"
	Exchange Kind = "exchange"
)

// The tags that have a meaning.
const (
	TagAdministrator = "administrator"
	TagMonitoring    = "monitoring"
	TagPolicymaker   = "policymaker"
	TagManagement    = "management"
	TagImpersonator  = "impersonator"
)

type source uint8

const (
	fromUser source = iota
	fromToken
	fromServer
)

// Principal is a client that has logged in. It never changes. A user's rights
// are read from the view at each check; a token's are its scopes.
//
// The checks return a *codec.Error, and allocate nothing when they pass.
type Principal struct {
	Name string
	Tags []string
	// Expiry is when the token runs out, or zero.
	Expiry time.Time

	source source
	grants []grant
}

var internal = &Principal{Name: "lepus-internal", Tags: []string{TagAdministrator, TagImpersonator}, source: fromServer}

// Internal returns the server's own principal, which may do anything.
func Internal() *Principal { return internal }

// ForUser returns the principal of a user whose credentials have been checked.
func ForUser(user *topology.User) *Principal {
	return &Principal{Name: user.Name, Tags: user.Tags}
}

// HasTag reports whether the principal has any of the tags.
func (p *Principal) HasTag(tags ...string) bool {
	return slices.ContainsFunc(tags, func(tag string) bool { return slices.Contains(p.Tags, tag) })
}

// FromToken reports whether the principal logged in with an OAuth 2 token, and so is no user of the topology.
func (p *Principal) FromToken() bool { return p.source == fromToken }

// CheckVhost refuses with 530 a vhost that is absent or closed to the principal.
func (p *Principal) CheckVhost(view *topology.View, vhost string) error {
	if view.Vhost(vhost) == nil {
		return codec.Errorf(codec.NotAllowed, "vhost %s not found", vhost)
	}
	allowed := true
	switch p.source {
	case fromUser:
		allowed = view.Permission(p.Name, vhost) != nil
	case fromToken:
		allowed = p.granted(func(g grant) bool { return g.vhost.matches(vhost, vhost) })
	case fromServer:
	}
	if allowed {
		return nil
	}
	return p.refusal(codec.NotAllowed, fmt.Sprintf("access to vhost '%s'", vhost))
}

// Allows reports whether the principal has a permission on the queue or exchange of that name.
func (p *Principal) Allows(view *topology.View, vhost, name string, permission Permission) bool {
	switch p.source {
	case fromUser:
		rights := view.Permission(p.Name, vhost)
		if rights == nil {
			return false
		}
		pattern := [...]topology.Pattern{Configure: rights.Configure, Write: rights.Write, Read: rights.Read}[permission]
		return pattern.String() == ".*" || pattern.Grants(name)
	case fromToken:
		return p.granted(func(g grant) bool { return g.covers(vhost, name, permission) })
	default:
		return true
	}
}

// Check refuses with 403 a permission that the principal lacks. The default exchange counts as amq.default.
func (p *Principal) Check(view *topology.View, vhost string, kind Kind, name string, permission Permission) error {
	if kind == Exchange && name == "" {
		name = "amq.default"
	}
	if p.Allows(view, vhost, name, permission) {
		return nil
	}
	return p.refusal(codec.AccessRefused, fmt.Sprintf("%s access to %s '%s' in vhost '%s'", permission, kind, name, vhost))
}

// LimitsTopics reports whether CheckTopic can refuse some key of a topic
// exchange. If not, a publisher need not ask for each message.
func (p *Principal) LimitsTopics(view *topology.View, vhost, exchange string) bool {
	return p.source == fromToken || p.source == fromUser && view.TopicPermission(p.Name, vhost, exchange) != nil
}

// CheckTopic refuses with 403 a routing key of a topic exchange that the
// principal may not publish with (Write) or bind with (Read).
func (p *Principal) CheckTopic(view *topology.View, vhost, exchange, key string, permission Permission) error {
	if p.allowsTopic(view, vhost, exchange, key, permission) {
		return nil
	}
	return p.refusal(codec.AccessRefused,
		fmt.Sprintf("%s access to topic '%s' in exchange '%s' in vhost '%s'", permission, key, exchange, vhost))
}

func (p *Principal) allowsTopic(view *topology.View, vhost, exchange, key string, permission Permission) bool {
	switch p.source {
	case fromUser:
		rights := view.TopicPermission(p.Name, vhost, exchange)
		if rights == nil {
			return true
		}
		text := [...]string{Write: rights.Write, Read: rights.Read}[permission]
		return topicPattern{text, p.Name, vhost}.grants(key)
	case fromToken:
		return p.granted(func(g grant) bool { return g.covers(vhost, exchange, permission) && g.key.matches(key, vhost) })
	default:
		return true
	}
}

func (p *Principal) granted(by func(grant) bool) bool {
	return slices.ContainsFunc(p.grants, by) && !p.expired()
}

func (p *Principal) expired() bool {
	return p.source == fromToken && !time.Now().Before(p.Expiry)
}

func (p *Principal) refusal(code codec.Code, what string) error {
	if p.expired() {
		return codec.Errorf(code, "%s refused for user '%s', backend rabbit_auth_backend_oauth2 returned an error: "+
			`"Provided JWT token has expired at timestamp %d (validated at %d)"`, what, p.Name, p.Expiry.Unix(), time.Now().Unix())
	}
	return codec.Errorf(code, "%s refused for user '%s'", what, p.Name)
}
