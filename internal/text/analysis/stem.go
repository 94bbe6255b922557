package analysis

import (
	_ "embed"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"github.com/blevesearch/snowballstem/russian"
	"golang.org/x/text/unicode/norm"
)

//go:embed words/irregular.txt
var irregularList string

// irregular maps the English forms that no suffix rule reaches to their base.
var irregular = func() map[string]string {
	bases := map[string]string{}
	for pair := range strings.FieldsSeq(irregularList) {
		form, base, _ := strings.Cut(pair, ":")
		bases[form] = base
	}
	return bases
}()

// stem picks the stemmer by script, so that it needs no guess at the language.
func stem(folded string) string {
	first, _ := utf8.DecodeRuneInString(folded)
	switch {
	case len(folded) > maxTermBytes:
		return folded
	case first >= 'a' && first <= 'z':
		if base, ok := irregular[folded]; ok {
			folded = base
		}
		return snowball(english.Stem, folded)
	case unicode.Is(unicode.Cyrillic, first):
		return snowball(russian.Stem, folded)
	case unicode.Is(unicode.Arabic, first):
		return trimSuffix(folded, 3, "ها", "ان", "ات", "ون", "ين", "يه", "ه", "ي")
	case unicode.Is(unicode.Devanagari, first):
		return trimSuffix(folded, 2, "ियों", "ियां", "ाओं", "ाएं", "ों", "ें", "ा", "ि", "ी", "े", "ो")
	default:
		return folded
	}
}

func snowball(stemmer func(*snowballstem.Env) bool, word string) string {
	env := snowballstem.NewEnv(word)
	stemmer(env)
	return env.Current()
}

// trimSuffix removes the first of the suffixes that leaves at least keep characters.
func trimSuffix(word string, keep int, suffixes ...string) string {
	for _, suffix := range suffixes {
		if rest, ok := strings.CutSuffix(word, suffix); ok && utf8.RuneCountInString(rest) >= keep {
			return rest
		}
	}
	return word
}

var plainLetters = strings.NewReplacer(
	"ß", "ss", "æ", "ae", "œ", "oe", "ø", "o", "ı", "i", "ł", "l", "đ", "d", "ς", "σ",
	"ة", "ه", "ى", "ي", "ی", "ي", "ک", "ك", "ـ", "", "ँ", "ं",
)

var plainCyrillic = strings.NewReplacer("ё", "е", "\u0301", "")

// fold removes what writers often leave out: accents, vowel points, and the Arabic article.
func fold(lower string) string {
	if isASCII(lower) {
		return lower
	}
	first, _ := utf8.DecodeRuneInString(lower)
	if unicode.Is(unicode.Cyrillic, first) {
		return plainCyrillic.Replace(lower)
	}
	folded := plainLetters.Replace(strings.Map(func(r rune) rune {
		// The marks from Devanagari on are vowels, all but its dot below.
		if r < 0x0900 && unicode.IsMark(r) || r == 0x093C {
			return -1
		}
		return r
	}, norm.NFD.String(lower)))
	if unicode.Is(unicode.Arabic, first) {
		for _, article := range []string{"وال", "بال", "كال", "فال", "ال", "لل", "و"} {
			if rest, ok := strings.CutPrefix(folded, article); ok && utf8.RuneCountInString(rest) >= 3 {
				return rest
			}
		}
	}
	return folded
}

// gramSize is smaller for the scripts that write few vowels, whose words are short.
func gramSize(first rune) int {
	if unicode.In(first, unicode.Arabic, unicode.Hebrew) {
		return 3
	}
	return 4
}
