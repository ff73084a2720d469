package proxy

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/integration/protocol"
	"github.com/lepusmq/lepus/mapping/access"
	"github.com/lepusmq/lepus/mapping/store/memory"
)

func TestCertificateLoginOverTLS(t *testing.T) {
	t.Parallel()
	config := mutualTLS(t)
	r := startRig(t, memory.New(), Config{}, access.Config{CertificateName: access.CommonName})
	c := protocol.Dial(t, r.listen(func(l net.Listener) net.Listener { return NewTLSListener(l, config) }))
	c.Conn = tls.Client(c.Conn, config)
	if offered := c.Greet().Mechanisms; offered != "PLAIN AMQPLAIN EXTERNAL" {
		t.Fatal(offered)
	}
	c.StartOK("EXTERNAL", "")
	protocol.Expect[*codec.ConnectionTune](c)
	c.Send(0, &c.Tune, &codec.ConnectionOpen{Vhost: "/"})
	c.Want(&codec.ConnectionOpenOK{})
	c.OpenChannel(1)

	// Waking the reader to shrink its buffer must not spoil the TLS stream.
	queue, server := c.Declare(&codec.QueueDeclare{}).Queue, r.snapshot()[0]
	c.Raw(protocol.Message(1, queue, make([]byte, 500_000)))
	c.AwaitMessages(queue, 1)
	r.await("an idle connection", func() (idle bool) {
		server.locked(func() { idle = !server.live.largeBuffer })
		return idle
	})
	c.Send(1, &codec.BasicGet{Queue: queue})
	protocol.Expect[*codec.BasicGetOK](c)
	if info := r.Connections()[0]; len(c.Body()) != 500_000 || info.User != "app" || info.TLS.PeerSubject != "CN=app" {
		t.Fatalf("got %+v", info)
	}
}

func TestTokenExpiresUnlessUpdated(t *testing.T) {
	t.Parallel()
	public, private, err := ed25519.GenerateKey(rand.Reader)
	check(t, err)
	keys := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"keys":[{"kty":"OKP","crv":"Ed25519","kid":"k","x":%q}]}`, base64.RawURLEncoding.EncodeToString(public))
	}))
	defer keys.Close()
	token := func(expiry time.Time) string {
		unsigned := jwt.NewWithClaims(jwt.SigningMethodEdDSA, jwt.MapClaims{"sub": "job", "aud": "mq", "exp": expiry.Unix(), "scope": "mq.configure:*/*"})
		unsigned.Header["kid"] = "k"
		signed, err := unsigned.SignedString(private)
		check(t, err)
		return signed
	}
	r := startRig(t, memory.New(), Config{}, access.Config{OAuth: access.OAuthConfig{KeysURL: keys.URL, ResourceServerID: "mq"}})
	expiry := time.Now().Add(4 * time.Second)
	address := strings.Replace(r.address, "secret", token(expiry), 1)
	renewed, stale := protocol.Connect(t, address), protocol.Connect(t, address)
	renewed.Send(0, &codec.ConnectionUpdateSecret{NewSecret: token(expiry.Add(time.Hour))})
	renewed.Want(&codec.ConnectionUpdateSecretOK{})
	time.Sleep(time.Until(expiry))

	renewed.Declare(&codec.QueueDeclare{Queue: "q"})
	stale.Send(1, &codec.QueueDeclare{Queue: "q"})
	if got := protocol.Expect[*codec.ChannelClose](stale); got.Code != codec.AccessRefused {
		t.Errorf("got %+v", got)
	}
	renewed.Send(0, &codec.ConnectionUpdateSecret{NewSecret: "no token"})
	renewed.Want(closing(530, "New secret was refused by one of the backends", codec.ConnectionUpdateSecretID))
}
