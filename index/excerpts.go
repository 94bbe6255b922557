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
	// An exchange reaches this many turns to either side, and ends at a pause of maxPause.
	exchangeTurns = 16
	maxPause      = 6 * time.Hour
	// A person's turn sets the rules, so it gets more room than a model's or a tool's. The answer to a hit gets as much.
	personTurnBytes = 600
	otherTurnBytes  = 300
)

// reading reads the text of one match, after its search has let go of the index.
type reading struct {
	ix      *Index
	hit     *rank.Hit
	at      store.Bookmark
	query   *search.Query
	chooser func() *excerpt.Chooser
}

// size gives a likelier hit more room.
func (r *reading) size() int {
	return int(float64(cmp.Or(r.query.ExcerptBytes, defaultExcerptBytes)) * min(0.1+r.hit.Score, 1))
}

func (r *reading) excerpt(context.Context) (e search.Excerpt, err error) {
	err = r.ix.read(func(s *state) error {
		ordinal, err := s.View().Return(r.at)
		if err != nil {
			return err
		}
		p, err := s.View().Passage(ordinal)
		if err != nil {
			return err
		}
		e = excerptOf(s.View().Record(ordinal).Document(), p)
		e.Matched = r.hit.Matched()
		if p.StartLine > 0 {
			var skipped int
			e.Text, skipped = excerpt.Lines(p.Text.Text)
			e.StartLine = p.StartLine + skipped
			e.EndLine = e.StartLine + strings.Count(e.Text, "\n")
		} else {
			r.choose(&e, p)
		}
		e.Truncated = !p.Alone || e.Text != strings.TrimSpace(p.Text.Text) && len(e.Text) != len(strings.TrimRight(p.Text.Text, "\n"))
		return nil
	})
	return e, err
}

func excerptOf(d *store.Document, p store.Passage) search.Excerpt {
	return search.Excerpt{Title: p.Title, Time: p.Time, Seq: d.Version(), Role: p.Role, Files: slices.Clone(p.Files), Failed: p.Failed, Status: p.Status}
}

// choose gives most of the room to how a task went. A result that says little leaves it to what the task was.
func (r *reading) choose(e *search.Excerpt, p store.Passage) {
	size := r.size()
	if p.Definition.Text == "" {
		e.Text = r.chooser().Choose(p.Text, size)
		return
	}
	e.Text = r.chooser().Choose(p.Text, size-min(size/5, len(p.Definition.Text)))
	if len(e.Text) > excerpt.MinBytes {
		e.Task = opening.Choose(p.Definition, min(size-len(e.Text), len(e.Text)/3))
	} else {
		e.Task = r.chooser().Choose(p.Definition, size-len(e.Text))
	}
}

// opening knows no words, and so chooses how a text starts.
var opening = excerpt.NewChooser(nil)

func (r *reading) exchange(context.Context) (turns []search.Turn, err error) {
	err = r.ix.read(func(s *state) error {
		view := s.View()
		ordinal, err := view.Return(r.at)
		if err != nil {
			return err
		}
		bounds, hit := rank.NewBounds(view, *r.query), view.Record(ordinal).Document()
		messages := view.TurnsAround(hit, exchangeTurns, maxPause)
		for i, d := range messages {
			if !bounds.Shows(d) {
				continue
			}
			first, _ := d.Records()[0].Ordinals()
			p, err := view.Passage(first)
			if err != nil {
				return err
			}
			size, generated := personTurnBytes, slices.Contains([]string{"assistant", "tool", "system"}, p.Role)
			if generated && (i == 0 || messages[i-1] != hit) {
				size = otherTurnBytes
			}
			turns = append(turns, search.Turn{ID: d.ID, Role: p.Role, Text: r.chooser().Choose(p.Text, size), Generated: generated})
		}
		return nil
	})
	return turns, err
}

// longSegment is the number of passages, some 70 KB of text, from which a segment is read in stretches.
const longSegment = 24

func (r *reading) stretches(context.Context) (segment event.Document, err error) {
	err = r.ix.read(func(s *state) error {
		view := s.View()
		ordinal, err := view.Return(r.at)
		if err != nil {
			return err
		}
		d := view.Record(ordinal).Document()
		best, err := rank.BestPassages(view, r.hit, d, longSegment/4)
		if err == nil {
			segment, err = view.Stretches(d, best)
		}
		return err
	})
	return segment, err
}
