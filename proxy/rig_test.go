package proxy

import (
	"context"
	"log/slog"
	"net"
	"testing"
	"time"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/integration/protocol"
	"github.com/lepusmq/lepus/mapping"
	"github.com/lepusmq/lepus/mapping/access"
	"github.com/lepusmq/lepus/mapping/store/memory"
	"github.com/lepusmq/lepus/mapping/topology"
)

// rig is a server on a broker whose store is in memory.
type rig struct {
	*Server
	t       testing.TB
	store   *memory.Store
	address string
}

func newRig(t testing.TB, config Config) *rig {
	return startRig(t, memory.New(), config, access.Config{})
}

func startRig(t testing.TB, store *memory.Store, config Config, accessConfig access.Config) *rig {
	t.Helper()
	quiet := slog.New(slog.DiscardHandler)
	broker, err := mapping.Start(t.Context(), mapping.Config{
		Store: store, PeerListen: "127.0.0.1:0", Name: "test", MemoryLimit: 256 << 20, MaxMessageSize: 16 << 20, Logger: quiet,
	})
	check(t, err)
	accessConfig.Logger = quiet
	authenticator, err := access.NewAuthenticator(t.Context(), accessConfig)
	check(t, err)
	if config.Logger == nil {
		config.Logger = quiet
	}
	r := &rig{Server: NewServer(broker, authenticator, config), t: t, store: store}
	t.Cleanup(func() {
		store.Resume()
		r.Abort()
		broker.Abort()
	})
	r.apply(topology.Bootstrap{Users: []topology.PutUser{{Name: "app", PasswordHash: access.HashPassword("secret")}}})
	r.address = r.listen(func(l net.Listener) net.Listener { return l })
	return r
}

// replica starts another server of the same cluster.
func (r *rig) replica() *rig { return startRig(r.t, r.store.Connect(), Config{}, access.Config{}) }

func (r *rig) listen(wrap func(net.Listener) net.Listener) (url string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(r.t, err)
	go func() { _ = r.Serve(wrap(listener)) }()
	return "amqp://app:secret@" + listener.Addr().String() + "/"
}

func (r *rig) apply(commands ...topology.Command) {
	r.t.Helper()
	for _, command := range commands {
		result, err := r.broker.Plane().Propose(context.Background(), command)
		if check(r.t, err); result.Err != nil {
			r.t.Fatal(result.Err)
		}
	}
}

func (r *rig) connect() *protocol.Client { return protocol.Connect(r.t, r.address) }

func (r *rig) await(what string, condition func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(protocol.Patience); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("timed out waiting for %s", what)
		}
	}
}

func (r *rig) awaitConnections(want int) {
	r.t.Helper()
	r.await("connections to end", func() bool { return len(r.snapshot()) == want })
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func closing(code codec.Code, explanation string, cause codec.MethodID) *codec.ConnectionClose {
	return &codec.ConnectionClose{Code: code, Text: code.String() + " - " + explanation, Cause: cause}
}

func quorumQueue(name string) *codec.QueueDeclare {
	return &codec.QueueDeclare{Queue: name, Durable: true, Arguments: codec.Table{}.With("x-queue-type", codec.String("quorum"))}
}
