package protocol

import (
	"slices"
	"testing"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/integration/testenv"
)

func frame(frameType codec.FrameType, channel uint16, payload string) []byte {
	return codec.AppendFrame(nil, frameType, channel, []byte(payload))
}

func TestBadFramesGetRabbitMQsError(t *testing.T) {
	publish := Frames(1, &codec.BasicPublish{RoutingKey: "nowhere"})
	header := codec.AppendContentHeader(nil, 1, 4, NoProperties)
	qos := Frames(1, &codec.BasicQos{})
	internal := &codec.ConnectionClose{Code: codec.InternalError, Text: "INTERNAL_ERROR"}
	expectedMethod := refusal(505, "expected method frame, got non method frame instead", 0)
	expectedHeader := refusal(505, "expected content header for class 60, got non content header frame instead", codec.BasicPublishID)
	expectedBody := refusal(505, "expected content body, got non content body frame instead", codec.BasicPublishID)
	cases := map[string]struct {
		input []byte
		want  *codec.ConnectionClose
	}{
		"unknown type":         {frame(9, 1, "abc"), refusal(501, `type 9, all octets = <<"abc">>: unknown_frame`, 0)},
		"unknown type on zero": {frame(9, 0, "0123456789abcdefg"), refusal(501, `type 9, first 16 octets = <<"0123456789abcdef">>: unknown_frame`, 0)},
		"short method":         {frame(1, 1, "\x00\x3c"), refusal(501, "type 1, all octets = <<0,60>>: unknown_frame", 0)},
		"short header":         {slices.Concat(publish, frame(2, 1, "\x00")), refusal(501, "type 2, all octets = <<0>>: unknown_frame", 0)},
		"heartbeat with data":  {frame(8, 0, "\x01"), refusal(501, "type 8, all octets = <<1>>: unknown_frame", 0)},
		"heartbeat on channel": {frame(8, 1, ""), refusal(505, "type 8, all octets = <<>>", 0)},
		"body on zero":         {frame(3, 0, "x"), refusal(505, `type 3, all octets = <<"x">>`, 0)},
		"wrong end marker":     {[]byte("\x03\x00\x01\x00\x00\x00\x01x\x07"), refusal(501, `type 3, all octets = <<"x">>: {invalid_frame_end_marker,7}`, 0)},
		"too large":            {[]byte("\x03\x00\x01\xff\xff\xff\xff"), refusal(501, "type 3, all octets = <<>>: {frame_too_large,4294967295,131064}", 0)},
		"cut method":           {frame(1, 1, "\x00\x3c\x00\x0a\x01\x02"), refusal(501, "cannot decode <<1,2>>", codec.BasicQosID)},
		"cut publish":          {frame(1, 1, "\x00\x3c\x00\x28\x00\x00\x09a"), refusal(501, "cannot decode <<0,0,9,97>>", codec.BasicPublishID)},
		"cut ack":              {frame(1, 1, "\x00\x3c\x00\x50\x01"), refusal(501, "cannot decode <<1>>", codec.BasicAckID)},
		"cut method on zero":   {frame(1, 0, "\x00\x0a\x00\x32\x01"), internal},
		"name not UTF-8":       {Frames(1, &codec.QueueDeclare{Queue: "\xff"}), refusal(501, "Malformed UTF-8 in shortstr", 0)},
		"stray header":         {header, expectedMethod},
		"stray body":           {frame(3, 1, "x"), expectedMethod},
		"body on no channel":   {frame(3, 7, "x"), expectedMethod},
		"no header":            {slices.Concat(publish, qos), expectedHeader},
		"header with weight":   {slices.Concat(publish, frame(2, 1, "\x00\x3c\x00\x01\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00")), expectedHeader},
		"header of other class": {slices.Concat(publish, frame(2, 1, "\x00\x32\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00")),
			refusal(505, "expected content header for class 60, got one for class 50 instead", codec.BasicPublishID)},
		"no body":           {slices.Concat(publish, header, qos), expectedBody},
		"short body":        {slices.Concat(publish, header, frame(3, 1, "abc"), qos), expectedBody},
		"long body":         {slices.Concat(publish, header, frame(3, 1, "abcde"), qos), expectedBody},
		"endless body":      {slices.Concat(publish, codec.AppendContentHeader(nil, 1, 1<<63, NoProperties), frame(3, 1, "a"), qos), expectedBody},
		"cut properties":    {slices.Concat(publish, codec.AppendContentHeader(nil, 1, 0, []byte("\x80\x00\x09a"))), internal},
		"channel not open":  {Frames(2, &codec.BasicQos{}), refusal(504, "expected 'channel.open'", codec.BasicQosID)},
		"second open":       {Frames(1, &codec.ChannelOpen{}), refusal(504, "second 'channel.open' seen", codec.ChannelOpenID)},
		"server's method":   {Frames(1, &codec.BasicQosOK{}), refusal(503, "unimplemented method", codec.BasicQosOKID)},
		"stray flow-ok":     {Frames(1, &codec.ChannelFlowOK{}), refusal(503, "unimplemented method", codec.ChannelFlowOKID)},
		"method on zero":    {Frames(0, &codec.BasicQos{}), refusal(504, "unexpected method in connection state running", codec.BasicQosID)},
		"prefetch size":     {Frames(1, &codec.BasicQos{PrefetchSize: 5}), refusal(540, "prefetch_size!=0 (5)", codec.BasicQosID)},
		"flow off":          {Frames(1, &codec.ChannelFlow{}), refusal(540, "active=false", codec.ChannelFlowID)},
		"recover to itself": {Frames(1, &codec.BasicRecoverAsync{}), refusal(540, "requeue=false", codec.BasicRecoverAsyncID)},
	}
	eachTarget(t, func(t *testing.T, target *testenv.Target) {
		bystander := Connect(t, target.AMQPURL())
		for name, c := range cases {
			t.Run(name, func(t *testing.T) {
				client := Connect(t, target.AMQPURL())
				client.Raw(c.input)
				client.Want(c.want)
			})
		}
		bystander.Send(1, &codec.AccessRequest{Realm: "/data"})
		bystander.Want(&codec.AccessRequestOK{Ticket: 1})
	})
}

