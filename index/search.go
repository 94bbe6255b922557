package index

import (
	"context"
	"sync"

	"github.com/taskbrief/taskbrief/index/internal/excerpt"
	"github.com/taskbrief/taskbrief/index/internal/rank"
	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Search ranks the session's documents against a query.
func (ix *Index) Search(ctx context.Context, query search.Query) (found search.Found, err error) {
	near := ix.findNearby(ctx, query)
	err = ix.read(func(s *state) error {
		view := s.View()
		outcome, err := rank.Search(ctx, view, query, near.meaningIn(s, query))
		found = search.Found{
			Ranked: ix.matches(view, query, outcome.Ranked), Exact: ix.matches(view, query, outcome.Exact), Warnings: near.warnings,
		}
		return err
	})
	return found, err
}

// matches describes hits in a way that outlasts the view.
func (ix *Index) matches(view store.View, query search.Query, hits []rank.Hit) []search.Match {
	matches := make([]search.Match, len(hits))
	// The hits of a list that are no files share their words. A file's chunk is shown whole.
	var chooser func() *excerpt.Chooser
	for i := range hits {
		hit, record := &hits[i], view.Record(hits[i].Ordinal)
		d := record.Document()
		if chooser == nil && record.Role() == 0 {
			chooser = sync.OnceValue(func() *excerpt.Chooser { return excerpt.NewChooser(hit.Terms()) })
		}
		r := &reading{ix: ix, hit: hit, at: view.Bookmark(hit.Ordinal), query: &query, chooser: chooser}
		matches[i] = search.Match{
			Key: d.Key, Score: hit.Score, Via: hit.Via, Finished: d.Finished(), Manual: record.Field() == store.Manual,
			Signals: hit.Signals, Excerpt: r.excerpt,
		}
		if d.Kind == event.KindMessage {
			matches[i].Exchange = r.exchange
		}
	}
	return matches
}
