package excerpt

import (
	"strings"

	"github.com/taskbrief/taskbrief/internal/text/clip"
)

// boundaries are the places to cut text after, from best to worst.
var boundaries = [][]string{{"\n\n", "\n\r\n"}, {"\n"}, {". ", "? ", "! ", "。", "？", "！", "। "}, {" ", "\t", "，", "、", ","}}

// Cut returns where to end pieces of about equal size, none over maxBytes. Empty text is one piece.
func Cut(text string, maxBytes int) []int {
	var ends []int
	for start := 0; len(text)-start > maxBytes; {
		left := len(text) - start
		size := left / ((left + maxBytes - 1) / maxBytes)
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
	return len(clip.Head(text, to))
}
