package rank

import (
	"context"
	"slices"

	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/text/analysis"
	"github.com/taskbrief/taskbrief/internal/text/filekind"
)

// How likely a document is to help for one term alone, whatever the model says of the rest. There are no labels to fit
// these on: boards that are fit to publish have had their ids taken out.
const (
	namedReason  = 0.8
	codeReason   = 0.4
	recentReason = 0.3
)

const (
	// maxReasons bounds the terms that are looked up.
	maxReasons = 128
	// A term in more documents than both of these allow is the session's everyday vocabulary.
	maxExactDocuments = 8
	maxExactShare     = 0.01
)

// findExact returns the documents that the task names, and those that hold an error code or a hash of the task, or a
// distinctive term of the recent turns. Scored holds what the model says of some of them.
func (r *ranking) findExact(ctx context.Context, scored []Hit) ([]Hit, error) {
	if r.query.ExactLimit <= 0 {
		return nil, nil
	}
	found := exactHits{ranking: r}
	for i, lookups := 0, 0; i < len(r.task.terms) && lookups < maxReasons; i++ {
		t := &r.task.terms[i]
		if t.mayName {
			found.addHolders(t, store.ID, namedReason)
		}
		if reason := t.reason(); reason > 0 {
			found.addHolders(t, store.Prose, reason)
			found.addHolders(t, store.Code, reason)
			lookups++
		}
	}
	if found.err != nil || len(found.hits) == 0 {
		return nil, found.err
	}

	hits, words := found.hits, wordsOf(found.terms)
	for i := range hits {
		h := &hits[i]
		h.Score, h.Via, h.Words = h.reason, "exact", words
		if at := slices.IndexFunc(scored, func(s Hit) bool { return s.Ordinal == h.Ordinal }); at >= 0 {
			h.model, h.features, h.changes, h.Score = scored[at].model, scored[at].features, scored[at].changes, scored[at].Score
			h.setScore(either(h.reason, h.Score), "exact_term", h.reason)
		}
	}
	r.sortHits(hits)
	isRepeat := r.repeats()
	hits = slices.DeleteFunc(hits, func(h Hit) bool { return isRepeat(h.Ordinal) })
	return hits[:min(len(hits), r.query.ExactLimit)], ctx.Err()
}

// reason is 0 for a term that is only evidence.
func (t *taskTerm) reason() float64 {
	switch {
	case t.distinction == analysis.Code && (t.mentions > formMentions*2 || t.recent > 0):
		return codeReason
	case t.recent > 0:
		return recentReason
	default:
		return 0
	}
}

// either is the likelihood that one of two independent reasons holds.
func either(a, b float64) float64 { return 1 - float64((1-a)*(1-b)) }

// exactHits collects the passages that hold the terms, and keeps the first error.
type exactHits struct {
	*ranking
	hits  []Hit
	terms []*term
	err   error
}

func (e *exactHits) addHolders(t *taskTerm, field store.Field, reason float64) {
	if e.err != nil || e.view.Population(field).Passages == 0 {
		return
	}
	var postings, defined store.PostingList
	if postings, e.err = e.view.Postings(field, t.term); e.err != nil || !e.isRare(field, &postings) {
		return
	}
	if field == store.Code {
		defined, e.err = e.view.Postings(store.Defined, t.term)
	}
	bit := search.WordBit(len(e.terms))
	e.terms = append(e.terms, &term{taskTerm: t, weight: 1})
	for p := range postings.All() {
		record := e.view.Record(p.Ordinal())
		if !e.Admits(record.Document()) {
			continue
		}
		at := slices.IndexFunc(e.hits, func(h Hit) bool { return h.Ordinal == p.Ordinal() })
		if at < 0 {
			at, e.hits = len(e.hits), append(e.hits, Hit{Ordinal: p.Ordinal()})
		}
		// In code, a definition says more than a use, and a use in a test less still.
		share := 1.0
		if field == store.Code && defined.In(p.Ordinal()).Count() != store.MaxCount {
			share = 0.75
			if record.Role() != filekind.Source {
				share = 0.5
			}
		}
		h := &e.hits[at]
		h.reason = either(h.reason, share*reason)
		h.Held |= bit
		if len(e.hits) >= maxExactPassages {
			return
		}
	}
}

// maxExactPassages bounds the passages that one term adds to, as a long log may hold it in every one.
const maxExactPassages = 256

// isRare counts a long document once, however many of its passages hold the term, and a task once with its result.
func (e *exactHits) isRare(field store.Field, postings *store.PostingList) bool {
	allowed := max(maxExactDocuments, int(maxExactShare*float64(e.populationOf(field).Passages)))
	documents := 0
	var previous *store.Document
	for p := range postings.All() {
		if d := e.view.Record(p.Ordinal()).Document(); d != previous && !slices.Contains(e.own, p.Ordinal()) {
			previous = d
			if !d.Finished() || e.Admits(d) {
				documents++
			}
			if documents > allowed {
				return false
			}
		}
	}
	return documents > 0
}
