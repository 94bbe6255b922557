package analysis

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// script says how a run of characters is cut into terms.
type script uint8

const (
	separator script = iota
	// spaced is every script that puts spaces between words, and digits.
	spaced
	hangul
	// ideographic is Chinese and Japanese.
	ideographic
	// clustered is Thai, Lao, Khmer and Burmese: letters with marks, and no spaces.
	clustered
	// mark belongs to the character before it.
	mark
)

// span is a run of one script. In a spaced script it is a word, or words joined as in a path.
type span struct {
	start, end int32
	script     script
	// word is set for a spaced script.
	word *word
}

// maxJoinedBytes is the length from which a span takes in no more joined words.
const maxJoinedBytes = 160

func appendSpans(spans []span, text string) []span {
	for start := 0; start < len(text); {
		class, size := scriptAt(text, start)
		if class == separator || class == mark {
			start += size
			continue
		}
		end := spanEnd(text, start, class)
		s := span{start: int32(start), end: int32(end), script: class}
		if class == spaced {
			s.end += int32(signsAfter(text[start:end], text[end:]))
			s.word = cachedWord(text[start:s.end])
		}
		spans = append(spans, s)
		start = int(s.end)
	}
	return spans
}

// signsAfter returns the length of the signs that make a language's name of a word's last letter, as in C++, C/C++
// and C#, but not in count++ or i++.
func signsAfter(word, rest string) int {
	if rest == "" || rest[0] != '+' && rest[0] != '#' {
		return 0
	}
	switch letter := strings.ToLower(word[strings.LastIndexAny(word, "/-")+1:]); {
	case strings.HasPrefix(rest, "++") && (letter == "c" || letter == "g"):
		return len("++")
	case rest[0] == '#' && (letter == "c" || letter == "f"):
		return len("#")
	}
	return 0
}

func spanEnd(text string, start int, class script) int {
	end := start
	for end < len(text) {
		if class == spaced && asciiScripts[text[end]] == spaced {
			end++
			continue
		}
		next, size := scriptAt(text, end)
		if next != class && next != mark {
			if class != spaced || end-start >= maxJoinedBytes {
				break
			}
			if size = joinerAt(text, end); size == 0 {
				break
			}
		}
		end += size
	}
	return end
}

// joinerAt returns the length of the punctuation at i if it joins two words, and otherwise 0.
func joinerAt(text string, i int) int {
	size := 1
	switch text[i] {
	case '-', '.', '/':
	case '_', ':', '\\':
		if i+1 < len(text) && text[i+1] == text[i] {
			size = 2
		}
	default:
		return 0
	}
	if i+size == len(text) {
		return 0
	}
	if next, _ := scriptAt(text, i+size); next != spaced {
		return 0
	}
	return size
}

var asciiScripts = func() (table [256]script) {
	for _, c := range "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" {
		table[c] = spaced
	}
	return table
}()

func scriptAt(text string, i int) (class script, size int) {
	if text[i] < utf8.RuneSelf {
		return asciiScripts[text[i]], 1
	}
	r, size := utf8.DecodeRuneInString(text[i:])
	return scriptOf(r), size
}

func scriptOf(r rune) script {
	switch {
	case r >= 0xAC00 && r <= 0xD7A3:
		return hangul
	case r >= 0x4E00 && r <= 0x9FFF:
		return ideographic
	case unicode.IsMark(r) || isInvisible(r):
		return mark
	case unicode.IsDigit(r):
		return spaced
	case !unicode.IsLetter(r):
		return separator
	case r < 0x0E00:
		return spaced
	case unicode.Is(unicode.Hangul, r):
		return hangul
	case unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana) || strings.ContainsRune("ーｰﾞﾟ", r):
		return ideographic
	case unicode.In(r, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar):
		return clustered
	default:
		return spaced
	}
}

// RunsTogether reports a letter of a script in which nothing divides words, or in which particles join them.
func RunsTogether(r rune) bool {
	class := scriptOf(r)
	return class == hangul || class == ideographic || class == clustered
}

// isInvisible reports the soft hyphen and the zero-width joiners, which sit inside words.
func isInvisible(r rune) bool {
	return r == 0xAD || r == 0x200C || r == 0x200D
}
