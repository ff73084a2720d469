package management

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/lepusmq/lepus/mapping/definitions"
)

const (
	// MaxBodySize bounds a request's body, unless it is a message or definitions.
	MaxBodySize = 1 << 20
	// MaxBulkyRequests is how many requests may hold a larger body, or messages, at once. Others wait.
	MaxBulkyRequests = 4
)

// takeBulkyTurn waits until the call may hold much memory.
func (c *call) takeBulkyTurn() error {
	select {
	case c.api.bulky <- struct{}{}:
		c.cleanups = append(c.cleanups, func(context.Context) { <-c.api.bulky })
		return nil
	case <-c.ctx.Done():
		return c.ctx.Err()
	}
}

func (c *call) readBody(limit int64) ([]byte, error) {
	if limit > MaxBodySize && (c.r.ContentLength < 0 || c.r.ContentLength > MaxBodySize) {
		if err := c.takeBulkyTurn(); err != nil {
			return nil, err
		}
	}
	body, err := io.ReadAll(http.MaxBytesReader(c.w, c.r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, &failure{http.StatusRequestEntityTooLarge, "bad_request", fmt.Sprintf("The body is larger than %d bytes", limit)}
	}
	return body, invalid(err)
}

// decode reads a JSON object that has the required keys. No body counts as {}.
func decode[T any](c *call, into *T, required ...string) error {
	return decodeUpTo(c, MaxBodySize, into, required...)
}

func decodeUpTo[T any](c *call, limit int64, into *T, required ...string) error {
	body, err := c.readBody(limit)
	if err != nil {
		return err
	}
	if len(bytes.TrimSpace(body)) == 0 {
		body = []byte("{}")
	}
	var keys map[string]presence
	if !utf8.Valid(body) || json.Unmarshal(body, &keys) != nil {
		return badRequest("not_json")
	}
	var missing []string
	for _, key := range required {
		if !keys[key] {
			missing = append(missing, "{key_missing,"+key+"}")
		}
	}
	if missing != nil {
		return badRequest("[%s]", strings.Join(missing, ","))
	}
	if err := json.Unmarshal(body, into); err != nil {
		return badRequest("%s", definitions.Explain(err))
	}
	return nil
}

// presence tells whether a key has a value, without copying it.
type presence bool

func (p *presence) UnmarshalJSON(data []byte) error {
	*p = string(data) != "null"
	return nil
}

// flag is a boolean that may be in quotes, as forms and rabbitmqadmin send it.
type flag bool

func (f *flag) UnmarshalJSON(data []byte) error {
	switch strings.ToLower(strings.Trim(string(data), `"`)) {
	case "true":
		*f = true
	case "false", "null":
		*f = false
	default:
		return fmt.Errorf("%.40s is neither true nor false", data)
	}
	return nil
}

// number is a whole number that may be in quotes.
type number int64

func (n *number) UnmarshalJSON(data []byte) error {
	value, err := strconv.ParseInt(strings.Trim(string(data), `"`), 10, 64)
	if err != nil {
		return fmt.Errorf("%.40s is not a whole number", data)
	}
	*n = number(value)
	return nil
}

// within refuses a number outside a range.
func (n number) within(name string, least, most int64) error {
	if int64(n) < least || int64(n) > most {
		return badRequest("%s must be from %d to %d", name, least, most)
	}
	return nil
}
