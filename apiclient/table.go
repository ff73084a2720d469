package apiclient

import (
	"encoding/json"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
)

// Row is one object as the API returned it.
type Row map[string]json.RawMessage

// Text returns a field for display, or "" if there is none. Dots in path lead to nested fields.
func (r Row) Text(path string) string {
	name, rest, nested := strings.Cut(path, ".")
	if nested {
		var inner Row
		if json.Unmarshal(r[name], &inner) != nil {
			return ""
		}
		return inner.Text(rest)
	}
	var text string
	if json.Unmarshal(r[name], &text) == nil {
		return text
	}
	var words []string
	if json.Unmarshal(r[name], &words) == nil {
		return strings.Join(words, ",")
	}
	return string(r[name])
}

// Table is a listing with the columns to show of it.
type Table struct {
	Columns []string
	Rows    []Row
}

// WriteText prints the table in aligned columns.
func (t *Table) WriteText(w io.Writer) error {
	lines := [][]string{make([]string, len(t.Columns))}
	for i, column := range t.Columns {
		lines[0][i] = strings.ToUpper(column)
	}
	for _, row := range t.Rows {
		cells := make([]string, len(t.Columns))
		for i, column := range t.Columns {
			cells[i] = row.Text(column)
		}
		lines = append(lines, cells)
	}
	return writeAligned(w, lines)
}

// MarshalJSON gives the rows as an array.
func (t *Table) MarshalJSON() ([]byte, error) { return json.Marshal(t.Rows) }

func writeAligned(w io.Writer, lines [][]string) error {
	aligned := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, cells := range lines {
		for i, cell := range cells {
			// An empty cell would shift the fields that awk and cut see.
			if cells[i] = printable(cell); cell == "" {
				cells[i] = "-"
			}
		}
		if _, err := io.WriteString(aligned, strings.Join(cells, "\t")+"\n"); err != nil {
			return err
		}
	}
	return aligned.Flush()
}

// printable escapes what a terminal would act on, since any client can choose a queue's name.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
