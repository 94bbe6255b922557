// Package analysis turns text into index terms, in any language and without configuration.
//
// A word always gives the same main term, whatever surrounds it. The language of a text only decides which words
// are stop words, and whether words also give their letter n-grams, which stand in for a stemmer and a
// compound splitter.
//
// Scripts without spaces give groups of characters: singles and pairs in Chinese and Japanese, pairs of syllables in Korean,
// and twos and threes in Thai and its like. A term weighs the share of a word that it stands for, so one scale serves
// every script, and scripts may be mixed. Identifiers, paths, versions and codes give their pieces and the whole.
package analysis

import (
	"strings"
	"sync"
)

// Version changes whenever the same text would give other terms.
const Version = 4

// TermBits is the width of a [Term].
const TermBits = 48

// Term is the hash of an index term.
type Term uint64

// Token is one occurrence of a term.
type Token struct {
	Term Term
	// Weight is the share of a word that the token stands for, so that sums compare between scripts.
	Weight float32
	// Words is that share where n-grams of letters are left out, and 0 for those.
	Words float32
	// Rarity is the prior on how telling the term is, from 0 to 1.
	Rarity float32
	// Start and End place the token's word in the text, in bytes.
	Start, End  int32
	Distinction Distinction
	// Joined marks the term for the whole of an identifier, a code, a version or a path.
	Joined bool
}

// Distinction says whether a term may be worth a hit by itself.
type Distinction uint8

const (
	Ordinary Distinction = iota
	// Name is a path or an identifier that few projects share.
	Name
	// Code is an error code, a ticket number or a commit hash.
	Code
)

// Analyzer cuts texts into tokens and reuses its memory. The zero value is ready. It serves one goroutine at a time.
type Analyzer struct {
	spans  []span
	tokens []Token
	bounds []int
	// spell, if set, receives each term as text.
	spell func(term string)
}

// Analyze returns the text's tokens, which are valid until the next call, and its language.
// It takes a text that does not show its language to be in fallback.
func (a *Analyzer) Analyze(text string, fallback Language) ([]Token, Language) {
	a.tokens = a.tokens[:0]
	a.spans = appendSpans(a.spans[:0], text)
	language := detect(a.spans, fallback)
	for i, s := range a.spans {
		switch {
		case s.script == hangul:
			a.addKorean(text, s)
		case s.script != spaced:
			a.addUnspaced(text, s)
		case !s.word.stopIn.stops(language):
			a.addWord(s, language)
		}
		if language == vietnamese && i > 0 {
			a.addSyllablePair(a.spans[i-1], s)
		}
	}
	return a.tokens, language
}

// Terms returns the text's index terms, in order.
func Terms(text string) []string {
	terms, _ := Spell(text)
	return terms
}

// Spell returns the text's tokens, and the term of each as text.
func Spell(text string) (terms []string, tokens []Token) {
	analyzer := Analyzer{spell: func(term string) { terms = append(terms, term) }}
	tokens, _ = analyzer.Analyze(text, English)
	return terms, tokens
}

// TermsOf returns the terms of some English words.
func TermsOf(words string) (terms []Term) {
	tokens, _ := new(Analyzer).Analyze(words, English)
	for _, token := range tokens {
		terms = append(terms, token.Term)
	}
	return terms
}

const longWord = 12

var rarityAnalyzers = sync.Pool{New: func() any { return new(Analyzer) }}

// Rarity is the prior on how telling a word is: 0 for a stop word, and up to 1 for a code or an identifier.
func Rarity(word string) float64 {
	if IsStopWord(strings.ToLower(normalize(word))) {
		return 0
	}
	// A long word that is joined from others is as rare as any, and taking it apart is slow.
	if len(word) >= longWord && strings.ContainsAny(word, "-_0123456789") && hasLetter(word) && isASCII(word) {
		return 1
	}
	analyzer := rarityAnalyzers.Get().(*Analyzer)
	defer rarityAnalyzers.Put(analyzer)
	tokens, _ := analyzer.Analyze(word, English)
	var highest float32
	for _, token := range tokens {
		highest = max(highest, token.Rarity)
	}
	return float64(highest)
}

const (
	// gramShare is how much of a word's weight goes to its n-grams, where it has them.
	gramShare = 0.65
	// foreignRarity discounts words of languages whose common words we have no list of.
	foreignRarity = 0.85
)

func (a *Analyzer) addWord(s span, language Language) {
	for _, f := range s.word.features {
		token := Token{Term: f.term, Weight: f.weight, Words: f.weight, Rarity: f.rarity, Start: s.start, End: s.end, Distinction: f.distinction, Joined: f.joined}
		if f.gramSize == 0 || f.latin && (language == English || language == vietnamese) {
			a.add(f.text, token)
			continue
		}
		token.Rarity *= foreignRarity
		token.Weight = f.weight * (1 - gramShare)
		a.add(f.text, token)
		token.Weight, token.Words, token.Distinction = f.weight*gramShare, 0, Ordinary
		a.addGrams(f.padded, f.gramSize, token)
	}
}

// addGrams spreads the token's weight over the word's n-grams.
func (a *Analyzer) addGrams(word string, size int, token Token) {
	a.bounds = a.bounds[:0]
	for i := range word {
		a.bounds = append(a.bounds, i)
	}
	a.bounds = append(a.bounds, len(word))
	size = min(size, len(a.bounds)-1)
	count := len(a.bounds) - size
	token.Weight /= float32(count)
	token.Rarity *= gramRarity
	for i := range count {
		gram := word[a.bounds[i]:a.bounds[i+size]]
		token.Term = hash(gramSeed, gram)
		a.add(gram, token)
	}
}

// addSyllablePair serves Vietnamese, which puts spaces inside its words.
func (a *Analyzer) addSyllablePair(first, second span) {
	if first.script != spaced || second.script != spaced || second.start-first.end != 1 ||
		first.word.stopIn.stops(vietnamese) || second.word.stopIn.stops(vietnamese) {
		return
	}
	pair := first.word.lower + " " + second.word.lower
	a.add(pair, Token{Term: hash(wordSeed, pair), Weight: 0.7, Rarity: 0.75, Start: first.start, End: second.end})
}

func (a *Analyzer) add(text string, token Token) {
	a.tokens = append(a.tokens, token)
	if a.spell != nil {
		a.spell(text)
	}
}

// The seeds keep an n-gram apart from a word with the same letters.
const (
	wordSeed = 14695981039346656037
	gramSeed = wordSeed + 1<<32
)

// hash is FNV-1a, folded to [TermBits]. Terms are stored, so it must be the same in every process.
func hash[Text string | []byte](seed uint64, text Text) Term {
	for i := range len(text) {
		seed = (seed ^ uint64(text[i])) * 1099511628211
	}
	return Term((seed ^ seed>>TermBits) & (1<<TermBits - 1))
}
