package enrich

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// Why a match is not shown.
const (
	reasonMinScore   = "min_score"
	reasonMaxResults = "max_results"
	reasonBudget     = "token_budget"
	reasonDuplicate  = "duplicate"
	reasonInContext  = "in_context"
	reasonUnfinished = "unfinished_limit"
	reasonManual     = "docs_limit"
	reasonHidden     = "hidden_by_session"
	reasonFewWords   = "few_words"
	reasonDependent  = "dependent"
	reasonExclude    = "exclude"
)

const maxDropped = 10

// selection walks the candidates, best first, and keeps those that add something.
type selection struct {
	*discovery
	entries []entry
	places  placeList
	dropped []event.Dropped
	// reasons holds the first reason for which each document was passed over, if the task asks why.
	reasons map[origin]string

	// findings holds what each entry shows.
	findings []finding

	left cost
	full bool
	// The counts are of the ranked hits: those within max_results, those in code's own places, and two limited sorts.
	ranked, code, unfinished, manual int
	// seen holds the documents that have been considered. Chunks of code are told apart by their text instead.
	seen map[origin]bool
}

type origin struct {
	event.Key
	from *source
}

func newSelection(v *discovery) *selection {
	const usualHits = 4
	s := &selection{
		discovery: v, entries: make([]entry, 0, usualHits), findings: make([]finding, 0, usualHits), left: v.budget, seen: map[origin]bool{},
	}
	maps.Copy(s.seen, v.pinned)
	return s
}

// takeRanked fills the list. It reports starved when a source's candidates end before the list does.
func (s *selection) takeRanked(ctx context.Context, ranked []candidate) (starved bool, err error) {
	for _, c := range ranked {
		reason := s.barred(c)
		switch {
		case reason == "":
			err = s.consider(ctx, c)
		case !s.explaining() && reason != reasonMaxResults:
			return false, nil
		case !s.seen[origin{c.Key, c.from}]:
			err = s.drop(ctx, c, reason)
		}
		if err = fatal(err, c.from); err != nil {
			return false, err
		}
		if c.more && s.barred(c) == "" {
			return true, nil
		}
	}
	return false, nil
}

// barred says why neither this candidate nor any after it, for the same places, can be shown.
func (s *selection) barred(c candidate) string {
	switch {
	case c.Score < s.options.minScore:
		return reasonMinScore
	case s.hasOwnPlaces(c) && s.code >= s.options.codePlaces, !s.hasOwnPlaces(c) && s.ranked >= s.options.maxResults:
		return reasonMaxResults
	case s.full:
		return reasonBudget
	}
	return ""
}

// takeExact adds the exact matches that the ranked hits do not hold.
func (s *selection) takeExact(ctx context.Context, exact []candidate) error {
	limit := len(s.entries) + maxExact
	nearMisses := s.dropped
	for _, c := range exact {
		if len(s.entries) == limit || s.full {
			break
		}
		if err := fatal(s.consider(ctx, c), c.from); err != nil {
			return err
		}
	}
	s.dropped = nearMisses // which are those of the ranking
	return nil
}

// explain completes the near misses with what was barred, and takes out any that has been shown after all.
func (s *selection) explain(ctx context.Context, barred []candidate) error {
	nearMisses := s.dropped
	s.dropped = nil // each sort has its own limit
	for _, c := range barred {
		if !s.isElsewhere(c) && !s.seen[origin{c.Key, c.from}] {
			if err := fatal(s.drop(ctx, c, c.Reason), c.from); err != nil {
				return err
			}
		}
	}
	s.dropped = slices.DeleteFunc(append(nearMisses, s.dropped...), func(miss event.Dropped) bool {
		return slices.ContainsFunc(s.entries, func(e entry) bool {
			return e.hit.ID == miss.ID && e.hit.Kind == miss.Kind && e.hit.Scope == miss.Scope && e.hit.StartLine == miss.StartLine
		})
	})
	slices.SortStableFunc(s.dropped, func(a, b event.Dropped) int { return cmp.Compare(b.Score, a.Score) })
	return nil
}

