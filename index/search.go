package index

import (
	"context"
	"slices"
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
		meaning := near.meaningIn(s, query)
		outcome, err := rank.Search(ctx, view, query, meaning)
		found = search.Found{
			Ranked: ix.matches(view, query, outcome.Ranked), Exact: ix.matches(view, query, outcome.Exact), Warnings: near.warnings,
		}
		if query.Explain && err == nil {
			var barred []rank.Hit
			barred, err = rank.Barred(ctx, view, query)
			found.Barred = ix.matches(view, query, barred)
		}
		if len(query.WhyNot) > 0 && err == nil {
			var asked []rank.Hit
			asked, err = rank.Asked(ctx, view, query, meaning)
			found.Asked = ix.separateMatches(view, query, asked)
		}
		return err
	})
	return found, err
}

// maxOverruled bounds the ids that a match lists as superseded.
const maxOverruled = 5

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
		m := search.Match{
			Key: d.Key, Score: hit.Score, Via: hit.Via, Finished: d.Finished(), Manual: record.Field() == store.Manual,
			Supersedes: view.Overruled(d, maxOverruled), Reason: hit.Barred, Rewords: hit.Rewords, Signals: hit.Signals, Excerpt: r.excerpt,
		}
		if hit.Replaces != "" && !slices.Contains(m.Supersedes, hit.Replaces) {
			m.Supersedes = slices.Insert(m.Supersedes, 0, hit.Replaces)
		}
		if d.Kind == event.KindSegment && d.Passages(longSegment) == longSegment {
			m.Stretches = r.stretches
		}
		if d.Kind == event.KindMessage {
			m.Exchange = r.exchange
		} else if record.Field() == store.Prose {
			m.Later = r.later
		}
		matches[i] = m
	}
	return matches
}

// separateMatches is matches for hits that each have words of their own.
func (ix *Index) separateMatches(view store.View, query search.Query, hits []rank.Hit) (matches []search.Match) {
	for i := range hits {
		matches = append(matches, ix.matches(view, query, hits[i:i+1])...)
	}
	return matches
}

func (r *reading) later(context.Context) (matches []search.Match, err error) {
	err = r.ix.read(func(s *state) error {
		ordinal, err := s.View().Return(r.at)
		if err != nil {
			return err
		}
		hits, err := rank.Later(s.View(), *r.query, r.hit, ordinal)
		matches = r.ix.separateMatches(s.View(), *r.query, hits)
		return err
	})
	return matches, err
}
