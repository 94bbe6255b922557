package semantic

import (
	"context"
	"sync"

	"github.com/RoaringBitmap/roaring/v2"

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
