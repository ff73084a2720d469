package route

import (
	"strings"
	"unsafe"

	"github.com/lepusmq/lepus/mapping/route/cow"
)

// firstInnerNode sets the trie's inner nodes apart from its roots, which have the ids of their exchanges.
const firstInnerNode = 1 << 63

// Index holds bindings. It may be read concurrently, and written only between Fork and its first reader.
type Index struct {
	edges    cow.Map[edge, node]
	leaves   cow.Set[leaf]
	nextNode uint64
}

type edge struct {
	from uint64
	word string
}

type node struct {
	id uint64
	// paths counts those that reach the node by how they go on, which spares lookups that would find nothing.
	paths [turns]int32
}

// turn is how a path goes on from a node.
type turn uint8

const (
	ends turn = iota
	byWord
	byStar
	byHash
	turns
)

func turnOf(word string) turn {
	switch word {
	case "*":
		return byStar
	case "#":
		return byHash
	}
	return byWord
}

// leaf is a binding at the node where one of its paths ends.
type leaf struct {
	node, serial uint64
	target       Target
	weight       uint32
}

// NewIndex returns an index with no bindings.
func NewIndex() Index {
	return Index{
		edges: cow.NewMap[edge, node](func(a, b edge) bool {
			return a.from < b.from || a.from == b.from && a.word < b.word
		}),
		leaves: cow.NewSet(func(a, b leaf) bool {
			return a.node < b.node || a.node == b.node && a.serial < b.serial
		}),
		nextNode: firstInnerNode,
	}
}

// Fork returns a copy that may be written, in constant time.
func (ix *Index) Fork() Index {
	return Index{ix.edges.Fork(), ix.leaves.Fork(), ix.nextNode}
}

// Add enters a binding that is not in the index.
func (ix *Index) Add(x *Exchange, b Binding) {
	var weight uint32
	if x.Kind == ConsistentHash {
		weight, _ = Weight(b.Key) // One that is refused there gets no messages here.
	}
	for _, path := range paths(x.Kind, b) {
		ix.leaves.Put(leaf{ix.count(x.ID, path, 1), b.Serial, b.Target, weight})
	}
}

// Remove takes out a binding that was added.
func (ix *Index) Remove(x *Exchange, b Binding) {
	for _, path := range paths(x.Kind, b) {
		ix.leaves.Delete(leaf{node: ix.count(x.ID, path, -1), serial: b.Serial})
	}
}

// count adds delta to the nodes along a path, making and dropping them as needed, and returns the last.
func (ix *Index) count(at uint64, path []string, delta int32) uint64 {
	for i, word := range path {
		e := edge{at, word}
		n := ix.edges.Get(e)
		if n.id == 0 {
			n.id = ix.nextNode
			ix.nextNode++
		}
		if i == len(path)-1 {
			n.paths[ends] += delta
		} else {
			n.paths[turnOf(path[i+1])] += delta
		}
		if n == (node{id: n.id}) {
			ix.edges.Delete(e)
		} else {
			ix.edges.Put(e, n)
		}
		at = n.id
	}
	return at
}

func paths(kind Kind, b Binding) [][]string {
	switch {
	case kind == Direct:
		return [][]string{{b.Key}}
	case kind == Topic && b.Key != "":
		return [][]string{strings.Split(b.Key, ".")}
	case kind == Headers:
		return headerPaths(b.Arguments)
	}
	return [][]string{nil}
}

// root is the node of an exchange, for which no counts are kept.
func root(x *Exchange) node { return node{x.ID, [turns]int32{1, 1, 1, 1}} }

func (ix *Index) child(of node, word string) (node, bool) {
	if of.paths[turnOf(word)] == 0 {
		return node{}, false
	}
	n := ix.edges.Get(edge{of.id, word})
	return n, n.id != 0
}

// visit calls do for each binding that ends at a node, oldest first.
func (ix *Index) visit(at node, do func(leaf)) {
	if at.paths[ends] == 0 {
		return
	}
	ix.leaves.Ascend(leaf{node: at.id}, func(l leaf) bool {
		if l.node == at.id {
			do(l)
		}
		return l.node == at.id
	})
}

// Borrow returns b as a string without copying, for a lookup that keeps nothing of its key.
func Borrow(b []byte) string {
	return unsafe.String(unsafe.SliceData(b), len(b))
}
