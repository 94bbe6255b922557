package analysis

import (
	_ "embed"
	"strings"
	"sync"
	"unicode/utf8"
)

var (
	//go:embed words/everyday.txt
	everydayList string
	//go:embed words/familiar.txt
	familiarList string
)

const (
	everydayRarity = 0.3
	familiarRarity = 0.45
	// gramRarity discounts an n-gram against its word, since other words share it.
	gramRarity = 0.85
)

// commonWords holds the rarity of common English words, by stem.
var commonWords = sync.OnceValue(func() map[string]float32 {
	rarities := map[string]float32{}
	for word := range strings.FieldsSeq(familiarList) {
		rarities[stem(word)] = familiarRarity
	}
	for word := range strings.FieldsSeq(everydayList) {
		rarities[stem(word)] = everydayRarity
	}
	return rarities
})

func isCommon(stem string) bool {
	_, common := commonWords()[stem]
	return common
}

// plainRarity falls back on length for a word in no list: in every language, frequent words are short.
func plainRarity(stem, word string) float32 {
	if rarity, common := commonWords()[stem]; common {
		return rarity
	}
	length := utf8.RuneCountInString(word)
	if !hasLetter(word) {
		return min(0.15+0.12*float32(length), 0.9)
	}
	return lettersRarity(length)
}

// MaxRarity bounds the [Rarity] of a word in lower case from above, and costs far less.
func MaxRarity(word string) float64 {
	if strings.ContainsFunc(word, func(r rune) bool { return r < 'a' || r > 'z' }) {
		return 1
	}
	return float64(lettersRarity(len(word)))
}

func lettersRarity(letters int) float32 { return min(0.6+0.025*float32(letters), 0.9) }

// wholeRarity is the rarity of a joined form: an identifier, a code, a version or a path.
func wholeRarity(text string) float32 {
	return min(0.6+0.05*float32(len(text)), 1)
}
