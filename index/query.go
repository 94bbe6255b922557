package index

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/internal/analysis"
)

const (
	// maxQueryBytes bounds the text that is read from each end of a query's subject and body.
	maxQueryBytes = 16 << 10
	// maxLookups bounds the terms that are looked up, and maxTerms those that are scored.
	maxLookups = 512
	maxTerms   = 192
	// queryWords is how many words' worth of terms make the query.
	queryWords = 24

	// A word in the subject counts as this many in the body, and one in a pasted log or stack trace as this few.
	subjectMentions = 4
	pastedMentions  = 0.15
)

// queryWord is a term of the query, as an excerpt needs it.
type queryWord struct {
	term   analysis.Term
	weight float32
	// text is the query's word that gave the term.
	text string
}

// wordSet has one bit for each of a query's first words, and the last bit for all the rest.
type wordSet uint32

const lastWordBit = 31

func wordBit(i int) wordSet { return 1 << min(i, lastWordBit) }

// queryTerm is a term of the query, with what is known of it.
type queryTerm struct {
	queryWord
	// share is how much of a word it stands for, and mentions how often and how prominently the query has it.
	share, mentions float32
	// prominence is that of its most prominent mention.
	prominence  float32
	rarity      float32
	distinction analysis.Distinction
	postings    postingList
	// frequency counts the passages that hold it, less the asking task's own.
	frequency int
	// bit stands for it in a tally.
	bit wordSet
}

// bag collects a query's terms, in the order in which they first appear.
type bag struct {
	analyzer analysis.Analyzer
	terms    []queryTerm
	places   map[analysis.Term]int
}

func (b *bag) reset() {
	clear(b.terms)
	clear(b.places)
	b.terms = b.terms[:0]
}

// add counts the text's terms. A term's prominence is given by where its word starts.
func (b *bag) add(text string, fallback analysis.Language, prominence func(offset int) float32) analysis.Language {
	if b.places == nil {
		b.places = map[analysis.Term]int{}
	}
	tokens, language := b.analyzer.Analyze(text, fallback)
	for _, token := range tokens {
		at, seen := b.places[token.Term]
		if !seen {
			at = len(b.terms)
			b.places[token.Term] = at
			b.terms = append(b.terms, queryTerm{queryWord: queryWord{term: token.Term, text: text[token.Start:token.End]}, rarity: token.Rarity})
		}
		t := &b.terms[at]
		t.share, t.distinction = max(t.share, token.Weight), max(t.distinction, token.Distinction)
		mentions := prominence(int(token.Start))
		t.mentions, t.prominence = t.mentions+mentions, max(t.prominence, mentions)
	}
	return language
}

// weighQuery picks the query's most telling terms and weighs them.
func (r *ranking) weighQuery(ctx context.Context) error {
	fallback, err := r.sessionLanguage()
	if err != nil {
		return err
	}
	subject, body := bothEnds(r.query.Subject), bothEnds(r.query.Body)
	r.periods = findPeriods(subject, body)
	language := r.bag.add(body, fallback, lineProminence(body))
	r.bag.add(subject, language, func(int) float32 { return subjectMentions })

	terms := make([]*queryTerm, len(r.bag.terms))
	for i := range terms {
		terms[i] = &r.bag.terms[i]
	}
	if len(terms) > maxLookups {
		for i := range terms {
			terms[i].weight = terms[i].emphasis() * terms[i].rarity
		}
		sortByWeight(terms)
	}
	r.distinctive = exactTermsOf(terms)
	terms = terms[:min(len(terms), maxLookups)]
	for i := range terms {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := r.lookUp(terms[i]); err != nil {
			return err
		}
	}
	r.topicality = r.averageCoverage(terms)
	for i := range terms {
		terms[i].weight = terms[i].emphasis() * r.informativeness(terms[i])
	}
	sortByWeight(terms)
	r.choose(terms)
	return nil
}

