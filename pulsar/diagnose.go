package pulsar

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	client "github.com/apache/pulsar-client-go/pulsar"

	"github.com/lepusmq/lepus/mapping/store"
)

const (
	// checkTimeout bounds each step of a diagnosis.
	checkTimeout = 20 * time.Second
	// trialOpenTimeout is shorter, because many refusals look like passing ones and are retried.
	trialOpenTimeout = 8 * time.Second
)

// Severity ranks a Finding.
type Severity string

// The severities, from harmless to fatal.
const (
	Passed  Severity = "ok"
	Note    Severity = "note"    // something that could not be checked, or that Lepus will do itself
	Warning Severity = "warning" // Lepus runs, but data or speed is at risk
	Failure Severity = "failure" // Lepus cannot run
)

// Finding is the outcome of one check.
type Finding struct {
	Check    string   `json:"check"`
	Severity Severity `json:"severity"`
	Detail   string   `json:"detail"`
	// Advice says what to change, if anything.
	Advice string `json:"advice,omitempty"`
}

type diagnosis struct {
	*Store
	findings []Finding
}

func (d *diagnosis) add(check string, severity Severity, detail, advice string) {
	d.findings = append(d.findings, Finding{Check: check, Severity: severity, Detail: detail, Advice: advice})
}

// Diagnose checks whether Lepus can use a Pulsar cluster, and safely. It changes
// no setting. If the namespace exists, it tries a topic of its own there and deletes it.
func Diagnose(ctx context.Context, config Config) []Finding {
	step := func(check func(context.Context)) {
		ctx, cancel := context.WithTimeout(ctx, checkTimeout)
		defer cancel()
		check(ctx)
	}
	d := &diagnosis{}
	if step(func(ctx context.Context) { d.checkSettings(ctx, config) }); d.Store == nil {
		return d.findings
	}
	defer d.Close()

	var connected, answered bool
	var current *policies
	step(func(ctx context.Context) { connected = d.checkConnection(ctx) })
	step(func(ctx context.Context) { current, answered = d.checkNamespace(ctx) })
	if connected && current != nil {
		step(d.checkTrial)
	}
	if answered {
		step(func(ctx context.Context) { d.checkBrokerSettings(ctx, current) })
	}
	return d.findings
}

func (d *diagnosis) checkSettings(ctx context.Context, config Config) {
	var err error
	if d.Store, err = newStore(ctx, config); err != nil {
		d.add("settings", Failure, err.Error(), "Correct the Pulsar settings.")
	} else if d.token != nil && (!config.brokerUsesTLS() || !config.adminUsesTLS()) {
		d.add("encryption", Warning, "the token is sent to Pulsar unencrypted", "Use pulsar+ssl:// and https:// URLs.")
	}
}

func (d *diagnosis) checkConnection(ctx context.Context) bool {
	if err := d.connect(ctx); err != nil {
		d.add("connection", Failure, err.Error(), "Check the Pulsar URL, the TLS files and the credentials.")
		return false
	}
	d.add("connection", Passed, "connected to "+d.URL, "")
	return true
}

// checkNamespace returns the policies if the namespace exists and is ours to use.
func (d *diagnosis) checkNamespace(ctx context.Context) (usable *policies, answered bool) {
	tenant, _, _ := strings.Cut(d.Namespace, "/")
	current, err := d.admin.policies(ctx, d.Namespace)
	switch {
	case statusOf(err) == http.StatusNotFound:
		d.checkTenant(ctx, tenant)
	case statusOf(err) == http.StatusUnauthorized, statusOf(err) == http.StatusForbidden:
		d.add("rights", Failure, fmt.Sprintf("cannot read the namespace %s: %v", d.Namespace, err), adminRoleAdvice(tenant))
	case err != nil:
		d.add("admin API", Failure, oneLine(err.Error()), "Check the Pulsar admin URL and the TLS files.")
		return nil, false
	default:
		if d.checkPolicies(ctx, current) {
			return &current, true
		}
	}
	return nil, true
}

func adminRoleAdvice(tenant string) string {
	return "Check the credentials, and add their role to the admin roles of the tenant " + tenant + "."
}

func (d *diagnosis) checkTenant(ctx context.Context, tenant string) {
	err := d.admin.get(ctx, "namespaces/"+tenant, nil)
	switch {
	case err == nil:
		d.add("namespace", Note, d.Namespace+" is absent; Lepus will make it", "")
	case statusOf(err) != http.StatusNotFound:
		d.add("rights", Failure, fmt.Sprintf("cannot read the tenant %s: %v", tenant, err), adminRoleAdvice(tenant))
	case d.admin.get(ctx, "tenants", nil) == nil: // only for super-users, like making one
		d.add("namespace", Note, "the tenant "+tenant+" is absent; Lepus will make it and "+d.Namespace, "")
	default:
		d.add("rights", Failure, "the tenant "+tenant+" is absent, and only a super-user can make it",
			"Run: pulsar-admin tenants create "+tenant+" --admin-roles ROLE")
	}
}

