//go:build linux

package faults

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/bench/loss"
)

const (
	bridged   loss.Kind = "bridge"
	shovelled loss.Kind = "shovel"
)

// load describes a load of the chosen kinds, at rate messages a second for each publisher.
func (r *rig) load(t *testing.T, rate int) loss.Config {
	t.Helper()
	api := r.nodes[0].ManagementURL() + "/api"
	config := loss.Config{URLs: r.urls(), Kinds: loadedKinds(), Rate: rate, Paths: map[loss.Kind]loss.Path{shovelled: shovel{api}}}
	if r.store == nil {
		config.Kinds = slices.DeleteFunc(config.Kinds, func(kind loss.Kind) bool { return kind == bridged })
		return config
	}
	b := bridges{api: api, admin: r.store.AdminURL + "/admin/v2", namespace: r.store.Namespace(t)}
	check(t, request(http.MethodPut, b.admin+"/namespaces/"+b.namespace, ""))
	config.Paths[bridged] = b
	return config
}

// onPath tells whether a client depends on a bridge or a shovel, for whose pauses no limit is promised.
func onPath(c loss.Connection) bool {
	return strings.Contains(c.Client, "."+string(bridged)+".") || strings.Contains(c.Client, "."+string(shovelled)+".")
}

// bridges lead out of a queue to a topic, and from there in again.
type bridges struct{ api, admin, namespace string }

func (b bridges) parameter(name string) string {
	return b.api + "/parameters/pulsar-bridge/%2F/" + name
}

func (b bridges) Open(channel *amqp.Channel, from, to string) error {
	topic := b.namespace + "/" + to
	return errors.Join(
		channel.QueueBind(to, to, "amq.direct", false, nil),
		request(http.MethodPut, b.admin+"/persistent/"+topic, ""),
		request(http.MethodPut, b.parameter(from+".in"), fmt.Sprintf(
			`{"value": {"direction": "in", "topic": "persistent://%s", "exchange": "amq.direct", "routing-key": %q}}`, topic, to)),
		request(http.MethodPut, b.parameter(from), fmt.Sprintf(`{"value": {"direction": "out", "topic": "persistent://%s"}}`, topic)))
}

func (b bridges) Close(from string) error {
	return errors.Join(request(http.MethodDelete, b.parameter(from), ""), request(http.MethodDelete, b.parameter(from+".in"), ""))
}

type shovel struct{ api string }

func (s shovel) parameter(name string) string { return s.api + "/parameters/shovel/%2F/" + name }

func (s shovel) Open(channel *amqp.Channel, from, to string) error {
	_, err := channel.QueueDeclare(from, true, false, false, false, nil)
	return errors.Join(err, request(http.MethodPut, s.parameter(from), fmt.Sprintf(
		`{"value": {"src-uri": "amqp://", "src-queue": %q, "dest-uri": "amqp://", "dest-queue": %q}}`, from, to)))
}

func (s shovel) Close(from string) error { return request(http.MethodDelete, s.parameter(from), "") }

var errNotFound = errors.New("not found")

func request(method, url, body string) error {
	r, err := http.NewRequest(method, url, strings.NewReader(body))
	if err != nil {
		return err
	}
	r.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Timeout: patience}).Do(r)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case response.StatusCode == http.StatusNotFound:
		return fmt.Errorf("%s %s: %w", method, r.URL.Path, errNotFound)
	case response.StatusCode >= http.StatusMultipleChoices:
		return fmt.Errorf("%s %s: %s %s", method, r.URL.Path, response.Status, answer)
	}
	return err
}
