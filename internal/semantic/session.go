package semantic

import (
	"context"
	"slices"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"
	"golang.org/x/sync/errgroup"

	"github.com/taskbrief/taskbrief/internal/semantic/embed"
	"github.com/taskbrief/taskbrief/internal/semantic/vectors"
	"github.com/taskbrief/taskbrief/pipeline/event"
)

// maxRoundPassages is the size that rounds grow to while the cache has all that they need.
const maxRoundPassages = 512

// Passage is a text to embed. Ids rise in order of arrival, and are never reused.
type Passage struct {
	ID       uint32
	Document event.Key
	Seq      uint64
	Text     string
}

// Source returns up to limit live passages from an id on, and the id to go on from. An error ends the session.
type Source func(from uint32, limit int) (passages []Passage, next uint32, err error)

// Session follows one open index in the background. Its backlog is a number: the text stays in the index.
type Session struct {
	engine *Engine
	name   string
	source Source
	ctx    context.Context
	cancel context.CancelFunc
	// failedRounds belongs to the goroutine that runs the rounds.
	failedRounds int

	mu sync.Mutex
	// wanted is how far the index has come, and gone holds the passages that it has lost since the last round.
	wanted  progress
	gone    roaring.Bitmap
	current *generation
	running bool
	// progressed fires after each round.
	progressed signal
}

// progress counts passages by the next id, and removals by the updates that had any.
type progress struct {
	end      uint32
	removals uint64
}

func (p progress) reaches(other progress) bool {
	return p.end >= other.end && p.removals >= other.removals
}

// generation is a session's vectors from one model. Another model, or a store that failed, starts a new one.
type generation struct {
	profile *profile
	set     vectors.Set
	// The session's lock guards these.
	done     progress
	embedded roaring.Bitmap
}

// Open starts nothing until [Session.Update] is called.
func (e *Engine) Open(name string, source Source) *Session {
	s := &Session{engine: e, name: name, source: source}
	s.ctx, s.cancel = context.WithCancel(e.ctx)
	return s
}

// Close abandons the backlog. It does not wait, so the source may be called once more.
func (s *Session) Close() { s.cancel() }

// Update says that the passages below end exist, and which have gone. It does not wait.
func (s *Session) Update(end uint32, gone []uint32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.wanted.end = end
	if len(gone) > 0 {
		s.gone.AddMany(gone)
		s.wanted.removals++
	}
	s.kick()
}

// MemoryBytes is what the session's vectors hold of the heap.
func (s *Session) MemoryBytes() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current == nil {
		return 0
	}
	return s.current.set.MemoryBytes()
}

// usable returns the current generation, unless the model has changed. The caller holds the lock.
func (s *Session) usable() *generation {
	if s.current != nil && s.current.profile != s.engine.profile.Load() {
		s.current = nil
	}
	return s.current
}

// reached reports whether the vectors are level with a state of the index. The caller holds the lock.
func (s *Session) reached(target progress) bool {
	g := s.usable()
	return g != nil && g.done.reaches(target)
}

// kick starts the rounds if there is work. The caller holds the lock.
func (s *Session) kick() {
	if !s.running && !s.reached(s.wanted) {
		s.running = true
		s.engine.pace.embedding.Store(s.name, s)
		s.engine.spawn(s.run)
	}
}

func (s *Session) run() {
	e := s.engine
	// Short rounds let sessions take turns at the model.
	short := min(2*e.traits.Batch*e.traits.Parallel, maxRoundPassages)
	for size := short; s.goesOn(); {
		if e.model.await(s.ctx) != nil || e.store.await(s.ctx) != nil || e.rounds.Acquire(s.ctx, 1) != nil {
			continue // the session is closed, which goesOn notes
		}
		if allCached := s.round(size); allCached {
			size = min(2*size, maxRoundPassages)
		} else {
			size = short
		}
		e.rounds.Release(1)
	}
}

func (s *Session) goesOn() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.progressed.fire()
	s.running = s.ctx.Err() == nil && !s.reached(s.wanted)
	if !s.running {
		s.engine.pace.embedding.CompareAndDelete(s.name, s)
	}
	return s.running
}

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
