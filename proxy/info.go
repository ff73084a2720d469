package proxy

import (
	"cmp"
	"crypto/tls"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/lepusmq/lepus/codec"
)

const (
	stateRunning = "running"
	stateBlocked = "blocked"
	stateClosed  = "closed"
)

// ConnectionInfo describes an open connection.
type ConnectionInfo struct {
	// Name is "client address -> server address".
	Name        string
	User, Vhost string
	// State is "running" or "blocked".
	State            string
	Host, PeerHost   string
	Port, PeerPort   int
	AuthMechanism    string
	ClientProperties codec.Table
	// TLS is nil on a plain connection.
	TLS                      *TLSInfo
	ConnectedAt              time.Time
	Heartbeat                time.Duration
	FrameMax                 uint32
	ChannelMax               uint16
	BytesReceived, BytesSent uint64
	// Channels are in order of number.
	Channels []ChannelInfo
}

// TLSInfo describes a connection's encryption, and the client's certificate if it sent one.
type TLSInfo struct {
	Protocol, Cipher            string
	PeerSubject, PeerIssuer     string
	PeerNotBefore, PeerNotAfter time.Time
}

// ChannelInfo describes an open channel.
type ChannelInfo struct {
	ChannelSettings
	Counters
	Number    uint16
	Consumers int
	// Uncommitted and UncommittedAcks are the publishes and acks of an open transaction.
	Unacked, Unconfirmed, Uncommitted, UncommittedAcks uint64
}

// ChannelSettings are what a client has chosen for a channel.
type ChannelSettings struct {
	Confirm, Transactional   bool
	Prefetch, GlobalPrefetch uint16
}

// Connections describes this replica's open connections, in order of name.
func (s *Server) Connections() []ConnectionInfo {
	var infos []ConnectionInfo
	for _, c := range s.snapshot() {
		if info := c.describe(); info.State == stateRunning || info.State == stateBlocked {
			infos = append(infos, info)
		}
	}
	slices.SortFunc(infos, func(a, b ConnectionInfo) int { return cmp.Compare(a.Name, b.Name) })
	return infos
}

func (c *connection) describe() ConnectionInfo {
	c.mu.Lock()
	defer c.mu.Unlock()
	info := c.info
	info.Name = c.name
	info.Host, info.Port = splitAddress(c.socket.LocalAddr())
	info.PeerHost, info.PeerPort = splitAddress(c.socket.RemoteAddr())
	for _, ch := range c.channels {
		described := ChannelInfo{
			ChannelSettings: ch.settings, Counters: ch.counters, Number: ch.number, Consumers: len(ch.consumers),
			Unacked: ch.shown.unacked + ch.fresh.count, Uncommitted: ch.shown.uncommitted, UncommittedAcks: ch.shown.uncommittedAcks,
		}
		if ch.settings.Confirm {
			described.Unconfirmed = ch.counters.ReceivedConfirm - ch.confirms.answered
		}
		info.Channels = append(info.Channels, described)
	}
	slices.SortFunc(info.Channels, func(a, b ChannelInfo) int { return cmp.Compare(a.Number, b.Number) })
	return info
}

func (c *connection) identity() (user, vhost string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.info.User, c.info.Vhost
}

// splitAddress leaves empty what an address lacks.
func splitAddress(address net.Addr) (host string, port int) {
	host, digits, _ := net.SplitHostPort(address.String())
	port, _ = strconv.Atoi(digits)
	return host, port
}

func describeTLS(state *tls.ConnectionState) *TLSInfo {
	if state == nil {
		return nil
	}
	info := &TLSInfo{Protocol: tls.VersionName(state.Version), Cipher: tls.CipherSuiteName(state.CipherSuite)}
	if len(state.PeerCertificates) > 0 {
		peer := state.PeerCertificates[0]
		info.PeerSubject, info.PeerIssuer = peer.Subject.String(), peer.Issuer.String()
		info.PeerNotBefore, info.PeerNotAfter = peer.NotBefore, peer.NotAfter
	}
	return info
}
