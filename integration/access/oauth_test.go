package access

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lepusmq/lepus/integration/testenv"
	"github.com/lepusmq/lepus/mapping/access/accesstest"
)

func TestOAuth2(t *testing.T) {
	t.Parallel()
	const all = "rabbitmq.configure:*/* rabbitmq.write:*/*/* rabbitmq.read:*/*/*"
	issuer := accesstest.NewIssuer(t)
	r := testenv.StartEmbedded(t, "--oauth2-jwks-url", issuer.KeysURL, "--oauth2-scope-claims=roles", "--oauth2-scope-aliases=Ops=rabbitmq.tag:monitoring")
	with := func(claims jwt.MapClaims) login {
		return login{address: r.AMQPAddress, user: "ignored", password: issuer.Token(claims)}
	}

	t.Run("scopes", func(t *testing.T) {
		app := with(jwt.MapClaims{"scope": "rabbitmq.configure:%2F/{sub}-* rabbitmq.write:%2F/amq.topic/order.*"})
		connection := app.open(t)
		channel := newChannel(t, connection)
		must(t, declare(channel, "app-1"))
		must(t, publish(channel, "amq.topic", "order.placed", amqp.Publishing{UserId: "app"}))
		expectRefusal(t, publish(channel, "amq.topic", "refund", amqp.Publishing{}), 403,
			"ACCESS_REFUSED - write access to topic 'refund' in exchange 'amq.topic' in vhost '/' refused for user 'app'")
		expectRefusal(t, declare(newChannel(t, connection), "other"), 403, "ACCESS_REFUSED - configure access to queue 'other'")
		with(jwt.MapClaims{"scope": "rabbitmq.read:other/*"}).mustFail(t, "without a scope for the vhost")
		with(jwt.MapClaims{"scope": all, "aud": "billing"}).mustFail(t, "with another audience's token")
		if strings.Contains(r.Log(), app.password[len(app.password)-20:]) {
			t.Error("the log holds a token")
		}
	})

	t.Run("update-secret changes the rights of open channels", func(t *testing.T) {
		connection := with(jwt.MapClaims{"scope": all}).open(t)
		channel, closed := newChannel(t, connection), connection.NotifyClose(make(chan *amqp.Error, 1))
		must(t, publish(channel, "amq.fanout", "", amqp.Publishing{}))
		must(t, connection.UpdateSecret(issuer.Token(jwt.MapClaims{"scope": "rabbitmq.read:*/*"}), "renewed"))
		expectRefusal(t, publish(channel, "amq.fanout", "", amqp.Publishing{}), 403, "ACCESS_REFUSED - write access to exchange 'amq.fanout'")
		_ = connection.UpdateSecret(issuer.Token(jwt.MapClaims{"scope": all, "sub": "another"}), "renewed")
		expectRefusal(t, awaitClose(closed), 530, "NOT_ALLOWED - New secret was refused by one of the backends")
	})

	t.Run("an expired token stops a publisher, unless it was renewed", func(t *testing.T) {
		expiry := time.Now().Add(5 * time.Second).Truncate(time.Second)
		brief := with(jwt.MapClaims{"scope": all, "exp": expiry.Unix()})
		connection := brief.open(t)
		renewed, lapsed := newChannel(t, connection), newChannel(t, brief.open(t))
		must(t, publish(lapsed, "amq.fanout", "", amqp.Publishing{}))
		must(t, connection.UpdateSecret(issuer.Token(jwt.MapClaims{"scope": all}), "renewed"))
		time.Sleep(time.Until(expiry))
		var err error
		eventually(t, "the refusal", func() bool { err = publish(lapsed, "amq.fanout", "", amqp.Publishing{}); return err != nil })
		expectRefusal(t, err, 403, "ACCESS_REFUSED")
		must(t, publish(renewed, "amq.fanout", "", amqp.Publishing{}))
	})

	t.Run("the HTTP API takes bearer tokens that have a tag", func(t *testing.T) {
		for role, want := range map[string]int{"Ops": http.StatusOK, "Sales": http.StatusUnauthorized} {
			header := http.Header{"Authorization": {"Bearer " + issuer.Token(jwt.MapClaims{"roles": []string{role}})}}
			if status, answer := request(t, http.DefaultClient, http.MethodGet, "http://"+r.ManagementAddress+"/api/nodes", "", header); status != want {
				t.Errorf("%s: %d %s", role, status, answer)
			}
		}
	})
}
