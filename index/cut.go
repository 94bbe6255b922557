package index

import (
	"strings"
	"unicode/utf8"
)

// maxPassageBytes keeps a report, an abstract or a page in one piece.
const maxPassageBytes = 3000

// boundaries are the places to cut text after, from best to worst.
var boundaries = [][]string{{"\n\n", "\n\r\n"}, {"\n"}, {". ", "? ", "! ", "。", "？", "！", "। "}, {" ", "\t", "，", "、", ","}}

// passageEnds cuts text into passages of about equal size. Empty text is one passage.
func passageEnds(text string) []int {
	var ends []int
	for start := 0; len(text)-start > maxPassageBytes; {
		left := len(text) - start
		size := left / ((left + maxPassageBytes - 1) / maxPassageBytes)
		start = lastBoundary(text, start+size*3/4, start+size)
		ends = append(ends, start)
	}
	return append(ends, len(text))
}

// lastBoundary returns the last of the best places to cut between two offsets.
func lastBoundary(text string, from, to int) int {
	for _, marks := range boundaries {
		best := 0
		for _, mark := range marks {
			if at := strings.LastIndex(text[from:to], mark); at >= 0 {
				best = max(best, from+at+len(mark))
			}
		}
		if best > 0 {
			return best
		}
	}
	return runeStart(text, to)
}

// runeStart moves an offset back to the start of its character, or to the end of a shorter text.
func runeStart(text string, at int) int {
	if at >= len(text) {
		return len(text)
	}
	for at > 0 && !utf8.RuneStart(text[at]) {
		at--
	}
	return at
}

// firstBoundary returns the first of the best places to cut between two offsets.
func firstBoundary(text string, from, to int) int {
	for _, marks := range boundaries {
		best := -1
		for _, mark := range marks {
			if at := strings.Index(text[from:to], mark); at >= 0 && (best < 0 || from+at+len(mark) < best) {
				best = from + at + len(mark)
			}
		}
		if best >= 0 {
			return best
		}
	}
	return runeStart(text, from)
}
