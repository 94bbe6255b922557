package index

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/taskbrief/taskbrief/index/internal/excerpt"
	"github.com/taskbrief/taskbrief/index/internal/rank"
	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	defaultExcerptBytes = 800
	// maxOverruled bounds the ids that a match lists as superseded.
	maxOverruled = 5
)

// Search ranks the session's documents against a query.
func (ix *Index) Search(ctx context.Context, query search.Query) (search.Found, error) {
	near := ix.findNearby(ctx, query)
	return read(ix, func(s *state) (search.Found, error) {
		view := s.View()
		meaning := near.meaningIn(s, query)
		outcome, err := rank.Search(ctx, view, query, meaning)
		found := search.Found{
			Ranked: matchesOf(view, query, outcome.Ranked), Exact: matchesOf(view, query, outcome.Exact),
			Places: matchesOf(view, query, outcome.Places), Subject: outcome.Subject, Warnings: near.warnings,
		}
		if query.Barred && err == nil {
			var barred []rank.Hit
			barred, err = rank.Barred(ctx, view, query)
			found.Barred = matchesOf(view, query, barred)
		}
		if len(query.WhyNot) > 0 && err == nil {
			var asked []rank.Hit
			asked, err = rank.Asked(ctx, view, query, meaning)
			found.Asked = matchesOf(view, query, asked)
		}
		return found, err
	})
}

// Later implements [search.Searcher].
func (ix *Index) Later(_ context.Context, query search.Query, match search.Match) ([]search.Match, error) {
	return readMatch(ix, match, func(view store.View, ordinal uint32) ([]search.Match, error) {
		hits, err := rank.Later(view, query, match, ordinal)
		later := matchesOf(view, query, hits)
		for i := range later {
			later[i].ExcerptBytes = match.ExcerptBytes
		}
		return later, err
	})
}

// matchesOf describes hits in a way that outlasts the view.
func matchesOf(view store.View, query search.Query, hits []rank.Hit) []search.Match {
	matches := make([]search.Match, len(hits))
	sureBytes := float64(cmp.Or(query.ExcerptBytes, defaultExcerptBytes))
	for i, hit := range hits {
		record := view.Record(hit.Ordinal)
		d := record.Document()
		m := search.Match{
			Key: d.Key, Score: hit.Score, Via: hit.Via, Finished: d.Finished(), Manual: record.Field() == store.Manual,
			Supersedes: view.Overruled(d, maxOverruled), Reason: hit.Barred, Rewords: hit.Rewords,
			Words: hit.Words, Held: hit.Held, ExcerptBytes: int(sureBytes * min(0.1+hit.Score, 1)),
		}
		m.Part, m.Passage = view.Place(hit.Ordinal)
		if hit.Replaces != "" && !slices.Contains(m.Supersedes, hit.Replaces) {
			m.Supersedes = slices.Insert(m.Supersedes, 0, hit.Replaces)
		}
		if query.Signals {
			m.Signals = hit.Signals()
		}
		matches[i] = m
	}
	return matches
}

const (
	// An exchange reaches this many turns to either side, and ends at a pause of maxPause.
	exchangeTurns = 16
	maxPause      = 6 * time.Hour
	// A person's turn sets the rules, so it gets more bytes than a model's or a tool's. The answer to a hit gets as many.
	personTurnBytes = 600
	otherTurnBytes  = 300
	// longSegment is the number of passages, some 70 KB of text, from which a segment is read in stretches.
	longSegment = 24
)

// readMatch is [read] for the passage of a match.
func readMatch[T any](ix *Index, match search.Match, f func(view store.View, ordinal uint32) (T, error)) (T, error) {
	return read(ix, func(s *state) (none T, err error) {
		ordinal, err := s.View().Locate(match)
		if err != nil {
			return none, err
		}
		return f(s.View(), ordinal)
	})
}

// Excerpt implements [search.Searcher].
func (ix *Index) Excerpt(_ context.Context, match search.Match) (search.Excerpt, error) {
	return readMatch(ix, match, func(view store.View, ordinal uint32) (search.Excerpt, error) {
		p, err := view.Passage(ordinal)
		if err != nil {
			return search.Excerpt{}, err
		}
		e := excerptOf(view.Record(ordinal).Document(), p)
		e.Matched = match.Matched()
		if p.StartLine > 0 {
			quoteLines(&e, p, match.ExcerptBytes)
		} else {
			e.Task, e.Text = choose(p, match)
			e.Gone = view.Gone(p.Files)
		}
		isWhole := e.Text == strings.TrimSpace(p.Text.Text) || len(e.Text) == len(strings.TrimRight(p.Text.Text, "\r\n"))
		e.Truncated = !p.Alone || !isWhole
		return e, nil
	})
}

