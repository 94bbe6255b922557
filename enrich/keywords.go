package enrich

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/taskbrief/taskbrief/internal/text/analysis"
)

const (
	maxKeywords = 10
	// maxKeywordRunes leaves out blobs, which would also swell the Keywords line.
	maxKeywordRunes = 80
	// subjectBoost is how much more a word tells in the subject than in the description.
	subjectBoost = 2
)

type keyword struct {
	word         string
	place, count int32
	inSubject    bool
	weight       float64
}

// keywordTally is the memory that tasks pass on to each other, unless it has grown past maxPooledWords.
type keywordTally struct {
	all    []keyword
	places map[string]int32
}

const maxPooledWords = 1024

var tallies = sync.Pool{New: func() any { return &keywordTally{places: map[string]int32{}} }}

// keywords returns the ten most telling words of a task, in the order in which they appear.
func keywords(subject, description string) []string {
	tally := tallies.Get().(*keywordTally)
	all, places := tally.all, tally.places
	defer func() {
		clear(all)
		clear(places)
		tally.all = all[:0]
		if len(all) <= maxPooledWords {
			tallies.Put(tally)
		}
	}()
	for i, text := range []string{subject, description} {
		for word := range strings.FieldsFuncSeq(fold(text), splitsKeywords) {
			if at, seen := places[word]; seen {
				all[at].count++
			} else {
				places[word] = int32(len(all))
				all = append(all, keyword{word: word, place: int32(len(all)), count: 1, inSubject: i == 0})
			}
		}
	}
	best := mostTelling(all)
	words := make([]string, len(best))
	for i, k := range best {
		words[i] = k.word
	}
	return words
}

// mostTelling keeps the heaviest words that can be keywords, in their order. Of equal ones the earlier stays.
// A weight is emphasis times rarity, which is slow to work out. So a word that could not weigh enough is passed over.
func mostTelling(all []keyword) []keyword {
	heavierFirst := func(a, b keyword) int { return cmp.Or(cmp.Compare(b.weight, a.weight), cmp.Compare(a.place, b.place)) }
	best := make([]keyword, 0, maxKeywords+1)
	for _, k := range all {
		emphasis := k.emphasis()
		if len(best) == maxKeywords && emphasis*analysis.MaxRarity(k.word) <= best[maxKeywords-1].weight || !isKeyword(k.word) {
			continue
		}
		k.weight = emphasis * analysis.Rarity(k.word)
		at, _ := slices.BinarySearchFunc(best, k, heavierFirst)
		best = slices.Insert(best, at, k)
		best = best[:min(len(best), maxKeywords)]
	}
	slices.SortFunc(best, func(a, b keyword) int { return cmp.Compare(a.place, b.place) })
	return best
}

var repeatEmphasis = [...]float64{1, 1.35, 1.55, 1.7}

// emphasis favours repeated words and the subject's. Bare numbers are rare, but seldom say what a task is about.
func (k keyword) emphasis() float64 {
	emphasis := repeatEmphasis[min(int(k.count), len(repeatEmphasis))-1]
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

func isWordRune(r rune) bool {
	if r < utf8.RuneSelf {
		return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
	}
	return unicode.IsLetter(r) || unicode.IsDigit(r) || unicode.IsMark(r)
}
