package management

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/lepusmq/lepus/mapping"
	"github.com/lepusmq/lepus/mapping/access"
	"github.com/lepusmq/lepus/mapping/topology"
)

// call is one request in progress.
type call struct {
	api   *API
	ctx   context.Context
	w     http.ResponseWriter
	r     *http.Request
	query url.Values
	// variables are the path's, by the names in the route. vhost is one of them, or empty.
	variables map[string]string
	vhost     string
	view      *topology.View
	nodeNames map[topology.MemberID]string
	user      *access.Principal
	// cleanups run in reverse when the call ends, also if the client has left.
	cleanups []func(context.Context)
	// answered is set once the status has been written.
	answered bool
}

func (c *call) finish() {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), RequestTimeout)
	defer cancel()
	for _, cleanup := range slices.Backward(c.cleanups) {
		cleanup(ctx)
	}
}

// needVhost refuses a change in a vhost that does not exist.
func (c *call) needVhost() error {
	if c.view.Vhost(c.vhost) == nil {
		return notFound("vhost_not_found")
	}
	return nil
}

// session opens a session in the path's vhost, which checks the caller's permissions and ends with the call.
func (c *call) session() (*mapping.Session, error) {
	if err := c.needVhost(); err != nil {
		return nil, err
	}
	if err := c.user.CheckVhost(c.view, c.vhost); err != nil {
		return nil, errAccessRefused
	}
	return c.sessionAs(c.user), nil
}

func (c *call) sessionAs(user *access.Principal) *mapping.Session {
	session := c.api.config.Broker.OpenSession(user, c.vhost, "HTTP "+c.r.RemoteAddr)
	c.cleanups = append(c.cleanups, func(ctx context.Context) { session.Close(ctx) })
	return session
}

// channel opens a channel that ends with the call, requeueing what it has not settled.
func (c *call) channel(session *mapping.Session) *mapping.Channel {
	channel := session.OpenChannel(1)
	c.cleanups = append(c.cleanups, func(ctx context.Context) {
		channel.Flush()
		channel.Close(ctx)
	})
	return channel
}

// propose applies commands as one, on every replica.
func (c *call) propose(commands ...topology.Command) error {
	result, err := c.api.config.Broker.Plane().Propose(c.ctx, topology.Batch{Commands: commands})
	if err == nil && result.Err != nil {
		return result.Err
	}
	return err
}

// put applies commands and answers 201, or 204 if the object existed.
func (c *call) put(existed bool, commands ...topology.Command) error {
	if err := c.propose(commands...); err != nil {
		return err
	}
	return c.stored(!existed)
}

// change applies commands to an object and answers 204, or 404 if it does not exist.
func (c *call) change(exists bool, commands ...topology.Command) error {
	if !exists {
		return errNotFound
	}
	return c.done(c.propose(commands...))
}

func (c *call) stored(created bool) error {
	if created {
		c.writeHeader(http.StatusCreated)
		return nil
	}
	return c.done(nil)
}

// done answers 204 unless there is an error.
func (c *call) done(err error) error {
	if err == nil {
		c.writeHeader(http.StatusNoContent)
	}
	return err
}

func (c *call) writeHeader(status int) {
	c.answered = true
	_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(RequestTimeout))
	c.w.WriteHeader(status)
}

func write[T any](c *call, status int, value T) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	c.w.Header().Set("Content-Type", "application/json")
	c.writeHeader(status)
	_, err = c.w.Write(body)
	return err
}

// reply answers with one object, trimmed to the columns that were asked for.
func reply[T any](c *call, value T) error {
	return write(c, http.StatusOK, c.columns().pick(value))
}

// replyFound answers with the form of an object of the view, or 404 if that is nil.
func replyFound[Object, Form any](c *call, object *Object, form func(*Object) Form) error {
	if object == nil {
		return errNotFound
	}
	return reply(c, form(object))
}
