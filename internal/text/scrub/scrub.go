// Package scrub takes out of a text what must not be indexed: secrets, echoed briefs and terminal noise.
package scrub

import (
	"cmp"
	"slices"
	"strings"
)

// Version changes whenever the same text may be scrubbed differently, so that indexes are rebuilt. It names the
// rule set's release, and counts the changes to this package.
const Version = "gitleaks-v8.30.1+4"

// Mask stands where a secret was.
const Mask = "[REDACTED]"

// Secrets replaces tokens, keys and passwords with [Mask]. Every line keeps its number.
func Secrets(s string) string {
	if len(s) < len("://:x@h") { // most ids and statuses
		return s
	}
	found := slices.Concat(findTokens(s), findCredentials(s), findPrivateKeys(s))
	return replace(s, found, func(secret string) string {
		return Mask + strings.Repeat("\n", strings.Count(secret, "\n"))
	})
}

func withoutSecretsAndNoise(s string) string {
	// Colour codes go first, as they can split anything else. Blobs go last, or half a key might go as one.
	s = withoutANSI(s)
	s = remove(s, findEchoes(s))
	s = remove(s, findProgress(s))
	s = Secrets(s)
	return replace(s, findBlobs(s), func(string) string { return "[…]" })
}

// span is the bytes of a text from start up to end.
type span struct{ start, end int }

// replace rewrites the spans of s. Those that overlap count as one.
func replace(s string, spans []span, with func(old string) string) string {
	if len(spans) == 0 {
		return s
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	var out strings.Builder
	done := 0
	for i := 0; i < len(spans); {
		start, end := spans[i].start, spans[i].end
		for i++; i < len(spans) && spans[i].start < end; i++ {
			end = max(end, spans[i].end)
		}
		out.WriteString(s[done:start])
		out.WriteString(with(s[start:end]))
		done = end
	}
	out.WriteString(s[done:])
	return out.String()
}

func remove(s string, spans []span) string {
	return replace(s, spans, func(string) string { return "" })
}
