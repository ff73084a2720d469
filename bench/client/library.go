package client

import (
	"errors"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// libraryBuffer holds any workload's unconfirmed publishes, so that the library's reader never waits.
const libraryBuffer = 4096

type library struct {
	connection *amqp.Connection
	channel    *amqp.Channel
	closed     chan *amqp.Error
	confirms   chan amqp.Confirmation
	deliveries <-chan amqp.Delivery
	event      Event
	answered   bool // event holds the answer to Get or Commit
	body       []byte
}

// DialLibrary connects with amqp091-go, as an application would. The Client takes one consumer.
func DialLibrary(e Endpoint) (Client, error) {
	connection, err := e.Connect()
	if err != nil {
		return nil, err
	}
	return &library{connection: connection}, nil
}

func (l *library) OpenChannel(mode Mode, prefetch int) (err error) {
	if l.channel, err = l.connection.Channel(); err != nil {
		return err
	}
	l.closed = l.channel.NotifyClose(make(chan *amqp.Error, 1))
	switch mode {
	case Confirms:
		l.confirms = l.channel.NotifyPublish(make(chan amqp.Confirmation, libraryBuffer))
		err = l.channel.Confirm(false)
	case Transactions:
		err = l.channel.Tx()
	case Plain:
	}
	return errors.Join(err, l.channel.Qos(prefetch, 0, false))
}

func (l *library) DeclareExclusiveQueue() (string, error) {
	queue, err := l.channel.QueueDeclare("", false, false, true, false, nil)
	return queue.Name, err
}

func (l *library) Consume(queue string, noAck bool) (err error) {
	if l.deliveries != nil {
		return errors.New("the amqp091-go client takes one consumer")
	}
	l.deliveries, err = l.channel.Consume(queue, "", noAck, false, false, false, nil)
	return err
}

func (l *library) Publish(to *Destination, head, tail []byte) error {
	l.body = append(append(l.body[:0], head...), tail...)
	message := amqp.Publishing{DeliveryMode: amqp.Persistent, Priority: to.Priority, ReplyTo: to.ReplyTo, Body: l.body}
	if len(to.Headers) > 0 {
		message.Headers = amqp.Table{}
		for name, value := range to.Headers {
			message.Headers[name] = value
		}
	}
	return l.channel.Publish(to.Exchange, to.Key, false, false, message)
}

func (l *library) Ack(tag uint64, multiple bool) error { return l.channel.Ack(tag, multiple) }
func (l *library) Requeue(tag uint64) error            { return l.channel.Reject(tag, true) }
func (l *library) Flush() error                        { return nil }

func (l *library) Get(queue string) error {
	delivery, found, err := l.channel.Get(queue, false)
	l.event, l.answered = Event{Kind: Empty}, true
	if found {
		l.setDelivery(&delivery)
	}
	return err
}

func (l *library) Commit() error {
	l.event, l.answered = Event{Kind: Committed}, true
	return l.channel.TxCommit()
}

func (l *library) setDelivery(d *amqp.Delivery) {
	l.event = Event{Kind: Delivered, Tag: d.DeliveryTag, Redelivered: d.Redelivered, ReplyTo: d.ReplyTo, Body: d.Body}
}

func (l *library) Next() (*Event, error) {
	if l.answered {
		l.answered = false
		return &l.event, nil
	}
	select {
	case delivery, open := <-l.deliveries:
		if open {
			l.setDelivery(&delivery)
			return &l.event, nil
		}
	case confirm, open := <-l.confirms:
		if open {
			l.event = Event{Kind: Nacked, Tag: confirm.DeliveryTag}
			if confirm.Ack {
				l.event.Kind = Confirmed
			}
			return &l.event, nil
		}
	}
	select {
	case reason := <-l.closed:
		if reason != nil {
			return nil, reason
		}
	default:
	}
	return nil, amqp.ErrClosed
}

func (l *library) Close() error { return l.connection.CloseDeadline(time.Now().Add(closeTimeout)) }
func (l *library) Abort()       { _ = l.Close() }
