package semantic

import (
	"context"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"
	"golang.org/x/sync/errgroup"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
	"github.com/taskbrief/taskbrief/internal/semantic/vectors"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// suspectAfter is how many rounds in a row must fail before their texts are blamed. Each starts only once the model has
// answered a probe, so one outage fails one round.
const suspectAfter = 3

// round takes in the removals and the next passages, and reports whether the cache had them all.
// A failure trips a breaker, which the next round waits for.
func (s *Session) round(size int) (allCached bool) {
	g, err := s.generation()
	if err == nil {
		err = s.removeGone(g)
	}
	if err != nil {
		_ = s.storeFailed(s.ctx, g, err)
		return false
	}
	passages, next, err := s.source(g.done.end, size)
	if err != nil {
		s.Close()
		return false
	}
	points, allCached, err := s.vectorsOf(g.profile, passages)
	if err != nil {
		s.failedRounds++
		return false
	}
	s.failedRounds = 0
	if err := g.set.Add(s.ctx, points); err != nil {
		_ = s.storeFailed(s.ctx, g, err)
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, point := range points {
		g.embedded.Add(point.ID)
	}
	g.done.end = next
	return allCached
}

func (s *Session) generation() (_ *generation, err error) {
	s.mu.Lock()
	g := s.usable()
	s.mu.Unlock()
	if g != nil {
		return g, nil
	}
	g = &generation{profile: s.engine.profile.Load()}
	if g.set, err = s.engine.config.Store.NewSet(s.ctx, s.name, g.profile.dimensions()); err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.current = g
	return g, nil
}

func (s *Session) removeGone(g *generation) error {
	s.mu.Lock()
	gone, removals := roaring.And(&s.gone, &g.embedded), s.wanted.removals
	s.gone.Clear()
	s.mu.Unlock()
	if err := g.set.Remove(s.ctx, gone.ToArray()); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	g.embedded.AndNot(gone)
	g.done.removals = removals
	return nil
}

// storeFailed gives up a generation, since the store may have lost any of it.
func (s *Session) storeFailed(ctx context.Context, g *generation, cause error) error {
	if ctx.Err() != nil {
		return cause
	}
	failure := s.engine.store.trip(cause)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == g {
		s.current = nil
	}
	return failure
}

// vectorsOf leaves out the passages that the model cannot read.
func (s *Session) vectorsOf(p *profile, passages []Passage) (points []vectors.Point, allCached bool, err error) {
	e := s.engine
	var entries, missing []Entry
	for _, passage := range passages {
		if kind := passage.Document.Kind; kind == event.KindTask || kind == event.KindResult {
			passage.Text = e.opening(passage.Text)
		}
		if p.reads(passage.Text) {
			point := vectors.Point{ID: passage.ID, Document: passage.Document, Seq: passage.Seq}
			key := e.keyOf(p, embed.Document, passage.Text)
			entries = append(entries, Entry{Key: key, Point: point, text: passage.Text, suspect: s.failedRounds >= suspectAfter})
		}
	}
	cache := e.config.Cache
	cache.Load(s.ctx, s.name, entries)
	for _, entry := range entries {
		if entry.Vector.Dimensions() == p.dimensions() {
			points = append(points, entry.Point)
		} else {
			missing = append(missing, entry)
		}
	}

	var calls errgroup.Group
	calls.SetLimit(e.traits.Parallel)
	for batch := range slices.Chunk(missing, e.traits.Batch) {
		calls.Go(func() error {
			if err := e.embedDocuments(s.ctx, p, batch); err != nil {
				return err
			}
			cache.Save(s.ctx, s.name, batch)
			return nil
		})
	}
	err = calls.Wait()
	for _, entry := range missing {
		if entry.Vector.Dimensions() == p.dimensions() {
			points = append(points, entry.Point)
		}
	}
	return points, len(missing) == 0, err
}
