package topology

import (
	"bytes"
	"hash/maphash"
	"slices"
)

// The bounds of one router's cache.
const (
	maxCachedRoutes = 2048
	// cacheWays is how many slots a route may take.
	cacheWays = 8
	// maxCachedBytes bounds the keys and queue lists together.
	maxCachedBytes = 128 << 10
)

var cacheSeed = maphash.MakeSeed()

// routeCache remembers routes by exchange and key. A new route takes the place,
// and the buffers, of an old one, so keys that never repeat allocate nothing.
// It starts with one slot, and grows only while routes push each other out.
type routeCache struct {
	slots     []cachedRoute
	bytes     int
	evictions int
}

type cachedRoute struct {
	version, exchange uint64
	hash              uint64
	key               []byte
	queues            []*Queue
}

func (c *cachedRoute) size() int {
	const pointerSize = 8
	return cap(c.key) + pointerSize*cap(c.queues)
}

// candidates returns the slots that may hold a route, and its hash.
func (c *routeCache) candidates(exchange uint64, key []byte) ([]cachedRoute, uint64) {
	if len(c.slots) <= cacheWays {
		return c.slots, 0
	}
	const spread = 0x9E3779B97F4A7C15
	hash := maphash.Bytes(cacheSeed, key) + exchange*spread>>32
	first := hash & uint64(len(c.slots)-1) &^ (cacheWays - 1)
	return c.slots[first : first+cacheWays], hash
}

func (c *routeCache) get(version, exchange uint64, key []byte) ([]*Queue, bool) {
	slots, hash := c.candidates(exchange, key)
	for i := range slots {
		if s := &slots[i]; s.hash == hash && s.version == version && s.exchange == exchange && bytes.Equal(s.key, key) {
			return s.queues, true
		}
	}
	return nil, false
}

func (c *routeCache) put(version, exchange uint64, key []byte, queues []*Queue) {
	if c.evictions >= len(c.slots) && len(c.slots) < maxCachedRoutes {
		*c = routeCache{slots: make([]cachedRoute, min(max(1, 4*len(c.slots)), maxCachedRoutes))}
	}
	slots, hash := c.candidates(exchange, key)
	victim := slices.IndexFunc(slots, func(s cachedRoute) bool { return s.version != version })
	if victim < 0 {
		c.evictions++
		victim = c.evictions % len(slots)
	}
	s := &slots[victim]
	needed := cachedRoute{key: key[:len(key):len(key)], queues: queues[:len(queues):len(queues)]}
	if (len(key) > cap(s.key) || len(queues) > cap(s.queues)) && c.bytes+needed.size() > maxCachedBytes {
		return
	}
	c.bytes -= s.size()
	*s = cachedRoute{version, exchange, hash, append(s.key[:0], key...), append(s.queues[:0], queues...)}
	c.bytes += s.size()
}
