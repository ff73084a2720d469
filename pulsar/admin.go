package pulsar

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"time"
)

const (
	adminTimeout      = 15 * time.Second
	maxAdminRedirects = 10
	maxRefusalSize    = 64 << 10
)

// admin calls Pulsar's REST API.
type admin struct {
	base  string
	http  *http.Client
	token tokenSource
}

func newAdmin(address string, security *tls.Config, token tokenSource) *admin {
	transport := &http.Transport{
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:     security,
		MaxIdleConnsPerHost: maxConcurrentOpens,
		IdleConnTimeout:     20 * time.Second, // Pulsar closes them after 30 s
	}
	return &admin{
		base:  strings.TrimRight(address, "/") + "/admin/v2/",
		http:  &http.Client{Transport: transport, Timeout: adminTimeout, CheckRedirect: followToOwner},
		token: token,
	}
}

// followToOwner keeps the token when one broker sends us on to a topic's owner.
func followToOwner(next *http.Request, earlier []*http.Request) error {
	if len(earlier) > maxAdminRedirects {
		return errors.New("too many redirects")
	}
	if earlier[0].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errors.New("redirected from https to http")
	}
	next.Header = earlier[0].Header.Clone()
	return nil
}

// refusalError is an answer of the API other than success.
type refusalError struct {
	status int
	Reason string `json:"reason"`
}

func (e *refusalError) Error() string {
	return oneLine(fmt.Sprintf("%d %s %s", e.status, http.StatusText(e.status), e.Reason))
}

// statusOf returns the HTTP status of a refusal, or 0 for any other outcome.
func statusOf(err error) int {
	if refusal, ok := errors.AsType[*refusalError](err); ok {
		return refusal.status
	}
	return 0
}

// unless turns a refusal with the given status into success.
func unless(status int, err error) error {
	if statusOf(err) == status {
		return nil
	}
	return err
}

func (a *admin) get(ctx context.Context, path string, result any) error {
	return a.call(ctx, http.MethodGet, path, nil, result)
}

// call sends body and fills result as JSON. Either may be nil.
func (a *admin) call(ctx context.Context, method, path string, body, result any) error {
	request, err := a.request(ctx, method, path, body)
	if err != nil {
		return err
	}
	response, err := a.http.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		refusal := &refusalError{status: response.StatusCode}
		// The status says enough where no reason is given.
		_ = json.NewDecoder(io.LimitReader(response.Body, maxRefusalSize)).Decode(refusal)
		return refusal
	}
	if result == nil {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(result)
}

func (a *admin) request(ctx context.Context, method, path string, body any) (*http.Request, error) {
	var content bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&content).Encode(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, a.base+path, &content)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json")
	if a.token != nil {
		token, err := await(ctx, a.token, nil)
		if err != nil {
			return nil, fmt.Errorf("cannot get a token: %w", lineError{err})
		}
		request.Header.Set("Authorization", "Bearer "+token)
	}
	return request, nil
}
