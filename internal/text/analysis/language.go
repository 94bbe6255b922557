package analysis

import (
	_ "embed"
	"math/bits"
	"strings"
)

// Language is a guess at a text's language. It matters only for words in the Latin alphabet.
type Language uint8

const (
	English Language = iota
	// Other is a language without a list of stop words, or none that shows.
	Other
	vietnamese
	// firstListed numbers the rest, in the order of their lists.
	firstListed
)

// languages is a set of languages.
type languages uint32

// everywhere marks the stop words of scripts other than Latin, which cannot be mistaken for English.
const everywhere languages = 1<<English | 1<<Other

func (set languages) stops(language Language) bool {
	return set&(1<<English|1<<language) != 0
}

var (
	//go:embed words/stop.txt
	stopLists string
	//go:embed words/lookalikes.txt
	lookalikeList string

	stopWords = readStopWords()
	// lookalikes are stop words elsewhere, but words, names or abbreviations in English.
	lookalikes = setOf(lookalikeList)
)

// readStopWords reads one list a line, each led by its language's code.
func readStopWords() map[string]languages {
	words := map[string]languages{}
	next := firstListed
	for line := range strings.Lines(stopLists) {
		code, list, _ := strings.Cut(line, " ")
		var set languages
		switch code {
		case "en":
			set = 1 << English
		case "vi":
			set = 1 << vietnamese
		case "ru", "el", "ar", "he", "hi", "ko":
			set = everywhere
		default:
			set = 1 << next
			next++
		}
		for word := range strings.FieldsSeq(list) {
			words[word] |= set
		}
	}
	return words
}

// IsStopWord reports whether a lower-cased word says nothing about a text's topic. A word that carries meaning in
// English, such as "die" or "pod", is never one.
func IsStopWord(word string) bool {
	set := stopWords[word]
	return set.stops(English) || set != 0 && !lookalikes[word]
}

// hintsOf returns the languages that a word is evidence for.
func hintsOf(w *word) languages {
	switch {
	case w.stopIn == everywhere || len(w.lower) == 1:
		return 0
	case w.stopIn != 0 && !w.stopIn.stops(English) && lookalikes[w.lower]:
		return w.stopIn | 1<<English
	case w.stopIn != 0:
		return w.stopIn
	case len(w.features) != 1 || !w.features[0].latin:
		return 0
	case strings.ContainsAny(w.lower, "ơưđạảấầẩẫậắằẳẵặẹẻẽếềểễệỉịọỏốồổỗộớờởỡợụủứừửữựỳỷỹ"):
		return 1 << vietnamese
	case !isASCII(w.lower):
		return ^languages(1 << English)
	case isCommon(w.features[0].text):
		return 1 << English
	default:
		return 0
	}
}

// detect counts the words that speak for each language. A tie with English goes to fallback.
func detect(spans []span, fallback Language) Language {
	var votes [32]int
	for _, s := range spans {
		if s.word == nil {
			continue
		}
		for set := s.word.hints; set != 0; set &= set - 1 {
			votes[bits.TrailingZeros32(uint32(set))]++
		}
	}
	best := Other
	for language := best + 1; int(language) < len(votes); language++ {
		if votes[language] > votes[best] {
			best = language
		}
	}
	if foreign := votes[best]; foreign > votes[English] || foreign == votes[English] && fallback != English {
		return best
	}
	return English
}
