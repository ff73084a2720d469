package ui_test

import (
	"net/http"
	"os"
	"path/filepath"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/integration/testenv"
)

func testUsers(s *scene) {
	user := testenv.Unique(hostile)
	s.enter()
	s.visit("users")
	s.press("Add a user")
	s.fill("Name", "guest", "Password", "secret", "Password again", "secert")
	s.press("Add")
	s.see("dialog [role=alert]", "The passwords differ.")
	s.fill("Password again", "secret")
	s.press("Add")
	s.see("dialog [role=alert]", "guest exists already.")
	s.fill("Name", user)
	s.submit("Add")

	s.press("Set permissions")
	s.fill("Configure", "^<mine>")
	s.submit("Save")
	s.see("[aria-label=Permissions]", s.vhost, "^<mine>")
	s.press("Set topic permissions")
	s.submit("Save")
	s.stored(`"exchange":"amq.topic"`, "topic-permissions", s.vhost, user)
	s.press("Clear topic permissions: " + s.vhost + ", amq.topic")
	s.submit("Clear")
	s.gone("topic-permissions", s.vhost, user)
	s.press("Edit limits")
	s.fill("Channels", "9")
	s.submit("Save")
	s.fact("Channels", "9")

	// New tags leave the password and the limits as they were.
	s.press("Edit")
	s.tick("monitoring")
	s.submit("Save")
	s.stored(`"tags":["monitoring"],"limits":{"max-channels":9}`, "users", user)
	connection, err := amqp.DialConfig(s.replica.AMQPURL(), amqp.Config{
		Vhost: s.vhost, SASL: []amqp.Authentication{&amqp.PlainAuth{Username: user, Password: "secret"}},
	})
	must(s.t, err)
	must(s.t, connection.Close())

	s.press("Delete")
	s.submit("Delete")
	s.gone("users", user)
}

func testVhosts(s *scene) {
	vhost := testenv.Unique(hostile)
	s.enter()
	s.visit("vhosts")
	s.press("Add a vhost")
	s.fill("Name", vhost, "Description", "<h1>staging</h1>", "Tags", "a, b")
	s.choose("Default queue type", "quorum")
	s.submit("Add")
	s.stored(`"tags":["a","b"],"default_queue_type":"quorum"`, "vhosts", vhost)
	s.choose("Vhost", vhost)
	s.press(vhost)
	s.fact("Description", "<h1>staging</h1>")
	s.see("[aria-label=Permissions]", "guest")

	s.press("Delete")
	s.fill("Type its name to confirm", "another")
	s.press("Delete")
	s.see("dialog [role=alert]", "That is not its name.")
	s.fill("Type its name to confirm", vhost)
	s.submit("Delete")
	s.gone("vhosts", vhost)
	s.until("named('select', 'Vhost').value === ''")
}

func testPolicies(s *scene) {
	s.call(http.MethodPut, object{"durable": true}, "queues", s.vhost, "orders")
	s.enter()
	s.visit("policies")
	s.press("Add a policy")
	s.fill("Name", hostile, "Pattern", "^orders", "Key", "no-such-key", "Value", "5")
	s.press("Save")
	s.see("dialog [role=alert]", "no-such-key")
	s.fill("Key", "max-length-bytes", "Value", "9007199254740993")
	s.submit("Save")

	s.press("Edit " + hostile)
	s.fill("Priority", "3")
	s.submit("Save")
	s.stored(`"priority":3`, "policies", s.vhost, hostile)
	s.stored(`{"max-length-bytes":9007199254740993}`, "queues", s.vhost, "orders")
	s.press("Delete " + hostile)
	s.submit("Delete")
	s.gone("policies", s.vhost, hostile)
}

func (s *scene) chooseFile(path string) {
	s.t.Helper()
	field, err := s.page.Timeout(patience).Element("[type=file]")
	must(s.t, err)
	must(s.t, field.SetFiles([]string{path}))
}

func testDefinitions(s *scene) {
	folder := s.t.TempDir()
	s.call(http.MethodPut, object{"durable": true}, "queues", s.vhost, hostile)
	s.enter()
	s.visit("definitions")
	downloaded := s.page.Browser().Timeout(patience).WaitDownload(folder)
	s.press("Download")
	export := downloaded()
	if export == nil {
		s.t.Fatal("nothing was downloaded")
	}
	s.call(http.MethodDelete, nil, "queues", s.vhost, hostile)

	broken := filepath.Join(folder, "broken.json")
	must(s.t, os.WriteFile(broken, []byte(`{"exchanges": [{"name": "<odd>", "type": "nonsense"}]}`), 0o600))
	s.chooseFile(broken)
	s.press("Import")
	s.see("[role=alert]", "<odd>", "nonsense")

	s.chooseFile(filepath.Join(folder, export.GUID))
	s.press("Check")
	s.see(".notice", "The file can be imported.")
	s.gone("queues", s.vhost, hostile)
	s.press("Import")
	s.see("dialog", "are replaced")
	s.submit("Import")
	s.stored(`"durable":true`, "queues", s.vhost, hostile)
}
