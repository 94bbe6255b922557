// Package rank says how likely each of a session's documents is to help with a task. It works in three steps, over a
// view of the store that it cannot change:
//
//  1. The task's words find a few dozen candidates (candidates.go, and code.go for source files).
//  2. Each candidate is described by a few named features (features.go).
//  3. A logistic regression turns those into a score (model.go). The program in fit/ writes its weights.
//
// docs/design.md#ranking explains the features, and docs/measurements.md#relevance has the figures.
package rank

import (
	"cmp"
	"context"
	"slices"

	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Outcome is what a search found. It holds nothing of the view but ordinals.
type Outcome struct {
	// Ranked is best first. Exact holds the documents that a term is reason enough to show.
	Ranked, Exact []Hit
	// Places is where in the source files the work is likely to be.
	Places []Hit
	// Subject describes a task that may have no subject, if the query asks for signals.
	Subject []event.Signal
}

// Hit is a passage that stands for its document, or a chunk of code.
type Hit struct {
	Ordinal uint32
	Score   float64
	// Via is keyword, semantic, hybrid or exact.
	Via string
	// Replaces is the id of the superseded document that matched, if one did.
	Replaces string
	// Barred is set by [Barred] and [Asked].
	Barred string
	// Rewords is set by [Later].
	Rewords bool
	// Words holds the words that it was ranked by, the heaviest first, and Held those that its passage has.
	Words []search.Word
	Held  search.WordSet

	model    *model
	features *features
	// changes holds what has changed the model's score.
	changes []event.Signal
	// reason is what an exact term says of the hit, apart from its model.
	reason float64
}

// Search ranks the documents of a view. Meaning is nil in a search by words alone.
func Search(ctx context.Context, view store.View, query search.Query, meaning *Meaning) (Outcome, error) {
	if len(query.Kinds) > 0 && !slices.ContainsFunc(query.Kinds, view.HasKind) {
		return Outcome{}, nil
	}
	r, err := newRanking(view, query, meaning)
	if err != nil {
		return Outcome{}, err
	}
	return r.search(ctx)
}

func (r *ranking) search(ctx context.Context) (Outcome, error) {
	history, err := r.findProse(ctx, store.Prose)
	if err != nil {
		return Outcome{}, err
	}
	manual, err := r.findProse(ctx, store.Manual)
	if err != nil {
		return Outcome{}, err
	}
	code, err := r.findCode(ctx, history)
	if err != nil {
		return Outcome{}, err
	}
	prose := append(r.scoreProse(history), r.scoreProse(manual)...)
	exact, err := r.findExact(ctx, prose)
	if err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{
		Ranked: r.withSuccessors(r.best(prose, code.hits), history.weighed), Exact: r.withSuccessors(exact, history.weighed),
		Places: slices.DeleteFunc(code.places, func(h Hit) bool { return !r.Shows(r.view.Record(h.Ordinal).Document()) }),
	}
	if r.query.Signals && r.subject != nil {
		outcome.Subject = subjectModel.signals(r.subject)
	}
	r.recycle()
	return outcome, nil
}

// ranking is what every step of one search reads.
type ranking struct {
	view store.View
	*task
	*scratch
	Bounds
	query   search.Query
	meaning *Meaning
	// subject is nil for a task that surely has one.
	subject *features
}

func newRanking(view store.View, query search.Query, meaning *Meaning) (*ranking, error) {
	r := &ranking{view: view, scratch: newScratch(view), Bounds: NewBounds(view, query), query: query, meaning: meaning}
	r.task = &r.scratch.task
	err := r.readTask()
	if err == nil {
		r.subject, err = r.weighSubject()
	}
	return r, err
}

// best merges the hits of both sorts, within the query's limits.
func (r *ranking) best(prose, code []Hit) []Hit {
	bestFirst := func(a, b Hit) int { return cmp.Compare(b.Score, a.Score) }
	slices.SortStableFunc(prose, bestFirst)
	limit := max(r.query.Limit, 0)
	if r.query.CodeLimit > 0 {
		prose, code = prose[:min(len(prose), limit)], code[:min(len(code), r.query.CodeLimit)]
		limit = len(prose) + len(code)
	}
	hits := append(prose, code...)
	slices.SortStableFunc(hits, bestFirst)
	return slices.DeleteFunc(hits[:min(len(hits), limit)], func(h Hit) bool { return h.Score < r.query.MinScore })
}

func (r *ranking) sortHits(hits []Hit) {
	slices.SortFunc(hits, func(a, b Hit) int {
		if a.Score != b.Score {
			return cmp.Compare(b.Score, a.Score)
		}
		return r.newestFirst(a.Ordinal, b.Ordinal)
	})
}

// newestFirst goes by time, then by arrival. Within a record, the earlier passage comes first.
func (r *ranking) newestFirst(a, b uint32) int {
	x, y := r.view.Record(a), r.view.Record(b)
	return cmp.Or(cmp.Compare(y.UnixMicro(), x.UnixMicro()), cmp.Compare(y.Seq(), x.Seq()), cmp.Compare(a, b))
}
