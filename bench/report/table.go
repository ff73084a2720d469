package report

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
)

// WriteText writes a table for a terminal.
func (r *Report) WriteText(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, line := range r.cells() {
		if _, err := fmt.Fprintln(table, strings.Join(line, "\t")); err != nil {
			return err
		}
	}
	return table.Flush()
}

var markdownEscaper = strings.NewReplacer("|", `\|`, "<", "&lt;", "\n", " ")

// WriteMarkdown writes the same table in Markdown.
func (r *Report) WriteMarkdown(w io.Writer) error {
	var page strings.Builder
	for i, line := range r.cells() {
		for _, cell := range line {
			page.WriteString("| " + markdownEscaper.Replace(cell) + " ")
		}
		page.WriteString("|\n")
		if i == 0 {
			page.WriteString(strings.Repeat("|---", len(line)) + "|\n")
		}
	}
	_, err := fmt.Fprintf(w, "%s\n%s.\n", page.String(), r.method())
	return err
}

// WriteJSON writes the whole report, with every sample.
func (r *Report) WriteJSON(w io.Writer) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(r)
}

func (r *Report) method() string {
	return fmt.Sprintf("Median of %d × %g s at scale %g; %s", r.Runs, r.Seconds, r.Scale, r.Platform)
}

func (r *Report) compares() bool { return len(r.Servers) == 2 }

func (r *Report) cells() [][]string {
	heading := append([]string{"Workload", "Queue"}, r.Servers...)
	if r.compares() {
		heading = append(heading, "Ratio")
	}
	for _, server := range r.Servers {
		heading = append(heading, "CPU µs per message, "+server)
	}
	lines := [][]string{heading}
	for _, row := range r.Rows {
		line := []string{row.Workload, row.QueueType}
		for _, result := range row.Results {
			line = append(line, result.figure(row.Latency))
		}
		if r.compares() {
			line = append(line, row.ratio())
		}
		for _, result := range row.Results {
			line = append(line, result.cpu())
		}
		lines = append(lines, line)
	}
	return lines
}

func (row Row) ratio() string {
	if row.Ratio == 0 {
		return "-"
	}
	return fmt.Sprintf("%.1fx", row.Ratio)
}

func (r Result) figure(latency bool) string {
	switch {
	case r.Unsupported:
		return "unsupported"
	case r.Error != "":
		return "failed"
	case latency:
		return fmt.Sprintf("p99 %.2f ms", r.P99)
	}
	return grouped(r.Rate) + "/s"
}

func (r Result) cpu() string {
	var parts []string
	for _, process := range slices.Sorted(maps.Keys(r.CPU)) {
		parts = append(parts, fmt.Sprintf("%s %.2f", process, r.CPU[process]))
	}
	return strings.Join(parts, ", ")
}

// grouped writes a number with commas between its thousands.
func grouped(n float64) string {
	if n < 100 {
		return fmt.Sprintf("%.1f", n)
	}
	digits := fmt.Sprintf("%.0f", n)
	for at := len(digits) - 3; at > 0; at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}
