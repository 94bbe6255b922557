package rank

import (
	"context"
	"slices"

	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// maxHeirPassages bounds the passages of an heir among which the best is looked for.
const maxHeirPassages = 64

// inherit puts heirs in the places of superseded hits, which are best first. Each document keeps its best place.
func (r *ranking) inherit(hits []Hit, w *weighed) []Hit {
	if !slices.ContainsFunc(hits, func(h Hit) bool { return r.heirs(r.view.Record(h.Ordinal).Document()) != nil }) {
		return hits
	}
	var held []Hit
	seen := map[*store.Document]bool{}
	for _, h := range hits {
		d := r.view.Record(h.Ordinal).Document()
		heirs := r.heirs(d)
		if heirs == nil && (!seen[d] || d.Kind == event.KindCode) {
			held, seen[d] = append(held, h), true
		}
		for _, heir := range heirs {
			if !seen[heir] && r.Shows(heir) {
				h.Ordinal, h.Replaces = bestPassageOf(heir, w), d.ID
				held, seen[heir] = append(held, h), true
			}
		}
	}
	return held
}

// bestPassageOf returns the first passage, unless another matches the terms better. They may be nil.
func bestPassageOf(d *store.Document, w *weighed) uint32 {
	first, end := d.Records()[0].Ordinals()
	best := candidate{ordinal: first}
	for ordinal := first; w != nil && ordinal < min(end, first+maxHeirPassages); ordinal++ {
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
		if h.Barred = bounds.Bars(view.Record(h.Ordinal).Document()); h.Barred != "" {
			barred = append(barred, h)
		}
	}
	return barred, err
}
