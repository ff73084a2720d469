// Package management tests the HTTP API and the operator commands from outside,
// against RabbitMQ's answers and with its tools.
package management

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/integration/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// site is a test's own vhost on a target. $V in a path or body stands for its name,
// which is also that of its user, whose password is "secret".
type site struct {
	t      *testing.T
	target *testenv.Target
	vhost  string
}

func newSite(t *testing.T, target *testenv.Target) *site {
	s := &site{t, target, testenv.Unique("api")}
	s.must("PUT vhosts/$V")
	t.Cleanup(func() {
		s.must("DELETE vhosts/$V")
		s.do("DELETE users/$V")
	})
	return s
}

type answer struct {
	status   int
	body     string
	location string
}

// do sends "[as-user] METHOD path [body]" to the next replica.
func (s *site) do(line string) answer {
	s.t.Helper()
	line, asUser := strings.CutPrefix(strings.ReplaceAll(line, "$V", s.vhost), "as-user ")
	method, rest, _ := strings.Cut(line, " ")
	path, body, _ := strings.Cut(rest, " ")
	request, err := http.NewRequestWithContext(context.Background(), method, s.target.ManagementURL()+"/api/"+path, strings.NewReader(body))
	check(s.t, err)
	request.Header.Set("Content-Type", "application/json")
	if asUser {
		request.SetBasicAuth(s.vhost, "secret")
	}
	response, err := http.DefaultClient.Do(request)
	check(s.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	check(s.t, err)
	return answer{response.StatusCode, strings.ReplaceAll(string(content), s.vhost, "$V"), response.Header.Get("Location")}
}

// must sends lines that have to succeed, and returns the last body.
func (s *site) must(lines ...string) (body string) {
	s.t.Helper()
	for _, line := range lines {
		got := s.do(line)
		if body = got.body; got.status >= http.StatusMultipleChoices {
			s.t.Fatalf("%.200s: %d %s", line, got.status, got.body)
		}
	}
	return body
}

// want checks the body of one answer.
func (s *site) want(line, body string) {
	s.t.Helper()
	if got := s.do(line); !sameJSON(got.body, body) {
		s.t.Errorf("%s\n gave %d %s\n want %s", line, got.status, got.body, body)
	}
}

// await repeats a request until it gives the body.
func (s *site) await(line, body string) {
	s.t.Helper()
	eventually(func() bool { return sameJSON(s.do(line).body, body) })
	s.want(line, body)
}

func eventually(done func() bool) bool {
	for deadline := time.Now().Add(30 * time.Second); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if done() {
			return true
		}
	}
	return false
}

func parse(text string) (value any) {
	if json.Unmarshal([]byte(text), &value) != nil {
		return text
	}
	return value
}

func sameJSON(a, b string) bool { return reflect.DeepEqual(parse(a), parse(b)) }

func (s *site) api() *url.URL {
	address, err := url.Parse(s.target.ManagementURL())
	check(s.t, err)
	return address
}

// dial connects to the next replica as the administrator, or as the site's user.
func (s *site) dial(asUser bool) (*amqp.Connection, *amqp.Channel) {
	address, err := url.Parse(s.target.AMQPURL())
	check(s.t, err)
	address.Path, address.RawPath = "/"+s.vhost, ""
	if asUser {
		address.User = url.UserPassword(s.vhost, "secret")
	}
	connection, err := amqp.DialConfig(address.String(), amqp.Config{Properties: amqp.Table{"connection_name": "tester"}})
	check(s.t, err)
	s.t.Cleanup(func() { _ = connection.Close() })
	channel, err := connection.Channel()
	check(s.t, err)
	return connection, channel
}

func (s *site) addUser(tags string) {
	s.must(`PUT users/$V {"password":"secret","tags":"`+tags+`"}`, `PUT permissions/$V/$V {"configure":".*","write":".*","read":".*"}`)
}

func publishLine(exchange, key, payload string) string {
	return `POST exchanges/$V/` + exchange + `/publish {"routing_key":"` + key + `","payload":"` + payload + `","payload_encoding":"string","properties":{}}`
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
