package inspector

import (
	"cmp"
	"slices"

	"github.com/taskbrief/taskbrief/internal/text/analysis"
)

// maxMarks keeps a long text from becoming more elements than a browser lays out quickly.
const maxMarks = 2000

// span is a stretch of text, and the marked word after it. The template escapes both.
type span struct{ Text, Mark string }

// marked cuts a text at the given words, in whatever form the index would match them.
func marked(text string, words []string) (spans []span) {
	if len(words) == 0 {
		return []span{{Text: text}}
	}
	tokens, language := new(analysis.Analyzer).Analyze(text, analysis.English)
	wanted := termsOf(words, language)
	tokens = slices.DeleteFunc(tokens, func(token analysis.Token) bool { return !wanted[token.Term] })
	slices.SortFunc(tokens, func(a, b analysis.Token) int { return cmp.Compare(a.Start, b.Start) })
	var done int32
	for n := 0; n < len(tokens) && len(spans) < maxMarks; {
		start, end := tokens[n].Start, tokens[n].End
		for ; n < len(tokens) && tokens[n].Start <= end; n++ {
			end = max(end, tokens[n].End)
		}
		spans, done = append(spans, span{text[done:start], text[start:end]}), end
	}
	return append(spans, span{Text: text[done:]})
}

// termsOf leaves out a word's slight terms, such as its first syllable, which many other words have too.
func termsOf(words []string, language analysis.Language) map[analysis.Term]bool {
	var analyzer analysis.Analyzer
	terms := map[analysis.Term]bool{}
	for _, word := range words {
		tokens, _ := analyzer.Analyze(word, language)
		var heaviest float32
		for _, token := range tokens {
			heaviest = max(heaviest, token.Weight)
		}
		for _, token := range tokens {
			terms[token.Term] = terms[token.Term] || token.Weight > heaviest/2
		}
	}
	return terms
}
