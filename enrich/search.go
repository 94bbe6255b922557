package enrich

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/lists"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Search ranks a session and its scopes against a query, and selects as a brief does. Each hit has a snippet.
// It fails when the session cannot be searched by the deadline; a scope that fails only degrades the reply.
func (e *Enricher) Search(ctx context.Context, sessions Sessions, session string, req event.SearchRequest) (event.SearchReply, error) {
	var n notes
	n.adopt(req.Warnings)
	o := e.defaults.with(req.Options, &n)
	scopes := usableScopes(session, req.Scopes, &n)
	// The worker's defaults for these two are about what a task is given unasked.
	if !valueOr(req.Enabled, true) {
		return event.SearchReply{Hits: []event.Hit{}, Warnings: lists.OrEmpty(n.warnings)}, nil
	}
	o.codePlaces = 0 // whoever asks for five hits gets five
	budget := cost(math.MaxInt)
	if req.TokenBudget != nil {
		budget = cost(o.tokenBudget) * perToken
	}

	ctx, cancel := context.WithTimeout(ctx, e.deadline)
	defer cancel()
	chosen, err := await(ctx, e.logger, func() (*selection, error) {
		sources, err := e.open(ctx, sessions, session, scopes)
		if err != nil {
			return nil, err
		}
		defer n.reportScopes(sources)
		v := e.newDiscovery(o, search.Query{Subject: searchable(req.Query), Deliberate: true, AsOf: time.Now()}, sources)
		v.maxUnfinished = math.MaxInt
		v.budget = budget
		v.place = func(f finding, budget cost) (entry, bool) { return e.placeSnippet(f, o.explain, budget) }
		return v.run(ctx, &n)
	})
	if err != nil {
		return event.SearchReply{}, fmt.Errorf("searching the session %q: %w", session, err)
	}

	reply := event.SearchReply{Hits: hitsOf(chosen.entries), Degraded: n.degraded, Warnings: lists.OrEmpty(n.warnings)}
	if o.explain {
		reply.Dropped = lists.OrEmpty(chosen.dropped)
	}
	return reply, nil
}

// placeSnippet fits a finding's snippet in a budget. A chunk of code comes whole or not at all.
func (e *Enricher) placeSnippet(f finding, explain bool, budget cost) (entry, bool) {
	hit := f.hit(e.words, explain)
	text := f.text(e.words)
	placed, ok := fit(budget, len(text), func(keepBytes int) entry {
		hit.Snippet = text
		if keepBytes < len(hit.Snippet) && f.Kind != event.KindCode {
			hit.Snippet = around(hit.Snippet, f.excerpt.Matched, keepBytes, e.words.Cut)
		}
		return entry{block: hit.Snippet, hit: hit}
	})
	placed.spent = costOf(placed.block)
	return placed, ok
}
