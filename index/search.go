package index

import (
	"cmp"
	"context"
	"slices"

	"github.com/taskbrief/taskbrief/index/internal/rank"
	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/index/search"
)

const (
	defaultExcerptBytes = 800
	// maxOverruled bounds the ids that a match lists as superseded.
	maxOverruled = 5
)

// Search ranks the session's documents against a query.
func (ix *Index) Search(ctx context.Context, query search.Query) (search.Found, error) {
	near := ix.findNearby(ctx, query)
	return read(ix, func(s *state) (search.Found, error) {
		view := s.View()
		meaning := near.meaningIn(s, query)
		outcome, err := rank.Search(ctx, view, query, meaning)
		found := search.Found{Ranked: matchesOf(view, query, outcome.Ranked), Exact: matchesOf(view, query, outcome.Exact), Warnings: near.warnings}
		if query.Barred && err == nil {
			var barred []rank.Hit
			barred, err = rank.Barred(ctx, view, query)
			found.Barred = matchesOf(view, query, barred)
		}
		if len(query.WhyNot) > 0 && err == nil {
			var asked []rank.Hit
			asked, err = rank.Asked(ctx, view, query, meaning)
			found.Asked = matchesOf(view, query, asked)
		}
		return found, err
	})
}

// Later implements [search.Searcher].
func (ix *Index) Later(_ context.Context, query search.Query, match search.Match) ([]search.Match, error) {
	return readMatch(ix, match, func(view store.View, ordinal uint32) ([]search.Match, error) {
		hits, err := rank.Later(view, query, match, ordinal)
		later := matchesOf(view, query, hits)
		for i := range later {
			later[i].ExcerptBytes = match.ExcerptBytes
		}
		return later, err
	})
}

// matchesOf describes hits in a way that outlasts the view.
func matchesOf(view store.View, query search.Query, hits []rank.Hit) []search.Match {
	matches := make([]search.Match, len(hits))
	sureBytes := float64(cmp.Or(query.ExcerptBytes, defaultExcerptBytes))
	for i, hit := range hits {
		record := view.Record(hit.Ordinal)
		d := record.Document()
		m := search.Match{
			Key: d.Key, Score: hit.Score, Via: hit.Via, Finished: d.Finished(), Manual: record.Field() == store.Manual,
			Supersedes: view.Overruled(d, maxOverruled), Reason: hit.Barred, Rewords: hit.Rewords,
			Words: hit.Words, Held: hit.Held, ExcerptBytes: int(sureBytes * min(0.1+hit.Score, 1)),
		}
		m.Part, m.Passage = view.Place(hit.Ordinal)
		if hit.Replaces != "" && !slices.Contains(m.Supersedes, hit.Replaces) {
			m.Supersedes = slices.Insert(m.Supersedes, 0, hit.Replaces)
		}
		if query.Signals {
			m.Signals = hit.Signals()
		}
		matches[i] = m
	}
	return matches
}