func (d *diagnosis) checkPolicies(ctx context.Context, current policies) (usable bool) {
	var loose []string
	for _, each := range current.loosePins() {
		loose = append(loose, each.path)
	}
	err := d.admin.checkNamespaceIsOurs(ctx, d.Namespace)
	switch {
	case err != nil && len(loose) > 0:
		d.add("namespace", Failure, err.Error(), "Name a namespace that only Lepus uses.")
		return false
	case err != nil:
		d.add("namespace", Warning, err.Error(), "Move other applications' topics to another namespace.")
	case len(loose) > 0:
		d.add("policies", Warning, "not pinned: "+strings.Join(loose, ", "),
			"Start or restart a replica, which pins them. Stop any tool that sets them back.")
	default:
		d.add("policies", Passed, "the policies of "+d.Namespace+" are pinned", "")
	}
	if len(current.Clusters) > 1 {
		d.add("geo-replication", Warning, "the namespace is replicated to "+strings.Join(current.Clusters, ", "),
			"Keep it in one cluster: the positions in Lepus's records mean nothing in another.")
	}
	return true
}

// checkTrial does to a topic all that Lepus does to a queue's.
func (d *diagnosis) checkTrial(ctx context.Context) {
	trial := d.exclusiveTopic(ownTopicPrefix + "trial." + strings.ToLower(rand.Text()))
	log := d.newLog(trial)
	err := log.try(ctx)
	log.Close()
	cleaning, cancel := context.WithTimeout(context.WithoutCancel(ctx), trialOpenTimeout)
	defer cancel()
	if deleteErr := retry(cleaning, func() error { return trial.delete(cleaning) }); deleteErr != nil && err == nil {
		err = fmt.Errorf("cannot delete %s: %w", trial.url(), deleteErr)
	}
	if err != nil {
		d.add("trial", Failure, oneLine(err.Error()), "The role must be an admin of the tenant, messages of 2 MiB must be allowed, "+
			"and the namespace must require neither encryption nor a schema.")
		return
	}
	d.add("trial", Passed, "made, wrote, read, trimmed, unloaded and deleted a topic", "")
}

func (l *log) try(ctx context.Context) error {
	opening, cancel := context.WithTimeout(ctx, trialOpenTimeout)
	defer cancel()
	if err := retry(opening, func() error { return l.attach(opening, client.ProducerAccessModeExclusive) }); err != nil {
		return fmt.Errorf("cannot open a topic: %w", err)
	}
	stored := make(chan error, 1)
	l.Append(make([]byte, store.MaxRecordSize), func(_ store.Position, err error) { stored <- err })
	defer context.AfterFunc(ctx, func() { l.fail(ctx.Err()) })()
	if err := <-stored; err != nil {
		return fmt.Errorf("cannot write: %w", err)
	}
	last, _, err := l.Last(ctx)
	if err != nil {
		return fmt.Errorf("cannot read: %w", err)
	}
	if err := l.Trim(ctx, last.Position); err != nil {
		return fmt.Errorf("cannot acknowledge: %w", err)
	}
	if err := l.topic.unload(ctx); err != nil {
		return fmt.Errorf("cannot unload a topic: %w", err)
	}
	return nil
}

func (d *diagnosis) checkBrokerSettings(ctx context.Context, current *policies) {
	var settings map[string]string
	if err := d.admin.get(ctx, "brokers/configuration/runtime", &settings); err != nil {
		d.add("broker settings", Note, "not checked: "+oneLine(err.Error()), "Run this once as a super-user.")
	}
	d.findings = append(d.findings, judgeSettings(settings, current)...)
	d.add("journal", Note, "the bookies' settings cannot be read through Pulsar's API",
		"Make sure of journalSyncData=true, or a power cut can lose confirmed messages. journalFlushWhenQueueEmpty=true speeds up lone writes.")
}

// judgeSettings finds the risky ones among a broker's settings, which may be nil.
func judgeSettings(settings map[string]string, current *policies) (findings []Finding) {
	warn := func(check, detail, advice string) {
		findings = append(findings, Finding{Check: check, Severity: Warning, Detail: detail, Advice: advice})
	}
	number := func(name string) int {
		value, _ := strconv.Atoi(settings[name]) // an absent setting counts as 0
		return value
	}
	copies := number("managedLedgerDefaultAckQuorum")
	if current != nil && current.Persistence != nil && current.Persistence.AckQuorum > 0 {
		copies = current.Persistence.AckQuorum
	}
	if copies == 1 {
		warn("replication", "a write is confirmed once one bookie has it",
			"In production, set an ack quorum of 2 or more: pulsar-admin namespaces set-persistence.")
	}
	if settings["autoSkipNonRecoverableData"] == "true" {
		warn("lost ledgers", "the broker silently skips data that it cannot read", "Set autoSkipNonRecoverableData=false.")
	}
	for _, name := range []string{
		"maxTopicsPerNamespace", "maxProducersPerTopic", "maxConsumersPerTopic", "maxConsumersPerSubscription", "maxSubscriptionsPerTopic",
		"maxPublishRatePerTopicInMessages", "maxPublishRatePerTopicInBytes",
		"dispatchThrottlingRatePerTopicInMsg", "dispatchThrottlingRatePerTopicInByte",
	} {
		if number(name) > 0 {
			warn("limits", name+" is "+settings[name]+", which limits queues or replicas", "Set it to 0, at least for Lepus's namespace.")
		}
	}
	return findings
}
