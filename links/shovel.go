package links

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/access"
	"github.com/lepusmq/lepus/mapping/definitions"
	"github.com/lepusmq/lepus/mapping/topology"
	"github.com/lepusmq/lepus/mover/remote"
)

const (
	defaultShovelPrefetch = 1000
	defaultRetryDelay     = 5 * time.Second
	maxRetryDelay         = 24 * time.Hour
	// MaxURIs is the most addresses of one end of a shovel.
	MaxURIs = 32
)

// Shovel is the value of a dynamic shovel's parameter, with RabbitMQ's keys.
type Shovel struct {
	SourceURIs        URIs        `json:"src-uri"`
	SourceProtocol    string      `json:"src-protocol"`
	SourceQueue       string      `json:"src-queue"`
	SourceArguments   codec.Table `json:"src-queue-args"`
	SourcePredeclared bool        `json:"src-predeclared"`
	SourceExchange    *string     `json:"src-exchange"`
	SourceKey         string      `json:"src-exchange-key"`
	ConsumerArguments codec.Table `json:"src-consumer-args"`
	Prefetch          *uint32     `json:"src-prefetch-count"`
	DeleteAfter       deleteAfter `json:"src-delete-after"`

	DestinationURIs        URIs        `json:"dest-uri"`
	DestinationProtocol    string      `json:"dest-protocol"`
	DestinationQueue       string      `json:"dest-queue"`
	DestinationArguments   codec.Table `json:"dest-queue-args"`
	DestinationPredeclared bool        `json:"dest-predeclared"`
	DestinationExchange    *string     `json:"dest-exchange"`
	DestinationKey         *string     `json:"dest-exchange-key"`
	ForwardHeaders         bool        `json:"dest-add-forward-headers"`
	TimestampHeader        bool        `json:"dest-add-timestamp-header"`
	Properties             codec.Table `json:"dest-publish-properties"`

	// AckMode has no effect: waiting for confirms keeps the promise of every mode.
	AckMode        string   `json:"ack-mode"`
	ReconnectDelay *float64 `json:"reconnect-delay"`
}

// shovel is a Shovel with the keys that RabbitMQ had before 3.7, and its place.
type shovel struct {
	Shovel
	OldPrefetch        *uint32     `json:"prefetch-count"`
	OldDeleteAfter     deleteAfter `json:"delete-after"`
	OldForwardHeaders  bool        `json:"add-forward-headers"`
	OldTimestampHeader bool        `json:"add-timestamp-header"`
	OldProperties      codec.Table `json:"publish-properties"`

	config *Config
	key    Key
}

// URIs are one URI, or several of which any will do.
type URIs []remote.URI

// UnmarshalJSON takes a string or a list of them.
func (u *URIs) UnmarshalJSON(data []byte) error {
	texts := make([]string, 1)
	if json.Unmarshal(data, &texts[0]) != nil && json.Unmarshal(data, &texts) != nil || len(texts) > MaxURIs {
		return fmt.Errorf("a URI must be a string, or a list of at most %d", MaxURIs)
	}
	for _, text := range texts {
		uri, err := remote.ParseURI(text)
		if err != nil {
			return err
		}
		*u = append(*u, uri)
	}
	return nil
}

// deleteAfter says when a shovel is done. The zero value is never.
type deleteAfter struct {
	queueLength, counted bool
	count                uint64
}

func (d *deleteAfter) UnmarshalJSON(data []byte) error {
	d.queueLength = string(data) == `"queue-length"`
	d.counted = string(data) != "null" && json.Unmarshal(data, &d.count) == nil
	if !d.queueLength && !d.counted && string(data) != `"never"` {
		return errors.New(`src-delete-after should be a number greater than or equal to 0, "never" or "queue-length"`)
	}
	return nil
}

// ParseShovel reads a parameter's value.
func ParseShovel(p *topology.Parameter) (*Shovel, error) {
	s, err := parseShovel(nil, p)
	return &s.Shovel, err
}

func parseShovel(config *Config, p *topology.Parameter) (*shovel, error) {
	s := &shovel{config: config, key: keyOf(p)}
	err := decode(p.Value, s)
	if s.SourceProtocol == "amqp10" || s.DestinationProtocol == "amqp10" {
		return s, unsupportedError("Lepus does not speak AMQP 1.0")
	}
	if err != nil {
		return s, err
	}
	s.Prefetch, s.DeleteAfter = cmp.Or(s.Prefetch, s.OldPrefetch), cmp.Or(s.DeleteAfter, s.OldDeleteAfter)
	s.ForwardHeaders, s.TimestampHeader = s.ForwardHeaders || s.OldForwardHeaders, s.TimestampHeader || s.OldTimestampHeader
	if s.Properties == nil {
		s.Properties = s.OldProperties
	}
	return s, s.validate()
}

