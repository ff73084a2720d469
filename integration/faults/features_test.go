//go:build linux

package faults

import (
	"errors"
	"net/http"
	"strconv"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	// shortLife ends after the crash, unless the machine is very slow.
	shortLife = 3 * time.Second
	replyTo   = "amq.rabbitmq.reply-to"
)

func TestFeaturesHoldAcrossCrashes(t *testing.T) {
	t.Parallel()
	for name, all := range map[string]bool{"owner-killed": false, "all-killed": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := startOnSharedPulsar(t, 2)
			owner, other := r.nodes[0], r.nodes[1]
			before := userOf(t, owner)
			before.prepareLasting()
			requester := userOf(t, other)
			replies := requester.ask()
			time.Sleep(2 * ackWindow) // a crash may forget the latest requeues
			before.prepareExpiring()

			if all {
				other.Freeze() // so that it does not see the owner die
			}
			owner.kill()
			if all {
				other.kill()
				owner.start(t)
				other.start(t)
			}

			after := userOf(t, other)
			after.checkExpiring(other)
			after.checkLasting(other)
			if all {
				// The old requester is gone, and its reply must not reach the new one.
				replies = userOf(t, owner).ask()
				after.answer("stale")
			}
			after.answer("reply")
			select {
			case reply := <-replies:
				if string(reply.Body) != "reply" {
					t.Errorf("the requester got %q", reply.Body)
				}
			case <-time.After(patience):
				t.Error("no direct reply came")
			}
		})
	}
}

// user is a channel on which every error ends the test.
type user struct {
	t       *testing.T
	channel *amqp.Channel
}

func userOf(t *testing.T, n *node) user { return user{t, openChannel(t, n.AMQPURL())} }

func (u user) declare(queue string, arguments amqp.Table) {
	u.t.Helper()
	_, err := u.channel.QueueDeclare(queue, true, false, false, false, arguments)
	check(u.t, err)
}

func (u user) send(queue string, message amqp.Publishing) {
	u.t.Helper()
	confirm, err := u.channel.PublishWithDeferredConfirm("", queue, false, false, message)
	check(u.t, err)
	requireConfirmed(u.t, confirm)
}

func (u user) take(queue string) (message amqp.Delivery) {
	u.t.Helper()
	eventually(u.t, queue+" has a message", func() (found bool) {
		var err error
		message, found, err = u.channel.Get(queue, false)
		check(u.t, err)
		return found
	})
	return message
}

// expect takes all that a queue holds.
func (u user) expect(queue string, bodies ...string) {
	u.t.Helper()
	for i, body := range bodies {
		if got, left := u.take(queue), len(bodies)-1-i; string(got.Body) != body || int(got.MessageCount) != left {
			u.t.Fatalf("%s gave %q with %d left; want %q with %d", queue, got.Body, got.MessageCount, body, left)
		}
	}
}

func (u user) prepareLasting() {
	u.declare("requests", nil)
	u.declare("kept", amqp.Table{"x-expires": time.Hour.Milliseconds()})
	u.declare("bounded", amqp.Table{"x-max-length-bytes": 4})
	for _, body := range []string{"aa", "bb", "cc"} {
		u.send("bounded", amqp.Publishing{Body: []byte(body)})
	}
	declareQuorum(u.t, u.channel, "counted")
	u.send("counted", amqp.Publishing{})
	for range 2 {
		check(u.t, u.take("counted").Reject(true))
	}
	_, err := u.channel.QueueDeclare("auto-delete", true, true, false, false, nil)
	check(u.t, err)
	_, err = u.channel.Consume("auto-delete", "", false, false, false, false, nil)
	check(u.t, err)
}

func (u user) checkLasting(n *node) {
	check(u.t, n.findQueue("kept"))
	u.send("bounded", amqp.Publishing{Body: []byte("dd")})
	u.expect("bounded", "cc", "dd")
	if count := u.take("counted").Headers["x-delivery-count"]; count != int64(2) {
		u.t.Errorf("x-delivery-count is %v after two requeues", count)
	}
	awaitQueueGone(u.t, n.AMQPURL(), "auto-delete")
}

func (u user) prepareExpiring() {
	u.declare("expired", nil)
	u.declare("timed", amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "expired"})
	u.send("timed", amqp.Publishing{Body: []byte("short"), Expiration: strconv.FormatInt(shortLife.Milliseconds(), 10)})
	u.send("timed", amqp.Publishing{Body: []byte("long"), Expiration: strconv.FormatInt(time.Hour.Milliseconds(), 10)})
	u.declare("unused", amqp.Table{"x-expires": shortLife.Milliseconds()})
}

// checkExpiring uses neither queue until its time is up: the timers must run unprompted.
func (u user) checkExpiring(n *node) {
	eventually(u.t, "the unused queue has expired", func() bool { return errors.Is(n.findQueue("unused"), errNotFound) })
	if got := u.take("expired"); string(got.Body) != "short" {
		u.t.Errorf("%q expired", got.Body)
	}
	u.expect("timed", "long")
}

// findQueue does not count as a use of the queue, as a passive declaration would.
func (n *node) findQueue(queue string) error {
	return request(http.MethodGet, n.ManagementURL()+"/api/queues/%2F/"+queue, "")
}

func (u user) ask() (replies <-chan amqp.Delivery) {
	replies, err := u.channel.Consume(replyTo, "", true, false, false, false, nil)
	check(u.t, err)
	u.send("requests", amqp.Publishing{ReplyTo: replyTo})
	return replies
}

func (u user) answer(body string) {
	u.send(u.take("requests").ReplyTo, amqp.Publishing{Body: []byte(body)})
}
