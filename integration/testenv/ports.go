package testenv

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
)

// These ports lie below those that the kernel gives to outgoing connections,
// so none is taken while its replica is down.
const (
	firstPort    = 16000
	portCount    = 9000
	portAttempts = 100
)

// reservations holds a UDP socket on each port handed out, which keeps other test processes from picking it.
var reservations struct {
	sync.Mutex
	sockets []net.PacketConn
}

// FreeAddress returns a loopback host:port that no other test will be given while this process lives.
func FreeAddress(t testing.TB) string {
	t.Helper()
	address, err := freeAddress()
	if err != nil {
		t.Fatal(err)
	}
	return address
}

func freeAddress() (string, error) {
	for range portAttempts {
		address := fmt.Sprintf("127.0.0.1:%d", firstPort+rand.IntN(portCount))
		socket, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		listener, err := net.Listen("tcp", address)
		if err != nil {
			_ = socket.Close()
			continue
		}
		reservations.Lock()
		reservations.sockets = append(reservations.sockets, socket)
		reservations.Unlock()
		return address, listener.Close()
	}
	return "", errors.New("found no free port")
}
