package management

import (
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/lepusmq/lepus/mapping"
	"github.com/lepusmq/lepus/mapping/access"
	"github.com/lepusmq/lepus/mapping/definitions"
	"github.com/lepusmq/lepus/mapping/store/memory"
	"github.com/lepusmq/lepus/mapping/topology"
	"github.com/lepusmq/lepus/proxy"
)

// fixture is an API on a broker in memory. Each user's password is "secret".
type fixture struct {
	t      testing.TB
	api    *API
	server *httptest.Server
}

// Each tag has a user of its name who may do everything in "open". The vhost "closed" is admin's alone.
const fixtureDefinitions = `{
	"vhosts": [{"name": "open"}, {"name": "closed", "limits": {"max-queues": 9}}],
	"users": [
		{"name": "guest", "password": "secret", "tags": "administrator"},
		{"name": "admin", "password": "secret", "tags": "administrator", "limits": {"max-channels": 9}},
		{"name": "management", "password": "secret", "tags": "management"},
		{"name": "policymaker", "password": "secret", "tags": "policymaker"},
		{"name": "monitoring", "password": "secret", "tags": "monitoring"},
		{"name": "impersonator", "password": "secret", "tags": "impersonator"}],
	"permissions": [
		{"user": "admin", "vhost": "open", "configure": ".*", "write": ".*", "read": ".*"},
		{"user": "admin", "vhost": "closed", "configure": ".*", "write": ".*", "read": ".*"},
		{"user": "management", "vhost": "open", "configure": ".*", "write": ".*", "read": ".*"},
		{"user": "policymaker", "vhost": "open", "configure": ".*", "write": ".*", "read": ".*"},
		{"user": "monitoring", "vhost": "open", "configure": ".*", "write": ".*", "read": ".*"},
		{"user": "impersonator", "vhost": "open", "configure": ".*", "write": ".*", "read": ".*"}],
	"policies": [{"vhost": "closed", "name": "x", "pattern": "", "definition": {"max-length": 9}}],
	"queues": [{"vhost": "open", "name": "x"}, {"vhost": "closed", "name": "x"}],
	"exchanges": [{"vhost": "open", "name": "x", "type": "fanout"}, {"vhost": "closed", "name": "x", "type": "fanout"}]
}`

func newFixture(t testing.TB) *fixture {
	logger := slog.New(slog.DiscardHandler)
	broker, err := mapping.Start(t.Context(), mapping.Config{
		Store: memory.New(), PeerListen: "127.0.0.1:0", Name: "one", MemoryLimit: 64 << 20, MaxMessageSize: 1000, Logger: logger,
	})
	must(t, err)
	t.Cleanup(broker.Abort)
	document, err := definitions.Parse([]byte(fixtureDefinitions))
	must(t, err)
	_, err = definitions.Import(t.Context(), broker.Plane(), document, definitions.Options{})
	must(t, err)
	authenticator, err := access.NewAuthenticator(t.Context(), access.Config{Logger: logger})
	must(t, err)
	pump := func(_ *topology.View, _ *access.Principal, p topology.Parameter) error {
		if string(p.Value) != "1" {
			return errors.New("the rate must be 1")
		}
		return nil
	}
	api := New(t.Context(), Config{
		Broker: broker, Server: proxy.NewServer(broker, authenticator, proxy.Config{Logger: logger}), Authenticator: authenticator,
		Components: definitions.Components{"pump": pump}, MaxMessageSize: 1000, Logger: logger,
		Listeners: []Listener{{"https", "127.0.0.1:15671", func() time.Time { return time.Now().AddDate(0, 0, 10) }}},
	})
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	return &fixture{t, api, server}
}

type answer struct {
	status int
	body   string
	header http.Header
}

