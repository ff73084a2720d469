package access

import (
	"net/http"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/integration/testenv"
)

func TestFirstAdministratorReplacesGuest(t *testing.T) {
	t.Parallel()
	r := testenv.NewReplica(t)
	r.Env = []string{"LEPUS_ADMIN_USER=root", "LEPUS_ADMIN_PASSWORD_FILE=" + writeFile(t, "password", []byte("hunter2\r\n"))}
	r.Start(t)
	root := login{address: r.AMQPAddress, user: "root", password: "hunter2"}
	guest := login{address: r.AMQPAddress, user: "guest", password: "guest"}
	must(t, declare(newChannel(t, root.open(t)), "q"))
	guest.mustFail(t, "as guest")

	r.Env = []string{"LEPUS_ADMIN_USER=second", "LEPUS_ADMIN_PASSWORD=hunter3"}
	r.Restart(t)
	second := login{address: r.AMQPAddress, user: "second", password: "hunter3"}
	second.mustFail(t, "as a second first administrator")
	guest.mustFail(t, "as guest after a restart")

	call(t, http.MethodDelete, "http://root:hunter2@"+r.ManagementAddress+"/api/users/root", "")
	r.Restart(t)
	call(t, http.MethodGet, "http://second:hunter3@"+r.ManagementAddress+"/api/users", "")
	if strings.Contains(r.Log()+call(t, http.MethodGet, r.MetricsURL()+"/metrics", ""), "hunter") {
		t.Error("a password is in the log or the metrics")
	}
}

func TestDefinitionsWithUsersReplaceGuest(t *testing.T) {
	t.Parallel()
	r := testenv.StartEmbedded(t, "--definitions", writeFile(t, "definitions.json", []byte(`{
		"users": [{"name": "old", "password_hash": "kI3GChNpte2FApYFXScl+0dIluk=", "hashing_algorithm": "rabbit_password_hashing_md5", "tags": ""}],
		"permissions": [{"user": "old", "vhost": "/", "configure": ".*", "write": ".*", "read": ".*"}]}`)))
	login{address: r.AMQPAddress, user: "old", password: "test12"}.open(t)
	login{address: r.AMQPAddress, user: "guest", password: "guest"}.mustFail(t, "as guest")
}

func TestChangesOnOneReplicaHoldOnAnotherAtOnce(t *testing.T) {
	t.Parallel()
	cluster := testenv.StartCluster(t, 2)
	put := func(path, body string) {
		call(t, http.MethodPut, cluster.Replicas[0].ManagementURL()+"/api/"+path, body)
	}
	remove := func(path string) { call(t, http.MethodDelete, cluster.Replicas[0].ManagementURL()+"/api/"+path, "") }
	app := login{address: cluster.Replicas[1].AMQPAddress, vhost: "shop", user: "app", password: "first"}

	put("vhosts/shop", "{}")
	put("users/app", `{"password": "first", "tags": ""}`)
	app.mustFail(t, "without a permission")
	put("permissions/shop/app", `{"configure": "^(?!amq\\.).*", "write": ".*", "read": ".*"}`)
	connection := app.open(t)
	channel := newChannel(t, connection)
	must(t, declare(channel, "orders"))
	must(t, publish(channel, "amq.topic", "other.key", amqp.Publishing{}))

	put("topic-permissions/shop/app", `{"exchange": "amq.topic", "write": "^{username}\\.", "read": "^{vhost}\\."}`)
	must(t, publish(channel, "amq.topic", "app.key", amqp.Publishing{}))
	expectRefusal(t, publish(channel, "amq.topic", "other.key", amqp.Publishing{}), 403, "ACCESS_REFUSED - write access to topic 'other.key'")
	channel = newChannel(t, connection)
	must(t, channel.QueueBind("orders", "shop.#", "amq.topic", false, nil))
	expectRefusal(t, channel.QueueBind("orders", "#", "amq.topic", false, nil), 403, "ACCESS_REFUSED - read access to topic '#'")

	channel = newChannel(t, connection)
	must(t, publish(channel, "", "orders", amqp.Publishing{}))
	put("permissions/shop/app", `{"configure": "", "write": "", "read": ""}`)
	expectRefusal(t, publish(channel, "", "orders", amqp.Publishing{}), 403,
		"ACCESS_REFUSED - write access to exchange 'amq.default' in vhost 'shop' refused for user 'app'")
	_, _, err := newChannel(t, connection).Get("orders", true)
	expectRefusal(t, err, 403, "ACCESS_REFUSED - read access to queue 'orders'")

	put("users/app", `{"password": "second", "tags": ""}`)
	app.mustFail(t, "with the old password")
	closed := connection.NotifyClose(make(chan *amqp.Error, 1))
	remove("users/app")
	expectRefusal(t, awaitClose(closed), 320, "CONNECTION_FORCED - user 'app' is deleted")

	closed = login{address: app.address, vhost: "shop", user: "guest", password: "guest"}.open(t).NotifyClose(make(chan *amqp.Error, 1))
	remove("vhosts/shop")
	expectRefusal(t, awaitClose(closed), 320, "CONNECTION_FORCED - vhost 'shop' is deleted")
}
