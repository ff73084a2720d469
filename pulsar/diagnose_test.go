package pulsar

import (
	"net/http"
	"slices"
	"testing"

	"github.com/lepusmq/lepus/mapping/store/storetest"
)

func checksWith(severity Severity, findings []Finding) (checks []string) {
	for _, finding := range findings {
		if finding.Severity == severity {
			checks = append(checks, finding.Check)
		}
	}
	return checks
}

func expectChecks(t *testing.T, findings []Finding, severity Severity, want ...string) {
	t.Helper()
	if got := checksWith(severity, findings); !slices.Equal(got, want) {
		t.Errorf("the checks with %q are %q, want %q: %+v", severity, got, want, findings)
	}
}

func TestDiagnose(t *testing.T) {
	t.Parallel()
	config := freshConfig(t)
	api := newAdmin(config.AdminURL, nil, nil)
	expectChecks(t, Diagnose(t.Context(), config), Note, "namespace", "journal")
	if _, err := api.policies(t.Context(), config.Namespace); statusOf(err) != http.StatusNotFound {
		t.Fatalf("the diagnosis made the namespace: %v", err)
	}

	open(t, config)
	findings := Diagnose(t.Context(), config)
	expectChecks(t, findings, Passed, "connection", "policies", "trial")
	expectChecks(t, findings, Warning, "replication")

	path := "namespaces/" + config.Namespace
	storetest.Must(t, api.call(t.Context(), http.MethodPost, path+"/messageTTL", 60, nil))
	storetest.Must(t, api.call(t.Context(), http.MethodPost, path+"/encryptionRequired", true, nil))
	findings = Diagnose(t.Context(), config)
	expectChecks(t, findings, Warning, "policies", "replication")
	expectChecks(t, findings, Failure, "trial")
	if topics, err := api.topicNames(t.Context(), config.Namespace); err != nil || slices.ContainsFunc(topics, func(name string) bool { return name[0] != '_' }) {
		t.Fatalf("the diagnosis left %v, %v", topics, err)
	}
}

func TestRiskySettings(t *testing.T) {
	settings := map[string]string{"managedLedgerDefaultAckQuorum": "2", "maxTopicsPerNamespace": "0", "autoSkipNonRecoverableData": "false"}
	expectChecks(t, judgeSettings(settings, nil), Warning)
	settings["maxTopicsPerNamespace"], settings["autoSkipNonRecoverableData"] = "100", "true"
	expectChecks(t, judgeSettings(settings, &policies{Persistence: &persistence{AckQuorum: 1}}), Warning, "replication", "lost ledgers", "limits")
}
