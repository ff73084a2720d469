package pulsar

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

const (
	firstRetryDelay = 10 * time.Millisecond
	maxRetryDelay   = 250 * time.Millisecond
	// maxCauseLength bounds a server's text in our errors; some are whole stack traces.
	maxCauseLength = 300
)

// await runs a call that takes no context, and stops waiting when ctx ends.
// A result that comes too late is given to discard, if that is set.
func await[T any](ctx context.Context, call func() (T, error), discard func(T)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	var none T
	if ctx.Err() != nil {
		return none, ctx.Err()
	}
	result := make(chan outcome)
	go func() {
		value, err := call()
		select {
		case result <- outcome{value, err}:
		case <-ctx.Done():
			if err == nil && discard != nil {
				discard(value)
			}
		}
	}()
	select {
	case got := <-result:
		return got.value, got.err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

// retry repeats attempt until it succeeds, fails for good, or ctx ends.
func retry(ctx context.Context, attempt func() error) error {
	var cause error
	for delay := firstRetryDelay; ; delay = min(2*delay, maxRetryDelay) {
		err := attempt()
		if err == nil || ctx.Err() == nil && isFinal(err) {
			return err
		}
		if ctx.Err() == nil {
			cause = err
		}
		select {
		case <-time.After(delay):
		case <-ctx.Done():
			if cause == nil {
				return context.Cause(ctx)
			}
			return fmt.Errorf("%w, after: %s", context.Cause(ctx), oneLine(cause.Error()))
		}
	}
}

// finalError marks a failure that trying again cannot mend.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

func isFinal(err error) bool {
	if status := statusOf(err); status != 0 {
		// Conflicts and failed preconditions come from races with other replicas.
		return status < http.StatusInternalServerError && status != http.StatusConflict &&
			status != http.StatusPreconditionFailed && status != http.StatusTooManyRequests
	}
	return errors.As(err, new(finalError)) || isAbsent(err) ||
		mentions(err, "AuthorizationError") || mentions(err, "TopicTerminatedError")
}

func isAbsent(err error) bool { return mentions(err, "TopicNotFound") }

// mentions looks for a broker's error code, which the client gives only as
// text. Topic names cannot be mistaken for one, since they are in lower case.
func mentions(err error, code string) bool {
	return err != nil && strings.Contains(err.Error(), code)
}

func oneLine(text string) string {
	line := strings.Join(strings.Fields(text), " ")
	if len(line) > maxCauseLength {
		return strings.ToValidUTF8(line[:maxCauseLength], "") + "..."
	}
	return line
}

// lineError shows an error of a library or a server as one short line.
type lineError struct{ error }

func (e lineError) Error() string { return oneLine(e.error.Error()) }
func (e lineError) Unwrap() error { return e.error }

// closeAll closes things of the client at once, and returns a channel that
// tells when all are closed. Closing can hang while Pulsar is away, and panics
// if it meets the client closing a fenced producer by itself.
func closeAll(closers ...func()) <-chan struct{} {
	each := make(chan struct{}, len(closers))
	for _, closer := range closers {
		go func() {
			defer func() {
				_ = recover()
				each <- struct{}{}
			}()
			closer()
		}()
	}
	all := make(chan struct{})
	go func() {
		for range closers {
			<-each
		}
		close(all)
	}()
	return all
}

// closeAndWait is closeAll that waits, though not for a Pulsar that is away.
func closeAndWait(closers ...func()) {
	select {
	case <-closeAll(closers...):
	case <-time.After(operationTimeout):
	}
}

func discard[T interface{ Close() }](late T) { closeAll(late.Close) }

// lifetime is the context of a store, log or reader. Its cause says why it ended.
type lifetime struct {
	context.Context
	end context.CancelCauseFunc
}

func newLifetime(parent context.Context) lifetime {
	ctx, end := context.WithCancelCause(parent)
	return lifetime{Context: ctx, end: end}
}

// retry is the function retry, cut short by the end of the lifetime.
func (l lifetime) retry(ctx context.Context, attempt func(context.Context) error) error {
	if l.Err() != nil {
		return context.Cause(l)
	}
	call := newLifetime(ctx)
	defer call.end(nil)
	defer context.AfterFunc(l, func() { call.end(context.Cause(l)) })()
	return retry(call, func() error { return attempt(call) })
}
