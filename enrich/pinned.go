package enrich

import (
	"context"
	"strings"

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
// whole come first, as half a rule can mislead. The first of the others gets what is left.
func (d *draft) addPinned(ctx context.Context, sources []*source) error {
	share := d.budget / pinnedInBudget
	findings, err := d.readPinned(ctx, sources, int(share))
	if err != nil {
		return err
	}
	budget := share - separatorCost - costOf(d.pinnedHeading())
	var (
		entries []entry
		left    []finding
	)
	shown := map[origin]bool{}
	take := func(f finding, e entry) {
		entries = append(entries, e)
		shown[origin{f.Key, f.from}] = true
		budget -= costOf(e.block) + paragraphCost
	}
	for _, f := range findings {
		if e := d.renderPinned(f, int(share)); !e.section.Truncated && costOf(e.block)+paragraphCost <= budget {
			take(f, e)
		} else {
			left = append(left, f)
			d.passOver(origin{f.Key, f.from}, reasonPinnedLimit)
		}
	}
	if len(left) > 0 {
		if e, ok := fit(budget-paragraphCost, len(left[0].text(d.words)), func(keep int) entry { return d.renderPinned(left[0], keep) }); ok {
			take(left[0], e)
		}
		var ids []string
		for _, f := range left[:min(len(left), maxNamed)] {
			ids = append(ids, name(f.ID))
		}
		d.warn(codeOverBudget, "pinned documents get a quarter of token_budget, so %d of them are cut or left out, starting with %q", len(left), ids)
	}
	if len(entries) > 0 {
		d.pinned, d.pinnedFrom = entries, shown
		d.budget -= share - budget
	}
	return nil
}

func (d *draft) readPinned(ctx context.Context, sources []*source, size int) (findings []finding, err error) {
	query := d.options.bound(search.Query{AsOf: d.query.AsOf, Limit: maxPinned + 1, ExcerptBytes: size, Barred: d.options.explain})
	found, err := readAll(ctx, sources, func(ctx context.Context, from *source) ([]search.Pinned, error) {
		return from.searcher.Pinned(ctx, query)
	})
	if err != nil {
		return nil, err
	}
	var held texts
	for i, list := range found {
		read := 0
		for _, pinned := range list {
			f := finding{candidate: candidate{Match: pinned.Match, from: sources[i]}, excerpt: pinned.Excerpt}
			if f.Reason != "" {
				d.passOver(origin{f.Key, f.from}, f.Reason)
				continue
			}
			read++
			hidden, err := isHidden(ctx, sources[0].searcher, f.candidate)
			if err != nil {
				return nil, err
			}
			switch words := fingerprintOf(f.excerpt.Title + "\n" + f.excerpt.Text); {
			case hidden:
				d.passOver(origin{f.Key, f.from}, reasonHidden)
			case held.hold(words):
				d.passOver(origin{f.Key, f.from}, reasonDuplicate)
			default:
				findings = append(findings, f)
				held.add(words)
			}
		}
		if read > maxPinned {
			d.warn(codeLimit, "a session has more than %d pinned documents: only the newest are read", maxPinned)
		}
	}
	return findings, nil
}

func (d *draft) renderPinned(f finding, keepBytes int) entry {
	hit := f.hit(d.words, false)
	text := strings.TrimRight(f.text(d.words), "\n")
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
