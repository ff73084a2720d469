package relay

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

// connect returns both ends of a connection through a new relay.
func connect(t *testing.T, config Config) (r *Relay, client, server net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	config.Target = listener.Addr().String()
	r, err = Start(config)
	check(t, err)
	client, err = net.Dial("tcp", r.Addr().String())
	check(t, err)
	server, err = listener.Accept()
	check(t, err)
	t.Cleanup(func() { r.Close(); client.Close(); server.Close() })
	return r, client, server
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sendByte(t *testing.T, from, to net.Conn) {
	t.Helper()
	_, err := from.Write([]byte{1})
	check(t, err)
	_, err = to.Read(make([]byte, 1))
	check(t, err)
}

func TestDelayIsAddedToARoundTrip(t *testing.T) {
	const delay = 40 * time.Millisecond
	_, client, server := connect(t, Config{Delay: delay})
	start := time.Now()
	sendByte(t, client, server)
	sendByte(t, server, client)
	if took := time.Since(start); took < delay {
		t.Fatalf("the round trip took %v", took)
	}
}

func TestShutValveHoldsOneDirectionAndLosesNothing(t *testing.T) {
	var valve Valve
	_, client, server := connect(t, Config{Valves: func(net.Addr) (*Valve, *Valve) { return &valve, nil }})
	valve.Shut()
	_, err := client.Write([]byte("held"))
	check(t, err)
	sendByte(t, server, client)
	check(t, client.Close())
	check(t, server.SetReadDeadline(time.Now().Add(50*time.Millisecond)))
	if n, err := server.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("read %d, %v through a shut valve", n, err)
	}
	valve.Open()
	check(t, server.SetReadDeadline(time.Time{}))
	if got, err := io.ReadAll(server); err != nil || string(got) != "held" {
		t.Fatalf("read %q, %v", got, err)
	}
}

func TestCloseDropsHeldConnections(t *testing.T) {
	var valve Valve
	r, client, _ := connect(t, Config{Valves: func(net.Addr) (*Valve, *Valve) { return &valve, &valve }})
	valve.Shut()
	_, err := client.Write([]byte("held"))
	check(t, err)
	r.Close()
	if _, err := client.Read(make([]byte, 1)); err == nil {
		t.Fatal("the connection is still open")
	}
}
