package loss

import (
	"context"
	"crypto/tls"
	"errors"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	dialTimeout  = 5 * time.Second
	closeTimeout = 2 * time.Second
	heartbeat    = 20 * time.Second
	redialPause  = 100 * time.Millisecond
)

// link is one connection with one channel, and the pauses seen on it.
type link struct {
	connection *amqp.Connection
	channel    *amqp.Channel
	closed     chan *amqp.Error

	lastProgress, longestPause time.Duration
	// timedFrom is the checker's.
	timedFrom *atomic.Int64
}

func dial(url string, tlsConfig *tls.Config) (*link, error) {
	connection, err := amqp.DialConfig(url, amqp.Config{
		Heartbeat: heartbeat, TLSClientConfig: tlsConfig.Clone(), Dial: amqp.DefaultDial(dialTimeout),
	})
	if err != nil {
		return nil, err
	}
	l := &link{connection: connection}
	giveUp := time.AfterFunc(dialTimeout, l.close)
	defer giveUp.Stop()
	if l.channel, err = connection.Channel(); err != nil {
		l.close()
		return nil, err
	}
	l.closed = l.channel.NotifyClose(make(chan *amqp.Error, 1))
	return l, nil
}

func (l *link) close() { _ = l.connection.CloseDeadline(time.Now().Add(closeTimeout)) }

// progress notes that something which was due has come.
func (l *link) progress(due, now time.Duration) {
	l.forgetEarlyPauses()
	l.longestPause = max(l.longestPause, now-max(due, l.lastProgress))
	l.lastProgress = now
}

func (l *link) forgetEarlyPauses() {
	if from := time.Duration(l.timedFrom.Load()); l.lastProgress < from {
		l.lastProgress, l.longestPause = from, 0
	}
}

// explain prefers the server's reason for ending the link to the error that it caused.
func (l *link) explain(err error) (reason string, code int) {
	select {
	case closing := <-l.closed:
		if closing != nil {
			err = closing
		}
	case <-time.After(closeTimeout):
	}
	if refusal, ok := errors.AsType[*amqp.Error](err); ok && refusal.Server {
		code = refusal.Code
	}
	return err.Error(), code
}

// keepConnected runs work until it returns nil, going on to the next server
// whenever it fails.
func (c *Checker) keepConnected(client string, server int, work func(*link) error) {
	for ; c.aborted.Err() == nil; server++ {
		server %= len(c.config.URLs)
		if l, err := dial(c.config.URLs[server], c.config.TLS); err == nil && c.use(l, client, server, work) {
			return
		}
		select {
		case <-time.After(redialPause):
		case <-c.aborted.Done():
		}
	}
	c.note(func(r *Report) { r.Stuck = append(r.Stuck, client) })
}

func (c *Checker) use(l *link, client string, server int, work func(*link) error) (finished bool) {
	defer context.AfterFunc(c.aborted, l.close)()
	l.lastProgress, l.timedFrom = c.now(), &c.timedFrom
	err := work(l)
	l.close()
	l.forgetEarlyPauses()
	connection := Connection{Client: client, Server: server, LongestPause: l.longestPause}
	if err != nil {
		connection.Broken, connection.Code = l.explain(err)
	}
	c.note(func(r *Report) { r.Connections = append(r.Connections, connection) })
	return err == nil
}
