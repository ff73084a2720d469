// Package links runs shovels and Pulsar bridges.
//
// Each is a runtime parameter, from which every replica derives the same mover.
// One replica runs it, chosen from the member list, so that nothing about it is stored but the parameter.
package links

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/lepusmq/lepus/mapping"
	"github.com/lepusmq/lepus/mapping/access"
	"github.com/lepusmq/lepus/mapping/definitions"
	"github.com/lepusmq/lepus/mapping/store"
	"github.com/lepusmq/lepus/mapping/topology"
	"github.com/lepusmq/lepus/mover"
)

// The components of the parameters.
const (
	ShovelComponent = "shovel"
	BridgeComponent = "pulsar-bridge"
)

// MaxLinks is the most shovels and bridges that one replica runs.
const MaxLinks = 2000

// Config sets up a Runner.
type Config struct {
	Broker *mapping.Broker
	// Topics is nil if the store is not Pulsar.
	Topics store.Topics
	Logger *slog.Logger
}

// Key names a shovel or bridge.
type Key struct{ Component, Vhost, Name string }

func keyOf(p *topology.Parameter) Key { return Key{p.Component, p.Vhost, p.Name} }

// label is the name of its connections.
func (k Key) label() string {
	if k.Component == ShovelComponent {
		return "Shovel " + k.Name
	}
	return "Bridge " + k.Name
}

// link is the parsed value of a parameter.
type link interface {
	// check says why a principal cannot set it.
	check(view *topology.View, by *access.Principal) error
	// mover describes its work. moved tells how many messages it has moved so far.
	mover(moved func() uint64) mover.Config
}

func (c *Config) parse(p *topology.Parameter) (link, error) {
	if p.Component == ShovelComponent {
		return parseShovel(c, p)
	}
	return parseBridge(c, p)
}

// Components returns the validators of both kinds of parameter.
func (r *Runner) Components() definitions.Components {
	validate := func(view *topology.View, by *access.Principal, p topology.Parameter) error {
		parsed, err := r.config.parse(&p)
		// What is there already was allowed, so an export can be imported again.
		if old := view.Parameter(p.Component, p.Vhost, p.Name); err != nil || old != nil && bytes.Equal(old.Value, p.Value) {
			return err
		}
		return parsed.check(view, by)
	}
	return definitions.Components{ShovelComponent: validate, BridgeComponent: validate}
}

// unsupportedError is the refusal of what an import should leave out, not fail at.
type unsupportedError string

func (e unsupportedError) Error() string { return string(e) }
func (unsupportedError) Is(target error) bool {
	return target == definitions.ErrUnknownComponent
}

// decode refuses a key that it does not know, since a misspelt one would have no effect.
func decode[T any](value []byte, into *T) error {
	decoder := json.NewDecoder(bytes.NewReader(value))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return errors.New(definitions.Explain(err))
	}
	return nil
}

// oneOf checks a setting, which may be absent.
func oneOf(key, value string, allowed ...string) error {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return fmt.Errorf("%s should be one of %q, actually was %q", key, allowed, value)
}
