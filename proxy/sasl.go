package proxy

import (
	"crypto/tls"
	"slices"
	"strings"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/access"
)

func (c *connection) tlsState() *tls.ConnectionState {
	secure, ok := c.socket.(*secureSocket)
	if !ok {
		return nil
	}
	state := secure.ConnectionState()
	return &state
}

// mechanisms offers EXTERNAL only to a client that has shown a certificate.
func (c *connection) mechanisms() string {
	if state := c.tlsState(); state != nil && len(state.VerifiedChains) > 0 {
		return "PLAIN AMQPLAIN EXTERNAL"
	}
	return "PLAIN AMQPLAIN"
}

// parseLogin returns the check of the credentials in a SASL response.
func (c *connection) parseLogin(mechanism, response string) (login func() (*access.Principal, error), err error) {
	if !slices.Contains(strings.Fields(c.mechanisms()), mechanism) {
		return nil, codec.Errorf(codec.CommandInvalid, "unknown authentication mechanism '%s'", mechanism)
	}
	authenticator, view, remote := c.server.authenticator, c.server.broker.View(), c.socket.RemoteAddr().String()
	parse := parsePlain
	switch mechanism {
	case "EXTERNAL":
		return func() (*access.Principal, error) { return authenticator.Certificate(c.ctx, view, remote, c.tlsState()) }, nil
	case "AMQPLAIN":
		parse = parseAMQPlain
	}
	user, password, ok := parse(response)
	if !ok {
		return nil, codec.Errorf(codec.SyntaxError, "invalid %s response", mechanism)
	}
	return func() (*access.Principal, error) { return authenticator.Password(c.ctx, view, remote, user, password) }, nil
}

// parsePlain takes no identity to act as, unless it is the user's own.
func parsePlain(response string) (user, password string, ok bool) {
	parts := strings.SplitN(response, "\x00", 4)
	if len(parts) != 3 || parts[0] != "" && parts[0] != parts[1] {
		return "", "", false
	}
	return parts[1], parts[2], true
}

func parseAMQPlain(response string) (user, password string, ok bool) {
	fields := codec.RawTable(response).Decode()
	login, _ := fields.Get("LOGIN")
	secret, _ := fields.Get("PASSWORD")
	user, hasUser := login.AsString()
	password, hasPassword := secret.AsString()
	return user, password, hasUser && hasPassword
}
