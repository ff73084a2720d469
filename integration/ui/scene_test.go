package ui_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"testing"

	"github.com/go-rod/rod"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/integration/testenv"
)

// hostile would run, or break an address, wherever it is not treated as text.
const hostile = `<img src=x onerror=alert(1)>"'&/?#%2F ü`

type object = map[string]any

func TestMain(m *testing.M) { testenv.Main(m) }

// TestConsole shares one browser and one replica among its parts. Each has a vhost of its own.
func TestConsole(t *testing.T) {
	browser := startBrowser(t)
	replica := testenv.StartEmbedded(t)
	for name, part := range map[string]func(*scene){
		"login": testLogin, "roles": testRoles, "keys": testKeysAndTheme, "overview": testOverview,
		"queue": testQueue, "dead letters": testDeadLetters, "stream": testStream, "dot names": testDotNames,
		"exchange": testExchange, "clients": testClients, "shovels": testShovels,
		"users": testUsers, "vhosts": testVhosts, "policies": testPolicies, "definitions": testDefinitions,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			part(newScene(t, browser, replica))
		})
	}
	t.Run("bridges", func(t *testing.T) {
		t.Parallel()
		testBridges(newScene(t, browser, testenv.StartCluster(t, 1).Replicas[0]))
	})
	t.Run("many queues", func(t *testing.T) {
		t.Parallel()
		testManyQueues(newScene(t, browser, testenv.StartEmbedded(t)))
	})
}

// scene is a tab at the login page, with ways to reach the broker behind the console's back.
type scene struct {
	*tab
	replica *testenv.Replica
	vhost   string
}

func newScene(t *testing.T, browser *rod.Browser, replica *testenv.Replica) *scene {
	s := &scene{openTab(t, browser, "http://"+replica.ManagementAddress), replica, testenv.Unique("<b>/")}
	s.call(http.MethodPut, object{}, "vhosts", s.vhost)
	return s
}

// enter logs in as an administrator and chooses the scene's vhost.
func (s *scene) enter() {
	s.t.Helper()
	s.logIn("guest", "guest")
	s.choose("Vhost", s.vhost)
}

func (s *scene) request(method string, body object, path ...string) (status int, answer []byte) {
	s.t.Helper()
	address := s.replica.ManagementURL() + "/api"
	for _, segment := range path {
		address += "/" + url.PathEscape(segment)
	}
	encoded, err := json.Marshal(body)
	must(s.t, err)
	request, err := http.NewRequest(method, address, bytes.NewReader(encoded))
	must(s.t, err)
	response, err := http.DefaultClient.Do(request)
	must(s.t, err)
	defer response.Body.Close()
	answer, err = io.ReadAll(response.Body)
	must(s.t, err)
	return response.StatusCode, answer
}

func (s *scene) call(method string, body object, path ...string) []byte {
	s.t.Helper()
	status, answer := s.request(method, body, path...)
	if status >= http.StatusBadRequest {
		s.t.Fatalf("%s %q: %d %s", method, path, status, answer)
	}
	return answer
}

// stored checks that the API's JSON for path has a fragment.
func (s *scene) stored(fragment string, path ...string) {
	s.t.Helper()
	if answer := s.call(http.MethodGet, nil, path...); !bytes.Contains(answer, []byte(fragment)) {
		s.t.Fatalf("%q lacks %s: %s", path, fragment, answer)
	}
}

func (s *scene) gone(path ...string) {
	s.t.Helper()
	if status, answer := s.request(http.MethodGet, nil, path...); status != http.StatusNotFound {
		s.t.Fatalf("%q is still there: %d %s", path, status, answer)
	}
}

func (s *scene) dial() (*amqp.Connection, *amqp.Channel) {
	s.t.Helper()
	connection, err := amqp.DialConfig(s.replica.AMQPURL(), amqp.Config{Vhost: s.vhost, Properties: amqp.Table{"connection_name": hostile}})
	must(s.t, err)
	s.t.Cleanup(func() { _ = connection.Close() })
	channel, err := connection.Channel()
	must(s.t, err)
	must(s.t, channel.Confirm(false))
	return connection, channel
}

func (s *scene) declare(channel *amqp.Channel, queue string, arguments amqp.Table) {
	s.t.Helper()
	_, err := channel.QueueDeclare(queue, true, false, false, false, arguments)
	must(s.t, err)
}

// send publishes copies of a message, and waits until the last is stored.
func (s *scene) send(channel *amqp.Channel, exchange, key string, copies int, message amqp.Publishing) {
	s.t.Helper()
	for i := range copies {
		confirm, err := channel.PublishWithDeferredConfirm(exchange, key, false, false, message)
		must(s.t, err)
		if i == copies-1 && !confirm.Wait() {
			s.t.Fatal("the message was refused")
		}
	}
}
