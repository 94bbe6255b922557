package scrub

import "strings"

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
