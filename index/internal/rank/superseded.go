package rank

import (
	"context"
	"slices"

	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// maxSuccessorPassages bounds the passages of a successor among which the best is looked for.
const maxSuccessorPassages = 64

// withSuccessors puts successors in the places of superseded hits, which are best first. Each document keeps its best place.
func (r *ranking) withSuccessors(hits []Hit, w *weighed) []Hit {
	if !slices.ContainsFunc(hits, func(h Hit) bool { return r.successors(r.view.Record(h.Ordinal).Document()) != nil }) {
		return hits
	}
	var held []Hit
	seen := map[*store.Document]bool{}
	for _, h := range hits {
		d := r.view.Record(h.Ordinal).Document()
		successors := r.successors(d)
		if successors == nil && (!seen[d] || d.Kind == event.KindCode) {
			held, seen[d] = append(held, h), true
		}
		for _, successor := range successors {
			if !seen[successor] && r.Shows(successor) {
				h.Ordinal, h.Replaces = bestPassageOf(successor, w), d.ID
				held, seen[successor] = append(held, h), true
			}
		}
	}
	return held
}

// bestPassageOf returns the first passage, unless another matches the terms better. They may be nil.
func bestPassageOf(d *store.Document, w *weighed) uint32 {
	first, end := d.Records()[0].Ordinals()
	best := candidate{ordinal: first}
	for ordinal := first; w != nil && ordinal < min(end, first+maxSuccessorPassages); ordinal++ {
		if c := w.tallyOf(ordinal); c.bm25 > best.bm25 {
			best = c
		}
	}
	return best.ordinal
}

func unbounded(query search.Query) search.Query {
	return search.Query{
		Subject: query.Subject, Body: query.Body, Recent: query.Recent, Deliberate: query.Deliberate, Limit: max(query.Limit, minCandidates),
		// The task that asks stays out, as it would be its own best match.
		Exclude: slices.DeleteFunc(slices.Clone(query.Exclude), func(key event.Key) bool { return key.Kind != event.KindTask }),
	}
}

// Barred returns the best hits that the query would have had without its bounds, and that those bar.
func Barred(ctx context.Context, view store.View, query search.Query) (barred []Hit, err error) {
	bounds := NewBounds(view, query)
	r, err := newRanking(view, unbounded(query), nil)
	if err != nil {
		return nil, err
	}
	r.lifted = true
	outcome, err := r.search(ctx)
	for _, h := range outcome.Ranked {
		h.Barred = bounds.Bars(view.Record(h.Ordinal).Document())
		if h.Barred != "" {
			barred = append(barred, h)
		}
	}
	return barred, err
}
