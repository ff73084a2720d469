package apiclient

import (
	"context"
	"fmt"
	"net/http"
)

type user struct {
	Password  string   `json:"password,omitempty"`
	Hash      string   `json:"password_hash,omitempty"`
	Algorithm string   `json:"hashing_algorithm,omitempty"`
	Tags      []string `json:"tags"`
}

// Permission is a user's three patterns in a vhost.
type Permission struct {
	Configure string `json:"configure"`
	Write     string `json:"write"`
	Read      string `json:"read"`
}

func (c *Client) user(ctx context.Context, name string) (user, error) {
	found, err := get[user](ctx, c, Path("users", name))
	return found, naming(err, fmt.Sprintf("user '%s'", name))
}

func (c *Client) putUser(ctx context.Context, name string, u user) error {
	// The API refuses null tags.
	u.Tags = append([]string{}, u.Tags...)
	return put(ctx, c, Path("users", name), u)
}

// AddUser creates a user, and refuses to replace one. An empty password allows no password login.
func (c *Client) AddUser(ctx context.Context, name, password string, tags []string) error {
	switch _, err := c.user(ctx, name); {
	case err == nil:
		return &Error{Status: http.StatusConflict, Reason: fmt.Sprintf("user '%s' exists already", name)}
	case !IsNotFound(err):
		return err
	}
	return c.putUser(ctx, name, user{Password: password, Tags: tags})
}

// SetPassword changes a user's password and keeps the tags.
func (c *Client) SetPassword(ctx context.Context, name, password string) error {
	current, err := c.user(ctx, name)
	if err != nil {
		return err
	}
	return c.putUser(ctx, name, user{Password: password, Tags: current.Tags})
}

// SetTags replaces a user's tags and keeps the password.
func (c *Client) SetTags(ctx context.Context, name string, tags []string) error {
	current, err := c.user(ctx, name)
	if err != nil {
		return err
	}
	current.Tags = tags
	return c.putUser(ctx, name, current)
}

// DeleteUser deletes a user, which closes its connections.
func (c *Client) DeleteUser(ctx context.Context, name string) error {
	return c.remove(ctx, Path("users", name), fmt.Sprintf("user '%s'", name))
}

// Grant sets a user's permission in a vhost.
func (c *Client) Grant(ctx context.Context, vhost, name string, permission Permission) error {
	return put(ctx, c, Path("permissions", vhost, name), permission)
}

// Revoke takes away a user's permission in a vhost.
func (c *Client) Revoke(ctx context.Context, vhost, name string) error {
	return c.remove(ctx, Path("permissions", vhost, name), fmt.Sprintf("permission for user '%s' in vhost '%s'", name, vhost))
}
