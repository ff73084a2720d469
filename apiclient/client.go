// Package apiclient calls the management API, and prints its answers for the
// operator commands.
package apiclient

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"
)

// maxErrorSize is how much of a refusal's body is read.
const maxErrorSize = 64 << 10

// Config says where the API is and who calls it.
type Config struct {
	// URL is that of the management listener. Credentials in it win over User and Password.
	URL            string
	User, Password string
	// Token is an OAuth 2 access token, sent in place of the password.
	Token string
	// CAFile holds the certificates to trust in place of the system's.
	CAFile string
	// Timeout bounds each request. Zero means no bound.
	Timeout time.Duration
}

// Client calls one management API.
type Client struct {
	config Config
	http   *http.Client
}

// Error is a refusal by the API.
type Error struct {
	Status int
	Reason string
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s (HTTP %d)", printable(e.Reason), e.Status)
}

// IsNotFound reports whether err says that an object does not exist.
func IsNotFound(err error) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && refusal.Status == http.StatusNotFound
}

// New checks config and returns a client. It does not call the server.
func New(config Config) (*Client, error) {
	address, err := url.Parse(config.URL)
	if err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https" {
		// The URL may hold a password, so it is not repeated.
		return nil, errors.New("the API's URL must look like http://host:15672 or https://host:15671")
	}
	if address.User != nil {
		config.User = address.User.Username()
		if password, ok := address.User.Password(); ok {
			config.Password = password
		}
		address.User = nil
	}
	address.RawQuery, address.Fragment = "", ""
	config.URL = strings.TrimSuffix(strings.TrimSuffix(address.String(), "/"), "/api")
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment}
	if config.CAFile != "" {
		if transport.TLSClientConfig, err = trusting(config.CAFile); err != nil {
			return nil, err
		}
	}
	return &Client{config: config, http: &http.Client{
		Transport: transport,
		Timeout:   config.Timeout,
		// A redirect would turn a PUT or DELETE into a GET that reports success.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

func trusting(file string) (*tls.Config, error) {
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no PEM certificate", file)
	}
	return &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}, nil
}

// Path joins segments into a path below /api, escaping each.
func Path(segments ...string) string {
	escaped := make([]string, len(segments))
	for i, segment := range segments {
		escaped[i] = url.PathEscape(segment)
	}
	return strings.Join(escaped, "/")
}

// Do calls /api/path with a JSON body, which may be nil, and returns the answer's body.
// A status other than 2xx is an *Error.
func (c *Client) Do(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.config.URL+"/api/"+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if c.config.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.config.Token)
	} else {
		request.SetBasicAuth(c.config.User, c.config.Password)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the management API: %w", err)
	}
	defer response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return nil, refusal(response)
	}
	return io.ReadAll(response.Body)
}

func refusal(response *http.Response) *Error {
	var body struct {
		Reason string `json:"reason"`
	}
	if json.NewDecoder(io.LimitReader(response.Body, maxErrorSize)).Decode(&body) != nil || body.Reason == "" {
		body.Reason = http.StatusText(response.StatusCode)
	}
	if body.Reason == "Not_Authorized" {
		body.Reason = "the user name, password or token was refused"
	}
	return &Error{Status: response.StatusCode, Reason: body.Reason}
}

func get[T any](ctx context.Context, c *Client, path string) (T, error) {
	var value T
	body, err := c.Do(ctx, http.MethodGet, path, nil)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(body, &value); err != nil {
		return value, fmt.Errorf("%s does not answer like a management API: %w", c.config.URL, err)
	}
	return value, nil
}

func put[T any](ctx context.Context, c *Client, path string, value T) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	_, err = c.Do(ctx, http.MethodPut, path, body)
	return err
}

// remove deletes an object, and names it if it does not exist.
func (c *Client) remove(ctx context.Context, path, object string) error {
	_, err := c.Do(ctx, http.MethodDelete, path, nil)
	return naming(err, object)
}

func naming(err error, object string) error {
	if IsNotFound(err) {
		return &Error{Status: http.StatusNotFound, Reason: "no " + object}
	}
	return err
}

// Purge removes the ready messages of a queue.
func (c *Client) Purge(ctx context.Context, vhost, queue string) error {
	return c.remove(ctx, Path("queues", vhost, queue, "contents"), fmt.Sprintf("queue '%s' in vhost '%s'", queue, vhost))
}
