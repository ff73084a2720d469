package management

import (
	"net/http"
	"net/url"
	"path"
	"slices"
	"testing"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"

	"github.com/lepusmq/lepus/integration/testenv"
)

// TestRabbitHole uses the library as the Terraform provider and the topology operator do.
func TestRabbitHole(t *testing.T) {
	t.Parallel()
	testenv.EachLepus(t, func(t *testing.T, target *testenv.Target) {
		s := newSite(t, target)
		v := s.vhost
		c, err := rabbithole.NewClient("http://"+s.api().Host, "guest", "guest")
		check(t, err)
		changed := func(response *http.Response, err error) *http.Response {
			t.Helper()
			check(t, err)
			return response
		}
		expect := func(what string, holds bool, err error) {
			t.Helper()
			if err != nil || !holds {
				t.Fatalf("%s is not as written: %v", what, err)
			}
		}

		changed(c.PutVhost(v, rabbithole.VhostSettings{Description: "d", Tags: rabbithole.VhostTags{"a"}, DefaultQueueType: "classic"}))
		changed(c.PutUser(v, rabbithole.UserSettings{
			Tags: rabbithole.UserTags{"monitoring"}, HashingAlgorithm: rabbithole.HashingAlgorithmSHA512,
			PasswordHash: rabbithole.Base64EncodedSaltedPasswordHashSHA512("secret"),
		}))
		changed(c.UpdatePermissionsIn(v, v, rabbithole.Permissions{Configure: ".*", Write: ".*", Read: ".*"}))
		changed(c.UpdateTopicPermissionsIn(v, v, rabbithole.TopicPermissions{Exchange: "e", Write: ".*", Read: ".*"}))
		changed(c.PutVhostLimits(v, rabbithole.VhostLimitsValues{"max-queues": 9}))
		changed(c.PutUserLimits(v, rabbithole.UserLimitsValues{"max-channels": 9}))
		changed(c.DeclareExchange(v, "e", rabbithole.ExchangeSettings{Type: "headers", Durable: true}))
		changed(c.DeclareQueue(v, "q 1", rabbithole.QueueSettings{Type: "quorum", Durable: true}))
		changed(c.PutPolicy(v, "p", rabbithole.Policy{Pattern: "^q", ApplyTo: "queues", Definition: rabbithole.PolicyDefinition{"max-length": 5}}))
		changed(c.PutOperatorPolicy(v, "o", rabbithole.OperatorPolicy{Pattern: "^q", ApplyTo: "queues", Definition: rabbithole.PolicyDefinition{"max-length": 3}}))
		changed(c.PutGlobalParameter(v, []string{"a"}))
		binding := rabbithole.BindingInfo{Source: "e", Destination: "q 1", DestinationType: "queue", RoutingKey: "a b~", Arguments: map[string]any{"n": 1}}
		location := changed(c.DeclareBinding(v, binding)).Header.Get("Location")
		_, channel := s.dial(true)
		_, err = channel.Consume("q 1", "tag", false, false, false, false, nil)
		check(t, err)

		vhost, err := c.GetVhost(v)
		expect("vhost", err == nil && vhost.Description == "d" && slices.Equal(vhost.Tags, []string{"a"}), err)
		user, err := c.GetUser(v)
		expect("user", err == nil && user.HashingAlgorithm == rabbithole.HashingAlgorithmSHA512, err)
		topics, err := c.GetTopicPermissionsIn(v, v)
		expect("topic permission", len(topics) == 1, err)
		limits, err := c.GetVhostLimits(v)
		expect("limit", len(limits) == 1 && limits[0].Value["max-queues"] == 9, err)
		queue, err := c.GetQueue(v, "q 1")
		expect("queue", err == nil && queue.Type == "quorum" && queue.Policy == "p" && queue.Consumers == 1, err)
		page, err := c.PagedListQueuesWithParametersIn(v, map[string][]string{"page": {"1"}})
		expect("page", page.ItemCount == 1, err)
		bindings, err := c.ListQueueBindingsBetween(v, "e", "q 1")
		expect("binding "+location, len(bindings) == 1 && locationKey(t, location) == bindings[0].PropertiesKey, err)
		connections, err := c.ListVhostConnections(v)
		expect("connection", len(connections) == 1 && connections[0].User == v, err)
		consumers, err := c.ListConsumersIn(v)
		expect("consumer", len(consumers) == 1 && consumers[0].ConsumerTag == "tag", err)
		health, err := c.HealthCheckProtocolListener(rabbithole.AMQP091)
		expect("protocol check", health.Ok(), err)
		ports, err := c.HealthCheckPortListener(1)
		expect("port check", !ports.Ok() && ports.Missing == 1, err)

		for name, err := range map[string]error{
			"overview": errorOf(c.Overview()), "whoami": errorOf(c.Whoami()), "cluster name": errorOf(c.GetClusterName()),
			"nodes": errorOf(c.ListNodes()), "node": errorOf(c.GetNode(queue.Node)), "vhosts": errorOf(c.ListVhosts()),
			"users": errorOf(c.ListUsers()), "permissions": errorOf(c.ListPermissions()), "permission": errorOf(c.GetPermissionsIn(v, v)),
			"user limits": errorOf(c.GetAllUserLimits()), "queues": errorOf(c.ListQueues()), "exchanges": errorOf(c.ListExchanges()),
			"exchange": errorOf(c.GetExchange(v, "e")), "bindings": errorOf(c.ListBindings()), "policies": errorOf(c.ListPolicies()),
			"operator policy": errorOf(c.GetOperatorPolicy(v, "o")), "parameters": errorOf(c.ListRuntimeParameters()),
			"global parameters": errorOf(c.ListGlobalParameters()), "connections": errorOf(c.ListConnections()),
			"connection": errorOf(c.GetConnection(connections[0].Name)), "connections of a user": errorOf(c.ListConnectionsOfUser(v)),
			"channels": errorOf(c.ListChannels()), "channel": errorOf(c.GetChannel(consumers[0].ChannelDetails.Name)),
			"feature flags": errorOf(c.ListFeatureFlags()), "deprecated features": errorOf(c.ListDeprecatedFeatures()),
			"definitions": errorOf(c.ListDefinitions()), "alarms": errorOf(c.HealthCheckAlarms()),
			"certificates": errorOf(c.HealthCheckCertificateExpiration(1, rabbithole.DAYS)),
		} {
			if err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}

		changed(c.DeleteBinding(v, bindings[0]))
		bindings, err = c.ListExchangeBindingsWithSource(v, "e")
		expect("deleted binding", len(bindings) == 0, err)
		changed(c.PurgeQueue(v, "q 1"))
		changed(c.CloseConnection(connections[0].Name))
		changed(c.DeleteQueue(v, "q 1"))
		changed(c.DeleteExchange(v, "e"))
		changed(c.DeletePolicy(v, "p"))
		changed(c.DeleteOperatorPolicy(v, "o"))
		changed(c.DeleteVhostLimits(v, rabbithole.VhostLimits{"max-queues"}))
		changed(c.DeleteGlobalParameter(v))
		s.want("GET parameters/operator_policy/$V", "[]")
		s.want("GET queues/$V", "[]")
	})
}

func errorOf[T any](_ T, err error) error { return err }

// locationKey reads a binding's id as the Terraform provider does.
func locationKey(t *testing.T, location string) string {
	key, err := url.PathUnescape(path.Base(location))
	check(t, err)
	return key
}
