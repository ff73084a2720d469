package apiclient

import (
	"context"
	"fmt"
	"io"
	"net/http"
)

// Status is the state of a cluster at a glance.
type Status struct {
	Cluster string `json:"cluster"`
	Version string `json:"version"`
	// Problem is why the cluster holds publishers back. It is empty when all is well.
	Problem     string  `json:"problem,omitempty"`
	Connections int     `json:"connections"`
	Channels    int     `json:"channels"`
	Consumers   int     `json:"consumers"`
	Exchanges   int     `json:"exchanges"`
	Queues      int     `json:"queues"`
	Ready       uint64  `json:"messages_ready"`
	Unacked     uint64  `json:"messages_unacknowledged"`
	PublishRate float64 `json:"publish_rate"`
	DeliverRate float64 `json:"deliver_rate"`
	// Replicas is nil for a user without the monitoring tag.
	Replicas *Table `json:"replicas,omitempty"`
}

type rate struct {
	Rate float64 `json:"rate"`
}

type overview struct {
	Cluster string `json:"cluster_name"`
	Product string `json:"product_name"`
	Version string `json:"product_version"`
	// Node is only told to users with the monitoring tag.
	Node    string `json:"node"`
	Objects struct {
		Connections, Channels, Consumers, Exchanges, Queues int
	} `json:"object_totals"`
	Queues struct {
		Ready   uint64 `json:"messages_ready"`
		Unacked uint64 `json:"messages_unacknowledged"`
	} `json:"queue_totals"`
	Messages struct {
		Publish rate `json:"publish_details"`
		Deliver rate `json:"deliver_get_details"`
	} `json:"message_stats"`
}

// Status asks for the overview, the alarms and the replicas.
func (c *Client) Status(ctx context.Context) (*Status, error) {
	o, err := get[overview](ctx, c, "overview")
	if err != nil {
		return nil, err
	}
	status := &Status{
		Cluster: o.Cluster, Version: o.Product + " " + o.Version,
		Connections: o.Objects.Connections, Channels: o.Objects.Channels, Consumers: o.Objects.Consumers,
		Exchanges: o.Objects.Exchanges, Queues: o.Objects.Queues,
		Ready: o.Queues.Ready, Unacked: o.Queues.Unacked,
		PublishRate: o.Messages.Publish.Rate, DeliverRate: o.Messages.Deliver.Rate,
	}
	if _, err := c.Do(ctx, http.MethodGet, "health/checks/alarms", nil); err != nil {
		status.Problem = err.Error()
	}
	if o.Node != "" {
		if status.Replicas, err = c.List(ctx, Query{Kind: "replicas"}); err != nil {
			return nil, err
		}
	}
	return status, nil
}

// WriteText prints the status for a person.
func (s *Status) WriteText(w io.Writer) error {
	health := "ok"
	if s.Problem != "" {
		health = s.Problem
	}
	err := writeAligned(w, [][]string{
		{"Cluster", s.Cluster},
		{"Version", s.Version},
		{"Health", health},
		{"Clients", fmt.Sprintf("%d connections, %d channels, %d consumers", s.Connections, s.Channels, s.Consumers)},
		{"Topology", fmt.Sprintf("%d exchanges, %d queues", s.Exchanges, s.Queues)},
		{"Messages", fmt.Sprintf("%d ready, %d unacknowledged", s.Ready, s.Unacked)},
		{"Rates", fmt.Sprintf("%.1f/s published, %.1f/s delivered", s.PublishRate, s.DeliverRate)},
	})
	if err != nil || s.Replicas == nil {
		return err
	}
	if _, err := io.WriteString(w, "\n"); err != nil {
		return err
	}
	return s.Replicas.WriteText(w)
}