// RabbitMQ's reader crashes on these and drops the socket. Lepus says why first.
func TestUndecodableMethodsEndTheConnection(t *testing.T) {
	eachTarget(t, func(t *testing.T, target *testenv.Target) {
		for _, input := range [][]byte{
			frame(1, 1, "\x00\x3c\x03\xe7"),
			frame(1, 1, "\x00\x32\x00\x0a\x00\x00\x00\x00\x00\x00\x00\x03\x01a?"),
		} {
			c := Connect(t, target.AMQPURL())
			if c.Raw(input); target.IsLepus() {
				if got := Expect[*codec.ConnectionClose](c); got.Code != codec.FrameError {
					t.Errorf("got %+v", got)
				}
				c.Send(0, &codec.ConnectionCloseOK{})
			}
			c.WantEnd()
		}
	})
}

func TestDeepTables(t *testing.T) {
	nested := func(depth int) codec.Table {
		v := codec.Bool(true)
		for range depth - 1 {
			v = codec.Array(v)
		}
		return codec.Table{{Name: "deep", Value: v}}
	}
	eachTarget(t, func(t *testing.T, target *testenv.Target) {
		c := Connect(t, target.AMQPURL())
		c.Declare(&codec.QueueDeclare{Exclusive: true, Arguments: nested(codec.MaxDepth)})
		if target.IsLepus() { // RabbitMQ has no limit but the frame's size.
			c.Send(1, &codec.QueueDeclare{Exclusive: true, Arguments: nested(2000)})
			c.Want(refusal(501, "tables and arrays nest deeper than 128", codec.QueueDeclareID))
		}
	})
}

func TestTooLargeAMessageClosesOnlyItsChannel(t *testing.T) {
	eachTarget(t, func(t *testing.T, target *testenv.Target) {
		c := Connect(t, target.AMQPURL())
		c.Raw(Message(1, "nowhere", make([]byte, 16<<20+1)), Message(1, "nowhere", []byte("ignored")))
		c.Want(&codec.ChannelClose{
			Code: 406, Text: "PRECONDITION_FAILED - message size 16777217 is larger than configured max size 16777216", Cause: codec.BasicPublishID,
		})
		c.Send(1, &codec.ChannelCloseOK{})
		c.OpenChannel(1)
	})
}
