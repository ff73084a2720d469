package proxy

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"io"
	"net"
	"slices"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/lepusmq/lepus/mapping/access/accesstest"
)

// mutualTLS serves both ends of a connection, as the user app.
func mutualTLS(t *testing.T) *tls.Config {
	authority := accesstest.NewAuthority(t)
	return &tls.Config{
		Certificates: []tls.Certificate{authority.Server("app", "localhost").TLS},
		RootCAs:      authority.Pool(), ClientCAs: authority.Pool(), ClientAuth: tls.VerifyClientCertIfGiven, ServerName: "localhost",
	}
}

// splitter cuts TLS records apart, so that a read finds half of one.
type splitter struct{ net.Conn }

func (s splitter) Write(data []byte) (int, error) {
	for part := range slices.Chunk(data, 5003) {
		if _, err := s.Conn.Write(part); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}

func TestBatchesCrossTLSUnchanged(t *testing.T) {
	t.Parallel()
	config := mutualTLS(t)
	plain, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	listener := NewTLSListener(plain, config)
	defer func() { _ = listener.Close() }()
	tcp, err := net.Dial("tcp", listener.Addr().String())
	check(t, err)
	client := tls.Client(splitter{tcp}, config)
	defer func() { _ = client.Close() }()
	server, err := listener.Accept()
	check(t, err)

	sent := make([]byte, 8<<20)
	_, _ = rand.Read(sent)
	var ends errgroup.Group
	ends.Go(func() error {
		defer func() { _ = server.Close() }()
		_, err := io.CopyBuffer(server, server, make([]byte, chunkSize))
		return err
	})
	ends.Go(func() error {
		if _, err := client.Write(sent); err != nil {
			return err
		}
		return client.CloseWrite()
	})
	got, err := io.ReadAll(client)
	check(t, err)
	if check(t, ends.Wait()); !bytes.Equal(got, sent) {
		t.Fatalf("%d bytes came back as %d other bytes", len(sent), len(got))
	}
}
