// Package accesstest makes the tokens and certificates that tests log in with.
package accesstest

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/golang-jwt/jwt/v5"
)

// Issuer signs OAuth 2 tokens, and serves its key on loopback until the test ends.
type Issuer struct {
	KeysURL string

	t         testing.TB
	mu        sync.Mutex
	key       *ecdsa.PrivateKey
	keyID     string
	published []byte
}

// NewIssuer starts an issuer.
func NewIssuer(t testing.TB) *Issuer {
	issuer := &Issuer{t: t}
	issuer.Rotate()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		issuer.mu.Lock()
		defer issuer.mu.Unlock()
		_, _ = w.Write(issuer.published)
	}))
	t.Cleanup(server.Close)
	issuer.KeysURL = server.URL
	return issuer
}

// Rotate replaces the signing key.
func (i *Issuer) Rotate() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.key, i.keyID = newKey(i.t), rand.Text()
	key, err := jwkset.NewJWKFromKey(i.key.Public(), jwkset.JWKOptions{Metadata: jwkset.JWKMetadataOptions{KID: i.keyID}})
	check(i.t, err)
	set := jwkset.NewMemoryStorage()
	check(i.t, set.KeyWrite(context.Background(), key))
	i.published, err = set.JSONPublic(context.Background())
	check(i.t, err)
}

// Token signs claims on top of those of a valid token for the user "app". A nil value removes a claim.
func (i *Issuer) Token(claims jwt.MapClaims) string {
	all := jwt.MapClaims{"sub": "app", "aud": "rabbitmq", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	i.mu.Lock()
	defer i.mu.Unlock()
	token := jwt.NewWithClaims(jwt.SigningMethodES256, all)
	token.Header["kid"] = i.keyID
	signed, err := token.SignedString(i.key)
	check(i.t, err)
	return signed
}

func newKey(t testing.TB) *ecdsa.PrivateKey {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	return key
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
