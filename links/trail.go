package links

import (
	"encoding/binary"
	"encoding/hex"
	"regexp"
	"strings"

	"github.com/cespare/xxhash/v2"
)

const (
	// trailName is the header, and the Pulsar property, that lists where a message has been.
	trailName = "x-lepus-trail"
	// MaxBridgeHops is the most bridges that one message crosses.
	MaxBridgeHops = 32
	markLength    = 16
)

// A trail is marks, separated by commas. Each bridge adds the mark of where it
// takes a message from, and drops one that has been where it would take it.
type trail string

func markOf(parts ...string) string {
	var digest xxhash.Digest
	digest.Reset()
	for _, part := range parts {
		_, _ = digest.WriteString(part) // A hash takes everything.
		_, _ = digest.WriteString("\x00")
	}
	return hex.EncodeToString(binary.BigEndian.AppendUint64(nil, digest.Sum64()))
}

var partitionSuffix = regexp.MustCompile(`-partition-\d+$`)

func topicMark(topic string) string { return markOf(partitionSuffix.ReplaceAllString(topic, "")) }

// forbids reports whether a message would go round if it were taken to the place with this mark.
func (t trail) forbids(mark string) bool {
	return len(t) >= MaxBridgeHops*(markLength+1)-1 || strings.Contains(string(t), mark)
}

func (t trail) with(mark string) string {
	if t == "" {
		return mark
	}
	return string(t) + "," + mark
}
