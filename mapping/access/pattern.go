package access

import (
	"regexp"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/lepusmq/lepus/mapping/topology"
)

// MaxCachedPatterns is how many compiled patterns of topic permissions are kept.
// The view holds those of other permissions, which have no variables.
const MaxCachedPatterns = 4096

type topicPattern struct{ text, user, vhost string }

// A pattern that does not compile is kept as nil. New fails only for a size below one.
var topicPatterns, _ = lru.New[topicPattern, *topology.Pattern](MaxCachedPatterns)

func (t topicPattern) grants(key string) bool {
	if t.text == ".*" {
		return true
	}
	pattern, cached := topicPatterns.Get(t)
	if !cached {
		variables := strings.NewReplacer("{username}", regexp.QuoteMeta(t.user), "{vhost}", regexp.QuoteMeta(t.vhost))
		if compiled, err := topology.CompilePattern(variables.Replace(t.text)); err == nil {
			pattern = &compiled
		}
		topicPatterns.Add(t, pattern)
	}
	return pattern != nil && pattern.Grants(key)
}
