package pulsar

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	client "github.com/apache/pulsar-client-go/pulsar"

	"github.com/lepusmq/lepus/mapping/store"
)

const maxTopicNameLength = 255

var (
	// foreignTopicPattern leaves out all that Pulsar would decode or trim, so that a topic has one spelling.
	foreignTopicPattern = regexp.MustCompile(`^(?:persistent://)?(\w[-=:.\w]*/\w[-=:.\w]*)/(\w[-=:.\w]*?)(-partition-\d+)?$`)

	errCutOff = errors.New("the connection to Pulsar was lost, or the topic was moved or deleted")
)

var _ store.Topics = (*Store)(nil)

// Home implements store.Topics.
func (s *Store) Home() string { return s.Namespace }

// CheckTopic implements store.Topics. The logs of other Lepus clusters are known by their names.
func (s *Store) CheckTopic(name string) (string, error) {
	parts := foreignTopicPattern.FindStringSubmatch(name)
	if parts == nil || len(name) > maxTopicNameLength {
		return "", fmt.Errorf("a topic must look like persistent://tenant/namespace/name, in at most %d letters, digits and -=:._", maxTopicNameLength)
	}
	namespace, short := parts[1], parts[2]
	if _, isLog := parseQueueTopicName(short); isLog || namespace == s.Namespace || strings.HasPrefix(short, ownTopicPrefix) {
		return "", fmt.Errorf("%s is one of Lepus's own: a bridge cannot use namespace %s, or a topic that is named like a log", name, s.Namespace)
	}
	if namespace == "pulsar/system" || strings.HasPrefix(short, "__") {
		return "", fmt.Errorf("%s is one of Pulsar's own", name)
	}
	return topic{path: namespace + "/" + short + parts[3]}.url(), nil
}

// foreign is the use of another application's topic. It has connections of its
// own, since Pulsar throttles or closes a whole connection for the sake of one topic.
type foreign struct {
	lifetime
	url    string
	client client.Client
}

func (s *Store) reach(ctx context.Context, name string) (*foreign, error) {
	url, err := s.CheckTopic(name)
	if err != nil {
		return nil, err
	}
	// Most brokers would make a misspelt topic, and then drop its messages for want of a subscription.
	err = s.admin.get(ctx, strings.Replace(url, "://", "/", 1)+"/partitions?checkAllowAutoCreation=false", nil)
	if statusOf(err) == http.StatusNotFound {
		return nil, fmt.Errorf("topic %s does not exist", url)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot look up %s: %w", url, lineError{err})
	}
	own, err := await(ctx, func() (client.Client, error) { return s.newClient(attachTimeout) }, discard)
	if err != nil {
		return nil, err
	}
	return &foreign{lifetime: newLifetime(s.lifetime), url: url, client: own}, nil
}

// close closes the producer or consumer, if there is one, and then the connections.
func (f *foreign) close(users ...func()) {
	f.end(store.ErrClosed)
	closeAndWait(users...)
	closeAll(f.client.Close)
}

func (f *foreign) refusal(action string, err error) error {
	return fmt.Errorf("cannot %s %s: %w", action, f.url, lineError{err})
}
