package apiclient

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

// ImportReport is what the server says of an import.
type ImportReport struct {
	// Warnings name what was left out or has no effect.
	Warnings []string `json:"warnings"`
}

// WriteText prints one line for each warning.
func (r *ImportReport) WriteText(w io.Writer) error {
	for _, warning := range r.Warnings {
		if _, err := fmt.Fprintln(w, "warning:", printable(warning)); err != nil {
			return err
		}
	}
	return nil
}

func definitionsPath(vhost string) string {
	if vhost == "" {
		return "definitions"
	}
	return Path("definitions", vhost)
}

// ExportDefinitions returns the indented definitions of a vhost, or of the cluster if vhost is empty.
func (c *Client) ExportDefinitions(ctx context.Context, vhost string) ([]byte, error) {
	body, err := get[json.RawMessage](ctx, c, definitionsPath(vhost))
	if err != nil {
		return nil, err
	}
	var indented bytes.Buffer
	if err := json.Indent(&indented, body, "", "  "); err != nil {
		return nil, err
	}
	return append(indented.Bytes(), '\n'), nil
}

// ImportDefinitions imports a file into a vhost, or into the cluster if vhost is empty.
// A dry run checks it against the cluster and changes nothing.
func (c *Client) ImportDefinitions(ctx context.Context, vhost string, file []byte, dryRun bool) (*ImportReport, error) {
	path := definitionsPath(vhost)
	if dryRun {
		// A route of its own, so that a dry run pointed at RabbitMQ cannot import.
		path = "dry-run/" + path
	}
	body, err := c.Do(ctx, http.MethodPost, path, file)
	if err != nil {
		return nil, err
	}
	report := &ImportReport{Warnings: []string{}}
	if len(body) == 0 {
		return report, nil
	}
	return report, json.Unmarshal(body, report)
}
