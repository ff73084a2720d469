package apiclient

import (
	"context"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Kind is a kind of object that can be listed.
type Kind struct {
	Name string
	// Columns are the fields that a table shows unless others are asked for.
	Columns []string
	// path lists all objects, and vhostPath those of one vhost, which replaces the *.
	path, vhostPath string
}

// Kinds returns everything that can be listed.
func Kinds() []Kind {
	kind := func(name, path, vhostPath, columns string) Kind {
		return Kind{Name: name, path: path, vhostPath: vhostPath, Columns: strings.Fields(columns)}
	}
	return []Kind{
		kind("queues", "queues", "queues/*", "vhost name type messages_ready messages_unacknowledged consumers node"),
		kind("exchanges", "exchanges", "exchanges/*", "vhost name type durable auto_delete internal"),
		kind("bindings", "bindings", "bindings/*", "vhost source destination_type destination routing_key arguments"),
		kind("connections", "connections", "vhosts/*/connections", "vhost name user user_provided_name channels state node"),
		kind("channels", "channels", "vhosts/*/channels", "vhost name user consumer_count prefetch_count messages_unacknowledged"),
		kind("consumers", "consumers", "consumers/*", "queue.vhost queue.name consumer_tag prefetch_count active channel_details.name"),
		kind("policies", "policies", "policies/*", "vhost name pattern apply-to priority definition"),
		kind("operator-policies", "operator-policies", "operator-policies/*", "vhost name pattern apply-to priority definition"),
		kind("permissions", "permissions", "vhosts/*/permissions", "vhost user configure write read"),
		kind("topic-permissions", "topic-permissions", "vhosts/*/topic-permissions", "vhost user exchange write read"),
		// Values are left out of the table because they may hold passwords.
		kind("parameters", "parameters", "", "vhost component name"),
		kind("vhosts", "vhosts", "", "name default_queue_type messages description"),
		kind("users", "users", "", "name tags"),
		kind("replicas", "replicas", "", "name version state queues connections"),
	}
}

// Query chooses, orders and trims a listing.
type Query struct {
	Kind string
	// Vhost is empty for all of them.
	Vhost string
	// Match, if set, keeps the objects in which one of the shown fields matches.
	Match *regexp.Regexp
	// Columns are field names, with dots for nested ones.
	Columns []string
	// Sort is the field to order by.
	Sort    string
	Reverse bool
}

// List fetches a listing. Its rows are whole unless the query names columns.
func (c *Client) List(ctx context.Context, query Query) (*Table, error) {
	kind, err := kindNamed(query.Kind)
	if err != nil {
		return nil, err
	}
	path, err := kind.request(query)
	if err != nil {
		return nil, err
	}
	rows, err := get[[]Row](ctx, c, path)
	if err != nil {
		return nil, naming(err, fmt.Sprintf("vhost '%s'", query.Vhost))
	}
	table := &Table{Columns: kind.Columns, Rows: rows}
	if len(query.Columns) > 0 {
		table.Columns = query.Columns
	}
	if query.Match != nil {
		table.Rows = slices.DeleteFunc(rows, func(row Row) bool {
			return !slices.ContainsFunc(table.Columns, func(column string) bool { return query.Match.MatchString(row.Text(column)) })
		})
	}
	return table, nil
}

func kindNamed(name string) (Kind, error) {
	var names []string
	for _, kind := range Kinds() {
		if kind.Name == name {
			return kind, nil
		}
		names = append(names, kind.Name)
	}
	return Kind{}, fmt.Errorf("cannot list %q: choose one of %s", name, strings.Join(names, ", "))
}

func (k Kind) request(query Query) (string, error) {
	path := k.path
	if query.Vhost != "" {
		if k.vhostPath == "" {
			return "", fmt.Errorf("%s cannot be listed by vhost", k.Name)
		}
		path = strings.Replace(k.vhostPath, "*", Path(query.Vhost), 1)
	}
	values := url.Values{}
	if len(query.Columns) > 0 {
		values.Set("columns", strings.Join(query.Columns, ","))
	}
	if query.Sort != "" {
		values.Set("sort", query.Sort)
	}
	if query.Reverse {
		values.Set("sort_reverse", "true")
	}
	return path + "?" + values.Encode(), nil
}

// Names lists the names of one kind of object, for shell completion.
func (c *Client) Names(ctx context.Context, kind, vhost string) ([]string, error) {
	table, err := c.List(ctx, Query{Kind: kind, Vhost: vhost, Columns: []string{"name"}})
	if err != nil {
		return nil, err
	}
	var names []string
	for _, row := range table.Rows {
		if name := row.Text("name"); name == printable(name) {
			names = append(names, name)
		}
	}
	return names, nil
}
