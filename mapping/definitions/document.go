// Package definitions reads and writes RabbitMQ's definitions format.
//
// [Parse] reads a file, [Import] applies it as one command, and [Export] does
// the reverse. [Reconcile] also removes what an earlier file held, and a
// [Manager] does so whenever a mounted file changes.
package definitions

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/lepusmq/lepus/codec"
)

// Document is a definitions file. The sections that a single vhost lacks are nil there.
type Document struct {
	Header
	Users            []User            `json:"users,omitzero"`
	Vhosts           []Vhost           `json:"vhosts,omitzero"`
	Permissions      []Permission      `json:"permissions,omitzero"`
	TopicPermissions []TopicPermission `json:"topic_permissions,omitzero"`
	Parameters       []Parameter       `json:"parameters"`
	GlobalParameters []Parameter       `json:"global_parameters,omitzero"`
	Policies         []Policy          `json:"policies"`
	Queues           []Queue           `json:"queues"`
	Exchanges        []Exchange        `json:"exchanges"`
	Bindings         []Binding         `json:"bindings"`

	// Revision and Delete belong to managed definitions.
	Revision *uint64   `json:"revision,omitempty"`
	Delete   Deletions `json:"delete,omitzero"`

	// warnings name what Parse did not understand.
	warnings []string
}

// Header says where an export came from. An import ignores it.
type Header struct {
	RabbitVersion   string `json:"rabbit_version,omitempty"`
	RabbitMQVersion string `json:"rabbitmq_version,omitempty"`
	ProductName     string `json:"product_name,omitempty"`
	ProductVersion  string `json:"product_version,omitempty"`
	Format          string `json:"rabbitmq_definition_format,omitempty"`
	ClusterName     string `json:"original_cluster_name,omitempty"`
	VhostName       string `json:"original_vhost_name,omitempty"`
}

// User is an account, with at most one of Password, PasswordFile and PasswordHash.
type User struct {
	Name     string `json:"name"`
	Password string `json:"password,omitempty"`
	// PasswordFile is honoured only by Load, never in a request.
	PasswordFile string      `json:"password_file,omitempty"`
	PasswordHash string      `json:"password_hash"`
	Algorithm    string      `json:"hashing_algorithm"`
	Tags         Tags        `json:"tags"`
	Limits       codec.Table `json:"limits"`
}

// Vhost is a virtual host. Releases differ in whether its details are in Metadata or beside it.
type Vhost struct {
	Name string `json:"name"`
	VhostDetails
	Metadata VhostDetails `json:"metadata"`
	Limits   codec.Table  `json:"limits,omitempty"`
	Tracing  bool         `json:"tracing,omitempty"`
}

// VhostDetails are the settings of a vhost. One that is nil or empty was not given.
type VhostDetails struct {
	Description      *string `json:"description"`
	Tags             Tags    `json:"tags"`
	DefaultQueueType string  `json:"default_queue_type"`
	Protected        bool    `json:"protected_from_deletion,omitempty"`
}

// Permission is what a user may do in a vhost. All three patterns must be given.
type Permission struct {
	User      string  `json:"user"`
	Vhost     string  `json:"vhost"`
	Configure *string `json:"configure"`
	Write     *string `json:"write"`
	Read      *string `json:"read"`
}

// TopicPermission limits a user's routing keys on an exchange. Both patterns must be given.
type TopicPermission struct {
	User     string  `json:"user"`
	Vhost    string  `json:"vhost"`
	Exchange string  `json:"exchange"`
	Write    *string `json:"write"`
	Read     *string `json:"read"`
}

// Parameter is a runtime parameter. A global one has neither Vhost nor Component.
type Parameter struct {
	Vhost     string          `json:"vhost,omitempty"`
	Component string          `json:"component,omitempty"`
	Name      string          `json:"name"`
	Value     json.RawMessage `json:"value"`
}

// Policy is a policy or operator policy.
type Policy struct {
	Vhost string `json:"vhost,omitempty"`
	Name  string `json:"name"`
	Rule
}

// Rule is what a policy matches and sets. Its pattern must be given.
type Rule struct {
	Pattern    *string     `json:"pattern"`
	ApplyTo    string      `json:"apply-to"`
	Definition codec.Table `json:"definition"`
	Priority   int64       `json:"priority"`
}

// Queue is a queue, durable unless it says otherwise.
type Queue struct {
	Name  string `json:"name"`
	Vhost string `json:"vhost,omitempty"`
	// Type counts if the arguments have no x-queue-type.
	Type       string      `json:"type,omitempty"`
	Durable    *bool       `json:"durable"`
	AutoDelete bool        `json:"auto_delete"`
	Arguments  codec.Table `json:"arguments"`
}

// Exchange is an exchange, durable unless it says otherwise.
type Exchange struct {
	Name       string      `json:"name"`
	Vhost      string      `json:"vhost,omitempty"`
	Type       string      `json:"type"`
	Durable    *bool       `json:"durable"`
	AutoDelete bool        `json:"auto_delete"`
	Internal   bool        `json:"internal"`
	Arguments  codec.Table `json:"arguments"`
}

// Binding leads from an exchange to a queue or exchange.
type Binding struct {
	Source          string      `json:"source"`
	Vhost           string      `json:"vhost,omitempty"`
	Destination     string      `json:"destination"`
	DestinationType string      `json:"destination_type"`
	RoutingKey      string      `json:"routing_key"`
	Arguments       codec.Table `json:"arguments"`
}

// The values of Binding.DestinationType.
const (
	ToQueue    = "queue"
	ToExchange = "exchange"
)

// Deletions are what managed definitions delete although it may hold messages.
type Deletions struct {
	Queues    []Reference `json:"queues"`
	Exchanges []Reference `json:"exchanges"`
	Vhosts    []Reference `json:"vhosts"`
}

// Reference names a queue or exchange, or with Name alone a vhost.
type Reference struct {
	Vhost string `json:"vhost"`
	Name  string `json:"name"`
}

// Tags are written as an array, and also read from the comma-separated string of RabbitMQ 3.8.
type Tags []string

// MarshalJSON writes no tags as an empty array.
func (t Tags) MarshalJSON() ([]byte, error) { return json.Marshal(append([]string{}, t...)) }

// UnmarshalJSON leaves t nil only for null.
func (t *Tags) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*[]string)(t)) == nil {
		return nil
	}
	var joined string
	if json.Unmarshal(data, &joined) != nil {
		return errors.New("tags must be a list of strings or one comma-separated string")
	}
	*t = Tags{}
	for tag := range strings.SplitSeq(joined, ",") {
		if tag = strings.TrimSpace(tag); tag != "" {
			*t = append(*t, tag)
		}
	}
	return nil
}