// isElsewhere reports a barred candidate that the brief itself excludes, as it belongs in another part of it.
func (s *selection) isElsewhere(c candidate) bool {
	return c.Reason == reasonExclude && !slices.ContainsFunc(s.options.exclude, func(key event.Key) bool { return key.ID == c.ID })
}

// fatal passes over a document that has gone since the search, and a scope's error, which the scope keeps.
func fatal(err error, from *source) error {
	if errors.Is(err, search.ErrNotFound) || err != nil && errors.Is(err, from.err) {
		return nil
	}
	return err
}

// consider shows a candidate, unless it adds nothing. The checks that need no excerpt come first.
func (s *selection) consider(ctx context.Context, c candidate) error {
	if s.seen[origin{c.Key, c.from}] {
		return nil
	}
	s.seen[origin{c.Key, c.from}] = c.Kind != event.KindCode
	if hidden, err := isHidden(ctx, s.sources[0].searcher, c); err != nil {
		return err
	} else if hidden {
		return s.drop(ctx, c, reasonHidden)
	}
	relation := s.relationOf(c)
	if relation.Dependent {
		return s.drop(ctx, c, reasonDependent)
	}
	unfinished := c.Kind == event.KindTask && !c.Finished
	if unfinished && s.unfinished >= s.maxUnfinished {
		return s.drop(ctx, c, reasonUnfinished)
	}

	if c.Manual && s.options.codePlaces > 0 && s.manual >= maxManual {
		return s.drop(ctx, c, reasonManual)
	}

	f, err := c.readExcerpt(ctx)
	if err != nil {
		return err
	}
	f.agent = relation.Agent
	if !s.show(f, len(s.entries)) {
		return nil
	}
	if s.hasOwnPlaces(c) {
		s.code++
	} else {
		s.ranked++
	}
	if unfinished {
		s.unfinished++
	} else if c.Manual {
		s.manual++
	}
	return nil
}

// show adds a finding to the list at a place, and reports whether the list has grown.
func (s *selection) show(f finding, at int) bool {
	f.print = f.fingerprint()
	if s.held.hold(f.print) {
		s.record(f, reasonInContext)
		return false
	}
	for i, shown := range s.findings {
		if repeats, takesOver := compareCopies(f, shown); repeats {
			if takesOver {
				f = s.replace(i, f)
			}
			s.record(f, reasonDuplicate)
			return false
		}
	}
	e, ok := s.place(f, s.left)
	if !ok {
		s.full = true
		s.record(f, reasonBudget)
		return false
	}
	s.entries = slices.Insert(s.entries, at, e)
	s.findings = slices.Insert(s.findings, at, f)
	s.left -= e.spent
	return true
}

// replace gives a shown finding's place and score to its newer copy, and returns the one that is left out.
func (s *selection) replace(at int, newer finding) finding {
	older := s.findings[at]
	budget := s.left + s.entries[at].spent
	newer.Score, newer.Via, newer.Rewords, newer.follows = older.Score, older.Via, older.Rewords, older.follows
	e, ok := s.place(newer, budget)
	if !ok {
		return newer
	}
	s.entries[at] = e
	s.findings[at] = newer
	s.left = budget - e.spent
	return older
}

func (s *selection) explaining() bool { return s.options.explain && len(s.dropped) < maxDropped }

// drop records a near miss whose excerpt has not been read.
func (s *selection) drop(ctx context.Context, c candidate, reason string) error {
	s.noteReason(c, reason)
	if !s.explaining() {
		return nil
	}
	f, err := c.readExcerpt(ctx)
	if err == nil {
		s.record(f, reason)
	}
	return err
}

