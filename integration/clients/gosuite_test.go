package clients

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	// The suite's recovery tests are left out, as they call a management API at a fixed address.
	goSuiteFiles = []string{"integration_test.go", "connection_test.go"}
	// TestMain is no test, and the other needs rabbitmqctl.
	goSuiteOmissions = []string{"TestMain", "TestConnection_Close_WhenMemoryAlarmIsActive"}
	testFunction     = regexp.MustCompile(`(?ms)^func (Test\w+)\(.*?^}`)
	// demanding matches the tests that give the broker only milliseconds, and the one that opens 80,000 channels.
	demanding = regexp.MustCompile(`assertConsumeBody|time\.Millisecond|Issue136`)
)

func checkGoSuite(t *testing.T, on broker) { runGoSuite(t, on, false) }

func checkDemandingGoSuite(t *testing.T, on broker) { runGoSuite(t, on, true) }

// runGoSuite runs one part of amqp091-go's own tests. Each must pass: a skip is a failure.
func runGoSuite(t *testing.T, on broker, wantDemanding bool) {
	folder := installed(t, "go")
	source := filepath.Join(folder, "source")
	var names []string
	for _, file := range goSuiteFiles {
		text, err := os.ReadFile(filepath.Join(source, file))
		must(t, err)
		for _, match := range testFunction.FindAllStringSubmatch(string(text), -1) {
			if !slices.Contains(goSuiteOmissions, match[1]) && demanding.MatchString(match[0]) == wantDemanding {
				names = append(names, match[1])
			}
		}
	}
	if len(names) == 0 {
		t.Fatalf("no tests in %s", source)
	}
	suite := program{
		args:   []string{filepath.Join(folder, "suite"), "-test.v", "-test.run", "^(" + strings.Join(names, "|") + ")$"},
		env:    []string{"AMQP_URL=" + on.a},
		folder: source,
	}
	output := strings.Join(suite.run(t, on), "\n")
	for _, name := range names {
		if !strings.Contains(output, "--- PASS: "+name+" ") {
			t.Errorf("%s did not pass", name)
		}
	}
	t.Logf("ran %d tests", len(names))
}
