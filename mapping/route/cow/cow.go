// Package cow holds the ordered copy-on-write collections from which a view of
// the topology is built. Any number of goroutines may read and fork one, as
// long as only forks that nobody else has seen yet are written.
package cow

import (
	"iter"

	"github.com/tidwall/btree"
)

// degree is low because each command copies one path of nodes.
const degree = 16

// Set is an ordered set. Two items are the same if neither is less.
type Set[T any] struct {
	tree *btree.BTreeG[T]
}

// NewSet returns an empty set.
func NewSet[T any](less func(a, b T) bool) Set[T] {
	return Set[T]{btree.NewBTreeGOptions(less, btree.Options{Degree: degree, NoLocks: true})}
}

// Fork returns a copy that may be written, in constant time.
func (s Set[T]) Fork() Set[T] {
	// Copy writes to its receiver, which other goroutines are reading.
	header := *s.tree
	return Set[T]{header.Copy()}
}

// Len counts the items.
func (s Set[T]) Len() int { return s.tree.Len() }

// Get finds the item that is the same as key.
func (s Set[T]) Get(key T) (T, bool) { return s.tree.Get(key) }

// Put adds or replaces an item. It is quickest in ascending order.
func (s Set[T]) Put(item T) { s.tree.Load(item) }

// Delete removes the item that is the same as key, and reports whether there was one.
func (s Set[T]) Delete(key T) bool {
	_, found := s.tree.Delete(key)
	return found
}

// Ascend visits the items from first on, until visit returns false.
func (s Set[T]) Ascend(first T, visit func(T) bool) { s.tree.Ascend(first, visit) }

// All yields every item in order.
func (s Set[T]) All() iter.Seq[T] { return s.tree.Scan }

// While yields the items from first on, for as long as within holds.
func (s Set[T]) While(first T, within func(T) bool) iter.Seq[T] {
	return func(yield func(T) bool) {
		s.tree.Ascend(first, func(item T) bool { return within(item) && yield(item) })
	}
}

// Map is an ordered map.
type Map[K, V any] struct {
	pairs Set[pair[K, V]]
}

type pair[K, V any] struct {
	key   K
	value V
}

// NewMap returns an empty map.
func NewMap[K, V any](less func(a, b K) bool) Map[K, V] {
	return Map[K, V]{NewSet(func(a, b pair[K, V]) bool { return less(a.key, b.key) })}
}

// Fork returns a copy that may be written, in constant time.
func (m Map[K, V]) Fork() Map[K, V] { return Map[K, V]{m.pairs.Fork()} }

// Len counts the keys.
func (m Map[K, V]) Len() int { return m.pairs.Len() }

// Get returns the value of key, or the zero value.
func (m Map[K, V]) Get(key K) V {
	found, _ := m.pairs.Get(pair[K, V]{key: key})
	return found.value
}

// Put sets the value of key.
func (m Map[K, V]) Put(key K, value V) { m.pairs.Put(pair[K, V]{key, value}) }

// Delete removes key, and reports whether it was there.
func (m Map[K, V]) Delete(key K) bool { return m.pairs.Delete(pair[K, V]{key: key}) }

// All yields every value in the order of the keys.
func (m Map[K, V]) All() iter.Seq[V] {
	return func(yield func(V) bool) {
		m.pairs.tree.Scan(func(p pair[K, V]) bool { return yield(p.value) })
	}
}

// Keys yields every key in order.
func (m Map[K, V]) Keys() iter.Seq[K] {
	return func(yield func(K) bool) {
		m.pairs.tree.Scan(func(p pair[K, V]) bool { return yield(p.key) })
	}
}

// While yields the values from the key first on, for as long as within holds.
func (m Map[K, V]) While(first K, within func(K) bool) iter.Seq[V] {
	return func(yield func(V) bool) {
		m.pairs.Ascend(pair[K, V]{key: first}, func(p pair[K, V]) bool { return within(p.key) && yield(p.value) })
	}
}
