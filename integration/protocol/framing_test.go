package protocol

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/integration/testenv"
)

func randomBody(size int) []byte {
	body := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(body)
	return body
}

func TestBodiesSurviveAnyFraming(t *testing.T) {
	sizes := []int{0, 1, 2047, 8184, 8185, 16368, FrameMax - 8, FrameMax, 1<<20 + 1}
	eachTarget(t, func(t *testing.T, target *testenv.Target) {
		publisher, consumer := Connect(t, target.AMQPURL()), Dial(t, target.AMQPURL())
		consumer.Tune.FrameMax = 8192
		queue := sharedQueue(consumer.Open())
		consumer.Send(1, &codec.BasicConsume{Queue: queue, NoAck: true, NoWait: true})
		random := rand.New(rand.NewPCG(1, 1))
		for _, size := range sizes {
			frames := codec.AppendContent(Frames(1, &codec.BasicPublish{RoutingKey: queue}), 1, NoProperties, randomBody(size), 9+random.IntN(FrameMax-9))
			for piece := range slices.Chunk(frames, 1+size/50) {
				publisher.Raw(piece)
			}
		}
		for _, size := range sizes {
			if Expect[*codec.BasicDeliver](consumer); !bytes.Equal(consumer.Body(), randomBody(size)) {
				t.Fatalf("the body of %d bytes changed", size)
			}
		}
	})
}

func TestChannelsInterleaveTheirMessages(t *testing.T) {
	const channels, part, parts = 4, 100_000, 3
	eachTarget(t, func(t *testing.T, target *testenv.Target) {
		c := Connect(t, target.AMQPURL())
		queues := map[uint16]string{}
		for n := uint16(2); n < 2+channels; n++ {
			c.OpenChannel(n)
			queues[n] = sharedQueue(c)
			c.Raw(Frames(n, &codec.BasicPublish{RoutingKey: queues[n]}), codec.AppendContentHeader(nil, n, part*parts, NoProperties))
		}
		for range parts {
			for n := range queues {
				c.Raw(frame(codec.FrameBody, n, ""), codec.AppendFrame(nil, codec.FrameBody, n, bytes.Repeat([]byte{byte(n)}, part)), frame(8, 0, ""))
			}
		}
		for n, queue := range queues {
			c.AwaitMessages(queue, 1)
			c.Send(1, &codec.BasicGet{Queue: queue, NoAck: true})
			if Expect[*codec.BasicGetOK](c); !bytes.Equal(c.Body(), bytes.Repeat([]byte{byte(n)}, part*parts)) {
				t.Fatalf("the body of channel %d changed", n)
			}
		}
	})
}

func TestAClientThatNeverReadsDisturbsNobody(t *testing.T) {
	const messages = 160
	eachTarget(t, func(t *testing.T, target *testenv.Target) {
		stuck, other := Connect(t, target.AMQPURL()), Connect(t, target.AMQPURL())
		flooded, quiet := sharedQueue(other), sharedQueue(other)
		stuck.Send(1, &codec.BasicConsume{Queue: flooded})
		Expect[*codec.BasicConsumeOK](stuck)
		other.Raw(bytes.Repeat(Message(1, flooded, make([]byte, 64<<10)), messages))

		other.Raw(Message(1, quiet, []byte("passes")))
		other.AwaitMessages(quiet, 1)
		_ = stuck.Close()
		other.AwaitMessages(flooded, messages)
		other.Send(1, &codec.QueueDelete{Queue: flooded})
		other.Want(&codec.QueueDeleteOK{Messages: messages})
	})
}
