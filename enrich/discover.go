package enrich

import (
	"cmp"
	"context"
	"slices"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/session"
	"github.com/taskbrief/taskbrief/internal/text/wording"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	maxExact      = 3
	maxUnfinished = 2
	// maxManual keeps a project's long docs from taking all the places of its history, where code has places of its own.
	maxManual = 2
	// A sure hit's excerpt takes up to maxExcerptBytes, and up to a share of a small budget.
	maxExcerptBytes  = 1800
	excerptsInBudget = 4
	minExcerptBytes  = 400
	// maxCandidates bounds how far down a ranking the search for something that is not a copy goes.
	maxCandidates = 2000
)

// discovery is one search of a session and its scopes, and the terms on which its matches are shown.
type discovery struct {
	words   *wording.Locale
	options options
	query   search.Query
	// sources starts with the task's own session.
	sources []*source
	// upstream lists the tasks whose results are favoured.
	upstream []string
	relation func(id string) session.Relation
	// settledReason is the draft's.
	settledReason func(candidate) string
	// held is what the rest of the context holds.
	held texts
	// pinned is what the brief holds as pinned.
	pinned        map[origin]bool
	maxUnfinished int
	// place renders a finding within what is left of the budget.
	budget cost
	place  func(f finding, budget cost) (entry, bool)
}

// candidate is a match, and where it is from.
type candidate struct {
	search.Match
	from *source
	// more says that the source may hold further matches for the same places, after this one.
	more bool
}

// readExcerpt reads the text of a candidate.
func (c candidate) readExcerpt(ctx context.Context) (finding, error) {
	excerpt, err := read(ctx, c.from, func(ctx context.Context) (search.Excerpt, error) { return c.from.searcher.Excerpt(ctx, c.Match) })
	return finding{candidate: c, excerpt: excerpt}, err
}

// addHits adds the discovered knowledge.
func (d *draft) addHits(ctx context.Context, sources []*source) error {
	v := d.enricher.newDiscovery(d.options, d.query, sources)
	// Segments come back through restore alone.
	v.query.Kinds = slices.DeleteFunc(slices.Clone(v.query.Kinds), func(kind string) bool { return kind == event.KindSegment })
	v.settledReason = d.settledReason
	v.pinned = d.pinnedFrom
	if !d.options.enabled || d.wantsOnlySegments() {
		return d.answerWithoutHits(ctx, v)
	}
	for _, id := range slices.Concat([]string{d.task.ID}, d.finished) {
		v.query.Exclude = append(v.query.Exclude, event.Key{Kind: event.KindTask, ID: id}, event.Key{Kind: event.KindResult, ID: id})
	}
	v.upstream = d.upstream
	v.relation = d.relation
	if len(v.upstream) > 0 {
		v.query.MinScore = beforeRaising(v.query.MinScore)
	}
	v.held.pending = d.heldTexts()
	v.maxUnfinished = maxUnfinished
	v.query.Places = d.options.maxResults > 0
	v.budget = d.budgetUnder(d.discovered(nil))
	v.query.ExcerptBytes = max(min(int(v.budget)/excerptsInBudget, maxExcerptBytes), minExcerptBytes)
	v.place = func(f finding, budget cost) (entry, bool) {
		hit := f.hit(d.words, d.options.explain)
		e, ok := fit(budget-separatorCost, len(f.text(d.words)), func(keepBytes int) entry { return renderHit(d.words, f, hit, keepBytes) })
		e.spent = costOf(e.block) + separatorCost
		return e, ok
	}

	chosen, err := v.run(ctx, &d.notes)
	if err != nil {
		return err
	}
	d.hits, d.dropped = chosen.entries, chosen.dropped
	d.places = chosen.places
	return d.addExchanges(ctx, chosen)
}

func (e *Enricher) newDiscovery(o options, text search.Query, sources []*source) *discovery {
	query := o.bound(text)
	query.Barred, query.Signals = o.explain, o.explain
	query.WhyNot = o.whyNot
	query.CodeLimit = 4 * o.codePlaces
	if !o.explain { // near misses lie below the minimum
		query.MinScore = o.minScore
	}
	if o.exact { // the ranked hits may hold the best exact matches, and others may be copies
		query.ExactLimit = o.maxResults + 2*maxExact
	} else {
		query.Recent = nil
	}
	return &discovery{words: e.words, options: o, query: query, sources: sources, settledReason: func(candidate) string { return "" }}
}

// hasOwnPlaces reports whether a candidate is code that does not count towards max_results.
func (v *discovery) hasOwnPlaces(c candidate) bool {
	return c.Kind == event.KindCode && v.options.codePlaces > 0
}

// run searches and selects. When copies use up the candidates before the list is full, it asks for more.
// It fails only if the session itself does; a scope that fails keeps its error.
func (v *discovery) run(ctx context.Context, n *notes) (*selection, error) {
	limit := 2*v.options.maxResults + maxDropped
	if len(v.upstream) > 0 {
		limit += upstreamDepth
	}
	for v.query.Limit = limit; ; v.query.Limit = min(8*v.query.Limit, maxCandidates) {
		found, err := v.search(ctx, n)
		if err != nil {
			return nil, err
		}
		s := newSelection(v)
		if err := s.takePlaces(ctx, found.places); err != nil {
			return nil, err
		}
		starved, err := s.takeRanked(ctx, found.ranked)
		if err != nil {
			return nil, err
		}
		if !starved {
			return s, cmp.Or(s.takeExact(ctx, found.exact), s.takeLinks(ctx), s.explain(ctx, found.barred), s.answerWhyNot(ctx, found.asked))
		}
	}
}

// candidates holds the lists of [search.Found], of all sources.
type candidates struct{ ranked, exact, places, barred, asked []candidate }

// search asks every source at once, and merges the answers, best first. Of equal scores the session's own leads.
func (v *discovery) search(ctx context.Context, n *notes) (all candidates, err error) {
	query := v.query
	found, err := readAll(ctx, v.sources, func(ctx context.Context, from *source) (search.Found, error) { return from.searcher.Search(ctx, query) })
	if err != nil {
		return all, err
	}
	favourUpstream(found[0].Ranked, v.upstream)

	for i, from := range v.sources {
		n.degradeBy(found[i].Warnings)
		all.ranked = slices.Grow(all.ranked, len(found[i].Ranked))
		limited := 0
		for _, match := range found[i].Ranked {
			c := candidate{Match: match, from: from}
			if !v.hasOwnPlaces(c) {
				limited++
				c.more = limited == query.Limit && query.Limit < maxCandidates
			}
			all.ranked = append(all.ranked, c)
		}
		for _, match := range found[i].Exact {
			match.Via = viaExact
			all.exact = append(all.exact, candidate{Match: match, from: from})
		}
		for _, match := range found[i].Places {
			all.places = append(all.places, candidate{Match: match, from: from})
		}
		for _, match := range found[i].Asked {
			all.asked = append(all.asked, candidate{Match: match, from: from})
		}
		for _, match := range found[i].Barred {
			all.barred = append(all.barred, candidate{Match: match, from: from})
		}
	}
	if len(v.sources) > 1 {
		for _, list := range [][]candidate{all.ranked, all.exact, all.places, all.barred} {
			slices.SortStableFunc(list, func(a, b candidate) int { return cmp.Compare(b.Score, a.Score) })
		}
	}
	return all, nil
}
