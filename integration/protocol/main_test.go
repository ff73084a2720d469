package protocol

import (
	"testing"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/integration/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }

func eachTarget(t *testing.T, test func(*testing.T, *testenv.Target)) {
	t.Parallel()
	testenv.EachTarget(t, test)
}

// sharedQueue declares a queue that other connections can use. It goes with the target.
func sharedQueue(c *Client) string {
	return c.Declare(&codec.QueueDeclare{Queue: testenv.Unique("q"), Durable: true}).Queue
}

func refusal(code codec.Code, explanation string, cause codec.MethodID) *codec.ConnectionClose {
	return &codec.ConnectionClose{Code: code, Text: code.String() + " - " + explanation, Cause: cause}
}
