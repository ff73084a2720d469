package conformance

import (
	"context"
	"net"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// noticeBuffer lets the client's reader go on while a test has not yet looked at its notices.
const noticeBuffer = 64

var replyNames = map[int]string{
	amqp.AccessRefused:      "ACCESS_REFUSED",
	amqp.NotFound:           "NOT_FOUND",
	amqp.ResourceLocked:     "RESOURCE_LOCKED",
	amqp.PreconditionFailed: "PRECONDITION_FAILED",
	amqp.NotAllowed:         "NOT_ALLOWED",
	amqp.NotImplemented:     "NOT_IMPLEMENTED",
}

type channel struct {
	*amqp.Channel
	s          *scene
	connection *amqp.Connection
	socket     net.Conn
	closes     chan *amqp.Error
	returns    chan amqp.Return
	cancels    chan string
}

func (s *scene) nextURL() string {
	urls := s.target.AMQPURLs()
	s.turn++
	return urls[s.turn%len(urls)]
}

// connect opens a channel on a new connection to the next replica.
func (s *scene) connect() *channel {
	s.Helper()
	return s.connectWith(amqp.Config{})
}

func (s *scene) connectWith(config amqp.Config) *channel {
	s.Helper()
	connection, socket, err := s.dial(s.nextURL(), config)
	s.must(err)
	return s.openChannel(connection, socket)
}

// dial ties the socket to the scene, which frees any call that the broker never answers.
func (s *scene) dial(url string, config amqp.Config) (connection *amqp.Connection, socket net.Conn, err error) {
	if config.Heartbeat == 0 {
		config.Heartbeat = time.Minute
	}
	config.Dial = func(network, address string) (net.Conn, error) {
		dialed, err := amqp.DefaultDial(patience)(network, address)
		if err == nil {
			socket = dialed
			context.AfterFunc(s.over, func() { _ = dialed.Close() })
		}
		return dialed, err
	}
	connection, err = amqp.DialConfig(url, config)
	if err == nil {
		s.Cleanup(func() { _ = connection.Close() })
	}
	return connection, socket, err
}

func (s *scene) openChannel(connection *amqp.Connection, socket net.Conn) *channel {
	s.Helper()
	opened, err := connection.Channel()
	s.must(err)
	return &channel{
		Channel: opened, s: s, connection: connection, socket: socket,
		closes:  opened.NotifyClose(make(chan *amqp.Error, 1)),
		returns: opened.NotifyReturn(make(chan amqp.Return, noticeBuffer)),
		cancels: opened.NotifyCancel(make(chan string, noticeBuffer)),
	}
}

// sibling opens another channel on the same connection.
func (c *channel) sibling() *channel {
	c.s.Helper()
	return c.s.openChannel(c.connection, c.socket)
}

// hangUp drops the socket without a word, as a crashed client does.
func (c *channel) hangUp() { _ = c.socket.Close() }

func (c *channel) confirming() *channel {
	c.s.Helper()
	c.s.must(c.Confirm(false))
	return c
}

func (c *channel) transactional() *channel {
	c.s.Helper()
	c.s.must(c.Tx())
	return c
}

func (c *channel) prefetch(count int) *channel {
	c.s.Helper()
	c.s.must(c.Qos(count, 0, false))
	return c
}

func (c *channel) globalPrefetch(count int) *channel {
	c.s.Helper()
	c.s.must(c.Qos(count, 0, true))
	return c
}

// sync makes a round trip that changes nothing.
func (c *channel) sync() {
	c.s.Helper()
	c.s.must(c.Flow(true))
}

// refused expects the broker to close with this error. It takes the result of the
// offending call, which is nil for methods that have no reply. A code below 500
// must spare the connection, and any other must end it.
func (c *channel) refused(result error, code int, reason string) {
	c.s.Helper()
	if result == nil && c.Flow(true) == nil {
		c.s.Fatalf("accepted, but want %d %s", code, reason)
	}
	c.closedWith(code, reason)
}

func (c *channel) closedWith(code int, reason string) {
	c.s.Helper()
	got := receive(c.s, "close", c.closes)
	if want := replyNames[code] + " - " + reason; got.Code != code || got.Reason != want {
		c.s.Errorf("close:\n got %d %s\nwant %d %s", got.Code, got.Reason, code, want)
		return
	}
	_, err := c.connection.Channel()
	equal(c.s, "the connection survives "+got.Reason, err == nil, code < amqp.FrameError)
}

func (c *channel) declare(name string, args amqp.Table) string {
	c.s.Helper()
	c.s.must(c.tryDeclare(name, c.s.typed(args)))
	c.s.queues = append(c.s.queues, name)
	return name
}

func (c *channel) tryDeclare(name string, args amqp.Table) error {
	_, err := c.QueueDeclare(name, true, false, false, false, args)
	return err
}

// temporary declares a server-named classic queue.
func (c *channel) temporary(autoDelete, exclusive bool) string {
	c.s.Helper()
	queue, err := c.QueueDeclare("", false, autoDelete, exclusive, false, nil)
	c.s.must(err)
	return queue.Name
}

func (c *channel) inspect(queue string) error {
	_, err := c.QueueDeclarePassive(queue, false, false, false, false, nil)
	return err
}

func (c *channel) counts(queue string) counts {
	c.s.Helper()
	status, err := c.QueueDeclarePassive(queue, false, false, false, false, nil)
	c.s.must(err)
	return counts{status.Messages, status.Consumers}
}

func (c *channel) deleteQueue(queue string) int {
	c.s.Helper()
	count, err := c.QueueDelete(queue, false, false, false)
	c.s.must(err)
	return count
}

// start publishes without waiting. The result is nil outside confirm mode.
func (c *channel) start(exchange, key string, mandatory bool, message amqp.Publishing) *amqp.DeferredConfirmation {
	c.s.Helper()
	confirmation, err := c.PublishWithDeferredConfirm(exchange, key, mandatory, false, message)
	c.s.must(err)
	return confirmation
}

func (c *channel) outcome(confirmation *amqp.DeferredConfirmation) bool {
	c.s.Helper()
	select {
	case <-confirmation.Done():
	case <-time.After(patience):
		c.s.Fatalf("no confirm within %v", patience)
	}
	if c.IsClosed() {
		c.s.Fatalf("closed while waiting for a confirm: %v", <-c.closes)
	}
	return confirmation.Acked()
}

// get fetches the expected messages, written as by labels, and leaves them unacked.
func (c *channel) get(queue string, want ...string) []amqp.Delivery {
	c.s.Helper()
	var all []amqp.Delivery
	for range want {
		delivery, found, err := c.Get(queue, false)
		c.s.must(err)
		if found {
			all = append(all, delivery)
		}
	}
	equal(c.s, "messages got", labels(all), want)
	return all
}

func (c *channel) tryGet(queue string) error {
	_, _, err := c.Get(queue, false)
	return err
}

type subscription struct {
	tag       string
	noAck     bool
	exclusive bool
	args      amqp.Table
}

type consumer struct {
	*channel
	tag        string
	deliveries <-chan amqp.Delivery
}

func (c *channel) tryConsume(queue string, how subscription) error {
	_, err := c.Consume(queue, how.tag, how.noAck, how.exclusive, false, false, how.args)
	return err
}

func (c *channel) subscribe(queue string, how subscription) *consumer {
	c.s.Helper()
	how.tag = unique()
	deliveries, err := c.Consume(queue, how.tag, how.noAck, how.exclusive, false, false, how.args)
	c.s.must(err)
	// RabbitMQ's quorum queues send consume-ok before they register the consumer.
	c.sync()
	return &consumer{channel: c, tag: how.tag, deliveries: deliveries}
}

func (c *channel) consume(queue string) *consumer {
	c.s.Helper()
	return c.subscribe(queue, subscription{})
}

func (c *consumer) next() amqp.Delivery {
	c.s.Helper()
	select {
	case delivery, open := <-c.deliveries:
		if !open {
			c.s.Fatalf("the consumer ended; the channel says %v", c.Flow(true))
		}
		return delivery
	case <-time.After(patience):
		c.s.Fatalf("no delivery within %v", patience)
		panic("unreachable")
	}
}

func (c *consumer) take(count int) []amqp.Delivery {
	c.s.Helper()
	var all []amqp.Delivery
	for range count {
		all = append(all, c.next())
	}
	return all
}

// expect waits for these deliveries, written as by labels, and leaves them unacked.
func (c *consumer) expect(want ...string) []amqp.Delivery {
	c.s.Helper()
	all := c.take(len(want))
	equal(c.s, "deliveries", labels(all), want)
	return all
}

func (c *consumer) cancel() {
	c.s.Helper()
	c.s.must(c.Cancel(c.tag, false))
}