func (s *shovel) validate() error {
	switch {
	case len(s.SourceURIs) == 0 || len(s.DestinationURIs) == 0:
		return errors.New("src-uri and dest-uri must be given")
	case s.SourceQueue == "" && s.SourceExchange == nil:
		return errors.New("Must specify 'src-exchange' or 'src-queue'") //nolint:staticcheck // RabbitMQ's words.
	case s.SourceQueue != "" && s.SourceExchange != nil:
		return errors.New("Cannot specify 'src-exchange' and 'src-queue'") //nolint:staticcheck // RabbitMQ's words.
	case s.DestinationQueue != "" && s.DestinationExchange != nil:
		return errors.New("Cannot specify 'dest-exchange' and 'dest-queue'") //nolint:staticcheck // RabbitMQ's words.
	case s.ReconnectDelay != nil && (*s.ReconnectDelay < 0 || *s.ReconnectDelay > maxRetryDelay.Seconds()):
		return fmt.Errorf("reconnect-delay must be from 0 to %.0f seconds", maxRetryDelay.Seconds())
	}
	return cmp.Or(
		oneOf("ack-mode", s.AckMode, "on-confirm", "on-publish", "no-ack"),
		oneOf("src-protocol", s.SourceProtocol, "amqp091", "local"),
		oneOf("dest-protocol", s.DestinationProtocol, "amqp091", "local"),
		definitions.CheckNames(s.SourceQueue, valueOf(s.SourceExchange), s.SourceKey,
			s.DestinationQueue, valueOf(s.DestinationExchange), valueOf(s.DestinationKey)),
		setProperties(new(codec.Properties), s.Properties))
}

func valueOf(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

func (s *shovel) prefetch() uint16 {
	if s.Prefetch == nil {
		return defaultShovelPrefetch
	}
	return uint16(min(*s.Prefetch, math.MaxUint16))
}

// check holds the setter to its own rights on this cluster, where the shovel runs as the server.
func (s *shovel) check(view *topology.View, by *access.Principal) error {
	var faults []error
	for _, uri := range s.SourceURIs {
		faults = append(faults, checkEnd(view, by, uri, s.checkSource))
	}
	for _, uri := range s.DestinationURIs {
		faults = append(faults, checkEnd(view, by, uri, s.checkDestination))
	}
	return cmp.Or(faults...)
}

func checkEnd(view *topology.View, by *access.Principal, uri remote.URI, checkRights func(*topology.View, *access.Principal, string) error) error {
	switch {
	case uri.PasswordFile != "" && by != access.Internal():
		return errors.New("password_file is honoured only in the server's definitions files, never in a request")
	case by.HasTag(access.TagAdministrator):
		return nil
	case uri.ReadsCertificates():
		return errors.New("only an administrator can name certificate files in a URI")
	case !uri.IsLocal():
		return nil
	case by.CheckVhost(view, uri.Vhost) != nil:
		return fmt.Errorf("user %q may not connect to vhost %q", by.Name, uri.Vhost)
	}
	return checkRights(view, by, uri.Vhost)
}

func (s *shovel) checkSource(view *topology.View, by *access.Principal, vhost string) error {
	if s.SourceExchange != nil {
		return cmp.Or(by.Check(view, vhost, access.Exchange, *s.SourceExchange, access.Read),
			by.CheckTopic(view, vhost, *s.SourceExchange, s.SourceKey, access.Read))
	}
	return cmp.Or(by.Check(view, vhost, access.Queue, s.SourceQueue, access.Read),
		checkDeclaration(view, by, vhost, s.SourceQueue, s.SourcePredeclared, s.SourceArguments))
}

func (s *shovel) checkDestination(view *topology.View, by *access.Principal, vhost string) error {
	// A shovel that keeps each message's exchange is held to the default one, which reaches every queue.
	exchange := valueOf(s.DestinationExchange)
	err := by.Check(view, vhost, access.Exchange, exchange, access.Write)
	if _, forged := s.Properties.Get("user_id"); forged && !by.HasTag(access.TagImpersonator) {
		return errors.New("only an administrator or impersonator can set user_id")
	}
	switch {
	case s.DestinationQueue != "":
		return cmp.Or(err, checkDeclaration(view, by, vhost, s.DestinationQueue, s.DestinationPredeclared, s.DestinationArguments))
	case err != nil || !by.LimitsTopics(view, vhost, exchange):
		return err
	case s.DestinationKey == nil:
		return fmt.Errorf("user %q may not use every routing key, so dest-exchange-key must be given", by.Name)
	}
	return by.CheckTopic(view, vhost, exchange, *s.DestinationKey, access.Write)
}

func checkDeclaration(view *topology.View, by *access.Principal, vhost, queue string, predeclared bool, arguments codec.Table) error {
	if predeclared {
		return nil
	}
	err := by.Check(view, vhost, access.Queue, queue, access.Configure)
	if exchange, found := arguments.Get("x-dead-letter-exchange"); found && err == nil {
		return by.Check(view, vhost, access.Exchange, exchange.String(), access.Write)
	}
	return err
}
