package enrich

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const minCueRunes = 3

// cue is a keyword that can bring a segment back, with its terms, so that "servers" holds "server".
type cue struct {
	keyword string
	terms   []string
}

type cues []cue

func cuesOf(keywords []string) cues {
	var all cues
	for _, keyword := range keywords {
		if utf8.RuneCountInString(keyword) >= minCueRunes {
			all = append(all, cue{keyword, wordTerms(keyword)})
		}
	}
	return all
}

// wordTerms leaves out a word's letter n-grams, the first of which starts with ^. Whether a text has them depends
// on its language, and they would let a word be held by pieces of others.
func wordTerms(word string) []string {
	terms := analysis.Terms(word)
	if grams := slices.IndexFunc(terms, func(term string) bool { return strings.HasPrefix(term, "^") }); grams > 0 {
		return terms[:grams]
	}
	return terms
}

// heldBy lists the keywords that a text holds.
func (c cues) heldBy(text string) []string {
	terms := map[string]bool{}
	for _, term := range analysis.Terms(text) {
		terms[term] = true
	}
	var keywords []string
	for _, cue := range c {
		present := 0
		for _, term := range cue.terms {
			if terms[term] {
				present++
			}
		}
		// Where particles join a word, or nothing divides words, a keyword is a phrase that seldom recurs whole.
		first, _ := utf8.DecodeRuneInString(cue.keyword)
		if present > 0 && (present == len(cue.terms) || analysis.RunsTogether(first) && 2*present >= len(cue.terms)) {
			keywords = append(keywords, cue.keyword)
		}
	}
	return keywords
}

type relevantMessage struct {
	index    int
	keywords []string
}

// rank lists the messages that hold a keyword, those with the most first.
func (c cues) rank(messages []event.Message) []relevantMessage {
	var relevant []relevantMessage
	for i, message := range messages {
		if keywords := c.heldBy(message.Content); len(keywords) > 0 {
			relevant = append(relevant, relevantMessage{i, keywords})
		}
	}
	slices.SortStableFunc(relevant, func(a, b relevantMessage) int { return len(b.keywords) - len(a.keywords) })
	return relevant
}
