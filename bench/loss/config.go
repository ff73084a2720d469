package loss

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Defaults of Config.
const (
	DefaultRate     = 100
	DefaultSize     = 256
	DefaultMaxBytes = 2 << 30
	DefaultPatience = 30 * time.Second
)

const (
	maxRate = 100_000
	// maxStreams is how many channels may publish to a queue, reconnections included.
	maxStreams = 1 << 18
	maxQueues  = 1 << 32 / maxStreams
)

// Config describes a check. Only URLs and Kinds are required.
type Config struct {
	// URLs are the nodes of one broker. Each queue gets a publisher on every
	// node, and one consumer. A client whose connection ends goes to the next node.
	URLs []string
	// DeclareURLs take turns to declare the queues; the default is URLs.
	DeclareURLs []string
	TLS         *tls.Config
	Kinds       []Kind
	// Paths defines further kinds, which Kinds may then name.
	Paths map[Kind]Path
	// Queues is the number of queues of each kind; the default is one for each of DeclareURLs.
	Queues int
	// Rate is each publisher's messages a second.
	Rate int
	// Size is the length of a body.
	Size int
	// MaxBytes ends publishing early.
	MaxBytes int64
	// Patience is how long to wait at the end while nothing arrives.
	Patience time.Duration
}

func (c Config) withDefaults() Config {
	if len(c.DeclareURLs) == 0 {
		c.DeclareURLs = c.URLs
	}
	c.Queues = cmp.Or(c.Queues, len(c.DeclareURLs))
	c.Rate = cmp.Or(c.Rate, DefaultRate)
	c.Size = cmp.Or(c.Size, DefaultSize)
	c.MaxBytes = cmp.Or(c.MaxBytes, DefaultMaxBytes)
	c.Patience = cmp.Or(c.Patience, DefaultPatience)
	return c
}

func (c Config) shape(kind Kind) (shape, bool) {
	if path, ok := c.Paths[kind]; ok {
		return shape{queueType: "classic", path: path}, true
	}
	s, ok := shapes[kind]
	return s, ok
}

// interval is the time between one publisher's messages.
func (c Config) interval() time.Duration { return time.Second / time.Duration(c.Rate) }

func (c Config) validate() error {
	for _, kind := range c.Kinds {
		if _, ok := c.shape(kind); !ok {
			return fmt.Errorf("no kind of queue is called %q; there are %v", kind, Kinds)
		}
	}
	for i, url := range c.URLs {
		if _, err := amqp.ParseURI(url); err != nil {
			// The library's error would repeat the password.
			return fmt.Errorf("URL %d is not a valid amqp:// or amqps:// URL", i+1)
		}
	}
	switch {
	case len(c.URLs) == 0 || len(c.Kinds) == 0:
		return errors.New("a check needs a URL and a kind of queue")
	case c.Rate < 1 || c.Rate > maxRate:
		return fmt.Errorf("the rate must be 1 to %d", maxRate)
	case c.Queues < 1 || c.Queues > maxQueues/len(c.Kinds):
		return fmt.Errorf("there must be 1 to %d queues in all", maxQueues)
	case c.MaxBytes < 0 || c.Patience < 0:
		return errors.New("the byte limit and the patience must be positive")
	}
	return nil
}
