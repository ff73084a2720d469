package route

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lepusmq/lepus/codec"
)

func pick[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func randomKey(random *rand.Rand) string {
	parts := make([]string, random.IntN(6))
	for i := range parts {
		parts[i] = pick(random, "a", "a", "b", "", "*", "#", "#", "a#")
	}
	return strings.Join(parts, ".")
}

func randomHeaders(random *rand.Rand) (headers codec.Table) {
	for range random.IntN(5) {
		headers = append(headers, codec.Field{
			Name: pick(random, "a", "b", "ab", "", "x-c"),
			Value: pick(random, codec.Void(), codec.Int8(1), codec.Int64(1), codec.Int32(2), codec.String("1"), codec.String(""),
				codec.Bytes([]byte("1")), codec.Float32(1), codec.Float64(1), codec.Bool(true), codec.Array(codec.Int8(1))),
		})
	}
	return headers
}

func words(key string) []string {
	if key == "" {
		return nil
	}
	return strings.Split(key, ".")
}

func topicModel(pattern, key []string) bool {
	switch {
	case len(pattern) == 0:
		return len(key) == 0
	case pattern[0] == "#":
		return topicModel(pattern[1:], key) || len(key) > 0 && topicModel(pattern, key[1:])
	}
	return len(key) > 0 && (pattern[0] == "*" || pattern[0] == key[0]) && topicModel(pattern[1:], key[1:])
}

func plain(v codec.Value) string {
	if n, ok := v.AsInt(); ok {
		return fmt.Sprint("int ", n)
	}
	if f, ok := v.AsFloat(); ok {
		return fmt.Sprint("float ", f)
	}
	if b, ok := v.AsBytes(); ok {
		return "longstr " + string(b)
	}
	return v.Kind().String() + " " + v.String()
}

func headersModel(arguments, headers codec.Table) bool {
	have := map[string]string{}
	for _, h := range headers {
		have[h.Name] = plain(h.Value)
	}
	match, _ := arguments.Get("x-match")
	mode, _ := match.AsString()
	var met, asked int
	for _, a := range arguments {
		if a.Name == "x-match" || a.Name == "x-c" && mode != "all-with-x" && mode != "any-with-x" {
			continue
		}
		asked++
		if value, present := have[a.Name]; present && (a.Value == codec.Void() || value == plain(a.Value)) {
			met++
		}
	}
	if mode == "any" || mode == "any-with-x" {
		return met > 0
	}
	return met == asked
}

func model(kind Kind, b Binding, keys []string, headers codec.Table) bool {
	switch kind {
	case Direct:
		return slices.Contains(keys, b.Key)
	case Topic:
		return slices.ContainsFunc(keys, func(key string) bool { return topicModel(words(b.Key), words(key)) })
	case Headers:
		return headersModel(b.Arguments, headers)
	default:
		return true
	}
}

func targetIDs(targets []Target) (ids []uint64) {
	for _, target := range targets {
		ids = append(ids, target.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func TestMatchingAgreesWithTheModel(t *testing.T) {
	exchanges := []*Exchange{{ID: 1, Kind: Direct}, {ID: 2, Kind: Fanout}, {ID: 3, Kind: Topic}, {ID: 4, Kind: Headers}}
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		index, matcher, bound := NewIndex(), Matcher{}, map[*Exchange][]Binding{}
		for step := range uint64(600) {
			x := pick(random, exchanges...)
			if n := len(bound[x]); n > 0 && random.IntN(3) == 0 {
				i := random.IntN(n)
				index.Remove(x, bound[x][i])
				bound[x] = slices.Delete(bound[x], i, i+1)
			} else {
				b := Binding{step, randomKey(random), randomHeaders(random), Target{ID: step}}
				if mode := pick(random, "", "all", "any", "all-with-x", "any-with-x"); mode != "" {
					b.Arguments = b.Arguments.With("x-match", codec.String(mode))
				}
				index.Add(x, b)
				bound[x] = append(bound[x], b)
			}
			keys, headers := []string{randomKey(random)}, randomHeaders(random)
			message := Message{RoutingKey: []byte(keys[0]), Headers: headers.AppendFields(nil)}
			if random.IntN(4) == 0 {
				keys = append(keys, randomKey(random))
				message.ExtraKeys = [][]byte{[]byte(keys[1])}
			}
			var want []uint64
			for _, b := range bound[x] {
				if model(x.Kind, b, keys, headers) {
					want = append(want, b.Target.ID)
				}
			}
			if got := targetIDs(matcher.Match(&index, x, &message)); !slices.Equal(got, want) {
				t.Fatalf("seed %d: keys %q, headers %v matched %v, want %v of %v", seed, keys, headers, got, want, bound[x])
			}
		}
		for x, bindings := range bound {
			for _, b := range bindings {
				index.Remove(x, b)
			}
		}
		if left := index.edges.Len() + index.leaves.Len(); left != 0 {
			t.Fatalf("seed %d: %d entries outlive their bindings", seed, left)
		}
	}
}

// A matcher that backtracks would not finish this.
func TestManyWildcardsStayCheap(t *testing.T) {
	index, x := NewIndex(), &Exchange{ID: 1, Kind: Topic}
	index.Add(x, Binding{Serial: 1, Key: strings.Repeat("#.a.", 60) + "b", Target: Target{ID: 1}})
	index.Add(x, Binding{Serial: 2, Key: strings.Repeat("#.", 120) + "a", Target: Target{ID: 2}})
	got := new(Matcher).Match(&index, x, &Message{RoutingKey: []byte(strings.Repeat("a.", 120) + "a")})
	if !slices.Equal(got, []Target{{ID: 2}}) {
		t.Fatalf("matched %v", got)
	}
}

func spread(index *Index, x *Exchange, message func(i int) *Message) (owners []uint64, counts map[uint64]int) {
	var matcher Matcher
	counts = map[uint64]int{}
	for i := range 12000 {
		for _, target := range matcher.Match(index, x, message(i)) {
			owners = append(owners, target.ID)
			counts[target.ID]++
		}
	}
	return owners, counts
}

func byKey(i int) *Message { return &Message{RoutingKey: fmt.Append(nil, i)} }

func TestSpreadingExchangesPickOneByShare(t *testing.T) {
	weighted, even := []int{2000, 4000, 6000}, []int{4000, 4000, 4000}
	for name, c := range map[string]struct {
		x       Exchange
		message func(int) *Message
		want    []int
	}{
		"key":     {Exchange{Kind: ConsistentHash}, byKey, weighted},
		"modulus": {Exchange{Kind: ModulusHash}, byKey, even},
		"random":  {Exchange{Kind: Random}, func(int) *Message { return &Message{} }, even},
		"header": {Exchange{Kind: ConsistentHash, HashOn: HashHeader, Header: "h"}, func(i int) *Message {
			return &Message{Headers: codec.Table{{Name: "h", Value: codec.Int32(int32(i))}}.AppendFields(nil)}
		}, weighted},
		"message id": {Exchange{Kind: ConsistentHash, HashOn: HashMessageID},
			func(i int) *Message { return &Message{MessageID: fmt.Append(nil, i)} }, weighted},
		"correlation id": {Exchange{Kind: ConsistentHash, HashOn: HashCorrelationID},
			func(i int) *Message { return &Message{CorrelationID: fmt.Append(nil, i)} }, weighted},
		"timestamp": {Exchange{Kind: ConsistentHash, HashOn: HashTimestamp},
			func(i int) *Message { return &Message{Timestamp: uint64(i)} }, weighted},
	} {
		index := NewIndex()
		if owners, _ := spread(&index, &c.x, c.message); len(owners) != 0 {
			t.Errorf("%s: matched with no binding", name)
		}
		for id := range uint64(3) {
			index.Add(&c.x, Binding{Serial: id, Key: fmt.Sprint(id + 1), Target: Target{ID: id}})
		}
		owners, counts := spread(&index, &c.x, c.message)
		for id, want := range c.want {
			// The margin is over nine standard deviations.
			if got := counts[uint64(id)]; len(owners) != 12000 || got < want-500 || got > want+500 {
				t.Errorf("%s: counts %v, want about %v", name, counts, c.want)
			}
		}
	}
}

func TestConsistentHashMovesKeysOnlyToANewTarget(t *testing.T) {
	index, x := NewIndex(), &Exchange{ID: 1, Kind: ConsistentHash}
	for id := range uint64(4) {
		index.Add(x, Binding{Serial: id, Key: "2", Target: Target{ID: id}})
	}
	before, _ := spread(&index, x, byKey)
	if want := []uint64{2, 1, 1, 2, 2, 2, 0, 0, 0, 3, 2, 2}; !slices.Equal(before[:12], want) {
		t.Errorf("keys go to %v; other releases send them to %v", before[:12], want)
	}
	index.Add(x, Binding{Serial: 4, Key: "50", Target: Target{ID: 0}}) // Only a target's first binding counts.
	index.Add(x, Binding{Serial: 5, Key: "2", Target: Target{ID: 9}})
	after, counts := spread(&index, x, byKey)
	for i := range before {
		if after[i] != before[i] && after[i] != 9 || counts[9] == 0 {
			t.Fatalf("key %d moved from %d to %d; counts %v", i, before[i], after[i], counts)
		}
	}
}

func TestDelay(t *testing.T) {
	for value, want := range map[codec.Value]int64{
		codec.Int32(5): 5, codec.Int64(1 << 62): MaxDelay, codec.String("70"): 70, codec.Float64(2.9): 2, codec.Float64(1e300): MaxDelay,
		codec.Int8(0): 0, codec.Int64(-5): 0, codec.String("soon"): 0, codec.Bool(true): 0,
	} {
		got, delayed := Delay(codec.Table{{Name: "x-delay", Value: value}}.AppendFields(nil))
		if got != want || delayed != (want > 0) {
			t.Errorf("x-delay %v gives %d, %t", value, got, delayed)
		}
	}
}
