package rank

import (
	"cmp"
	"strings"

	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
)

// This file tells whether a task names a subject at all. "Commit this and push" does not: every project uses its words about
// as often as any other.

const (
	// A task of more than subjectWords always has a subject.
	subjectWords = 20
	// A history of fewHistoryWords is half too short to show which words are the project's own, and so is a source tree of
	// fewCodeWords.
	fewHistoryWords = 2000
	fewCodeWords    = 20000
	// A word of nameTopicality may be a name, such as "invoices" or "Mailgun".
	nameTopicality = 0.88
)

// weighSubject describes a short task's words. It returns nil for a task that has a subject anyway.
func (r *ranking) weighSubject() (*features, error) {
	var words float32
	for i := range r.task.terms {
		words += r.task.terms[i].ownWords()
	}
	if r.query.Deliberate || words > subjectWords {
		return nil, nil
	}
	historySize, codeSize := float32(r.populationOf(store.Prose).Words), float32(r.populationOf(store.Code).Words)
	var topical, inHistory, inCode []analysis.Telling
	var names float32
	for i := range r.task.terms {
		t := &r.task.terms[i]
		if t.ownWords() == 0 {
			continue
		}
		history, historyErr := r.view.Postings(store.Prose, t.term)
		code, codeErr := r.view.Postings(store.Code, t.term)
		manual, manualErr := r.view.Postings(store.Manual, t.term)
		if err := cmp.Or(historyErr, codeErr, manualErr); err != nil {
			return nil, err
		}
		isKnown := r.othersIn(&history)+code.Len()+manual.Len() > 0
		// In a script without spaces, a pair of characters that the session lacks is often where two words meet.
		if t.ownWords() < 0.5 && !isKnown {
			continue
		}
		usage := analysis.UsageOf(t.term, t.rarity)
		if isKnown && t.ownWords() >= 1 && usage.Topicality() >= nameTopicality {
			names++
		}
		topical = append(topical, analysis.Telling{Value: usage.Topicality(), Words: t.ownWords()})
		inHistory = append(inHistory, analysis.Telling{Value: keyness(r.othersIn(&history), historySize, usage), Words: t.ownWords()})
		inCode = append(inCode, analysis.Telling{Value: keyness(code.Len(), codeSize, usage), Words: t.ownWords()})
	}
	// A task of nothing but names that the session knows is about them, however seldom they came up.
	if names > 0 && names >= words && int(names) >= len(strings.Fields(r.query.Subject+" "+r.query.Body)) {
		return nil, nil
	}
	documents := float32(r.populationOf(store.Prose).Records) // one long log is no history
	shortHistory := max(fewHistoryWords/(fewHistoryWords+historySize), fewDocuments/(fewDocuments+documents))
	f := new(features)
	f[topicalWords] = analysis.MostTelling(topical)
	f[historyWords] = analysis.MostTelling(inHistory) * (1 - shortHistory)
	f[codeWords] = analysis.MostTelling(inCode) * shortHistory // code says "test" and "error" more than any commit does
	f[topicalAmongFew] = f[topicalWords] * shortHistory * fewCodeWords / (fewCodeWords + codeSize)
	return f, nil
}

// keyness is the logarithm of how much more often some text holds a word than projects usually do.
func keyness(holders int, written float32, usage analysis.Usage) float32 {
	return log(float32(holders+1) / (float32(usage.Rate*written) + 1))
}

// ownWords is how many words the term stands for in the task's own text, and not only in its recent turns.
func (t *taskTerm) ownWords() float32 {
	if t.mentions == 0 {
		return 0
	}
	return t.words
}

// lowerWithoutSubject lowers the scores of a task that is more likely to have no subject than to have one. The loss grows with
// the square of those log-odds, so a very good match outlasts a slight doubt, and none outlasts "continue".
func (r *ranking) lowerWithoutSubject(hits []Hit) {
	if r.subject == nil {
		return
	}
	against := -subjectModel.logOdds(r.subject)
	if against <= 0 {
		return
	}
	loss := float64(against * (1 + against))
	for i := range hits {
		hits[i].setScore(sigmoid(search.LogOdds(hits[i].Score)-loss), "no_subject", sigmoid(against))
	}
}