// do sends "METHOD path [body]" as a user, or as nobody, with headers as name and value in turn.
func (f *fixture) do(user, line string, headers ...string) answer {
	f.t.Helper()
	method, rest, _ := strings.Cut(line, " ")
	path, body, _ := strings.Cut(rest, " ")
	request, err := http.NewRequest(method, f.server.URL+"/api/"+path, strings.NewReader(body))
	must(f.t, err)
	if user != "" {
		request.SetBasicAuth(user, "secret")
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	response, err := f.server.Client().Do(request)
	must(f.t, err)
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	must(f.t, err)
	return answer{response.StatusCode, string(content), response.Header}
}

// want checks the status and a part of the body.
func (f *fixture) want(status int, part, user, line string, headers ...string) {
	f.t.Helper()
	if got := f.do(user, line, headers...); got.status != status || !strings.Contains(got.body, part) {
		f.t.Errorf("%s: %.200s %q\n gave %d %.300s\n want %d %s", user, line, headers, got.status, got.body, status, part)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestBadInputIsRefusedWithItsReason(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	before := f.api.config.Broker.View().RoutingVersion()
	long := strings.Repeat("n", 256)
	publish := func(fields string) string {
		return `POST exchanges/open/x/publish {"routing_key":"","properties":{},"payload":"","payload_encoding":"string",` + fields + `}`
	}
	for line, reason := range map[string]string{
		"PUT queues/open/" + long:                                                             "256 bytes",
		`PUT queues/open/q {"arguments":{"a":null}}`:                                          "null_not_allowed",
		`PUT queues/open/q {"durable":1}`:                                                     "neither true nor false",
		`PUT queues/open/q {} {}`:                                                             "not_json",
		"PUT queues/open/q {\"arguments\":{\"a\":\"\xff\"}}":                                  "not_json",
		`POST bindings/open/e/x/q/x {"routing_key":"` + long + `"}`:                           "256 bytes",
		`PUT policies/open/p {"pattern":1,"definition":{}}`:                                   "pattern must be a string",
		`PUT vhosts/v {"tracing":true}`:                                                       "no tracing",
		`PUT users/u {"tags":"","password_file":"/secrets/u"}`:                                "password_file is read only",
		`PUT global-parameters/internal_managed_definitions {"value":{}}`:                     "the server's",
		`PUT parameters/federation-upstream/open/p {"value":{}}`:                              "component federation-upstream not found: Lepus has pump",
		`PUT parameters/pump/open/p {"value":2}`:                                              "the rate must be 1",
		`POST queues/open/x/move {"count":0}`:                                                 "count must be from 1 to 1000",
		`POST queues/open/x/get {"count":-1,"ackmode":"ack_requeue_false","encoding":"auto"}`: "count must be",
		`GET queues/open/x/messages?offset=x`:                                                 "offset must be",
		publish(`"routing_key":"` + long + `"`):                                               "256 bytes",
		publish(`"payload":"` + strings.Repeat("x", 1001) + `"`):                              "larger than configured max size 1000",
		publish(`"payload":"%","payload_encoding":"base64"`):                                  "not base64",
		publish(`"properties":{"priority":256}`):                                              "property priority",
		publish(`"properties":{"message_id":"` + long + `"}`):                                 "property message_id",
		publish(`"properties":"none"`):                                                        "must be an object",
		publish(`"properties":{"headers":{"h":"` + strings.Repeat("x", 128<<10) + `"}}`):      "no consumer could receive",
	} {
		f.want(http.StatusBadRequest, reason, "admin", line)
	}
	f.want(http.StatusRequestEntityTooLarge, "larger than", "admin", "PUT queues/open/q {"+strings.Repeat(" ", MaxBodySize)+"}")
	f.want(http.StatusNotImplemented, "no federation", "admin", "GET federation-links")
	f.want(http.StatusOK, `"messages":0`, "admin", "GET queues/open/x")
	if f.api.config.Broker.View().RoutingVersion() != before {
		t.Error("a refused request changed the topology")
	}
}

func TestParametersOfAComponent(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.want(http.StatusCreated, "", "policymaker", `PUT parameters/pump/open/p {"value":1}`)
	f.want(http.StatusOK, `[{"vhost":"open","component":"pump","name":"p","value":1}]`, "policymaker", "GET parameters")
	f.want(http.StatusUnauthorized, "Not administrator", "policymaker", `PUT parameters/vhost-limits/open/limits {"value":{"max-queues":-1}}`)
	f.want(http.StatusUnauthorized, "Not administrator", "policymaker", "DELETE parameters/operator_policy/open/p")
	f.want(http.StatusNoContent, "", "policymaker", "DELETE parameters/pump/open/p")
	f.want(http.StatusNotFound, "", "policymaker", "GET parameters/pump/open/p")
}

func TestDefinitionsInAForm(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	const form = "--b\r\nContent-Disposition: form-data; name=\"file\"; filename=\"d.json\"\r\n\r\n" + `{"queues":[{"name":"new"}]}` + "\r\n--b--\r\n"
	f.want(http.StatusNoContent, "", "admin", "POST definitions/open "+form, "Content-Type", "multipart/form-data; boundary=b")
	f.want(http.StatusOK, `"durable":true`, "admin", "GET queues/open/new")
}

func TestCertificateCheck(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.want(http.StatusOK, `"ok"`, "management", "GET health/checks/certificate-expiration/1/weeks")
	f.want(http.StatusServiceUnavailable, `"port":15671`, "management", "GET health/checks/certificate-expiration/2/weeks")
}

// FuzzListQuery checks that no query of a listing gets more than a refusal.
func FuzzListQuery(f *testing.F) {
	for _, query := range []string{
		"columns=arguments.x-queue-type.a,name.b,message_stats.publish_details.rate,,.", "sort=arguments&columns=value.x,tags.y",
		"page=1&page_size=1&name=%28&use_regex=true", "sort=effective_policy_definition.max-length&sort_reverse=true",
		"columns=limits.max-channels.x,cluster_state.one,listeners.certificate_expires_on.wall", "page=9223372036854775807&page_size=500",
	} {
		f.Add(query)
	}
	fixture := newFixture(f)
	f.Fuzz(func(t *testing.T, query string) {
		for _, path := range []string{"queues", "users", "vhosts", "parameters", "vhost-limits", "replicas", "overview", "bindings", "version"} {
			request, recorder := httptest.NewRequest(http.MethodGet, "/api/"+path, nil), httptest.NewRecorder()
			request.URL.RawQuery = query
			request.SetBasicAuth("admin", "secret")
			if fixture.api.ServeHTTP(recorder, request); recorder.Code != http.StatusOK && recorder.Code != http.StatusBadRequest {
				t.Errorf("%s gave %d %s", path, recorder.Code, recorder.Body)
			}
		}
	})
}
