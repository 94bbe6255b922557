package index

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/taskbrief/taskbrief/index/internal/rank"
	"github.com/taskbrief/taskbrief/index/internal/store"
	"github.com/taskbrief/taskbrief/index/search"
	"github.com/taskbrief/taskbrief/internal/semantic"
	"github.com/taskbrief/taskbrief/internal/text/clip"
	"github.com/taskbrief/taskbrief/internal/text/scrub"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

const (
	// maxNear is how many of the nearest passages are fetched. The query excludes some, such as finished tasks.
	maxNear = 160
	// maxEmbeddedBytes bounds the text of a passage or a task that goes to the model.
	maxEmbeddedBytes = 3500
)

// nearby is the embedder's answer to a query.
type nearby struct {
	// from is nil if the search goes by keywords alone.
	from       *semantic.Session
	neighbours semantic.Neighbourhood
	warnings   []event.Warning
}

// findNearby runs outside the index's lock, as it waits for the model.
func (ix *Index) findNearby(ctx context.Context, query search.Query) (near nearby) {
	if ix.store.config.Semantic == nil || query.Limit <= 0 || len(query.Kinds) > 0 && !slices.ContainsFunc(query.Kinds, hasVectors) {
		return near
	}
	var among []uint32
	// The search itself reports a failure to read.
	session, _ := read(ix, func(s *state) (*semantic.Session, error) {
		view := s.View()
		if view.Population(store.Prose).Passages+view.Population(store.Manual).Passages == 0 {
			return nil, nil
		}
		if len(query.Kinds)+len(query.Tags)+len(query.ExcludeTags) > 0 || query.PathPrefix != "" || !query.Since.IsZero() || !query.Until.IsZero() {
			among = passagesWithin(view, query)
			if len(among) == 0 {
				return nil, nil
			}
		}
		return s.vectors, nil
	})
	if session == nil {
		return near
	}

	text := strings.TrimSpace(scrub.Text(rank.BothEnds(query.Subject)) + "\n\n" + scrub.Text(rank.BothEnds(query.Body)))
	found, err := session.Nearest(ctx, embeddable(text), maxNear, among)
	if found.Len() > 0 {
		near.from, near.neighbours = session, found
	}
	switch {
	case errors.Is(err, semantic.ErrPending):
		near.warnings = []event.Warning{{Code: "semantic_pending", Message: err.Error()}}
	case err != nil:
		near.warnings = []event.Warning{{Code: "semantic_failed", Message: "only keywords were searched: " + err.Error()}}
	}
	return near
}

func embeddable(text string) string {
	return strings.ToValidUTF8(clip.Head(text, maxEmbeddedBytes), "\uFFFD")
}

func passagesWithin(view store.View, query search.Query) (ordinals []uint32) {
	bounds := rank.NewBounds(view, query)
	for ordinal, length := range view.Lengths() {
		if length > 0 {
			if d := view.Record(uint32(ordinal)).Document(); hasVectors(d.Kind) && bounds.Admits(d) {
				ordinals = append(ordinals, uint32(ordinal))
			}
		}
	}
	return ordinals
}

// meaningIn keeps the neighbours that are still there, and that the query admits.
func (near nearby) meaningIn(s *state, query search.Query) *rank.Meaning {
	if near.from == nil || near.from != s.vectors {
		return nil
	}
	view := s.View()
	meaning := &rank.Meaning{Embedded: s.vectors.Embedded}
	if near.neighbours.Len() == maxNear {
		meaning.Beyond = near.neighbours.LeastSimilarity()
	}
	bounds := rank.NewBounds(view, query)
	admits := func(ordinal uint32) bool {
		return view.Lengths()[ordinal] > 0 && bounds.Admits(view.Record(ordinal).Document())
	}
	for _, n := range near.neighbours.Admitted(admits) {
		meaning.Near = append(meaning.Near, rank.Near{Ordinal: n.ID, Similarity: n.Similarity, Contrast: n.Contrast})
	}
	return meaning
}

// followVectors has the embedder, if there is one, follow a new state. The caller holds the write lock.
func (sl *slot) followVectors(own *state) {
	engine := sl.store.config.Semantic
	if engine == nil {
		return
	}
	hold := &Index{slot: sl, incarnation: sl.incarnations}
	own.vectors = engine.Open(sl.session, func(from uint32, limit int) (passages []semantic.Passage, next uint32, err error) {
		sl.keepOpen()
		passages, err = read(hold, func(s *state) (passages []semantic.Passage, err error) {
			if s != own {
				return nil, ErrReset
			}
			passages, next, err = passagesToEmbed(s.View(), from, limit)
			return passages, err
		})
		return passages, next, err
	})
}

// updateVectors tells the embedder of the passages that have come, and of those that have gone.
func (s *state) updateVectors(gone []uint32) {
	if s.vectors != nil {
		s.vectors.Update(uint32(s.View().Ordinals()), gone)
	}
}

func passagesToEmbed(view store.View, from uint32, limit int) (passages []semantic.Passage, next uint32, err error) {
	var (
		current *store.Record
		texts   []string
	)
	for next = from; int(next) < view.Ordinals() && len(passages) < limit; next++ {
		record := view.Record(next)
		if view.Lengths()[next] == 0 || !hasVectors(record.Document().Kind) {
			continue
		}
		if record != current {
			if texts, err = view.Texts(record); err != nil {
				return nil, 0, err
			}
			current = record
		}
		first, _ := record.Ordinals()
		passages = append(passages, semantic.Passage{
			ID: next, Document: record.Document().Key, Seq: record.Seq(), Text: embeddable(texts[next-first]),
		})
	}
	return passages, next, nil
}

// hasVectors leaves out segments, which are restored by a rule on keywords, and code, which has many passages and
// is found by its names.
func hasVectors(kind string) bool { return kind != event.KindSegment && kind != event.KindCode }
