// Package testenv gives black-box tests their servers: the RabbitMQ and Pulsar
// that the environment names, and real "lepus serve" processes.
//
//	LEPUS_TEST_RABBITMQ_URL      amqp://user:password@host:port/
//	LEPUS_TEST_RABBITMQ_API      http://user:password@host:port
//	LEPUS_TEST_PULSAR_URL        pulsar://host:port
//	LEPUS_TEST_PULSAR_ADMIN_URL  http://host:port
//	LEPUS_TEST_BINARY            a lepus binary to use in place of building one
//	LEPUS_TEST_TARGETS           some of rabbitmq,embedded,pulsar,cluster
//
// A test whose server is not named is skipped, or fails under CI=true.
package testenv

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"
)

const (
	adminTimeout      = 60 * time.Second
	parallelDeletions = 8
	deletionPause     = 100 * time.Millisecond
)

// Unique returns prefix followed by a random suffix that is legal in any AMQP or Pulsar name.
func Unique(prefix string) string {
	return prefix + "-" + strings.ToLower(rand.Text()[:10])
}

func required(t testing.TB, variable string) string {
	t.Helper()
	value := os.Getenv(variable)
	if value == "" {
		if os.Getenv("CI") == "true" {
			t.Fatalf("%s must be set under CI=true", variable)
		}
		t.Skipf("%s is not set", variable)
	}
	return strings.TrimSuffix(value, "/")
}

// RabbitMQServer is the RabbitMQ that the environment names. Both URLs hold credentials and end without a slash.
type RabbitMQServer struct {
	URL string
	API string
}

// RabbitMQ finds the RabbitMQ server, or ends the test.
func RabbitMQ(t testing.TB) RabbitMQServer {
	t.Helper()
	return RabbitMQServer{URL: required(t, "LEPUS_TEST_RABBITMQ_URL"), API: required(t, "LEPUS_TEST_RABBITMQ_API")}
}

// createVhost needs no further call: RabbitMQ gives a vhost's creator every permission on it.
func (r RabbitMQServer) createVhost(name string) error {
	_, err := call(http.MethodPut, r.API+"/api/vhosts/"+name)
	return err
}

func (r RabbitMQServer) deleteVhost(name string) error {
	_, err := call(http.MethodDelete, r.API+"/api/vhosts/"+name)
	return err
}

// PulsarServer is the Pulsar that the environment names.
type PulsarServer struct {
	URL      string
	AdminURL string
}

// Pulsar finds the Pulsar server, or ends the test.
func Pulsar(t testing.TB) PulsarServer {
	t.Helper()
	return PulsarServer{URL: required(t, "LEPUS_TEST_PULSAR_URL"), AdminURL: required(t, "LEPUS_TEST_PULSAR_ADMIN_URL")}
}

// Namespace returns a fresh "tenant/namespace" without creating it, and removes it and its topics after the test.
func (p PulsarServer) Namespace(t testing.TB) string {
	name := freshNamespace()
	t.Cleanup(func() {
		if err := p.removeNamespace(name); err != nil {
			t.Errorf("removing namespace %s: %v", name, err)
		}
	})
	return name
}

func freshNamespace() string { return "public/" + Unique("lepus-test") }

// Topics lists the full names of a namespace's persistent topics.
func (p PulsarServer) Topics(namespace string) ([]string, error) {
	body, err := call(http.MethodGet, p.AdminURL+"/admin/v2/persistent/"+namespace)
	if err != nil {
		return nil, err
	}
	var topics []string
	if err := json.Unmarshal(body, &topics); err != nil {
		return nil, fmt.Errorf("reading the topics of %s: %w", namespace, err)
	}
	return topics, nil
}

// removeNamespace waits while Pulsar finishes a killed client's request, such as the deletion of a large topic.
func (p PulsarServer) removeNamespace(namespace string) (err error) {
	for deadline := time.Now().Add(adminTimeout); time.Now().Before(deadline); time.Sleep(deletionPause) {
		if err = p.removeTopics(namespace); err == nil {
			_, err = call(http.MethodDelete, p.AdminURL+"/admin/v2/namespaces/"+namespace)
		}
		if err == nil || errors.Is(err, errNotFound) {
			return nil
		}
	}
	return err
}

func (p PulsarServer) removeTopics(namespace string) error {
	topics, err := p.Topics(namespace)
	if err != nil {
		return err
	}
	failures := make([]error, len(topics))
	slots := make(chan struct{}, parallelDeletions)
	var group sync.WaitGroup
	for i, topic := range topics {
		slots <- struct{}{}
		group.Go(func() {
			defer func() { <-slots }()
			address := p.AdminURL + "/admin/v2/" + strings.Replace(topic, "://", "/", 1)
			if _, err := call(http.MethodDelete, address+"?force=true"); errors.Is(err, errNotFound) {
				// A killed client can leave just the name. Once made again, the next attempt removes it.
				_, _ = call(http.MethodPut, address)
			} else {
				failures[i] = err
			}
		})
	}
	group.Wait()
	return errors.Join(failures...)
}

var errNotFound = errors.New("not found")

// call makes a request without a body, and turns every status but 2xx into an error.
func call(method, address string) ([]byte, error) {
	ctx, cancel := context.WithTimeout(context.Background(), adminTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	body, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return nil, err
	case response.StatusCode == http.StatusNotFound:
		return nil, fmt.Errorf("%s %s: %w", method, request.URL.Redacted(), errNotFound)
	case response.StatusCode/100 != 2:
		return nil, fmt.Errorf("%s %s: %s: %s", method, request.URL.Redacted(), response.Status, body)
	}
	return body, nil
}

func guestURL(scheme, address string) string {
	return (&url.URL{Scheme: scheme, User: url.UserPassword("guest", "guest"), Host: address}).String()
}
