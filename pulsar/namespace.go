package pulsar

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// policies is the part of a namespace's policies that concerns us. A nil
// field is not set there, and follows the broker's default.
type policies struct {
	MessageTTL         *int                    `json:"message_ttl_in_seconds"`
	SubscriptionExpiry *int                    `json:"subscription_expiration_time_minutes"`
	Retention          *retention              `json:"retention_policies"`
	InactiveTopics     *inactiveTopics         `json:"inactive_topic_policies"`
	BacklogQuotas      map[string]backlogQuota `json:"backlog_quota_map"`
	TopicCreation      *topicCreation          `json:"autoTopicCreationOverride"`
	Deduplication      *bool                   `json:"deduplicationEnabled"`

	Clusters    []string     `json:"replication_clusters"`
	Persistence *persistence `json:"persistence"`
}

type retention struct {
	Minutes   int   `json:"retentionTimeInMinutes"`
	Megabytes int64 `json:"retentionSizeInMB"`
}

type inactiveTopics struct {
	Mode   string `json:"inactiveTopicDeleteMode"`
	Delete bool   `json:"deleteWhileInactive"`
}

type backlogQuota struct {
	Bytes   int64  `json:"limitSize"`
	Seconds int    `json:"limitTime"`
	Policy  string `json:"policy"`
}

type topicCreation struct {
	Allowed bool `json:"allowAutoTopicCreation"`
}

type persistence struct {
	AckQuorum int `json:"bookkeeperAckQuorum"`
}

// pin is a policy that must have one value, or Pulsar may delete or refuse our data.
type pin struct {
	path  string
	value any
	holds bool
}

func pinned[T comparable](path string, current *T, value T) pin {
	return pin{path: path, value: value, holds: current != nil && *current == value}
}

// loosePins returns the policies that do not have the value that we need.
func (p policies) loosePins() []pin {
	unlimited := backlogQuota{Bytes: -1, Seconds: -1, Policy: "producer_request_hold"}
	return slices.DeleteFunc([]pin{
		pinned("messageTTL", p.MessageTTL, 0),
		pinned("subscriptionExpirationTime", p.SubscriptionExpiry, 0),
		pinned("retention", p.Retention, retention{}),
		pinned("inactiveTopicPolicies", p.InactiveTopics, inactiveTopics{Mode: "delete_when_no_subscriptions"}),
		pinned("backlogQuota?backlogQuotaType=destination_storage", new(p.BacklogQuotas["destination_storage"]), unlimited),
		pinned("backlogQuota?backlogQuotaType=message_age", new(p.BacklogQuotas["message_age"]), unlimited),
		pinned("autoTopicCreation", p.TopicCreation, topicCreation{}),
		pinned("deduplication", p.Deduplication, false),
	}, func(each pin) bool { return each.holds })
}

func (a *admin) policies(ctx context.Context, namespace string) (current policies, err error) {
	err = a.get(ctx, "namespaces/"+namespace, &current)
	return current, err
}

// prepareNamespace makes the namespace and pins its policies. Each step may be
// repeated and gives the same result on every replica, so they may all start at once.
func (a *admin) prepareNamespace(ctx context.Context, namespace string) error {
	answered := false
	return retry(ctx, func() error {
		current, err := a.policies(ctx, namespace)
		if answered = answered || err == nil || statusOf(err) != 0; !answered {
			return finalError{fmt.Errorf("cannot reach Pulsar's admin API: %w", err)}
		}
		switch {
		case statusOf(err) == http.StatusNotFound:
			if err := a.createNamespace(ctx, namespace); err != nil {
				return err
			}
			return fmt.Errorf("the Pulsar namespace %s was made, but does not show", namespace)
		case err != nil:
			return fmt.Errorf("cannot read the Pulsar namespace %s: %w", namespace, withRightsHint(err))
		case len(current.loosePins()) == 0:
			return nil
		}
		return a.pinPolicies(ctx, namespace, current.loosePins())
	})
}

func withRightsHint(err error) error {
	if status := statusOf(err); status == http.StatusUnauthorized || status == http.StatusForbidden {
		return fmt.Errorf("%w (the credentials must be valid, and their role an admin of the tenant)", err)
	}
	return err
}

func (a *admin) createNamespace(ctx context.Context, namespace string) error {
	create := func() error {
		return unless(http.StatusConflict, a.call(ctx, http.MethodPut, "namespaces/"+namespace, nil, nil))
	}
	err := create()
	if statusOf(err) == http.StatusNotFound {
		tenant, _, _ := strings.Cut(namespace, "/")
		if err := a.createTenant(ctx, tenant); err != nil {
			return fmt.Errorf("the Pulsar tenant %s is absent, and making it, which takes a super-user, failed: %w", tenant, err)
		}
		err = create()
	}
	if err != nil {
		return fmt.Errorf("cannot make the Pulsar namespace %s: %w", namespace, withRightsHint(err))
	}
	return nil
}

func (a *admin) createTenant(ctx context.Context, tenant string) error {
	var info struct {
		Clusters []string `json:"allowedClusters"`
	}
	if err := a.get(ctx, "clusters", &info.Clusters); err != nil {
		return err
	}
	return unless(http.StatusConflict, a.call(ctx, http.MethodPut, "tenants/"+tenant, info, nil))
}

// pinPolicies always fails, so that its caller reads the policies again.
func (a *admin) pinPolicies(ctx context.Context, namespace string, pins []pin) error {
	if err := a.checkNamespaceIsOurs(ctx, namespace); err != nil {
		return err
	}
	for _, each := range pins {
		if err := a.call(ctx, http.MethodPost, "namespaces/"+namespace+"/"+each.path, each.value, nil); err != nil {
			return fmt.Errorf("cannot set %s on the Pulsar namespace %s: %w", each.path, namespace, withRightsHint(err))
		}
	}
	return fmt.Errorf("the policy %s of the Pulsar namespace %s does not stay as it is set", pins[0].path, namespace)
}

var errSharedNamespace = errors.New("give Lepus a namespace of its own")

// checkNamespaceIsOurs guards other applications, whose retained messages our policies would delete.
func (a *admin) checkNamespaceIsOurs(ctx context.Context, namespace string) error {
	names, err := a.topicNames(ctx, namespace)
	if err != nil {
		return fmt.Errorf("cannot list the topics of the Pulsar namespace %s: %w", namespace, withRightsHint(err))
	}
	for _, name := range names {
		_, isQueue := parseQueueTopicName(name)
		if !isQueue && !strings.HasPrefix(name, ownTopicPrefix) && !strings.HasPrefix(name, "__") {
			return finalError{fmt.Errorf("the Pulsar namespace %s holds the topic %q, which our policies could harm: %w",
				namespace, name, errSharedNamespace)}
		}
	}
	return nil
}
