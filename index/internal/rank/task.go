package rank

import (
	"slices"
	"strings"
	"unicode"

	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/internal/text/clip"
)

const (
	// maxTextBytes bounds the text that is read from each end of a subject, a body and a recent turn.
	maxTextBytes = 16 << 10
	// maxRecentBytes bounds the recent text that is mined, from the newest turn back, and maxRecentTerms its yield.
	maxRecentBytes = 32 << 10
	maxRecentTerms = 32

	// A word in the subject counts as this many in the body, and one in a pasted log or on a form as this few.
	subjectMentions = 4
	pastedMentions  = 0.15
	formMentions    = 0.05
)

// task is a query's text as terms, in the order in which they first appear.
type task struct {
	analyzer analysis.Analyzer
	terms    []taskTerm
	places   map[analysis.Term]int
	periods  []period
}

// taskTerm is what the query's text says of a term.
type taskTerm struct {
	term analysis.Term
	// text is the word that gave it.
	text string
	// share is how much of a word it stands for, and mentions how often and how prominently the task has it.
	share, mentions float32
	// words is its share where n-grams of letters are left out.
	words float32
	// rarity is how telling it is in the language, from 0 to 1.
	rarity      float32
	distinction analysis.Distinction
	inSubject   bool
	// isIdentifier marks the whole of an identifier or a path.
	isIdentifier bool
	// mayName says that it could be a document's id.
	mayName bool
	// recent is the mentions that it has as a distinctive term of the recent turns. They add to a passage's match, and
	// not to what the task asks for.
	recent float32
}

func (t *task) reset() {
	clear(t.terms)
	clear(t.places)
	t.terms = t.terms[:0]
}

func (r *ranking) readTask() error {
	subject, body := BothEnds(r.query.Subject), BothEnds(r.query.Body)
	body, _ = analysis.Unescape(body)
	fallback, err := r.sessionLanguage()
	if err != nil {
		return err
	}
	form, err := r.findForm(body)
	if err != nil {
		return err
	}
	r.periods = findPeriods(subject, body)

	tokens, language := r.analyzer.Analyze(body, fallback)
	mentionsAt := lineMentions(body)
	for _, token := range tokens {
		if form.holds(body, token) {
			r.note(body, token).mentions += formMentions
		} else {
			r.note(body, token).mentions += mentionsAt(int(token.Start))
		}
	}
	tokens, _ = r.analyzer.Analyze(subject, language)
	for _, token := range tokens {
		t := r.note(subject, token)
		t.mentions, t.inSubject = t.mentions+subjectMentions, true
	}
	if err := r.discountTemplate(subject, tokens, form); err != nil {
		return err
	}
	r.readRecent(r.query.Recent)
	return nil
}

// note returns the term of a token of a text, and adds it if it is new.
func (t *task) note(text string, token analysis.Token) *taskTerm {
	at, seen := t.places[token.Term]
	if !seen {
		at = len(t.terms)
		t.places[token.Term] = at
		t.terms = append(t.terms, taskTerm{term: token.Term, text: text[token.Start:token.End], rarity: token.Rarity})
	}
	term := &t.terms[at]
	term.share, term.distinction = max(term.share, token.Weight), max(term.distinction, token.Distinction)
	term.words = max(term.words, token.Words)
	term.isIdentifier = term.isIdentifier || token.Joined && !unicode.IsDigit(rune(text[token.Start]))
	term.mayName = term.mayName || analysis.MayName(text, token)
	return term
}

// readRecent adds the distinctive terms of the recent turns.
func (t *task) readRecent(turns []string) {
	found, budget := float32(0), maxRecentBytes
	for _, turn := range slices.Backward(turns) {
		turn, _ = analysis.Unescape(BothEnds(turn))
		tokens, _ := t.analyzer.Analyze(turn, analysis.English)
		for _, token := range tokens {
			if token.Distinction == analysis.Ordinary || found == maxRecentTerms {
				continue
			}
			if term := t.note(turn, token); term.recent == 0 {
				found++
				term.recent = 1 / sqrt(found)
			}
		}
		budget -= len(turn) + 1
		if budget <= 0 {
			break
		}
	}
}

// sessionLanguage is the language to assume of a task that does not show its own.
func (r *ranking) sessionLanguage() (analysis.Language, error) {
	fields := []store.Field{store.Prose, store.Manual, store.Code}
	field := fields[max(slices.IndexFunc(fields, func(f store.Field) bool { return r.populationOf(f).Passages > 0 }), 0)]
	marks, err := r.view.Postings(field, store.ForeignMark)
	if 2*r.othersIn(&marks) > r.populationOf(field).Passages {
		return analysis.Other, err
	}
	return analysis.English, err
}

// lineMentions returns a function that says what a word counts for, by its line. Its offsets must not fall.
func lineMentions(text string) func(offset int) float32 {
	var (
		lineEnd  int
		mentions float32
	)
	return func(offset int) float32 {
		for offset >= lineEnd {
			line, _, _ := strings.Cut(text[lineEnd:], "\n")
			mentions = 1
			if analysis.IsPasted(line) {
				mentions = pastedMentions
			}
			lineEnd += len(line) + 1
		}
		return mentions
	}
}

// BothEnds drops the middle of a very long text. People say what they want before or after what they paste.
func BothEnds(text string) string {
	if len(text) <= 2*maxTextBytes {
		return text
	}
	return clip.Head(text, maxTextBytes) + "\n" + text[len(clip.Head(text, len(text)-maxTextBytes)):]
}
