package report

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/xml"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/lepusmq/lepus/bench/workload"
)

// compare measures two made-up servers, whose runs give the listed rates in turn.
func compare(t *testing.T) (report *Report, order string) {
	t.Helper()
	workloads, err := workload.Select([]string{"small", "paced", "delay", "tx"})
	if err != nil {
		t.Fatal(err)
	}
	schedule := Schedule{
		Contenders: []Contender{
			{"a|<b>", workload.Server{Processes: map[string]int{"id": 0}}},
			{"other", workload.Server{Processes: map[string]int{"id": 1}}},
		},
		Workloads: workloads, QueueTypes: []string{"quorum"}, Runs: 3, WarmUp: time.Second, Progress: io.Discard,
		Options: workload.Options{Duration: time.Second, Patience: time.Second, MaxBytes: 1, Scale: 1},
	}
	rates, runs := [2][]int64{{1, 9000, 1000, 6000}, {1, 1000, 2000, 8000}}, [2]int{}
	report, err = schedule.measure(t.Context(), func(_ context.Context, w workload.Workload, s workload.Server, _ workload.Options) (workload.Sample, error) {
		id := s.Processes["id"]
		order += "AB"[id : id+1]
		switch {
		case w.Name == "delay" && id == 1:
			return workload.Sample{}, workload.ErrUnsupported
		case w.Name == "tx" && id == 0:
			return workload.Sample{}, errors.New("lost one")
		}
		runs[id]++
		return workload.Sample{Messages: rates[id][(runs[id]-1)%4], Seconds: 1, P99: float64(1 + 3*id), CPU: map[string]float64{"p": 2}}, nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return report, order
}

func TestRunsAlternateAndMediansLeaveOutTheWarmUp(t *testing.T) {
	report, order := compare(t)
	if !strings.HasPrefix(order, "ABABABAB") {
		t.Errorf("order: %s", order)
	}
	var page strings.Builder
	if err := report.WriteMarkdown(&page); err != nil {
		t.Fatal(err)
	}
	for _, line := range []string{
		`| Workload | Queue | a\|&lt;b> | other | Ratio |`,
		"| small | quorum | 6,000/s | 2,000/s | 3.0x | p 2.00 | p 2.00 |",
		"| paced | quorum | p99 1.00 ms | p99 4.00 ms | 4.0x |",
		"| delay | quorum | 6,000/s | unsupported | - |",
		"| tx | quorum | failed | 2,000/s | - |",
	} {
		if !strings.Contains(page.String(), line) {
			t.Errorf("no %q in\n%s", line, &page)
		}
	}
	if err := report.Err(); err == nil || err.Error() != "tx on quorum, a|<b>: lost one" {
		t.Error(err)
	}
}

func TestJSONAndSVGReadBack(t *testing.T) {
	report, _ := compare(t)
	var encoded, drawn bytes.Buffer
	var decoded Report
	var chart struct {
		Texts []string `xml:"text"`
	}
	err := errors.Join(report.WriteJSON(&encoded), json.Unmarshal(encoded.Bytes(), &decoded),
		report.WriteSVG(&drawn), xml.Unmarshal(drawn.Bytes(), &chart))
	if err != nil || !reflect.DeepEqual(report, &decoded) {
		t.Fatalf("%v\n%s", err, &encoded)
	}
	if texts := strings.Join(chart.Texts, "\n"); !strings.HasPrefix(texts, "a|<b> against other") || !strings.Contains(texts, "3.0x") {
		t.Error(texts)
	}
}