func (s *selection) record(f finding, reason string) {
	s.noteReason(f.candidate, reason)
	if s.explaining() {
		s.dropped = append(s.dropped, event.Dropped{Hit: f.hit(s.words, true), Reason: cmp.Or(s.settledReason(f.candidate), reason)})
	}
}

// maxLinks bounds the hits that only come with another.
const maxLinks = 3

// takeLinks puts after each hit the later documents that name it or reword it, since they may say that it no longer holds.
// They go beyond max_results. In a full budget, weaker hits make room for them.
func (s *selection) takeLinks(ctx context.Context) error {
	for at, taken := 0, 0; at < len(s.findings) && taken < maxLinks; at++ {
		hit := s.findings[at]
		later, err := read(ctx, hit.from, func(ctx context.Context) ([]search.Match, error) {
			return hit.from.searcher.Later(ctx, s.query, hit.Match)
		})
		for _, match := range later {
			c := candidate{Match: match, from: hit.from}
			if err != nil || taken == maxLinks || s.seen[origin{c.Key, c.from}] {
				continue
			}
			var shown bool
			if shown, err = s.takeLink(ctx, at, c); shown {
				taken++
			}
		}
		if err = fatal(err, hit.from); err != nil {
			return err
		}
	}
	return nil
}

func (s *selection) takeLink(ctx context.Context, after int, c candidate) (shown bool, err error) {
	if hidden, err := isHidden(ctx, s.sources[0].searcher, c); hidden || err != nil {
		return false, err
	}
	relation := s.relationOf(c)
	if relation.Dependent {
		return false, nil
	}
	hit := s.findings[after]
	f, err := c.readExcerpt(ctx)
	if err != nil || c.Rewords && !f.rewords(hit) {
		return false, err
	}
	f.follows = hit.ID
	f.agent = relation.Agent
	s.seen[origin{c.Key, c.from}] = true
	for last := len(s.entries) - 1; last > after; last-- {
		if _, fits := s.place(f, s.left); fits {
			break
		}
		s.record(s.findings[last], reasonBudget)
		s.left += s.entries[last].spent
		s.entries, s.findings = s.entries[:last], s.findings[:last]
	}
	return s.show(f, after+1), nil
}

// noteReason keeps a reason that the list of near misses may have no room for.
func (s *selection) noteReason(c candidate, reason string) {
	if len(s.options.whyNot) == 0 {
		return
	}
	if s.reasons == nil {
		s.reasons = map[origin]string{}
	}
	from := origin{c.Key, c.from}
	s.reasons[from] = cmp.Or(s.reasons[from], reason)
}

// answerWhyNot adds to the near misses each document that the task asks about, unless it is shown or among them.
func (s *selection) answerWhyNot(ctx context.Context, asked []candidate) error {
	for _, c := range asked {
		from := origin{c.Key, c.from}
		if s.pinned[from] || slices.ContainsFunc(s.findings, func(f finding) bool { return origin{f.Key, f.from} == from }) {
			continue
		}
		f, err := c.readExcerpt(ctx)
		if err != nil {
			if err = fatal(err, c.from); err != nil {
				return err
			}
			continue
		}
		hit := f.hit(s.words, true)
		if !slices.ContainsFunc(s.dropped, func(miss event.Dropped) bool {
			return miss.ID == hit.ID && miss.Kind == hit.Kind && miss.Scope == hit.Scope
		}) {
			s.dropped = append(s.dropped, event.Dropped{Hit: hit, Reason: s.reasonAgainst(c)})
		}
	}
	return nil
}

// reasonAgainst says why a document is not shown, once the selection is complete.
func (s *selection) reasonAgainst(c candidate) string {
	switch settled := s.settledReason(c); {
	case settled != "":
		return settled
	case s.isElsewhere(c):
		return reasonInContext
	case c.Reason == "" && c.Score == 0:
		return reasonFewWords
	}
	return cmp.Or(c.Reason, s.reasons[origin{c.Key, c.from}], s.barred(c), reasonFewWords)
}
