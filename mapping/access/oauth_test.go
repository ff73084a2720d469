package access

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/lepusmq/lepus/mapping/access/accesstest"
	"github.com/lepusmq/lepus/mapping/topology"
)

func oauthFor(issuer *accesstest.Issuer) OAuthConfig {
	return OAuthConfig{KeysURL: issuer.KeysURL, ResourceServerID: "rabbitmq"}
}

func loginWith(t *testing.T, authenticator *Authenticator, token string) *Principal {
	t.Helper()
	principal, err := authenticator.Password(t.Context(), topology.New(), elsewhere, "ignored", token)
	if err != nil {
		t.Fatal(err)
	}
	return principal
}

func TestScopesGrantPermissions(t *testing.T) {
	issuer := accesstest.NewIssuer(t)
	authenticator, _ := newAuthenticator(t, Config{OAuth: oauthFor(issuer)})
	view := viewAfter(t, topology.PutVhost{Name: "shop"}, topology.PutVhost{Name: "other"})
	app := loginWith(t, authenticator, issuer.Token(jwt.MapClaims{"sub": "a*", "scope": "openid rabbitmq.tag:monitoring read:*/* " +
		"rabbitmq.read:%2F/orders.* rabbitmq.write:%2F/events/{sub}.* rabbitmq.configure:shop/{vhost}-* rabbitmq.configure:shop/{absent}*"}))
	for i, c := range []struct {
		err     error
		allowed bool
	}{
		{app.CheckVhost(view, "/"), true},
		{app.CheckVhost(view, "other"), false},
		{app.Check(view, "/", Queue, "orders.new", Read), true},
		{app.Check(view, "/", Queue, "orders.new", Write), false},
		{app.Check(view, "/", Queue, "ordersXnew", Read), false},
		{app.Check(view, "shop", Queue, "orders.new", Read), false},
		{app.Check(view, "shop", Queue, "shop-1", Configure), true},
		{app.Check(view, "shop", Queue, "absent", Configure), false},
		{app.Check(view, "/", Exchange, "events", Write), true},
		{app.CheckTopic(view, "/", "events", "a*.made", Write), true},
		{app.CheckTopic(view, "/", "events", "ab.made", Write), false},
		{app.CheckTopic(view, "/", "orders.x", "key", Read), false},
	} {
		if c.allowed != (c.err == nil) {
			t.Errorf("case %d: %v", i, c.err)
		}
	}
	if app.Name != "a*" || !slices.Equal(app.Tags, []string{TagMonitoring}) {
		t.Errorf("logged in as %q with %v", app.Name, app.Tags)
	}
	app.Expiry = time.Now()
	if got := text(t, app.Check(view, "/", Queue, "orders.new", Read)); !strings.Contains(got, "token has expired") {
		t.Errorf("after expiry: %q", got)
	}
}

func TestScopesAreFoundWhereProvidersPutThem(t *testing.T) {
	issuer := accesstest.NewIssuer(t)
	config := oauthFor(issuer)
	config.ScopeClaims = []string{"realm_access.roles", "https://shop.test/roles", "by_server"}
	config.ScopeAliases = map[string][]string{"Ops": {"rabbitmq.tag:alias"}}
	config.NameClaims = []string{"absent", "email"}
	authenticator, _ := newAuthenticator(t, Config{OAuth: config})
	app := loginWith(t, authenticator, issuer.Token(jwt.MapClaims{
		"email":                   "app@shop.test",
		"scope":                   []any{"rabbitmq.tag:list", 7},
		"realm_access":            map[string]any{"roles": []string{"Ops"}},
		"https://shop.test/roles": "rabbitmq.tag:url",
		"by_server":               map[string]any{"rabbitmq": []string{"tag:server"}, "another": []string{"tag:administrator"}},
		"authorization":           map[string]any{"permissions": []any{map[string]any{"scopes": []string{"rabbitmq.tag:party"}}}},
		"unlisted":                "rabbitmq.tag:administrator",
	}))
	if want := []string{"alias", "list", "party", "server", "url"}; app.Name != "app@shop.test" || !slices.Equal(app.Tags, want) {
		t.Errorf("logged in as %q with %v", app.Name, app.Tags)
	}
}

