package access

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net/netip"
	"strings"
	"sync/atomic"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/topology"
)

// Guest is the user that may log in from loopback only.
const Guest = "guest"

// maxLoggedName keeps a refused name, which anybody may choose, from filling the log.
const maxLoggedName = 255

var (
	// ErrRefused is all that a client learns of a failed login; the log has the reason.
	ErrRefused = errors.New("login refused")
	// ErrLoopbackOnly refuses the guest's right password from another host.
	ErrLoopbackOnly = errors.New("user can only log in via localhost")

	errWrongPassword = errors.New("unknown user or wrong password")
)

// Config sets up an Authenticator. The zero Config accepts passwords and certificates.
type Config struct {
	// AllowRemoteGuest lets Guest log in from any address.
	AllowRemoteGuest bool
	// CertificateName defaults to DistinguishedName, as in RabbitMQ.
	CertificateName CertificateName
	OAuth           OAuthConfig
	Logger          *slog.Logger
}

// Authenticator turns credentials into a Principal. It is safe for concurrent use.
//
// Its methods take the client's address as host:port. They log a failure, and
// may wait for up to MaxLoginDelay.
type Authenticator struct {
	config             Config
	tokens             *tokenVerifier // nil without OAuth 2
	throttle           *throttle
	accepted, rejected atomic.Uint64
}

// NewAuthenticator keeps OAuth 2 signing keys fresh until ctx ends. A key server
// that is down is no error: its tokens are refused until it is back.
func NewAuthenticator(ctx context.Context, config Config) (*Authenticator, error) {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	config.CertificateName = cmp.Or(config.CertificateName, DistinguishedName)
	a := &Authenticator{config: config, throttle: newThrottle()}
	if config.OAuth.KeysURL == "" {
		return a, nil
	}
	var err error
	if a.tokens, err = newTokenVerifier(ctx, config.OAuth, config.Logger); err != nil {
		return nil, err
	}
	return a, nil
}

// Password logs in with a user's password or, as RabbitMQ does, with an OAuth 2
// token in its place, in which case name is ignored.
func (a *Authenticator) Password(ctx context.Context, view *topology.View, remote, name, password string) (*Principal, error) {
	if user := view.User(name); user != nil && PasswordMatches(user.Algorithm, user.PasswordHash, password) {
		return a.admit(ctx, remote, ForUser(user))
	}
	if a.tokens != nil && strings.Count(password, ".") == 2 {
		return a.Token(ctx, remote, password)
	}
	return nil, a.refuse(ctx, remote, name, errWrongPassword)
}

// Token logs in with an OAuth 2 access token.
func (a *Authenticator) Token(ctx context.Context, remote, token string) (*Principal, error) {
	if a.tokens == nil {
		return nil, a.refuse(ctx, remote, "", errors.New("OAuth 2 is not set up"))
	}
	principal, err := a.tokens.verify(ctx, token)
	if err != nil {
		return nil, a.refuse(ctx, remote, "", err)
	}
	return a.admit(ctx, remote, principal)
}

// Certificate logs in the user that a verified client certificate names, for
// the EXTERNAL mechanism. state is nil on a connection without TLS.
func (a *Authenticator) Certificate(ctx context.Context, view *topology.View, remote string, state *tls.ConnectionState) (*Principal, error) {
	name, err := a.config.CertificateName.user(state)
	if err != nil {
		return nil, a.refuse(ctx, remote, "", err)
	}
	user := view.User(name)
	if user == nil {
		return nil, a.refuse(ctx, remote, name, errors.New("no user has the name in the certificate"))
	}
	return a.admit(ctx, remote, ForUser(user))
}

// UpdateSecret answers connection.update-secret: it returns the principal for a
// new token of the same user, or a *codec.Error. As in RabbitMQ, a login that
// does not expire has nothing to renew and stays as it is.
func (a *Authenticator) UpdateSecret(ctx context.Context, current *Principal, secret string) (*Principal, error) {
	if current.source != fromToken {
		return current, nil
	}
	renewed, err := a.tokens.verify(ctx, secret)
	if err == nil && renewed.Name != current.Name {
		err = errors.New("the new token names another user")
	}
	if err != nil {
		a.config.Logger.Warn("new secret refused", "user", current.Name, "reason", err)
		return nil, codec.Errorf(codec.NotAllowed, "New secret was refused by one of the backends")
	}
	return renewed, nil
}

// Attempts counts the logins so far.
func (a *Authenticator) Attempts() (accepted, rejected uint64) {
	return a.accepted.Load(), a.rejected.Load()
}

func (a *Authenticator) admit(ctx context.Context, remote string, principal *Principal) (*Principal, error) {
	from := hostOf(remote)
	if principal.Name == Guest && principal.source == fromUser && !a.config.AllowRemoteGuest && !from.IsLoopback() {
		return nil, errors.Join(a.refuse(ctx, remote, Guest, ErrLoopbackOnly), ErrLoopbackOnly)
	}
	a.accepted.Add(1)
	pause(ctx, a.throttle.succeeded(from, principal.Name))
	return principal, nil
}

func (a *Authenticator) refuse(ctx context.Context, remote, name string, reason error) error {
	a.rejected.Add(1)
	a.config.Logger.Warn("login refused", "user", name[:min(len(name), maxLoggedName)], "from", remote, "reason", reason)
	pause(ctx, a.throttle.failed(hostOf(remote)))
	return ErrRefused
}

// hostOf returns the zero address, which is not loopback, for what it cannot read.
func hostOf(remote string) netip.Addr {
	address, _ := netip.ParseAddrPort(remote)
	return address.Addr().Unmap()
}
