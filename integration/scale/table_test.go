//go:build linux

package scale

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

// table collects measurements, and prints them when its test ends.
type table struct{ rows []string }

func newTable(t *testing.T) *table {
	results := &table{}
	t.Cleanup(func() {
		fmt.Printf("\n| Load | Measure | Result | Target | Met |\n|---|---|---|---|---|\n%s\n\n", strings.Join(results.rows, "\n"))
	})
	return results
}

// note adds a row that has no target.
func (r *table) note(t *testing.T, load, measure, result string) {
	t.Helper()
	r.add(t, load, measure, result, "", "")
}

// judge adds a row, and fails the test unless its target was met.
func (r *table) judge(t *testing.T, load, measure, result, target string, met bool) {
	t.Helper()
	verdict := "yes"
	if !met {
		verdict = "**no**"
		t.Fail()
	}
	r.add(t, load, measure, result, target, verdict)
}

func (r *table) under(t *testing.T, load, measure string, got, limit float64, format func(float64) string) {
	t.Helper()
	r.judge(t, load, measure, format(got), "under "+format(limit), got < limit)
}

func (r *table) add(t *testing.T, cells ...string) {
	t.Helper()
	row := "| " + strings.Join(cells, " | ") + " |"
	t.Log(row)
	r.rows = append(r.rows, row)
}

func size(bytes float64) string {
	if max(bytes, -bytes) >= mib {
		return fmt.Sprintf("%.1f MiB", bytes/mib)
	}
	return fmt.Sprintf("%.2f KiB", bytes/kib)
}

func span(seconds float64) string {
	if seconds >= 1 {
		return fmt.Sprintf("%.2f s", seconds)
	}
	return fmt.Sprintf("%.1f ms", 1000*seconds)
}

func percent(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }

func count(n float64) string { return number(int(n)) }

func perSecond(rate float64) string { return count(rate) + "/s" }

func number(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", number(n/1000), n%1000)
}

func secondsOf(work func()) float64 {
	start := time.Now()
	work()
	return time.Since(start).Seconds()
}
