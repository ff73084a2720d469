//go:build linux

package scale

import (
	"io"
	"net"
	"os"
	"testing"

	"golang.org/x/sync/errgroup"
)

// BenchmarkCeiling shows what two processes get from loopback when the server does nothing.
func BenchmarkCeiling(b *testing.B) {
	address := startEcho(b)
	message := make([]byte, smallBody)
	b.Run("round-trip", func(b *testing.B) { check(b, converse(address, b.N, message)) })
	b.Run("round-trip/connections=200", func(b *testing.B) {
		var clients errgroup.Group
		for range 200 {
			clients.Go(func() error { return converse(address, b.N/200, make([]byte, smallBody)) })
		}
		check(b, clients.Wait())
	})
	// AMQP takes three round trips to open, and one to close.
	b.Run("connect", func(b *testing.B) {
		for b.Loop() {
			check(b, converse(address, 4, message))
		}
	})
	b.Run("stream", func(b *testing.B) {
		const size = 64 * kib
		b.SetBytes(size)
		socket, err := net.Dial("tcp", address)
		check(b, err)
		defer func() { _ = socket.Close() }()
		var writer errgroup.Group
		writer.Go(func() (err error) {
			for body, sent := make([]byte, size), 0; sent < b.N && err == nil; sent++ {
				_, err = socket.Write(body)
			}
			return err
		})
		body := make([]byte, size)
		for range b.N {
			_, err := io.ReadFull(socket, body)
			check(b, err)
		}
		check(b, writer.Wait())
	})
}

func converse(address string, roundTrips int, message []byte) error {
	socket, err := net.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer func() { _ = socket.Close() }()
	for ; roundTrips > 0 && err == nil; roundTrips-- {
		if _, err = socket.Write(message); err == nil {
			_, err = io.ReadFull(socket, message)
		}
	}
	return err
}

func startEcho(b *testing.B) (address string) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(b, err)
	file, err := listener.File()
	check(b, err)
	server := inRole(b, "echo")
	server.ExtraFiles = []*os.File{file}
	check(b, server.Start())
	check(b, file.Close())
	check(b, listener.Close())
	return listener.Addr().String()
}

// serveEcho serves on the listener that the process inherits.
func serveEcho() error {
	listener, err := net.FileListener(os.NewFile(3, "listener"))
	for err == nil {
		var socket net.Conn
		if socket, err = listener.Accept(); err == nil {
			go echo(socket)
		}
	}
	return err
}

// echo copies through a buffer, as a broker must, where io.Copy would splice.
func echo(socket net.Conn) {
	defer func() { _ = socket.Close() }()
	for buffer := make([]byte, kib); ; {
		n, err := socket.Read(buffer)
		if err != nil {
			return
		}
		if _, err := socket.Write(buffer[:n]); err != nil {
			return
		}
		if n == len(buffer) && n < 256*kib {
			buffer = make([]byte, 4*n)
		}
	}
}
