package protocol

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/integration/testenv"
)

func TestWrongProtocolHeaderIsAnsweredWithTheRightOne(t *testing.T) {
	eachTarget(t, func(t *testing.T, target *testenv.Target) {
		for header, want := range map[string]string{"AMQP\x00\x00\x09\x02": codec.ProtocolHeader, "GET / HT": "AMQP"} {
			c := Dial(t, target.AMQPURL())
			c.Raw([]byte(header))
			_ = c.SetReadDeadline(time.Now().Add(Patience))
			if got, _ := io.ReadAll(c); len(got) != 8 || !strings.HasPrefix(string(got), want) {
				t.Errorf("%q was answered with %q", header, got)
			}
		}
	})
}

func TestAMQPlain(t *testing.T) {
	eachTarget(t, func(t *testing.T, target *testenv.Target) {
		c := Dial(t, target.AMQPURL())
		c.Greet()
		user, password := c.Credentials()
		c.StartOK("AMQPLAIN", string(codec.Table{}.With("LOGIN", codec.String(user)).With("PASSWORD", codec.String(password)).AppendFields(nil)))
		c.Want(&codec.ConnectionTune{ChannelMax: 2047, FrameMax: FrameMax, Heartbeat: 60})
	})
}

func TestBadHandshakesEndInSilence(t *testing.T) {
	tune := func(m codec.ConnectionTuneOK) func(*Client) {
		return func(c *Client) {
			c.Tune = codec.ConnectionTuneOK{FrameMax: FrameMax}
			c.Greet()
			user, password := c.Credentials()
			c.StartOK("PLAIN", "\x00"+user+"\x00"+password)
			Expect[*codec.ConnectionTune](c)
			c.Send(0, &m)
		}
	}
	eachTarget(t, func(t *testing.T, target *testenv.Target) {
		var clients []*Client
		for _, misbehave := range []func(*Client){
			func(c *Client) { c.Greet(); c.StartOK("MAGIC", "") },
			func(c *Client) { c.Greet(); c.StartOK("EXTERNAL", "") },
			func(c *Client) { c.Greet(); c.StartOK("PLAIN", "no separators") },
			func(c *Client) { c.Greet(); c.StartOK("AMQPLAIN", "\x05LOGIN?") },
			func(c *Client) { c.Greet(); c.Send(0, &codec.ConnectionOpen{Vhost: c.Vhost()}) },
			func(c *Client) { c.Greet(); c.Send(1, &codec.ChannelOpen{}) },
			func(c *Client) { c.Greet(); c.Raw([]byte("\x01\x00\x00\x7f\xff\xff\xff")) },
			tune(codec.ConnectionTuneOK{ChannelMax: 1, FrameMax: 100}),
			tune(codec.ConnectionTuneOK{ChannelMax: 1, FrameMax: FrameMax + 1}),
			tune(codec.ConnectionTuneOK{ChannelMax: 0, FrameMax: FrameMax}),
			tune(codec.ConnectionTuneOK{ChannelMax: 2048, FrameMax: FrameMax}),
		} {
			clients = append(clients, Dial(t, target.AMQPURL()))
			misbehave(clients[len(clients)-1])
		}
		for _, c := range clients {
			c.WantEnd()
		}
	})
}

func TestWrongPassword(t *testing.T) {
	eachTarget(t, func(t *testing.T, target *testenv.Target) {
		c := Dial(t, target.AMQPURL())
		c.Greet()
		c.StartOK("PLAIN", "\x00nobody\x00wrong")
		c.Want(refusal(403, "Login was refused using authentication mechanism PLAIN. For details see the broker logfile.", 0))
		c.Send(0, &c.Tune, &codec.ConnectionOpen{Vhost: c.Vhost()})
		c.WantEnd()
	})
}

func TestChannelMax(t *testing.T) {
	eachTarget(t, func(t *testing.T, target *testenv.Target) {
		c := Dial(t, target.AMQPURL())
		c.Tune.ChannelMax = 2
		c.Open().OpenChannel(9)
		c.Send(2, &codec.ChannelOpen{})
		c.Want(refusal(530, "number of channels opened (2) has reached the negotiated channel_max (2)", 0))
	})
}

func TestSilentClientGetsHeartbeatsAndIsDropped(t *testing.T) {
	eachTarget(t, func(t *testing.T, target *testenv.Target) {
		c := Dial(t, target.AMQPURL())
		c.Tune.Heartbeat = 1
		c.Open()
		if c.WantEnd(); c.Heartbeats == 0 {
			t.Error("no heartbeat came")
		}
	})
}
