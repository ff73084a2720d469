// Package access tests logins, TLS and permissions against real processes.
package access

import (
	"crypto/tls"
	"errors"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const patience = 30 * time.Second

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFile(t *testing.T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, content, 0o600))
	return path
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

// login is a client's way in. Without a user it uses EXTERNAL.
type login struct {
	address, vhost, user, password string
	tls                            *tls.Config
}

func (l login) dial(t *testing.T) (*amqp.Connection, error) {
	scheme, mechanism := "amqp://", amqp.Authentication(&amqp.PlainAuth{Username: l.user, Password: l.password})
	if l.tls != nil {
		scheme, l.tls = "amqps://", l.tls.Clone()
	}
	if l.user == "" {
		mechanism = &amqp.ExternalAuth{}
	}
	connection, err := amqp.DialConfig(scheme+l.address, amqp.Config{Vhost: l.vhost, SASL: []amqp.Authentication{mechanism}, TLSClientConfig: l.tls})
	if err == nil {
		t.Cleanup(func() { _ = connection.Close() })
	}
	return connection, err
}

func (l login) open(t *testing.T) *amqp.Connection {
	t.Helper()
	connection, err := l.dial(t)
	must(t, err)
	return connection
}

func (l login) mustFail(t *testing.T, why string) {
	t.Helper()
	if _, err := l.dial(t); err == nil {
		t.Errorf("logged in %s", why)
	}
}

func newChannel(t *testing.T, connection *amqp.Connection) *amqp.Channel {
	t.Helper()
	channel, err := connection.Channel()
	must(t, err)
	must(t, channel.Confirm(false))
	return channel
}

func declare(channel *amqp.Channel, queue string) error {
	_, err := channel.QueueDeclare(queue, true, false, false, false, nil)
	return err
}

// publish returns the error with which the server closed the channel, if it did.
func publish(channel *amqp.Channel, exchange, key string, message amqp.Publishing) error {
	closed := channel.NotifyClose(make(chan *amqp.Error, 1))
	confirmation, err := channel.PublishWithDeferredConfirm(exchange, key, false, false, message)
	if err != nil || confirmation.Wait() {
		return err
	}
	return awaitClose(closed)
}

func awaitClose(closed chan *amqp.Error) error {
	select {
	case reason := <-closed:
		return reason
	case <-time.After(patience):
		return errors.New("still open")
	}
}

func expectRefusal(t *testing.T, err error, code int, text string) {
	t.Helper()
	if refusal, ok := errors.AsType[*amqp.Error](err); !ok || refusal == nil || refusal.Code != code || !strings.HasPrefix(refusal.Reason, text) {
		t.Errorf("got %v, want %d %s", err, code, text)
	}
}

func request(t *testing.T, client *http.Client, method, url, body string, header http.Header) (status int, answer string) {
	t.Helper()
	asking, err := http.NewRequest(method, url, strings.NewReader(body))
	must(t, err)
	asking.Header = http.Header{"Content-Type": {"application/json"}}
	maps.Copy(asking.Header, header)
	response, err := client.Do(asking)
	must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(t, err)
	return response.StatusCode, string(text)
}

func call(t *testing.T, method, url, body string) string {
	t.Helper()
	status, answer := request(t, http.DefaultClient, method, url, body, nil)
	if status/100 != 2 {
		t.Fatalf("%s %s: %d %s", method, url, status, answer)
	}
	return answer
}
