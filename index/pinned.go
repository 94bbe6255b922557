package index

import (
	"context"
	"slices"

	"github.com/taskbrief/taskbrief/index/internal/rank"
	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/index/search"
)

var _ search.Pinner = (*Index)(nil)

// Pinned implements [search.Pinner].
func (ix *Index) Pinned(_ context.Context, query search.Query) (matches []search.Match, err error) {
	err = ix.read(func(s *state) error {
		view := s.View()
		for _, d := range pinnedWithin(view, query) {
			first, _ := d.Records()[0].Ordinals()
			at := view.Bookmark(first)
			matches = append(matches, search.Match{
				Key: d.Key, Score: 1, Via: "pinned", Supersedes: view.Overruled(d, maxOverruled),
				Excerpt: func(context.Context) (search.Excerpt, error) { return ix.opening(at, query.ExcerptBytes) },
			})
		}
		return nil
	})
	return matches, err
}

func pinnedWithin(view store.View, query search.Query) []*store.Document {
	pinned := view.Pinned()
	if len(pinned) == 0 {
		return nil
	}
	within := search.Query{Exclude: query.Exclude, Tags: query.Tags, ExcludeTags: query.ExcludeTags, AsOf: query.AsOf}
	for _, d := range pinned {
		if !slices.Contains(within.Kinds, d.Kind) {
			within.Kinds = append(within.Kinds, d.Kind)
		}
	}
	bounds := rank.NewBounds(view, within)
	pinned = slices.DeleteFunc(pinned, func(d *store.Document) bool { return !bounds.Shows(d) })
	return pinned[:min(len(pinned), query.Limit)]
}

func (ix *Index) opening(at store.Bookmark, size int) (e search.Excerpt, err error) {
	err = ix.read(func(s *state) error {
		view := s.View()
		ordinal, err := view.Return(at)
		if err != nil {
			return err
		}
		p, err := view.Passage(ordinal)
		if err != nil {
			return err
		}
		d := view.Record(ordinal).Document()
		text, whole, err := view.Opening(d, size)
		e = excerptOf(d, p)
		e.Text, e.Truncated = text, !whole
		return err
	})
	return e, err
}
