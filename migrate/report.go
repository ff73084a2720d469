package migrate

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
)

// Report tells what a migration has done, or would do.
type Report struct {
	Source      string `json:"source"`
	Destination string `json:"destination"`
	// DryRun says that nothing was changed.
	DryRun bool `json:"dry_run"`
	// Definitions counts what is copied, by section.
	Definitions map[string]int `json:"definitions"`
	Omitted     []Omission     `json:"omitted,omitempty"`
	Warnings    []string       `json:"warnings,omitempty"`
	// Obstacles keep the migration from starting.
	Obstacles []string `json:"obstacles,omitempty"`
	Queues    []*Queue `json:"queues,omitempty"`
}

// Queue is the account of one queue.
type Queue struct {
	Vhost string `json:"vhost"`
	Name  string `json:"name"`
	Type  string `json:"type"`
	// Moved counts this run's messages, and Waiting those that are still ready at the source.
	Moved   uint64 `json:"moved"`
	Waiting uint64 `json:"waiting"`
	Error   string `json:"error,omitempty"`

	consumers uint32
	// copied is set for a stream that has been read to its end.
	copied bool
}

func (r *Report) omit(what, reason string) { r.Omitted = append(r.Omitted, Omission{what, reason}) }

// WriteText prints the report for a person.
func (r *Report) WriteText(w io.Writer) error {
	out := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(out, "From %s to %s\n", plain(r.Source), plain(r.Destination))
	var counts, omitted []string
	for _, section := range sections {
		if count := r.Definitions[section]; count > 0 {
			counts = append(counts, strings.ReplaceAll(section, "_", " ")+": "+strconv.Itoa(count))
		}
	}
	for _, each := range r.Omitted {
		omitted = append(omitted, each.What+": "+each.Reason)
	}
	copied, notCopied := "Copied", "Not carried over"
	if r.DryRun {
		copied, notCopied = "Will be copied", "Will not carry over"
	}
	writeList(out, copied, counts)
	writeList(out, notCopied, omitted)
	writeList(out, "Warnings", r.Warnings)
	writeList(out, "Must be mended first", r.Obstacles)
	r.writeQueues(out)
	if r.DryRun {
		fmt.Fprintln(out, "\nNothing was changed.")
	}
	return out.Flush()
}

func writeList(out io.Writer, title string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintf(out, "\n%s:\n", title)
	}
	for _, line := range lines {
		fmt.Fprintln(out, " ", plain(line))
	}
}

func (r *Report) writeQueues(out io.Writer) {
	if len(r.Queues) == 0 {
		return
	}
	var moved, waiting uint64
	fmt.Fprintln(out, "\nVHOST\tQUEUE\tTYPE\tMOVED\tWAITING\t")
	for _, q := range r.Queues {
		fmt.Fprintf(out, "%s\t%s\t%s\t%d\t%d\t%s\n", plain(q.Vhost), plain(q.Name), q.Type, q.Moved, q.Waiting, plain(q.Error))
		moved, waiting = moved+q.Moved, waiting+q.Waiting
	}
	fmt.Fprintf(out, "\t%d queues\t\t%d\t%d\t\n", len(r.Queues), moved, waiting)
}

// plain quotes a text that a terminal would act on.
func plain(text string) string {
	if strings.ContainsFunc(text, func(char rune) bool { return !strconv.IsPrint(char) }) {
		return strconv.Quote(text)
	}
	return text
}