// choose keeps the heaviest terms that the session holds. Those that it lacks still count in the full weight: they
// are what the task is about and no document is.
func (r *ranking) choose(byWeight []*queryTerm) {
	var wordsAsked, wordsChosen float32
	r.terms = byWeight[:0]
	for _, t := range byWeight {
		t.weight *= t.share
		if wordsAsked < queryWords {
			wordsAsked += t.share
			r.fullWeight += float64(t.weight)
			r.crowding += float64(float64(t.weight) * math.Log1p(float64(t.frequency)))
		}
		if wordsChosen < queryWords && len(r.terms) < maxTerms && t.frequency > 0 {
			wordsChosen += t.share
			r.terms = append(r.terms, t)
		}
	}
	if r.fullWeight > 0 {
		r.crowding /= r.fullWeight
	}
	sortByWeight(r.terms)
	r.words = make([]queryWord, len(r.terms))
	for i := range r.terms {
		r.words[i], r.terms[i].bit = r.terms[i].queryWord, wordBit(i)
	}
}

func sortByWeight(terms []*queryTerm) {
	slices.SortFunc(terms, func(a, b *queryTerm) int {
		if a.weight != b.weight {
			return cmp.Compare(b.weight, a.weight)
		}
		return cmp.Compare(a.term, b.term)
	})
}

// lookUp fills in a term's postings and frequency.
func (r *ranking) lookUp(t *queryTerm) (err error) {
	t.postings, err = r.postingsOf(t.term)
	t.frequency = t.postings.size()
	for _, ordinal := range r.own {
		if t.postings.countIn(ordinal) > 0 {
			t.frequency--
		}
	}
	return err
}

// averageCoverage returns the share of the query that the average passage holds.
func (r *ranking) averageCoverage(terms []*queryTerm) float64 {
	var held, all float64
	for i := range terms {
		weight := float64(terms[i].emphasis() * terms[i].share * terms[i].rarity)
		held, all = held+float64(weight*float64(terms[i].frequency)), all+weight
	}
	if held == 0 {
		return 0
	}
	return held / all / r.population
}

// sessionLanguage is the language to assume of a query that does not show its own.
func (r *ranking) sessionLanguage() (analysis.Language, error) {
	mark := queryTerm{queryWord: queryWord{term: foreignMark}}
	err := r.lookUp(&mark)
	if 2*float64(mark.frequency) > r.population {
		return analysis.Other, err
	}
	return analysis.English, err
}

// bothEnds drops the middle of a very long text. People say what they want before or after what they paste.
func bothEnds(text string) string {
	if len(text) <= 2*maxQueryBytes {
		return text
	}
	return text[:runeStart(text, maxQueryBytes)] + "\n" + text[runeStart(text, len(text)-maxQueryBytes):]
}

// lineProminence returns a function that tells prose from pasted output. Its offsets must not fall.
func lineProminence(text string) func(offset int) float32 {
	var (
		lineEnd    int
		prominence float32
	)
	return func(offset int) float32 {
		for offset >= lineEnd {
			line, _, _ := strings.Cut(text[lineEnd:], "\n")
			lineEnd += len(line) + 1
			if prominence = 1; isPasted(line) {
				prominence = pastedMentions
			}
		}
		return prominence
	}
}

// isPasted recognises a stack frame or a line of a log.
func isPasted(line string) bool {
	line = strings.TrimSpace(line)
	for _, start := range []string{"at ", `File "`, "from /", "#", "/"} {
		if strings.HasPrefix(line, start) && strings.ContainsAny(line, ":,(") && strings.ContainsAny(line[len(line)-1:], ")]>0123456789abcdef") &&
			strings.ContainsAny(line, "0123456789") {
			return true
		}
	}
	head := line[:min(len(line), 48)]
	return hasClockTime(head) || strings.Contains(head, "INFO") || strings.Contains(head, "DEBUG")
}

// hasClockTime looks for hours, minutes and seconds.
func hasClockTime(text string) bool {
	for i := 1; i+5 < len(text); i++ {
		if text[i] == ':' && text[i+3] == ':' && isDigit(text[i-1]) && isDigit(text[i+1]) && isDigit(text[i+2]) && isDigit(text[i+4]) {
			return true
		}
	}
	return false
}

func isDigit(c byte) bool { return c >= '0' && c <= '9' }
