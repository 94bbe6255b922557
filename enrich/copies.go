package enrich

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/taskbrief/taskbrief/pipeline/event"
)

// fingerprint is a text without what its copies may differ in: case, spacing, and the punctuation and markup around its words.
// Every word, number and sign stays, since any of them can make another fact.
type fingerprint struct {
	// words has a space before and after each word.
	words string
	// breaks holds the offsets of the spaces at which a sentence or a line begins or ends, in order.
	breaks []int
}

func fingerprintOf(text string) fingerprint {
	words, breaks := append(make([]byte, 0, len(text)+2), ' '), []int{0}
	for line := range strings.Lines(text) {
		first := true
		for field := range strings.FieldsSeq(line) {
			word, ends := bareWord(field, first)
			first = false
			if word != "" {
				words = append(appendLower(words, word), ' ')
			}
			if ends {
				breaks = append(breaks, len(words)-1)
			}
		}
		breaks = append(breaks, len(words)-1)
	}
	return fingerprint{string(words), breaks}
}

func appendLower(text []byte, word string) []byte {
	start := len(text)
	for _, c := range []byte(word) {
		if c >= utf8.RuneSelf {
			return append(text[:start], strings.ToLower(word)...)
		}
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		text = append(text, c)
	}
	return text
}

// bareWord takes the punctuation and markup from around a field, and says whether it ends a sentence.
func bareWord(field string, startsLine bool) (word string, ends bool) {
	first, _ := utf8.DecodeRuneInString(field)
	last, _ := utf8.DecodeLastRuneInString(field)
	if isWordRune(first) && isWordRune(last) { // as most are, and trimming is slow
		return field, false
	}
	if isWordRune(first) && (last == '.' || last == ',') {
		word = field[:len(field)-1]
		if before, _ := utf8.DecodeLastRuneInString(word); isWordRune(before) {
			return word, last == '.'
		}
	}
	word = strings.TrimRight(strings.TrimLeft(field, "\"'`([“‘"), "\"'`)]”’")
	ends = strings.TrimRight(word, ".!?。") != word
	if isEmphasis := strings.HasPrefix(word, "**") || strings.HasSuffix(strings.TrimRight(word, ".,;:!?"), "**"); isEmphasis && len(word) > 2 {
		word = strings.ReplaceAll(word, "**", "")
	}
	word = strings.TrimRight(word, "\"'`)]”’.,;:!?。")
	if isBullet := startsLine && strings.Trim(word, "#*•") == ""; isBullet || word == "—" || word == "–" {
		return "", ends
	}
	return word, ends
}

// within reports whether other holds all of f, as whole sentences. "Deploy on Friday" is not within "Never deploy on Friday".
func (f fingerprint) within(other fingerprint) bool {
	for _, start := range other.breaks {
		if strings.HasPrefix(other.words[start:], f.words) {
			if _, ends := slices.BinarySearch(other.breaks, start+len(f.words)-1); ends && (f.words == other.words || len(f.words) >= minContainedBytes) {
				return true
			}
		}
	}
	return false
}

// minContainedBytes keeps a word or two, which say something else under another heading, from being found within a text.
const minContainedBytes = 16

// A rewording has at most maxNewWords that the original lacks, and they have a share of nearly in common. Two reports on
// one form share more than that, but each has more words of its own.
const (
	maxNewWords = 3
	nearly      = 0.7
)

// rewords reports whether a finding says what an earlier one does, but for a word or two.
func (f finding) rewords(earlier finding) bool {
	mine, theirs := f.fingerprint().words, earlier.print.words
	if f.excerpt.Title != "" && earlier.excerpt.Title != "" {
		mine, theirs = mine+fingerprintOf(f.excerpt.Title).words, theirs+fingerprintOf(earlier.excerpt.Title).words
	}
	words, known, added := strings.Fields(mine), strings.Fields(theirs), 0
	for _, word := range words {
		if !slices.Contains(known, word) {
			added++
		}
	}
	return added <= maxNewWords && float64(len(words)-added) >= nearly*float64(max(len(words), len(known)))
}

// texts is a set of texts that a new one must not repeat. Fingerprints are taken only once there is one to test.
type texts struct {
	pending []string
	prints  []fingerprint
}

func (t *texts) add(f fingerprint) { t.prints = append(t.prints, f) }

func (t *texts) hold(f fingerprint) bool {
	for _, text := range t.pending {
		t.add(fingerprintOf(text))
	}
	t.pending = nil
	return slices.ContainsFunc(t.prints, f.within)
}

// isNewer goes by time, and then by arrival.
func (f finding) isNewer(other finding) bool {
	return cmp.Or(f.excerpt.Time.Compare(other.excerpt.Time), cmp.Compare(f.excerpt.Seq, other.excerpt.Seq)) > 0
}

// compareCopies says whether a finding repeats one that is shown, and if so, whether it should stand for both.
func compareCopies(f, shown finding) (repeats, takesOver bool) {
	inShown, holdsShown := f.print.within(shown.print), shown.print.within(f.print)
	if !inShown && !holdsShown {
		return false, false
	}
	// Copies often differ in nothing but their titles. But a title may be all that says which thing a text is about.
	if f.excerpt.Title != "" && shown.excerpt.Title != "" && !strings.EqualFold(f.excerpt.Title, shown.excerpt.Title) {
		if f.matchesMoreThan(shown) {
			return false, false
		} else if shown.matchesMoreThan(f) {
			return inShown, false
		}
	}
	if f.isNewer(shown) && f.from == shown.from && f.Kind != event.KindCode {
		// A newer text that says less may have taken something back, unless only its excerpt is shorter.
		return holdsShown || f.excerpt.Truncated, holdsShown
	}
	return inShown, false
}

func (f finding) matchesMoreThan(other finding) bool {
	title := strings.ToLower(f.excerpt.Title)
	return slices.ContainsFunc(f.excerpt.Matched, func(word string) bool {
		return strings.Contains(title, word) && !slices.Contains(other.excerpt.Matched, word)
	})
}
