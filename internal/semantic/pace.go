package semantic

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// placesPerCore leaves places for other sessions while a few are stalled.
	placesPerCore = 4
	// maxLanePlaces is small, as so many of a burst start before it is known to be one, and may be degraded. The burst
	// still gets every core: its tasks are embedded as the session's backlog.
	maxLanePlaces = 3
	// maxPaceWait bounds a task's wait for the model. After it, the task takes its chance.
	maxPaceWait = time.Minute
)

// pace holds the places of the tasks that a model in the process is working for.
type pace struct {
	places *semaphore.Weighted
	// embedding leads from a name to its *Session, while that has a backlog.
	embedding sync.Map

	mu    sync.Mutex
	lanes map[string]*lane
}

// lane holds one session's places.
type lane struct {
	places *semaphore.Weighted
	tasks  int
}

func newPace(parallel int) *pace {
	return &pace{places: semaphore.NewWeighted(int64(placesPerCore * parallel)), lanes: map[string]*lane{}}
}

// Pace waits until the model has time for one more of a session's tasks. Call it before the task's deadline starts, and
// call done when its searches are over. A task that finds a free place does not wait. One that has to queue is part of a
// burst, and also waits for the session's backlog, which would otherwise degrade them all.
//
// It returns at once for a provider, and for a nil engine.
func (e *Engine) Pace(ctx context.Context, session string) (done func()) {
	if e == nil || !e.traits.InProcess {
		return func() {}
	}
	ctx, cancel := context.WithTimeout(ctx, maxPaceWait)
	defer cancel()
	own := e.joinLane(session)
	queued := !own.places.TryAcquire(1)
	if queued && own.places.Acquire(ctx, 1) != nil {
		return func() { e.leaveLane(session, own) }
	}
	placed := !queued && e.pace.places.TryAcquire(1)
	if !placed {
		e.awaitBacklog(ctx, session)
		placed = e.pace.places.Acquire(ctx, 1) == nil
	}
	return func() {
		if placed {
			e.pace.places.Release(1)
		}
		own.places.Release(1)
		e.leaveLane(session, own)
	}
}

func (e *Engine) awaitBacklog(ctx context.Context, session string) {
	if found, behind := e.pace.embedding.Load(session); behind {
		s := found.(*Session)
		s.mu.Lock()
		target := s.wanted
		s.mu.Unlock()
		_, _ = s.await(ctx, target) // the search reports a shortfall
	}
}

func (e *Engine) joinLane(session string) *lane {
	e.pace.mu.Lock()
	defer e.pace.mu.Unlock()
	own := e.pace.lanes[session]
	if own == nil {
		own = &lane{places: semaphore.NewWeighted(int64(min(e.traits.Parallel, maxLanePlaces)))}
		e.pace.lanes[session] = own
	}
	own.tasks++
	return own
}

func (e *Engine) leaveLane(session string, own *lane) {
	e.pace.mu.Lock()
	defer e.pace.mu.Unlock()
	own.tasks--
	if own.tasks == 0 {
		delete(e.pace.lanes, session)
	}
}
