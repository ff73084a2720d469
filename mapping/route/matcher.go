package route

import "strings"

// Matcher holds the scratch space for matching, so that it allocates only to
// grow. The zero value is ready. It is not safe for concurrent use.
type Matcher struct {
	targets []Target

	current, next, wild []node
	isWild              map[uint64]struct{}

	headers []header
	text    []byte
	terms   [][]byte

	shares   []leaf
	hasShare map[Target]struct{}
}

// Match returns the targets of the bindings that a message matches, some perhaps twice.
// The slice is valid until the next call.
func (m *Matcher) Match(ix *Index, x *Exchange, message *Message) []Target {
	m.targets = m.targets[:0]
	switch x.Kind {
	case Direct, Topic:
		m.matchKey(ix, x, Borrow(message.RoutingKey))
		for _, key := range message.ExtraKeys {
			m.matchKey(ix, x, Borrow(key))
		}
	case Fanout:
		m.collect(ix, root(x))
	case Headers:
		m.matchTerms(ix, root(x), m.spellHeaders(message.Headers))
	case ConsistentHash:
		m.pickByWeight(ix, x, message)
	case ModulusHash, Random:
		m.pickEvenly(ix, x, message)
	}
	return m.targets
}

func (m *Matcher) collect(ix *Index, at node) {
	ix.visit(at, func(l leaf) { m.targets = append(m.targets, l.target) })
}

func (m *Matcher) matchKey(ix *Index, x *Exchange, key string) {
	if x.Kind == Topic {
		m.matchTopic(ix, x, key)
	} else if n, found := ix.child(root(x), key); found {
		m.collect(ix, n)
	}
}

// matchTopic follows all patterns at once, a word at a time, so that no node
// is tried twice for one word however many "#" lead to it. A node behind "#"
// takes any further word, so once reached it stays in m.wild.
func (m *Matcher) matchTopic(ix *Index, x *Exchange, key string) {
	m.next, m.wild = m.next[:0], m.wild[:0]
	clear(m.isWild)
	m.enter(ix, root(x))
	for more := key != ""; more; {
		var word string
		word, key, more = strings.Cut(key, ".")
		m.current, m.next = m.next, m.current[:0]
		m.current = append(m.current, m.wild...)
		for _, at := range m.current {
			m.step(ix, at, word)
		}
	}
	m.next = append(m.next, m.wild...)
	for _, at := range m.next {
		m.collect(ix, at)
	}
}

func (m *Matcher) step(ix *Index, at node, word string) {
	if n, found := ix.child(at, "*"); found {
		m.enter(ix, n)
	}
	if turnOf(word) != byWord {
		return
	}
	if n, found := ix.child(at, word); found {
		m.enter(ix, n)
	}
}

// enter reaches a node, and the run of "#" after it, which may match no word.
func (m *Matcher) enter(ix *Index, at node) {
	m.next = append(m.next, at)
	for {
		n, found := ix.child(at, "#")
		if !found || !insert(&m.isWild, n.id) {
			return
		}
		m.wild = append(m.wild, n)
		at = n
	}
}

// insert adds key to a set that is made on first use, and reports whether it was new.
func insert[K comparable](set *map[K]struct{}, key K) bool {
	if *set == nil {
		*set = map[K]struct{}{}
	}
	before := len(*set)
	(*set)[key] = struct{}{}
	return len(*set) > before
}
