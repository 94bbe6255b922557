package enrich

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/taskbrief/taskbrief/internal/analysis"
)

const (
	maxKeywords = 10
	// maxKeywordRunes leaves out blobs, which would also swell the Keywords line.
	maxKeywordRunes = 80
	// subjectBoost is how much more a word tells in the subject than in the description.
	subjectBoost = 2
)

type keyword struct {
	word      string
	place     int
	count     int
	inSubject bool
	weight    float64
}

// keywords returns the ten most telling words of a task, in the order in which they appear.
func keywords(subject, description string) []string {
	size := min((len(subject)+len(description))/10, 1024)
	all, places := make([]keyword, 0, size), make(map[string]int, size)
	for i, text := range []string{subject, description} {
		for word := range strings.FieldsFuncSeq(fold(text), splitsKeywords) {
			if at, seen := places[word]; seen {
				all[at].count++
			} else if isKeyword(word) {
				places[word] = len(all)
				all = append(all, keyword{word: word, place: len(all), count: 1, inSubject: i == 0})
			}
		}
	}
	if len(all) > maxKeywords {
		all = mostTelling(all)
	}
	words := make([]string, len(all))
	for i, k := range all {
		words[i] = k.word
	}
	return words
}

// mostTelling keeps the heaviest keywords, in their order. Of equal ones the earlier stays.
// A weight is emphasis times rarity, which is at most 1 and slow to work out. So the most emphatic words go first.
func mostTelling(all []keyword) []keyword {
	heavierFirst := func(a, b keyword) int { return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.place, b.place)) }
	best := make([]keyword, 0, maxKeywords+1)
	for _, emphatic := range []bool{true, false} {
		for _, k := range all {
			if k.isEmphatic() != emphatic {
				continue
			}
			if k.weight = k.emphasis(); len(best) == maxKeywords && heavierFirst(k, best[maxKeywords-1]) > 0 {
				continue
			}
			k.weight *= analysis.Rarity(k.word)
			at, _ := slices.BinarySearchFunc(best, k, heavierFirst)
			best = slices.Insert(best, at, k)
			best = best[:min(len(best), maxKeywords)]
		}
	}
	slices.SortFunc(best, func(a, b keyword) int { return cmp.Compare(a.place, b.place) })
	return best
}

func (k keyword) isEmphatic() bool { return k.count > 1 || k.inSubject }

// emphasis favours repeated words and the subject's. Bare numbers are rare, but seldom say what a task is about.
func (k keyword) emphasis() float64 {
	emphasis := 1 + math.Log(float64(min(k.count, 4)))/2
	if k.inSubject {
		emphasis *= subjectBoost
	}
	if !strings.ContainsFunc(k.word, func(r rune) bool { return r > '9' && r != '_' }) {
		emphasis /= 3
	}
	return emphasis
}

func splitsKeywords(r rune) bool { return r != '-' && r != '_' && !isWordRune(r) }

func isKeyword(word string) bool {
	runes := utf8.RuneCountInString(word)
	return runes > 1 && runes <= maxKeywordRunes && strings.ContainsFunc(word, isWordRune) && !analysis.IsStopWord(word)
}

// fold makes the spellings of a text that differ only in case, or in how accents are encoded, the same.
func fold(text string) string { return strings.ToLower(norm.NFC.String(text)) }
