package access

import (
	"encoding/base64"
	"errors"
	"testing"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/topology"
)

func viewAfter(t testing.TB, commands ...topology.Command) *topology.View {
	t.Helper()
	view := topology.New()
	start := []topology.Command{topology.Join{Name: "one", MaxLevel: topology.MaxLevel}, topology.Bootstrap{}}
	for i, command := range append(start, commands...) {
		var result topology.Result
		if view, result, _ = view.Apply(topology.Envelope{Sender: 1, Number: uint64(i + 1), Command: command}); result.Err != nil {
			t.Fatalf("%T: %v", command, result.Err)
		}
	}
	return view
}

// text is what a client would see: nothing, or the refusal's text.
func text(t *testing.T, err error) string {
	t.Helper()
	var refusal *codec.Error
	switch {
	case err == nil:
		return ""
	case !errors.As(err, &refusal):
		t.Fatalf("%v is no refusal", err)
	}
	return refusal.Text
}

func TestPasswordHashes(t *testing.T) {
	for _, c := range []struct{ algorithm, hash, password string }{
		{topology.HashSHA256, "mSQddYWOv1HwYpGFnOu2jO03se+Rh18Zw9tg4aLGrGf73co+", "s3crét"}, // Made by RabbitMQ 4.2.5.
		{"", "kI3GCqW5JLMJa4iX1lo7X4D6XbYqlLgxIs30+P6tENUV2POR", "test12"},
		{topology.HashSHA512, "kI3GChuNuIYf8lRbCCxZjgjKwsY19ns6+uFO0zcXRBGA/XGJPYD8OWMy7EB8TaOmAzjP2azv84GbINYwX2cDWb4DHnc=", "test12"},
		{topology.HashMD5, "kI3GChNpte2FApYFXScl+0dIluk=", "test12"},
		{topology.HashSHA256, base64.StdEncoding.EncodeToString(HashPassword("ours")), "ours"},
	} {
		hash, _ := base64.StdEncoding.DecodeString(c.hash)
		if !PasswordMatches(c.algorithm, hash, c.password) {
			t.Errorf("%s: the right password is refused", c.hash)
		}
		if PasswordMatches(c.algorithm, hash, c.password+"x") || PasswordMatches("other", hash, c.password) || PasswordMatches(c.algorithm, hash[:4], c.password) {
			t.Errorf("%s: a wrong password, algorithm or hash is accepted", c.hash)
		}
	}
	if PasswordMatches("", HashPassword(""), "") || PasswordMatches("", nil, "x") {
		t.Error("a blank password or an empty hash matches")
	}
}

func TestUserPermissions(t *testing.T) {
	view := viewAfter(t,
		topology.PutVhost{Name: "other"},
		topology.PutUser{Name: "a.b"},
		topology.SetPermission{User: "a.b", Vhost: "/", Configure: "", Write: `^(?!amq\.).*`, Read: "log"},
		topology.SetTopicPermission{User: "a.b", Vhost: "/", Exchange: "events", Write: `^{username}\.`, Read: ""},
	)
	user := ForUser(view.User("a.b"))
	for i, c := range []struct {
		err  error
		want string
	}{
		{user.CheckVhost(view, "/"), ""},
		{user.CheckVhost(view, "other"), "NOT_ALLOWED - access to vhost 'other' refused for user 'a.b'"},
		{user.CheckVhost(view, "absent"), "NOT_ALLOWED - vhost absent not found"},
		{user.Check(view, "/", Queue, "q", Configure), "ACCESS_REFUSED - configure access to queue 'q' in vhost '/' refused for user 'a.b'"},
		{user.Check(view, "/", Exchange, "events", Write), ""},
		{user.Check(view, "/", Exchange, "", Write), "ACCESS_REFUSED - write access to exchange 'amq.default' in vhost '/' refused for user 'a.b'"},
		{user.Check(view, "/", Queue, "backlog.1", Read), ""},
		{user.Check(view, "other", Queue, "log", Read), "ACCESS_REFUSED - read access to queue 'log' in vhost 'other' refused for user 'a.b'"},
		{user.CheckTopic(view, "/", "events", "a.b.created", Write), ""},
		{user.CheckTopic(view, "/", "events", "axb.created", Write), "ACCESS_REFUSED - write access to topic 'axb.created' in exchange 'events' in vhost '/' refused for user 'a.b'"},
		{user.CheckTopic(view, "/", "events", "#", Read), "ACCESS_REFUSED - read access to topic '#' in exchange 'events' in vhost '/' refused for user 'a.b'"},
		{user.CheckTopic(view, "/", "unlimited", "any", Write), ""},
		{Internal().Check(view, "other", Queue, "q", Configure), ""},
		{Internal().CheckVhost(view, "other"), ""},
	} {
		if got := text(t, c.err); got != c.want {
			t.Errorf("case %d: got %q, want %q", i, got, c.want)
		}
	}
	if !user.LimitsTopics(view, "/", "events") || user.LimitsTopics(view, "/", "unlimited") {
		t.Error("LimitsTopics disagrees with the topic permissions")
	}
}

func TestPassingChecksDoNotAllocate(t *testing.T) {
	view := viewAfter(t, topology.PutUser{Name: "u"}, topology.SetPermission{User: "u", Vhost: "/", Write: ".*"})
	user := ForUser(view.User("u"))
	allocations := testing.AllocsPerRun(100, func() {
		if user.Check(view, "/", Exchange, "events", Write) != nil || user.CheckTopic(view, "/", "events", "key", Write) != nil {
			t.Fatal("refused")
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations for each publish", allocations)
	}
}
