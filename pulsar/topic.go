package pulsar

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	client "github.com/apache/pulsar-client-go/pulsar"

	"github.com/lepusmq/lepus/mapping/store"
)

const (
	ownTopicPrefix   = "lepus."
	commandTopicName = ownTopicPrefix + "topology"
	maxSlugLength    = 48
)

var queueTopicPattern = regexp.MustCompile(`^queue\.(\d+)\.(\d+)\.(.*)$`)

// queueTopicName has no dash, so it can hold none of the marks that Pulsar
// gives a meaning, such as -partition- and -DLQ.
func queueTopicName(name store.LogName) string {
	slug := []byte(name.Label[:min(len(name.Label), maxSlugLength)])
	for i, char := range slug {
		switch {
		case 'A' <= char && char <= 'Z':
			slug[i] += 'a' - 'A'
		case 'a' <= char && char <= 'z', '0' <= char && char <= '9', char == '.':
		default:
			slug[i] = '_'
		}
	}
	return fmt.Sprintf("queue.%d.%d.%s", name.Queue, name.Lane, slug)
}

// parseQueueTopicName accepts exactly what queueTopicName can return.
func parseQueueTopicName(topic string) (store.LogName, bool) {
	parts := queueTopicPattern.FindStringSubmatch(topic)
	if parts == nil {
		return store.LogName{}, false
	}
	// A number out of range fails the comparison below.
	queue, _ := strconv.ParseUint(parts[1], 10, 64)
	lane, _ := strconv.ParseUint(parts[2], 10, 8)
	name := store.LogName{Label: parts[3], Queue: queue, Lane: uint8(lane)}
	return name, queueTopicName(name) == topic
}

// topic is one Pulsar topic, and the means to reach it.
type topic struct {
	path   string // tenant/namespace/name
	admin  *admin
	client client.Client
	writes client.Client // for the producer
}

func (t topic) url() string { return "persistent://" + t.path }

func (t topic) create(ctx context.Context) error {
	return unless(http.StatusConflict, t.admin.call(ctx, http.MethodPut, "persistent/"+t.path, nil, nil))
}

// unload disconnects the topic's clients, and ends its current ledger.
func (t topic) unload(ctx context.Context) error {
	return t.admin.call(ctx, http.MethodPut, "persistent/"+t.path+"/unload", nil, nil)
}

// delete also removes a topic that is listed and yet not found, as one can be
// whose maker died. Only making it again clears that name.
func (t topic) delete(ctx context.Context) error {
	remove := func() error {
		return t.admin.call(ctx, http.MethodDelete, "persistent/"+t.path+"?force=true", nil, nil)
	}
	if err := remove(); err == nil || unless(http.StatusNotFound, err) != nil {
		return err
	}
	names, err := t.admin.topicNames(ctx, path.Dir(t.path))
	if err != nil || !slices.Contains(names, path.Base(t.path)) {
		return unless(http.StatusNotFound, err)
	}
	if err := t.create(ctx); err != nil {
		return err
	}
	return unless(http.StatusNotFound, remove())
}

// topicNames lists the persistent topics of a namespace by their short names.
func (a *admin) topicNames(ctx context.Context, namespace string) (names []string, err error) {
	err = a.get(ctx, "persistent/"+namespace, &names)
	for i := range names {
		names[i] = strings.TrimPrefix(names[i], "persistent://"+namespace+"/")
	}
	return names, err
}

func positionOf(id client.MessageID) store.Position {
	return store.Position{Segment: uint64(id.LedgerID()), Entry: uint64(id.EntryID())}
}

// idOf builds an id with no batch in it. The ids in send receipts have one, and acknowledge nothing.
func idOf(position store.Position) client.MessageID {
	return client.NewMessageID(int64(position.Segment), int64(position.Entry), -1, -1)
}
