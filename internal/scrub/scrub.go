// Package scrub takes out of a text what must not be indexed: secrets, echoed briefs and terminal noise.
package scrub

import (
	"cmp"
	"slices"
	"strings"
)

// Version changes whenever the same text may be scrubbed differently, so that indexes are rebuilt. It names the
// rule set's release, and counts the changes to this package.
const Version = "gitleaks-v8.30.1+1"

// Mask stands where a secret was.
const Mask = "[REDACTED]"

// Secrets replaces tokens, keys and passwords with [Mask]. Every line keeps its number.
func Secrets(s string) string {
	found := slices.Concat(findTokens(s), findCredentials(s), findPrivateKeys(s))
	return replace(s, found, func(secret string) string {
		return Mask + strings.Repeat("\n", strings.Count(secret, "\n"))
	})
}

// Text is [Secrets], and also removes ANSI codes, echoed briefs, progress bars and base64 blobs. The rest stays byte
// for byte.
func Text(s string) string {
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

// indexFrom is strings.Index from an offset.
func indexFrom(s, wanted string, from int) int {
	if at := strings.Index(s[from:], wanted); at >= 0 {
		return from + at
	}
	return -1
}

// byteSet answers in one step whether a byte belongs to a class.
type byteSet [256]bool

const (
	digitBytes  = "0123456789"
	lowerBytes  = "abcdefghijklmnopqrstuvwxyz"
	upperBytes  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	letterBytes = lowerBytes + upperBytes
)

var (
	digits       = setOf(digitBytes)
	letters      = setOf(letterBytes)
	alphanumeric = setOf(digitBytes + letterBytes)
)

func setOf(members string) *byteSet {
	var set byteSet
	for i := range len(members) {
		set[members[i]] = true
	}
	return &set
}

// skip returns the end of the run of members that starts at from.
func (set *byteSet) skip(s string, from int) int {
	for from < len(s) && set[s[from]] {
		from++
	}
	return from
}

func (set *byteSet) count(s string) (n int) {
	for i := range len(s) {
		if set[s[i]] {
			n++
		}
	}
	return n
}

// nextRun returns the first run of at least size members from an offset, or an empty span. It looks at the far end
// of a possible run first, so that it passes over most bytes of prose.
func (set *byteSet) nextRun(s string, from, size int) span {
	for from+size <= len(s) {
		start := from + size
		for start > from && set[s[start-1]] {
			start--
		}
		if start == from {
			return span{from, set.skip(s, from+size)}
		}
		from = start
	}
	return span{}
}
