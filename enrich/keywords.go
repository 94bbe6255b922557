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
				all = append(all, keyword{word: word, count: 1, inSubject: i == 0})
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
func mostTelling(all []keyword) []keyword {
	best := make([]keyword, 0, maxKeywords+1)
	var lightest float64
	for _, k := range all {
		if k.weigh(); len(best) < maxKeywords || k.weight > lightest {
			best = append(best, k)
		}
		if len(best) > maxKeywords {
			lightest = slices.MinFunc(best, func(a, b keyword) int { return cmp.Compare(a.weight, b.weight) }).weight
			at := len(best) - 1
			for best[at].weight != lightest {
				at--
			}
			best = slices.Delete(best, at, at+1)
		}
	}
	return best
}

// weigh favours rare words, repeated ones and the subject's. Bare numbers are rare, but seldom say what a task is about.
func (k *keyword) weigh() {
	k.weight = analysis.Rarity(k.word)
	if k.count > 1 {
		k.weight *= 1 + math.Log(float64(min(k.count, 4)))/2
	}
	if k.inSubject {
		k.weight *= subjectBoost
	}
	if !strings.ContainsFunc(k.word, func(r rune) bool { return r > '9' && r != '_' }) {
		k.weight /= 3
	}
}

func splitsKeywords(r rune) bool { return r != '-' && r != '_' && !isWordRune(r) }

func isKeyword(word string) bool {
	runes := utf8.RuneCountInString(word)
	return runes > 1 && runes <= maxKeywordRunes && strings.ContainsFunc(word, isWordRune) && !analysis.IsStopWord(word)
}

// fold makes the spellings of a text that differ only in case, or in how accents are encoded, the same.
func fold(text string) string { return strings.ToLower(norm.NFC.String(text)) }
