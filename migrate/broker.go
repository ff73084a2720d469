package migrate

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lepusmq/lepus/apiclient"
	"github.com/lepusmq/lepus/mover/remote"
)

// RequestTimeout bounds each call of a management API. RabbitMQ takes minutes to import many queues.
const RequestTimeout = 10 * time.Minute

// Endpoint says how to reach one of the two brokers, as an administrator.
type Endpoint struct {
	// API is the URL of the management listener, with the user and perhaps the password.
	API      string
	Password string
	// AMQP is the URI of the AMQP listener. If empty, it is the one that the API tells of.
	AMQP   string
	CAFile string
}

// broker is an Endpoint that has answered.
type broker struct {
	*apiclient.Client
	overview
	// address is the API's, without credentials.
	address string
	amqp    remote.URI
	user    string
}

type overview struct {
	Product       string                  `json:"product_name"`
	Version       string                  `json:"product_version"`
	Node          string                  `json:"node"`
	ExchangeTypes []struct{ Name string } `json:"exchange_types"`
	Listeners     []listener              `json:"listeners"`
}

type listener struct {
	Node, Protocol string
	Port           int
}

func connect(ctx context.Context, e Endpoint) (b *broker, err error) {
	b = &broker{}
	if b.Client, err = apiclient.New(apiclient.Config{URL: e.API, Password: e.Password, CAFile: e.CAFile, Timeout: RequestTimeout}); err != nil {
		return nil, err
	}
	api, _ := url.Parse(e.API) // The client has parsed it.
	b.address, b.user = api.Scheme+"://"+api.Host, api.User.Username()
	if b.user == "" {
		return nil, errors.New("the URL must name an administrator, as in http://admin@host:15672")
	}
	if err := b.get(ctx, "overview", &b.overview); err != nil {
		return nil, err
	}
	if e.AMQP == "" {
		b.amqp, err = b.listenerBeside(api)
	} else if b.amqp, err = remote.ParseURI(e.AMQP); err == nil && b.amqp.IsLocal() {
		err = errors.New("the AMQP URI must name a host")
	}
	if b.amqp.User == "" {
		b.amqp.User, b.amqp.Password = b.user, e.Password
		if password, given := api.User.Password(); given {
			b.amqp.Password = password
		}
	}
	if b.amqp.CAFile == "" {
		b.amqp.CAFile = e.CAFile
	}
	return b, err
}

// listenerBeside finds AMQP on the API's host, with TLS if the API has it, so that no password is sent less safely than it was asked to be.
func (b *broker) listenerBeside(api *url.URL) (remote.URI, error) {
	protocol, uri := "amqp", url.URL{Scheme: "amqp"}
	if api.Scheme == "https" {
		protocol, uri.Scheme = "amqp/ssl", "amqps"
	}
	i := slices.IndexFunc(b.Listeners, func(l listener) bool { return l.Protocol == protocol && l.Node == b.Node })
	if i < 0 {
		return remote.URI{}, fmt.Errorf("%s tells of no %s listener: give its AMQP URI", b.address, protocol)
	}
	uri.Host = strings.TrimSuffix(api.Host, ":"+api.Port()) + ":" + strconv.Itoa(b.Listeners[i].Port)
	return remote.ParseURI(uri.String())
}

func (b *broker) isLepus() bool { return b.Product == "Lepus" }

func (b *broker) String() string {
	return strings.TrimSpace(b.Product+" "+b.Version) + " at " + b.address
}

func (b *broker) get(ctx context.Context, path string, into any) error {
	body, err := b.Do(ctx, http.MethodGet, path, nil)
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

func (b *broker) in(vhost string) remote.URI {
	uri := b.amqp
	uri.Vhost = vhost
	return uri
}

// ownName names something that a migration makes at the destination. It is the same when the migration is resumed.
func ownName(parts ...string) string {
	digest := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return ownPrefix + hex.EncodeToString(digest[:8])
}
