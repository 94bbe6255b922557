package index

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/index/internal/rank"
	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/document"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Get returns a whole document, or [search.ErrNotFound]. Of a task's results it returns the one that counts.
func (ix *Index) Get(ctx context.Context, key event.Key) (event.Document, error) {
	return read(ix, func(s *state) (event.Document, error) { return s.View().Get(ctx, key) })
}

// Failures returns a task's failed results, oldest first: by attempt, then by arrival.
func (ix *Index) Failures(ctx context.Context, taskID string) ([]event.Document, error) {
	return read(ix, func(s *state) ([]event.Document, error) { return s.View().Failures(ctx, taskID) })
}

// List implements [search.Searcher].
func (ix *Index) List(_ context.Context, kind string, asOf time.Time) ([]string, error) {
	return read(ix, func(s *state) (ids []string, _ error) {
		bounds := rank.NewBounds(s.View(), search.Query{Kinds: []string{kind}, AsOf: asOf})
		for d := range s.View().OfKind(kind) {
			if bounds.Shows(d) {
				ids = append(ids, d.ID)
			}
		}
		slices.Sort(ids)
		return ids, nil
	})
}

// Pinned implements [search.Searcher].
func (ix *Index) Pinned(_ context.Context, query search.Query) ([]search.Pinned, error) {
	return read(ix, func(s *state) (all []search.Pinned, _ error) {
		view := s.View()
		pinned := view.Pinned()
		if len(pinned) == 0 {
			return nil, nil
		}
		bounds := pinnedBounds(view, pinned, query)
		shown := 0
		for _, d := range pinned {
			reason := bounds.Bars(d)
			if reason == "" && shown == query.Limit {
				reason = "pinned_limit"
			}
			if reason != "" {
				if query.Barred {
					all = append(all, search.Pinned{Match: search.Match{Key: d.Key, Reason: reason}})
				}
				continue
			}
			shown++
			p, err := view.Passage(d.FirstPassage())
			if err != nil {
				return nil, err
			}
			e := excerptOf(d, p)
			e.Text, e.Truncated, err = view.Opening(d, query.ExcerptBytes)
			if err != nil {
				return nil, err
			}
			match := search.Match{Key: d.Key, Score: 1, Via: "pinned", Supersedes: view.Overruled(d, maxOverruled)}
			all = append(all, search.Pinned{Match: match, Excerpt: e})
		}
		return all, nil
	})
}

func pinnedBounds(view store.View, pinned []*store.Document, query search.Query) rank.Bounds {
	within := search.Query{Exclude: query.Exclude, Tags: query.Tags, ExcludeTags: query.ExcludeTags, AsOf: query.AsOf}
	for _, d := range pinned {
		if !slices.Contains(within.Kinds, d.Kind) {
			within.Kinds = append(within.Kinds, d.Kind)
		}
	}
	return rank.NewBounds(view, within)
}

// Holdings returns the documents of a source, or with "" of any, that pass a query's kinds, tags and times, in no order.
// Superseded and expired ones are among them. They have no details.
func (ix *Index) Holdings(source string, filter search.Query) ([]event.Listed, error) {
	return read(ix, func(s *state) (listed []event.Listed, _ error) {
		bounds := rank.NewBounds(s.View(), filter)
		for key, d := range s.View().Select(document.Selection{All: true}) {
			isOfKind := len(filter.Kinds) == 0 || slices.Contains(filter.Kinds, key.Kind)
			if isOfKind && (source == "" || d.Source() == source) && bounds.ByTagOrTime(d) == "" {
				listed = append(listed, event.Listed{Key: key, Hash: d.Hash()})
			}
		}
		return listed, nil
	})
}

const maxListedTitleBytes = 200

// Details describes a document, and reads the text of only its first part. It returns [search.ErrNotFound] if there is none.
func (ix *Index) Details(key event.Key) (event.Details, error) {
	return readMatch(ix, search.Match{Key: key}, func(view store.View, first uint32) (event.Details, error) {
		p, err := view.Passage(first)
		if err != nil {
			return event.Details{}, err
		}
		title := p.Title
		if title == "" && key.Kind != event.KindCode {
			title = p.Text.Text
		}
		d := view.Record(first).Document()
		details := event.Details{
			Title: strings.Join(strings.Fields(clip.Head(title, maxListedTitleBytes)), " "),
			Seq:   d.Version(), Failed: p.Failed, Time: p.Time, SupersededBy: view.SupersededBy(d),
		}
		details.Tags, details.Pinned, details.Expires = d.Marks()
		return details, nil
	})
}
