package cluster

import (
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// advertisedAddress picks the address that peers are told to dial. A wrong one
// gets this member evicted, so whatever cannot work is refused here.
func advertisedAddress(config Config, bound net.Addr) (string, error) {
	boundHost, boundPort, err := net.SplitHostPort(bound.String())
	if err != nil {
		return "", fmt.Errorf("read the bound peer address: %w", err)
	}
	if config.Advertise == "" {
		if isWildcard(boundHost) {
			return "", fmt.Errorf("the peer listen address %q names no host that other replicas can dial: set the peer advertise address", config.Listen)
		}
		return bound.String(), nil
	}
	address := config.Advertise
	if _, err := netip.ParseAddr(address); err == nil || !strings.Contains(address, ":") {
		address = net.JoinHostPort(address, boundPort)
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return "", fmt.Errorf("the peer advertise address is not host:port: %w", err)
	}
	if number, err := strconv.ParseUint(port, 10, 16); err != nil || number == 0 || isWildcard(host) {
		return "", fmt.Errorf("the peer advertise address %q must name a host and a port that other replicas can dial", config.Advertise)
	}
	return address, nil
}

func isWildcard(host string) bool {
	return host == "" || net.ParseIP(host).IsUnspecified()
}
