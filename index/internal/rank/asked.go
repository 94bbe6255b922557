package rank

import (
	"cmp"
	"context"
	"slices"

	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/document"
)

// Asked returns a hit for each document of the query's WhyNot. A barred one has the score that it would have had without
// the query's bounds.
func Asked(ctx context.Context, view store.View, query search.Query, meaning *Meaning) (hits []Hit, err error) {
	var asked []*store.Document
	for _, key := range query.WhyNot {
		for _, d := range view.Select(document.Selection{Key: key}) {
			if !slices.Contains(asked, d) {
				asked = append(asked, d)
			}
		}
	}
	slices.SortFunc(asked, func(a, b *store.Document) int { return cmp.Compare(a.Version(), b.Version()) })

	bounds := NewBounds(view, query)
	for _, d := range asked {
		within, reason := query, bounds.Bars(d)
		if reason != "" {
			within = unbounded(query)
		}
		r, err := newRanking(view, within, meaning)
		if err != nil {
			return nil, err
		}
		r.lifted = reason != ""
		hit, err := r.hitOf(ctx, d)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return nil, err
		}
		r.recycle()
		hit.Barred = reason
		hits = append(hits, hit)
	}
	return hits, nil
}

// hitOf scores a document among the candidates, also if it is not one of them. A source file's score depends on its place
// among those, so one that has no place gets 0.
func (r *ranking) hitOf(ctx context.Context, d *store.Document) (Hit, error) {
	hits, err := r.scoreBeside(ctx, d)
	if at := slices.IndexFunc(hits, func(h Hit) bool { return r.view.Record(h.Ordinal).Document() == d }); at >= 0 {
		return hits[at], err
	}
	return Hit{Ordinal: d.FirstPassage(), Via: "keyword"}, err
}

func (r *ranking) scoreBeside(ctx context.Context, d *store.Document) ([]Hit, error) {
	field := d.Records()[0].Field()
	if field == store.Code {
		history, err := r.findProse(ctx, store.Prose)
		if err != nil {
			return nil, err
		}
		found, err := r.findCode(ctx, history)
		return found.hits, err
	}
	p, err := r.findProse(ctx, field)
	if err != nil || p.weighed == nil {
		return nil, err
	}
	isCandidate := slices.ContainsFunc(p.candidates, func(c candidate) bool { return r.view.Record(c.ordinal).Document() == d })
	if best := bestPassageOf(d, p.weighed); !isCandidate && p.lengths[best] > 0 {
		if c := p.tallyOf(best); c.held != 0 {
			p.candidates = append(p.candidates, c)
		}
	}
	return r.scoreProse(p), nil
}
