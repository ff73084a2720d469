package proxy

import (
	"cmp"
	"log/slog"
	"time"
)

// The limits that are not settings.
const (
	// frameMax is the largest frame, and what a client may send before tuning.
	frameMax = 128 << 10
	// frameMin is the least frame size that a client may ask for.
	frameMin = 4096
	// largestMessage is the most that MaxMessageSize can be in RabbitMQ, which words its refusal differently there.
	largestMessage = 512 << 20
	// maxReplyBacklog is how many bytes of replies and returns may wait for a
	// client to read them before it is no longer read from. Deliveries have their own window.
	maxReplyBacklog = 8 << 20
	// closeTimeout is the longest wait for the client's end of a close handshake, and for the broker's clean-up.
	closeTimeout = 30 * time.Second
	// lingerTimeout is the wait for last words to leave, or to arrive, on a connection that is being dropped.
	lingerTimeout = time.Second
	// countTimeout is the longest wait for other replicas' connection counts.
	countTimeout = 5 * time.Second
	// connectionCost is about the memory that a connection takes, from which MaxConnections gets its default.
	connectionCost = 48 << 10
	// maxSurplus is how many sockets past MaxConnections may be on their way to a refusal. Further ones are closed unanswered.
	maxSurplus = 256
	// tickInterval is the precision of every time-out.
	tickInterval = 250 * time.Millisecond
)

// Config sets up a Server. Every zero field has a default.
type Config struct {
	// Product and Version are what clients choose their code paths by: RabbitMQ and 3.13.7.
	Product, Version string
	// LepusVersion is the real version, shown in the server's platform and information.
	LepusVersion string
	// Heartbeat is the time-out proposed to clients: none.
	Heartbeat time.Duration
	// ChannelMax is the most channels on one connection: 2047.
	ChannelMax uint16
	// MaxConnections is the most connections: one for each 48 KiB of the broker's memory limit.
	MaxConnections int
	// MaxMessageSize is the largest body: 16 MiB.
	MaxMessageSize int
	// MaxHeldBytes is the most that one connection may have in half-sent
	// messages and open transactions: 128 MiB, and at least two messages.
	MaxHeldBytes int
	// HandshakeTimeout is the time from accepting a socket to connection.open: 10 s.
	HandshakeTimeout time.Duration
	// StallTimeout is how long a client may read nothing of what waits for
	// it, or send no more of a message that it has begun: 60 s.
	StallTimeout time.Duration
	Logger       *slog.Logger
}

func (c Config) withDefaults() Config {
	c.Product = cmp.Or(c.Product, "RabbitMQ")
	c.Version = cmp.Or(c.Version, "3.13.7")
	c.LepusVersion = cmp.Or(c.LepusVersion, "dev")
	c.ChannelMax = cmp.Or(c.ChannelMax, 2047)
	c.MaxMessageSize = cmp.Or(c.MaxMessageSize, 16<<20)
	c.MaxHeldBytes = max(cmp.Or(c.MaxHeldBytes, 128<<20), 2*(c.MaxMessageSize+frameMax))
	c.HandshakeTimeout = cmp.Or(c.HandshakeTimeout, 10*time.Second)
	c.StallTimeout = cmp.Or(c.StallTimeout, time.Minute)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	return c
}
