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
	reasonExclude    = "exclude"
)

const maxDropped = 10

// selection walks the candidates, best first, and keeps those that add something.
type selection struct {
	*discovery
	entries []entry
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
		discovery: v, entries: make([]entry, 0, usualHits), findings: make([]finding, 0, usualHits), left: v.room, seen: map[origin]bool{},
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
	limit, nearMisses := len(s.entries)+maxExact, s.dropped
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
	s.entries, s.findings, s.left = slices.Insert(s.entries, at, e), slices.Insert(s.findings, at, f), s.left-e.spent
	return true
}

// replace gives a shown finding's place and score to its newer copy, and returns the one that is left out.
func (s *selection) replace(at int, newer finding) finding {
	older, room := s.findings[at], s.left+s.entries[at].spent
	newer.Score, newer.Via, newer.Rewords, newer.follows = older.Score, older.Via, older.Rewords, older.follows
	e, ok := s.place(newer, room)
	if !ok {
		return newer
	}
	s.entries[at], s.findings[at], s.left = e, newer, room-e.spent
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
		s.dropped = append(s.dropped, event.Dropped{Hit: f.hit(s.words, true), Reason: reason})
	}
}
