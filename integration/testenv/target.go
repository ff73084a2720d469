package testenv

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// The names of the targets.
const (
	TargetRabbitMQ = "rabbitmq" // a vhost of its own on RabbitMQ
	TargetEmbedded = "embedded" // one replica on the embedded store
	TargetPulsar   = "pulsar"   // one replica on Pulsar
	TargetCluster  = "cluster"  // three replicas on Pulsar
)

const clusterSize = 3

var (
	lepusTargets = []string{TargetEmbedded, TargetPulsar, TargetCluster}
	allTargets   = append([]string{TargetRabbitMQ}, lepusTargets...)
)

// Target is a broker that the tests of one package share, so they must use unique
// names and leave its processes alone. It starts on first use, and Main ends it.
type Target struct {
	Name     string
	Vhost    string
	Replicas []*Replica // none for RabbitMQ

	amqpURLs, managementURLs []string
	nextAMQP, nextManagement atomic.Uint64

	once     sync.Once
	failure  error
	cleanups []func() error
}

var (
	underMain bool
	shared    = map[string]*Target{
		TargetRabbitMQ: {Name: TargetRabbitMQ},
		TargetEmbedded: {Name: TargetEmbedded},
		TargetPulsar:   {Name: TargetPulsar},
		TargetCluster:  {Name: TargetCluster},
	}
)

// Main runs a package's tests and then removes the targets, showing their logs after a failure:
//
//	func TestMain(m *testing.M) { testenv.Main(m) }
func Main(m *testing.M) {
	underMain = true
	status := m.Run()
	showLogs := status != 0
	for _, name := range allTargets {
		if err := shared[name].close(showLogs); err != nil {
			fmt.Fprintf(os.Stderr, "FAIL: target %s: %v\n", name, err)
			status = 1
		}
	}
	os.Exit(status)
}

// EachTarget runs test as a parallel subtest on each target that LEPUS_TEST_TARGETS allows.
func EachTarget(t *testing.T, test func(*testing.T, *Target)) {
	t.Helper()
	each(t, allTargets, test)
}

// EachLepus is EachTarget without RabbitMQ.
func EachLepus(t *testing.T, test func(*testing.T, *Target)) {
	t.Helper()
	each(t, lepusTargets, test)
}

func each(t *testing.T, names []string, test func(*testing.T, *Target)) {
	t.Helper()
	for _, name := range names {
		if Selected(t, name) {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, Open(t, name))
			})
		}
	}
}

// Selected tells whether LEPUS_TEST_TARGETS allows a target. Unset, it allows all.
func Selected(t testing.TB, name string) bool {
	t.Helper()
	list := os.Getenv("LEPUS_TEST_TARGETS")
	if list == "" {
		return true
	}
	names := strings.Split(list, ",")
	for _, listed := range names {
		if shared[listed] == nil {
			t.Fatalf("LEPUS_TEST_TARGETS names %q; the targets are %v", listed, allTargets)
		}
	}
	return slices.Contains(names, name)
}

// Open returns a target by name, whether LEPUS_TEST_TARGETS allows it or not.
func Open(t testing.TB, name string) *Target {
	t.Helper()
	if !underMain {
		t.Fatal("targets need: func TestMain(m *testing.M) { testenv.Main(m) }")
	}
	target := shared[name]
	var start func() error
	switch name {
	case TargetRabbitMQ:
		server := RabbitMQ(t)
		start = func() error { return target.startVhost(server) }
	case TargetEmbedded:
		start = func() error { return target.startReplicas(1, nil) }
	case TargetPulsar:
		server := Pulsar(t)
		start = func() error { return target.startOnPulsar(server, 1) }
	case TargetCluster:
		server := Pulsar(t)
		start = func() error { return target.startOnPulsar(server, clusterSize) }
	default:
		t.Fatalf("no target %q; the targets are %v", name, allTargets)
	}
	target.once.Do(func() { target.failure = start() })
	check(t, target.failure)
	return target
}

// IsLepus tells Lepus from RabbitMQ.
func (t *Target) IsLepus() bool { return t.Name != TargetRabbitMQ }

// AMQPURL returns an administrator's URL for the target's vhost, on the next replica at each call.
func (t *Target) AMQPURL() string { return t.amqpURLs[t.nextAMQP.Add(1)%uint64(len(t.amqpURLs))] }

// AMQPURLs returns the URL of each replica, for a test that must not share its turns with parallel ones.
func (t *Target) AMQPURLs() []string { return slices.Clone(t.amqpURLs) }

// ManagementURL holds an administrator's credentials and ends before "/api". It names the next replica at each call.
func (t *Target) ManagementURL() string {
	return t.managementURLs[t.nextManagement.Add(1)%uint64(len(t.managementURLs))]
}

func (t *Target) startVhost(server RabbitMQServer) error {
	address, err := url.Parse(server.URL)
	if err != nil {
		return errors.New("LEPUS_TEST_RABBITMQ_URL is not a URL")
	}
	t.Vhost = Unique("lepus-test")
	if err := server.createVhost(t.Vhost); err != nil {
		return err
	}
	t.cleanups = append(t.cleanups, func() error { return server.deleteVhost(t.Vhost) })
	address.Path, address.RawPath = "/"+t.Vhost, ""
	t.amqpURLs, t.managementURLs = []string{address.String()}, []string{server.API}
	return nil
}

func (t *Target) startOnPulsar(server PulsarServer, size int) error {
	namespace := freshNamespace()
	t.cleanups = append(t.cleanups, func() error { return server.removeNamespace(namespace) })
	return t.startReplicas(size, server.Flags(namespace))
}

func (t *Target) startReplicas(size int, args []string) error {
	t.Vhost = "/"
	for range size {
		replica, err := newReplica(args)
		if err != nil {
			return err
		}
		t.cleanups = append(t.cleanups, replica.discard)
		if err := replica.Launch(); err != nil {
			return err
		}
		if err := replica.WaitReady(); err != nil {
			return err
		}
		t.Replicas = append(t.Replicas, replica)
		t.amqpURLs = append(t.amqpURLs, replica.AMQPURL())
		t.managementURLs = append(t.managementURLs, replica.ManagementURL())
	}
	return nil
}

func (t *Target) close(showLogs bool) error {
	var failures []error
	for _, replica := range t.Replicas {
		if !replica.Running() {
			failures = append(failures, fmt.Errorf("a replica ended by itself; %s", replica.logTail()))
		} else if showLogs {
			fmt.Fprintf(os.Stderr, "target %s: %s\n", t.Name, replica.logTail())
		}
	}
	for _, cleanup := range slices.Backward(t.cleanups) {
		failures = append(failures, cleanup())
	}
	return errors.Join(failures...)
}