func excerptOf(d *store.Document, p store.Passage) search.Excerpt {
	return search.Excerpt{
		Title: p.Title, Time: p.Time, Seq: d.Version(), Role: p.Role,
		Files: slices.Clone(p.Files), Failed: p.Failed, Status: p.Status, Reopened: p.Reopened,
	}
}

// quoteLines quotes a chunk of a file, with the rest of its declaration if that fits in size. Failing that, it takes what
// comes before the chunk if that fits, since a declaration's first lines say what it is.
func quoteLines(e *search.Excerpt, p store.Passage, size int) {
	text, line := p.Text.Text, p.StartLine
	e.Declaration = p.Declaration
	e.CutBefore = p.Before != "" && len(p.Before)+len(text) > size
	e.CutAfter = strings.TrimSpace(p.After) != "" && len(p.Before)+len(text)+len(p.After) > size
	if !e.CutBefore {
		text, line = p.Before+text, line-strings.Count(p.Before, "\n")
	}
	if !e.CutAfter {
		text += p.After
	}
	if p.Declaration.Name != "" { // the chunk may end with what closes the declaration's parent
		text = excerpt.FirstLines(text, p.Declaration.EndLine-line+1)
	}
	text, skipped := excerpt.Lines(text)
	e.Text, e.StartLine = text, line+skipped
	e.EndLine = e.StartLine + strings.Count(text, "\n")
}

// minOutcomeBytes is the size below which a result, such as "Fixed in the last commit", says next to nothing.
const minOutcomeBytes = 60

// choose gives the excerpt to how a task went, and adds a little of what it was. Only a result that says next to nothing
// leaves much to that.
func choose(p store.Passage, match search.Match) (task, text string) {
	size := match.ExcerptBytes
	text = excerpt.Choose(p.Text, match.Words, size-min(size/5, len(p.Definition.Text)))
	switch {
	case len(text) > excerpt.MinBytes: // without words, the start of the task is chosen
		return excerpt.Choose(p.Definition, nil, min(size-len(text), len(text)/3)), text
	case len(text) > minOutcomeBytes:
		return excerpt.Choose(p.Definition, match.Words, size/3), text
	default:
		return excerpt.Choose(p.Definition, match.Words, size*2/3), text
	}
}

// Exchange implements [search.Searcher].
func (ix *Index) Exchange(_ context.Context, query search.Query, match search.Match) ([]search.Turn, error) {
	return readMatch(ix, match, func(view store.View, ordinal uint32) (turns []search.Turn, err error) {
		hit := view.Record(ordinal).Document()
		if hit.Kind != event.KindMessage {
			return nil, nil
		}
		bounds := rank.NewBounds(view, query)
		messages := view.TurnsAround(hit, exchangeTurns, maxPause)
		for i, d := range messages {
			if !bounds.Shows(d) {
				continue
			}
			p, err := view.Passage(d.FirstPassage())
			if err != nil {
				return nil, err
			}
			generated := slices.Contains([]string{"assistant", "tool", "system"}, p.Role)
			size := personTurnBytes
			if generated && (i == 0 || messages[i-1] != hit) {
				size = otherTurnBytes
			}
			turns = append(turns, search.Turn{ID: d.ID, Role: p.Role, Text: excerpt.Choose(p.Text, match.Words, size), Generated: generated})
		}
		return turns, nil
	})
}

// Stretches implements [search.Searcher].
func (ix *Index) Stretches(ctx context.Context, match search.Match) (event.Document, error) {
	return readMatch(ix, match, func(view store.View, ordinal uint32) (event.Document, error) {
		d := view.Record(ordinal).Document()
		if d.Passages(longSegment) < longSegment {
			return view.Get(ctx, d.Key)
		}
		best, err := rank.BestPassages(view, match.Words, d, longSegment/4)
		if err != nil {
			return event.Document{}, err
		}
		return view.Stretches(d, best)
	})
}
