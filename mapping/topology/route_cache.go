package topology

import (
	"bytes"
	"hash/maphash"
)

// The bounds of one router's cache.
const (
	maxCachedRoutes = 1024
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
	key               []byte
	queues            []*Queue
}

func (c *cachedRoute) size() int {
	const pointerSize = 8
	return cap(c.key) + pointerSize*cap(c.queues)
}

func (c *routeCache) slot(exchange uint64, key []byte) *cachedRoute {
	if len(c.slots) == 1 {
		return &c.slots[0]
	}
	const spread = 0x9E3779B97F4A7C15
	return &c.slots[(maphash.Bytes(cacheSeed, key)+exchange*spread>>32)&uint64(len(c.slots)-1)]
}

func (c *routeCache) get(version, exchange uint64, key []byte) ([]*Queue, bool) {
	if c.slots == nil {
		return nil, false
	}
	s := c.slot(exchange, key)
	return s.queues, s.version == version && s.exchange == exchange && bytes.Equal(s.key, key)
}

func (c *routeCache) put(version, exchange uint64, key []byte, queues []*Queue) {
	if c.evictions >= len(c.slots) && len(c.slots) < maxCachedRoutes {
		*c = routeCache{slots: make([]cachedRoute, max(1, 4*len(c.slots)))}
	}
	s := c.slot(exchange, key)
	if s.version == version {
		c.evictions++
	}
	needed := cachedRoute{key: key[:len(key):len(key)], queues: queues[:len(queues):len(queues)]}
	if (len(key) > cap(s.key) || len(queues) > cap(s.queues)) && c.bytes+needed.size() > maxCachedBytes {
		return
	}
	c.bytes -= s.size()
	*s = cachedRoute{version, exchange, append(s.key[:0], key...), append(s.queues[:0], queues...)}
	c.bytes += s.size()
}
