package management

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/definitions"
)

// failure is a refusal, in the form that RabbitMQ gives it.
type failure struct {
	status int
	Kind   string `json:"error"`
	Reason string `json:"reason"`
}

func (f *failure) Error() string { return f.Reason }

var (
	errNotFound      = &failure{http.StatusNotFound, "Object Not Found", "Not Found"}
	errAccessRefused = unauthorised("Access refused.")
)

func badRequest(format string, args ...any) *failure {
	return &failure{http.StatusBadRequest, "bad_request", fmt.Sprintf(format, args...)}
}

// invalid blames the request for err, if there is one.
func invalid(err error) error {
	if err == nil {
		return nil
	}
	return badRequest("%v", err)
}

func notFound(reason string) *failure { return &failure{http.StatusNotFound, "not_found", reason} }

func unauthorised(reason string) *failure {
	return &failure{http.StatusUnauthorized, "not_authorised", reason}
}

func failureOf(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	if fault, ok := errors.AsType[*definitions.Error](err); ok {
		return badRequest("%v", fault)
	}
	refusal, ok := errors.AsType[*codec.Error](err)
	if !ok || refusal.Code == codec.InternalError || refusal.Code == codec.ConnectionForced {
		return &failure{http.StatusServiceUnavailable, "service_unavailable", "The request may not have taken effect: " + err.Error()}
	}
	switch refusal.Code {
	case codec.NotFound:
		return notFound(refusal.Explanation())
	case codec.AccessRefused, codec.NotAllowed:
		return errAccessRefused
	default:
		return badRequest("%s", refusal.Explanation())
	}
}

func (c *call) fail(err error) {
	if c.answered {
		return // The client left while the answer was written.
	}
	f := failureOf(err)
	if f.status == http.StatusServiceUnavailable && c.r.Context().Err() == nil {
		// The path stays out of the log, since one route has a password in it.
		c.api.config.Logger.Warn("management request failed", "method", c.r.Method, "vhost", c.vhost, "reason", err)
	}
	_ = write(c, f.status, f)
}
