package testenv

import (
	"slices"
	"testing"
)

// Cluster is a set of replicas that share a fresh Pulsar namespace.
type Cluster struct {
	Pulsar    PulsarServer
	Namespace string
	Replicas  []*Replica

	owner testing.TB
	args  []string
}

// StartCluster starts ready replicas on Pulsar, each with args. They and their
// namespace are removed when the test ends. A size of 0 leaves the starting to Add.
func StartCluster(t testing.TB, size int, args ...string) *Cluster {
	t.Helper()
	pulsar := Pulsar(t)
	namespace := pulsar.Namespace(t)
	c := &Cluster{Pulsar: pulsar, Namespace: namespace, owner: t, args: slices.Concat(pulsar.Flags(namespace), args)}
	for range size {
		c.Add(t)
	}
	return c
}

// Add starts one more ready replica, with args after the cluster's own. It lives as long as the cluster.
func (c *Cluster) Add(t testing.TB, args ...string) *Replica {
	t.Helper()
	replica := NewReplica(c.owner, slices.Concat(c.args, args)...)
	c.Replicas = append(c.Replicas, replica)
	replica.Start(t)
	return replica
}

// Flags are the "lepus serve" flags that choose this Pulsar and a namespace in it.
func (p PulsarServer) Flags(namespace string) []string {
	return []string{"--pulsar-url", p.URL, "--pulsar-admin-url", p.AdminURL, "--pulsar-namespace", namespace}
}
