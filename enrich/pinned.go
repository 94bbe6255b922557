package enrich

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// pinnedInBudget is how many times the pinned documents fit in the budget, at least.
	pinnedInBudget = 4
	// maxPinned bounds the pinned documents that are read from one session.
	maxPinned = 200
	// maxNamed bounds the documents that a warning names.
	maxNamed = 5
)

func (d *draft) pinnedHeading() string { return d.words.Pinned + paragraph + d.words.PinnedIntro }

// addPinned adds the documents that every task gets: the session's, newest first, and then each scope's. Those that fit
// whole come first, as half a rule can mislead. The first of the others gets what room is left.
func (d *draft) addPinned(ctx context.Context, sources []*source, sessions Sessions) {
	share := d.room / pinnedInBudget
	findings, err := d.readPinned(ctx, sources, sessions, int(share))
	if err != nil {
		d.degrade("reading the pinned documents", err)
	}
	room := share - separatorCost - costOf(d.pinnedHeading())
	var (
		entries []entry
		left    []finding
	)
	shown := map[origin]bool{}
	take := func(f finding, e entry) {
		entries, shown[origin{f.Key, f.from}] = append(entries, e), true
		room -= costOf(e.block) + paragraphCost
	}
	for _, f := range findings {
		if e := d.renderPinned(f, int(share)); !e.section.Truncated && costOf(e.block)+paragraphCost <= room {
			take(f, e)
		} else {
			left = append(left, f)
		}
	}
	if len(left) > 0 {
		if e, ok := fit(room-paragraphCost, len(left[0].text(d.words)), func(keep int) entry { return d.renderPinned(left[0], keep) }); ok {
			take(left[0], e)
		}
		var ids []string
		for _, f := range left[:min(len(left), maxNamed)] {
			ids = append(ids, name(f.ID))
		}
		d.warn(codeOverBudget, "pinned documents get a quarter of token_budget, so %d of them are cut or left out, starting with %q", len(left), ids)
	}
	if len(entries) > 0 {
		d.pinned, d.pinnedFrom, d.room = entries, shown, d.room-(share-room)
	}
}

func (d *draft) readPinned(ctx context.Context, sources []*source, sessions Sessions, size int) (findings []finding, err error) {
	query := d.options.bound(search.Query{AsOf: d.query.AsOf, Limit: maxPinned + 1, ExcerptBytes: size})
	found, failures := make([][]finding, len(sources)), make([]error, len(sources))
	gather := func(i int) {
		if sources[i].openScope(ctx, sessions) == nil {
			found[i], failures[i] = read(ctx, sources[i], func(ctx context.Context) ([]finding, error) { return pinnedIn(ctx, sources[i], query) })
		}
	}
	var scopes sync.WaitGroup
	for i := 1; i < len(sources); i++ {
		scopes.Go(func() { gather(i) }) // a scope keeps its error, for reportScopes
	}
	func() {
		defer scopes.Wait()
		gather(0)
	}()

	var held texts
	for _, f := range slices.Concat(found...) {
		if hidden, err := isHidden(ctx, sources[0].searcher, f.candidate); err != nil {
			return findings, err
		} else if print := fingerprintOf(f.excerpt.Title + "\n" + f.excerpt.Text); !hidden && !held.hold(print) {
			findings = append(findings, f)
			held.add(print)
		}
	}
	if slices.ContainsFunc(found, func(list []finding) bool { return len(list) > maxPinned }) {
		d.warn(codeLimit, "a session has more than %d pinned documents: only the newest are read", maxPinned)
	}
	return findings, failures[0]
}

func pinnedIn(ctx context.Context, from *source, query search.Query) (findings []finding, err error) {
	pinner, ok := from.searcher.(search.Pinner)
	if !ok {
		return nil, nil
	}
	matches, err := pinner.Pinned(ctx, query)
	for _, match := range matches {
		excerpt, err := match.Excerpt(ctx)
		if errors.Is(err, search.ErrNotFound) {
			continue
		} else if err != nil {
			return findings, err
		}
		findings = append(findings, finding{candidate: candidate{Match: match, from: from}, excerpt: excerpt})
	}
	return findings, err
}

func (d *draft) renderPinned(f finding, keepBytes int) entry {
	hit, text := f.hit(d.words, false), strings.TrimRight(f.text(d.words), "\n")
	cut := f.excerpt.Truncated || keepBytes < len(text)
	if cut {
		text = head(text, keepBytes) + "\n" + d.words.Cut
	}
	return entry{
		block:   heading(f.Kind, hit.Title, strings.Join(f.remarks(d.words), ", ")) + details(d.words, f.excerpt.Time, f.excerpt.Files) + quote(text),
		section: event.Section{Type: "pinned", ID: hit.ID, Text: text, Truncated: cut},
		hit:     hit,
	}
}
