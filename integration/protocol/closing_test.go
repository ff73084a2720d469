package protocol

import (
	"bytes"
	"net"
	"testing"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/integration/testenv"
)

func TestBothSidesCloseAChannelAtOnce(t *testing.T) {
	eachTarget(t, func(t *testing.T, target *testenv.Target) {
		c := Connect(t, target.AMQPURL())
		c.Send(1, &codec.BasicAck{DeliveryTag: 3}, &codec.BasicQos{}, &codec.ChannelClose{Code: 200})
		c.Want(&codec.ChannelClose{Code: 406, Text: "PRECONDITION_FAILED - unknown delivery tag 3", Cause: codec.BasicAckID})
		c.Want(&codec.ChannelCloseOK{})
		c.Send(1, &codec.ChannelCloseOK{})
		c.OpenChannel(1)
	})
}

func TestBothSidesCloseAConnectionAtOnce(t *testing.T) {
	eachTarget(t, func(t *testing.T, target *testenv.Target) {
		c := Connect(t, target.AMQPURL())
		c.Send(1, &codec.ChannelOpen{})
		Expect[*codec.ConnectionClose](c)
		c.Raw(Frames(2, &codec.ChannelOpen{}), Frames(0, &codec.ConnectionClose{Code: 200}))
		c.Want(&codec.ConnectionCloseOK{})
		c.Send(0, &codec.ConnectionCloseOK{})
		c.WantEnd()
	})
}

func TestWhatADepartingClientCompletedCounts(t *testing.T) {
	half := Message(1, "nowhere", []byte("half"))
	eachTarget(t, func(t *testing.T, target *testenv.Target) {
		for name, last := range map[string][]byte{
			"close":        Frames(0, &codec.ConnectionClose{Code: 200}),
			"nothing":      nil,
			"half a frame": half[:len(half)-3],
			"bad frame":    frame(9, 1, ""),
		} {
			t.Run(name, func(t *testing.T) {
				observer, c := Connect(t, target.AMQPURL()), Connect(t, target.AMQPURL())
				in, out := sharedQueue(observer), sharedQueue(observer)
				observer.Raw(Message(1, in, []byte("acked")), Message(1, in, []byte("unacked")))
				observer.AwaitMessages(in, 2)
				for range 2 {
					c.Send(1, &codec.BasicGet{Queue: in})
					Expect[*codec.BasicGetOK](c)
					c.Body()
				}
				c.Raw(bytes.Repeat(Message(1, out, []byte("whole")), 20), Frames(1, &codec.BasicAck{DeliveryTag: 1}))
				if !target.IsLepus() { // RabbitMQ may lose what its channel has not yet passed on.
					c.AwaitMessages(out, 20)
				}
				c.Raw(last)
				if err := c.Conn.(*net.TCPConn).CloseWrite(); err != nil {
					t.Fatal(err)
				}
				observer.AwaitMessages(out, 20)
				observer.AwaitMessages(in, 1)
				observer.Send(1, &codec.BasicGet{Queue: in, NoAck: true})
				if got, body := Expect[*codec.BasicGetOK](observer), observer.Body(); !got.Redelivered || string(body) != "unacked" {
					t.Fatalf("got %+v, %q", got, body)
				}
			})
		}
	})
}
