package proxy

import (
	"context"
	"encoding/json"
	"math"
	"sync"

	"github.com/lepusmq/lepus/codec"
	"github.com/lepusmq/lepus/mapping/topology"
)

const usageService = "proxy.usage"

// gauge names something that a limit can be set on.
type gauge struct {
	// Vhost or User is set.
	Vhost, User string
	Limit       string
}

// usage counts this replica's connections and channels by vhost and user.
type usage struct {
	mu     sync.Mutex
	counts map[gauge]int
}

func (u *usage) add(g gauge, change int) int {
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.counts == nil {
		u.counts = map[gauge]int{}
	}
	count := u.counts[g] + change
	if u.counts[g] = count; count == 0 {
		delete(u.counts, g)
	}
	return count
}

func (u *usage) answer(_ context.Context, request []byte) ([]byte, error) {
	var g gauge
	if err := json.Unmarshal(request, &g); err != nil {
		return nil, err
	}
	return json.Marshal(u.add(g, 0))
}

// take counts one more, unless that passes the gauge's limit in the whole cluster.
// It counts before it asks, so that clients racing on two replicas cannot both have the last place.
func (c *connection) take(g gauge, limits topology.Limits) (limit int64, ok bool) {
	count := c.server.usage.add(g, 1)
	if _, limited := limits.Reached(g.Limit, math.MaxInt); limited {
		c.prepareToWait()
		count = max(count, c.server.clusterCount(c.ctx, g))
	}
	limit, reached := limits.Reached(g.Limit, count-1)
	if reached {
		c.server.usage.add(g, -1)
	}
	return limit, !reached
}

// clusterCount leaves out replicas that do not answer: their clients are the ones that need to reconnect.
func (s *Server) clusterCount(ctx context.Context, g gauge) (total int) {
	ctx, cancel := context.WithTimeout(ctx, countTimeout)
	defer cancel()
	request, _ := json.Marshal(g) // Strings always encode.
	replies, err := s.broker.Plane().CallAll(ctx, usageService, request)
	if err != nil {
		s.config.Logger.Warn("checking a limit without the counts of all replicas", "limit", g.Limit, "error", err)
	}
	for _, reply := range replies {
		var count int
		if json.Unmarshal(reply, &count) == nil {
			total += count
		}
	}
	return total
}

func (c *connection) vhostGauge() gauge {
	return gauge{Vhost: c.info.Vhost, Limit: topology.LimitConnections}
}

func (c *connection) userGauge(limit string) gauge { return gauge{User: c.info.User, Limit: limit} }

func (c *connection) userLimits() topology.Limits {
	if user := c.server.broker.View().User(c.info.User); user != nil {
		return user.Limits
	}
	return nil
}

// join takes the connection's place under the limits of its vhost and user.
func (c *connection) join() error {
	var limits topology.Limits
	if vhost := c.server.broker.View().Vhost(c.info.Vhost); vhost != nil {
		limits = vhost.Limits
	}
	if limit, ok := c.take(c.vhostGauge(), limits); !ok {
		return codec.Errorf(codec.NotAllowed, "access to vhost '%s' refused for user '%s': connection limit (%d) is reached",
			c.info.Vhost, c.info.User, limit)
	}
	if limit, ok := c.take(c.userGauge(topology.LimitConnections), c.userLimits()); !ok {
		c.server.usage.add(c.vhostGauge(), -1)
		return codec.Errorf(codec.NotAllowed, "connection refused for user '%s': user connection limit (%d) is reached", c.info.User, limit)
	}
	return nil
}

// leave undoes join, if the connection is open.
func (c *connection) leave() {
	if c.info.State == "" || c.info.State == stateClosed {
		return
	}
	c.server.usage.add(c.vhostGauge(), -1)
	c.server.usage.add(c.userGauge(topology.LimitConnections), -1)
	c.locked(func() { c.info.State = stateClosed })
}

// takeChannel takes a place under the connection's limit of channels, and the user's.
func (c *connection) takeChannel() error {
	if len(c.channels) >= int(c.info.ChannelMax) {
		return codec.Errorf(codec.NotAllowed, "number of channels opened (%d) has reached the negotiated channel_max (%d)",
			len(c.channels), c.info.ChannelMax)
	}
	if limit, ok := c.take(c.userGauge(topology.LimitChannels), c.userLimits()); !ok {
		return codec.Errorf(codec.NotAllowed, "number of channels opened for user '%s' has reached the maximum allowed user limit of (%d)",
			c.info.User, limit)
	}
	return nil
}
