package enrich

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/taskbrief/taskbrief/internal/text/clip"
)

// cost is the size of a text in quarters of a token. Unlike whole tokens, costs add up exactly.
type cost int

const perToken cost = 4

// costOf estimates by the length of a character in UTF-8: four ASCII characters make a token, as do two of two
// bytes (Cyrillic, Greek, accents) or one of three (Chinese, Hangul, Thai). An emoji makes two. No text costs
// less than its bytes.
func costOf(text string) cost {
	total := cost(len(text))
	for i := 0; i < len(text); i++ {
		if i+8 <= len(text) && isASCII(text[i:i+8]) {
			i += 7
		} else if lead := text[i]; lead >= 0xF0 {
			total += 4
		} else if lead >= 0xE0 {
			total++
		}
	}
	return total
}

// isASCII tests eight bytes in one step.
func isASCII(eight string) bool {
	return binary.LittleEndian.Uint64([]byte(eight))&0x8080808080808080 == 0
}

func (c cost) tokens() int { return int((c + perToken - 1) / perToken) }

// minCutBytes is the least of a text that is worth showing under a heading.
const minCutBytes = 24

// fit renders as much of a text of size bytes as the budget allows. Quoting and escaping change a text's cost, so it
// measures what render returns. It reports false when no useful part fits.
func fit(budget cost, size int, render func(keepBytes int) entry) (entry, bool) {
	keep := min(size, int(budget))
	for keep == size || keep >= minCutBytes {
		e := render(keep)
		spent := costOf(e.block)
		if spent <= budget {
			return e, true
		}
		frame := costOf(render(0).block)
		if keep == 0 || frame >= min(budget, spent) {
			break
		}
		// Shrink in proportion, and by 2% at least, so that uneven text ends the loop quickly too.
		scaled := int64(keep) * int64(budget-frame) / int64(spent-frame)
		keep = min(int(scaled), keep-keep/50-1)
	}
	return entry{}, false
}

// smallestFirst orders the indexes of needs for fair sharing: when each in turn takes at most an equal share of
// what is left, what the small ones do not need goes to the large ones.
func smallestFirst(needs []cost) []int {
	order := make([]int, len(needs))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(needs[a], needs[b]) })
	return order
}

// head returns the start of text, in at most size bytes. It ends at a line or a word where one is near.
func head(text string, size int) string {
	if size >= len(text) {
		return text
	}
	size = len(clip.Head(text, size))
	for _, boundary := range []byte{'\n', ' '} {
		if at := strings.LastIndexByte(text[:size+1], boundary); at >= size-min(size/4, 120) {
			return text[:at]
		}
	}
	return text[:size]
}

// tail returns the end of text, in at most size bytes. It starts at a line or a word where one is near.
func tail(text string, size int) string {
	if size >= len(text) {
		return text
	}
	start := len(text) - size
	for _, boundary := range []byte{'\n', ' '} {
		if at := strings.IndexByte(text[start-1:], boundary); at >= 0 && at <= min(size/4, 120) {
			return text[start+at:]
		}
	}
	for start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	return text[start:]
}

// shorten bounds a name or a message.
func shorten(text string, size int) string {
	if len(text) <= size {
		return text
	}
	if size == 0 {
		return ""
	}
	return head(text, size) + "…"
}