func TestInvalidTokensAreRefused(t *testing.T) {
	issuer := accesstest.NewIssuer(t)
	config := oauthFor(issuer)
	config.Issuer = "ours"
	authenticator, log := newAuthenticator(t, Config{OAuth: config})
	valid := jwt.MapClaims{"iss": "ours", "aud": "rabbitmq", "exp": time.Now().Add(time.Hour).Unix()}
	loginWith(t, authenticator, issuer.Token(valid))
	unsigned, _ := jwt.NewWithClaims(jwt.SigningMethodNone, valid).SignedString(jwt.UnsafeAllowNoneSignatureType)
	shared, _ := jwt.NewWithClaims(jwt.SigningMethodHS256, valid).SignedString([]byte("secret"))
	host := 0
	for name, token := range map[string]string{
		"expired":        issuer.Token(jwt.MapClaims{"iss": "ours", "exp": time.Now().Unix() - 1}),
		"never expiring": issuer.Token(jwt.MapClaims{"iss": "ours", "exp": nil}),
		"other audience": issuer.Token(jwt.MapClaims{"iss": "ours", "aud": "billing"}),
		"no audience":    issuer.Token(jwt.MapClaims{"iss": "ours", "aud": nil}),
		"other issuer":   issuer.Token(jwt.MapClaims{"iss": "theirs"}),
		"oversized":      issuer.Token(jwt.MapClaims{"iss": "ours", "padding": strings.Repeat("x", MaxTokenSize)}),
		"other key":      accesstest.NewIssuer(t).Token(valid),
		"unsigned":       unsigned,
		"shared secret":  shared,
		"a password":     "my.pass.word",
	} {
		host++
		if _, err := authenticator.Token(t.Context(), fmt.Sprintf("192.0.2.%d:1", host), token); !errors.Is(err, ErrRefused) {
			t.Errorf("%s: %v", name, err)
		}
		if strings.Contains(log.String(), token) {
			t.Errorf("%s: the token is in the log", name)
		}
	}
}

func TestUpdateSecretFollowsKeyRotationAndKeepsTheUser(t *testing.T) {
	issuer := accesstest.NewIssuer(t)
	authenticator, _ := newAuthenticator(t, Config{OAuth: oauthFor(issuer)})
	app := loginWith(t, authenticator, issuer.Token(nil))
	issuer.Rotate()
	renewed, err := authenticator.UpdateSecret(t.Context(), app, issuer.Token(jwt.MapClaims{"scope": "rabbitmq.tag:management"}))
	if err != nil || !renewed.HasTag(TagManagement) || app.HasTag(TagManagement) {
		t.Fatalf("%v, %v", renewed, err)
	}
	for _, secret := range []string{issuer.Token(jwt.MapClaims{"sub": "another"}), "junk"} {
		if _, err := authenticator.UpdateSecret(t.Context(), app, secret); text(t, err) != "NOT_ALLOWED - New secret was refused by one of the backends" {
			t.Errorf("got %v", err)
		}
	}
}

func TestWildcardsAgreeWithRegularExpressions(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	word := func(letters string) string {
		word := make([]byte, random.IntN(7))
		for i := range word {
			word[i] = letters[random.IntN(len(letters))]
		}
		return string(word)
	}
	for range 5000 {
		pattern, subject := word("ab*"), word("ab")
		parsed, _ := parseWildcard(pattern, nil)
		want := regexp.MustCompile("^" + strings.ReplaceAll(pattern, "*", ".*") + "$").MatchString(subject)
		if parsed.matches(subject, "/") != want {
			t.Fatalf("%q against %q: want %v", subject, pattern, want)
		}
	}
}

func FuzzParseGrant(f *testing.F) {
	f.Add("write:%2F/a*{sub}/{vhost}.*", "ab")
	f.Fuzz(func(t *testing.T, scope, name string) {
		granted, ok := parseGrant(scope, func(string) (string, bool) { return "*", true })
		if ok && granted.covers("/", name, Write) && !strings.HasPrefix(scope, "write:") {
			t.Errorf("%q grants write", scope)
		}
	})
}
