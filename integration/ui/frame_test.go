package ui_test

import (
	"net/http"

	"github.com/go-rod/rod/lib/input"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/integration/testenv"
)

func testLogin(s *scene) {
	user := testenv.Unique("ü<i>")
	s.call(http.MethodPut, object{"password": "pä:ss✓", "tags": "monitoring"}, "users", user)
	s.logIn(user, "wrong")
	s.see("[role=alert]", "Wrong username or password.")
	s.logIn(user, "pä:ss✓")
	s.see(".side footer", user)

	must(s.t, s.page.Reload())
	s.press("Log out")
	s.press("Use an OAuth 2 token")
	s.until("sessionStorage.length === 0")
	s.fill("OAuth 2 access token", "not.a.token")
	s.press("Log in")
	s.see("[role=alert]", "The token was refused.")

	s.press("Use a password")
	s.logIn(user, "pä:ss✓")
	s.see("h1", "Overview")
	s.call(http.MethodDelete, nil, "users", user)
	s.see(".login", "Your login is no longer valid.")
}

func testRoles(s *scene) {
	user := testenv.Unique("reader")
	s.call(http.MethodPut, object{"password": "secret", "tags": "management"}, "users", user)
	s.call(http.MethodPut, object{"configure": "^$", "write": "^$", "read": ".*"}, "permissions", s.vhost, user)
	s.call(http.MethodPut, object{"durable": true}, "queues", s.vhost, "kept")
	s.logIn(user, "secret")
	s.fact("Queues", "1")
	s.count("[role=alert], nav a[href='#/users'], nav a[href='#/replicas']", 0)
	s.visit("users")
	s.see("[role=alert]", "needs the administrator tag")

	s.visit("queues")
	s.press("Delete kept")
	s.press("Delete")
	s.see("dialog [role=alert]", "Not allowed")
	s.stored("kept", "queues", s.vhost)
	s.see(".side footer", user)
}

func testKeysAndTheme(s *scene) {
	s.enter()
	s.keys('g', 'e')
	s.until("document.activeElement === named('h1', 'Exchanges')")
	s.keys('/', 'f', 'a', 'n')
	s.see(".pager", "1–1 of 1 that match")
	s.press("Keys")
	s.see("dialog", "Filter the list")
	s.keys(input.Escape)
	s.until("document.activeElement === named('button', 'Keys')")

	const redOfGround = "parseInt(getComputedStyle(document.body).backgroundColor.slice(4))"
	s.choose("Theme", "dark")
	s.until(redOfGround + " < 50")
	s.choose("Theme", "light")
	s.until(redOfGround + " > 200")

	s.visit("nowhere")
	s.see("h1", "No such page")
}

func testOverview(s *scene) {
	_, channel := s.dial()
	s.declare(channel, hostile, nil)
	s.enter()
	s.see("[aria-label='Deepest queues']", "Every queue is empty.")
	s.send(channel, "", hostile, 1234, amqp.Publishing{})
	s.see("[aria-label='Deepest queues']", hostile, "1,234")
	s.until(`all('[aria-label="Queued messages"] path.amber').some((line) => /^M[\d. ]+L[\d. ]+/.test(line.getAttribute('d')))`)
	s.press("Replicas")
	s.see("main", "serves this page", "running", s.replica.AMQPAddress)
}
