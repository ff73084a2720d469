package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/MicahParks/keyfunc/v3"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/time/rate"
)

const (
	// MaxTokenSize is the largest token that is looked at.
	MaxTokenSize = 64 << 10
	// KeyRefreshInterval is how often signing keys are fetched, so how long a withdrawn key still works.
	KeyRefreshInterval = 5 * time.Minute
	// UnknownKeyInterval is the least time between fetches caused by unknown key ids.
	UnknownKeyInterval = 2 * time.Second
	// KeyFetchTimeout bounds one fetch of the signing keys, with the wait for its turn.
	KeyFetchTimeout = 5 * time.Second
)

// Shared secrets have no place in a published key set, so HMAC is absent.
var signingMethods = []string{"RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"}

// OAuthConfig says which OAuth 2 tokens are accepted, and how they are read.
type OAuthConfig struct {
	// KeysURL serves the JSON Web Key Set. Empty turns tokens off.
	KeysURL string
	// Client fetches the keys; nil means the default client.
	Client *http.Client
	// ResourceServerID must be among a token's audiences.
	ResourceServerID string
	// Issuer, if set, must be a token's issuer.
	Issuer string
	// ScopePrefix marks our scopes; nil means ResourceServerID and a dot.
	ScopePrefix *string
	// ScopeClaims are dotted paths of claims that hold scopes, besides "scope".
	ScopeClaims []string
	// ScopeAliases gives the scopes that a role name stands for.
	ScopeAliases map[string][]string
	// NameClaims are tried for the user's name before "sub" and "client_id".
	NameClaims []string
}

type tokenVerifier struct {
	config OAuthConfig
	prefix string
	keys   keyfunc.Keyfunc
	parser *jwt.Parser
}

func newTokenVerifier(ctx context.Context, config OAuthConfig, logger *slog.Logger) (*tokenVerifier, error) {
	if config.ResourceServerID == "" {
		return nil, errors.New("OAuth 2 needs a resource server id")
	}
	keys, err := keyfunc.NewDefaultOverrideCtx(ctx, []string{config.KeysURL}, keyfunc.Override{
		Client:            config.Client,
		HTTPTimeout:       KeyFetchTimeout,
		RateLimitWaitMax:  KeyFetchTimeout,
		RefreshInterval:   KeyRefreshInterval,
		RefreshUnknownKID: rate.NewLimiter(rate.Every(UnknownKeyInterval), 1),
		RefreshErrorHandlerFunc: func(string) func(context.Context, error) {
			return func(_ context.Context, err error) { logger.Warn("cannot fetch the OAuth 2 signing keys", "error", err) }
		},
	})
	if err != nil {
		return nil, fmt.Errorf("OAuth 2 signing keys: %w", err)
	}
	verifier := &tokenVerifier{config: config, prefix: config.ResourceServerID + ".", keys: keys}
	if config.ScopePrefix != nil {
		verifier.prefix = *config.ScopePrefix
	}
	verifier.parser = jwt.NewParser(jwt.WithValidMethods(signingMethods), jwt.WithExpirationRequired(),
		jwt.WithAudience(config.ResourceServerID), jwt.WithIssuer(config.Issuer))
	return verifier, nil
}

func (v *tokenVerifier) verify(ctx context.Context, token string) (*Principal, error) {
	if len(token) > MaxTokenSize {
		return nil, fmt.Errorf("the token is larger than %d bytes", MaxTokenSize)
	}
	claims := jwt.MapClaims{}
	if _, err := v.parser.ParseWithClaims(token, claims, v.keys.KeyfuncCtx(ctx)); err != nil {
		if errors.Is(err, jwt.ErrTokenMalformed) {
			return nil, jwt.ErrTokenMalformed // The details may quote what is really a password.
		}
		return nil, err
	}
	expiry, err := claims.GetExpirationTime()
	if err != nil {
		return nil, err
	}
	text := func(name string) (string, bool) {
		value, isText := claims[name].(string)
		return value, isText
	}
	principal := &Principal{Expiry: expiry.Time, source: fromToken}
	for _, claim := range slices.Concat(v.config.NameClaims, []string{"sub", "client_id"}) {
		name, _ := text(claim)
		principal.Name = cmp.Or(principal.Name, name)
	}
	principal.Name = cmp.Or(principal.Name, "unknown")
	for _, scope := range v.scopes(claims) {
		if tag, isTag := strings.CutPrefix(scope, "tag:"); isTag {
			principal.Tags = append(principal.Tags, tag)
		} else if granted, ok := parseGrant(scope, text); ok {
			principal.grants = append(principal.grants, granted)
		}
	}
	return principal, nil
}

// scopes returns the token's scopes that are meant for us, without their prefix.
func (v *tokenVerifier) scopes(claims jwt.MapClaims) (ours []string) {
	var all []string
	for _, path := range slices.Concat([]string{"scope", "authorization.permissions.scopes"}, v.config.ScopeClaims) {
		all = append(all, v.scopesAt(map[string]any(claims), path)...)
	}
	for _, scope := range all {
		all = append(all, v.config.ScopeAliases[scope]...)
	}
	for _, scope := range all {
		if rest, found := strings.CutPrefix(scope, v.prefix); found {
			ours = append(ours, rest)
		}
	}
	slices.Sort(ours)
	return slices.Compact(ours)
}

// scopesAt follows a dotted path through objects, and through each element of arrays.
func (v *tokenVerifier) scopesAt(claim any, path string) (scopes []string) {
	switch claim := claim.(type) {
	case string:
		if path == "" {
			return strings.Fields(claim)
		}
	case []any:
		for _, element := range claim {
			scopes = append(scopes, v.scopesAt(element, path)...)
		}
	case map[string]any:
		if path == "" { // Scopes listed by resource server.
			for _, scope := range v.scopesAt(claim[v.config.ResourceServerID], "") {
				scopes = append(scopes, v.config.ResourceServerID+"."+scope)
			}
			return scopes
		}
		if whole, found := claim[path]; found { // Some providers name claims by URL, dots and all.
			return v.scopesAt(whole, "")
		}
		name, rest, _ := strings.Cut(path, ".")
		return v.scopesAt(claim[name], rest)
	}
	return scopes
}
