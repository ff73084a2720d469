package workload

import (
	"fmt"

	"github.com/lepusmq/lepus/bench/client"
	"github.com/lepusmq/lepus/bench/payload"
)

const directReplyQueue = "amq.rabbitmq.reply-to"

// call times requests that a second connection echoes, one at a time.
func call(r *run) error {
	if err := r.startEcho(); err != nil {
		return err
	}
	caller, err := r.open(r.server.Publish, client.Confirms)
	if err != nil {
		return err
	}
	request := r.plan.routes[0].to
	if request.ReplyTo = directReplyQueue; !r.directReply {
		if request.ReplyTo, err = caller.DeclareExclusiveQueue(); err != nil {
			return err
		}
	}
	if err := caller.Consume(request.ReplyTo, r.directReply); err != nil {
		return err
	}
	var head [payload.StampSize]byte
	return r.repeat(r.messageLimit(), func(n uint32) error {
		stamp := payload.Stamp{Sequence: n}
		filler := r.bodies.Parts(stamp, &head)
		if err := caller.Publish(&request, head[:], filler); err != nil {
			return err
		}
		return r.awaitReply(caller, stamp)
	})
}

func (r *run) awaitReply(caller client.Client, want payload.Stamp) error {
	reply, err := nextDelivery(caller)
	if err != nil {
		return err
	}
	got, err := r.bodies.Verify(reply.Body)
	switch {
	case err != nil:
		return err
	case got != want:
		return fmt.Errorf("call %d got the reply to call %d", want.Sequence, got.Sequence)
	case r.directReply:
		return nil
	}
	return caller.Ack(reply.Tag, false)
}

func (r *run) startEcho() error {
	echo, err := r.open(r.server.Consume, client.Confirms)
	if err != nil {
		return err
	}
	if err := echo.Consume(r.plan.queues[0].name, false); err != nil {
		return err
	}
	r.background(func() error {
		for reply := new(client.Destination); ; {
			request, err := nextDelivery(echo)
			if err != nil {
				return err
			}
			if request.ReplyTo != reply.Key {
				reply = &client.Destination{Key: request.ReplyTo}
			}
			if err := echo.Publish(reply, nil, request.Body); err != nil {
				return err
			}
			if err := echo.Ack(request.Tag, false); err != nil {
				return err
			}
		}
	})
	return nil
}

// nextDelivery passes over confirms, which a caller need not wait for.
func nextDelivery(c client.Client) (*client.Event, error) {
	for {
		event, err := c.Next()
		switch {
		case err != nil || event.Kind == client.Delivered:
			return event, err
		case event.Kind == client.Nacked:
			return nil, errNacked
		}
	}
}
